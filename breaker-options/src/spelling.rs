//! Guesses what a wrong name was meant to be.

/// What Akka, resilience4j, Polly, gobreaker and others call our options, without case or `_`.
const OTHER_SPELLINGS: &[(&str, &[&str])] = &[
    (
        "max_failures",
        &[
            "failurethreshold",
            "threshold",
            "failures",
            "consecutivefailures",
            "exceptionsallowedbeforebreaking",
            "handledeventsallowedbeforebreaking",
            "readytotrip",
        ],
    ),
    (
        "reset",
        &[
            "resettimeout",
            "waitdurationinopenstate",
            "breakduration",
            "durationofbreak",
            "sleepwindow",
            "cooldown",
            "recoverytimeout",
        ],
    ),
    (
        "max_reset",
        &["maxresettimeout", "exponentialbackoff", "backoff", "maxwaitdurationinopenstate"],
    ),
    ("jitter", &["randomfactor", "randomizedwaitfactor"]),
    ("probes", &["permittednumberofcallsinhalfopenstate", "successthreshold", "maxrequests"]),
    (
        "failure_rate",
        &["failureratethreshold", "failureratio", "errorthresholdpercentage", "errorrate"],
    ),
    (
        "window",
        &[
            "slidingwindowsize",
            "slidingwindowtype",
            "slidingwindow",
            "samplingduration",
            "interval",
        ],
    ),
    ("min_calls", &["minimumnumberofcalls", "minimumthroughput", "requestvolumethreshold"]),
    ("slow_call", &["slowcalldurationthreshold", "slowcallratethreshold"]),
    ("max_concurrent", &["maxconcurrentcalls", "maxparallelization", "bulkhead"]),
    ("timeout", &["calltimeout", "timeoutduration", "deadline"]),
    ("fallback", &["fallbackmethod", "fallbackaction"]),
    ("failure_if", &["recordresult", "recordresultpredicate", "shouldhandle", "definefailurefn"]),
    ("success_if", &["issuccessful"]),
    ("ignore", &["ignoreexceptions", "ignoreexception", "exceptionallowlist"]),
    ("open_for", &["breakdurationgenerator", "retryafter"]),
];

/// The message for an option that is not among `known`.
pub fn unknown_option(written: &str, known: &[&str]) -> String {
    let shown = written.escape_debug();
    match suggest(written, known) {
        Some(meant) => format!("unknown option `{shown}`; did you mean `{meant}`?"),
        None => format!("unknown option `{shown}`; the options are {}", known.join(", ")),
    }
}

/// Finds the option that the user meant, if `written` is misspelt or is another library's name.
pub fn suggest<'a>(written: &str, known: &[&'a str]) -> Option<&'a str> {
    let folded = fold(written);
    let translated = OTHER_SPELLINGS
        .iter()
        .find(|(ours, theirs)| known.contains(ours) && theirs.contains(&folded.as_str()));
    translated
        .map(|(ours, _)| *ours)
        .or_else(|| nearest(written, known.iter().copied()).first().copied())
}

/// The candidates that differ from `written` only by a few typing mistakes, nearest first.
pub fn nearest<'a>(written: &str, candidates: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let written = fold(written);
    let slips = written.len().div_ceil(4);
    let mut near: Vec<(usize, &str)> = candidates
        .filter_map(|candidate| {
            let folded = fold(candidate);
            // Compare the lengths first, because the distance takes quadratic time.
            let comparable = folded.len().abs_diff(written.len()) <= slips;
            comparable.then(|| (strsim::osa_distance(&written, &folded), candidate))
        })
        .filter(|(distance, _)| *distance <= slips)
        .collect();
    near.sort_unstable();
    near.into_iter().map(|(_, candidate)| candidate).collect()
}

fn fold(name: &str) -> String {
    name.to_lowercase().replace(['_', '-', ' '], "")
}
