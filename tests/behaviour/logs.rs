//! `tracing` events.

use crate::support::*;
use breaker_runtime::{Mode, circuit_breaker};
use std::io;
use std::sync::{Arc, Once, mpsc};
use tracing::Level;

struct Lines(mpsc::Sender<Vec<u8>>);

impl io::Write for &Lines {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes.to_vec()).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The lines that `body` logs.
pub fn capture(body: impl FnOnce()) -> Vec<String> {
    // While there is only one subscriber, a thread without it can switch a callsite off for all.
    static SECOND: Once = Once::new();
    let format = || tracing_subscriber::fmt().with_max_level(Level::DEBUG).without_time();
    SECOND.call_once(|| std::mem::forget(tracing::Dispatch::new(format().finish())));

    let (sender, written) = mpsc::channel();
    tracing::subscriber::with_default(format().with_writer(Arc::new(Lines(sender))).finish(), body);
    let text = String::from_utf8(written.try_iter().flatten().collect()).unwrap();
    text.lines().map(|line| line.trim().to_owned()).collect()
}

#[test]
fn transitions_and_modes_are_logged_and_names_stay_text() {
    let log = capture(|| {
        let db = named("d\"\nb");
        succeed(&db, 1);
        db.trip();
        db.close();
        db.for_key("k\"\nWARN forged").trip();
        db.set_mode(Mode::Observe);
    });
    let expected = [
        r#"WARN breaker_runtime: circuit opened breaker="d\"\nb" from=closed to=open reason=manual wait=30s"#,
        r#"INFO breaker_runtime: circuit is closed breaker="d\"\nb" from=open to=closed reason=manual"#,
        r#"WARN breaker_runtime: circuit opened breaker="d\"\nb" key="k\"\nWARN forged" from=closed to=open reason=manual wait=30s"#,
        r#"INFO breaker_runtime: mode set breaker="d\"\nb" mode=Observe"#,
    ];
    assert_eq!(log, expected);
}

#[test]
fn each_cause_that_a_fallback_absorbs_is_logged() {
    #[circuit_breaker(max_failures = 2, reset = "1h", failure_if = |n| *n == 0, fallback = 1)]
    fn absorbed(reply: Result<u8, String>) -> Result<u8, String> {
        reply
    }
    let log = capture(|| {
        let got = [Ok(2), Err("two\nlines".into()), Ok(0), Ok(2)].map(absorbed);
        assert_eq!(got, [Ok(2), Ok(1), Ok(1), Ok(1)]);
    });
    let [_warning, failed, _opened, bad_reply, refused] = &log[..] else { panic!("{log:#?}") };
    for (line, cause) in
        [(failed, "lines"), (bad_reply, "counts as a failure"), (refused, "is open")]
    {
        assert!(
            line.starts_with("DEBUG breaker_runtime::errors: fallback answers breaker="),
            "{line}"
        );
        assert!(line.contains(cause), "{line}");
    }
}

#[cfg(feature = "test-util")]
#[test]
fn fallbacks_warn_at_most_once_a_minute_with_their_counts() {
    #[circuit_breaker(max_failures = 3, reset = "1h", failure_if = |n| *n == 0, fallback = 1)]
    fn absorbed(reply: Result<u8, String>) -> Result<u8, String> {
        reply
    }
    let clock = stop_clock();
    let mut log = capture(|| {
        for reply in [Err("secret".into()), Ok(0), Ok(0), Ok(2)] {
            absorbed(reply).unwrap();
        }
        for wait in [secs(60) - NANO, NANO, NANO] {
            clock.advance(wait);
            absorbed(Ok(2)).unwrap();
        }
    });
    log.retain(|line| !line.starts_with("DEBUG breaker_runtime::errors:"));
    assert!(!log.concat().contains("secret"));
    let counts: Vec<_> =
        log.iter().filter_map(|line| line.split_once(" errors=")).map(|it| it.1).collect();
    let expected = [
        "1 bad_replies=0 timeouts=0 open=0 saturated=0",
        "0 bad_replies=2 timeouts=0 open=3 saturated=0",
    ];
    assert_eq!(counts, expected);
}
