//! What the server stores for one circuit, and its form as text.

use super::clock::Millis;
use std::fmt;
use std::str::SplitAsciiWhitespace;

/// How long a record outlives its last deadline. A replica that crashes again and again is usually
/// restarted within this time, and so still finds the last [`Closing`].
pub const LINGER: Millis = 10 * 60 * 1000;

/// Above any real time or id, and low enough that sums cannot overflow.
pub const MAX_NUMBER: u64 = 1 << 53;

/// A random number that is new at each join.
pub type ReplicaId = u64;

/// A record, with the number that the server changes on each write.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Versioned {
    /// The server's time at the write, or 0 if there is no record.
    pub version: Millis,
    pub record: Record,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub last_closing: Option<Closing>,
    pub phase: Phase,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Closed,
    Voting(Ballot),
    Open(Outage),
}

/// The end of an outage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Closing {
    pub at: Millis,
    /// Whether probes showed that the dependency works. If not, `close()` was called.
    pub by_probe: bool,
    /// When the outage that ended began. After several in a row, it is when the first one began.
    pub outage_since: Millis,
}

/// The replicas that have said, since `started`, that their calls fail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ballot {
    pub started: Millis,
    /// From the voter that began to fail last.
    pub evidence: Evidence,
    pub voters: Vec<ReplicaId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Evidence {
    pub failing_since: Millis,
    pub wait_end: Millis,
    pub backoff: Millis,
}

/// An outage is a series of rounds. A round is one wait, and the probe that follows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outage {
    /// When the last voter began to fail.
    pub since: Millis,
    pub round_started: Millis,
    pub wait_end: Millis,
    /// The length of the wait, before jitter.
    pub backoff: Millis,
    /// The place in line of the replica whose failure began this round.
    pub opener_place: Millis,
    /// The successful probes of this round, over the whole fleet.
    pub successes: u64,
    pub turn: Option<Turn>,
}

/// One replica's right to probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn {
    pub replica: ReplicaId,
    /// Until the turn starts, a replica with a lower place may take it.
    pub place: Millis,
    pub start: Millis,
    pub end: Millis,
    /// Whether a probe is in flight.
    pub probing: bool,
}

impl Versioned {
    /// Stands for a value that is not a string. Another program wrote it, so we never replace it.
    pub const FOREIGN: Self =
        Self { version: Millis::MAX, record: Record { last_closing: None, phase: Phase::Closed } };

    /// Reads a stored value. One that is corrupt gives, as the error, an empty record with the
    /// version that the script sees in it. The next write then replaces it.
    pub fn parse(text: &str) -> Result<Self, Self> {
        if text.is_empty() {
            return Ok(Self::default());
        }
        let is_version = |word: &str| word.len() <= 15 && word.bytes().all(|b| b.is_ascii_digit());
        let (version, record) = text
            .split_once(' ')
            .filter(|(version, _)| is_version(version))
            .and_then(|(version, record)| Some((version.parse().ok()?, record)))
            .ok_or_else(Self::default)?;
        match Record::parse(record) {
            Some(record) => Ok(Self { version, record }),
            None => Err(Self { version, ..Self::default() }),
        }
    }
}

impl Record {
    pub fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Open(_))
    }

    /// How long the server should keep it.
    pub fn lifetime(&self, now: Millis) -> Millis {
        let Phase::Open(outage) = self.phase else { return LINGER };
        outage.turn.map_or(outage.wait_end, |turn| turn.end).saturating_sub(now) + LINGER
    }

    /// The time of the latest event that it tells of.
    pub fn latest_event(&self) -> Millis {
        let phase = match &self.phase {
            Phase::Closed => 0,
            Phase::Voting(ballot) => ballot.started.max(ballot.evidence.failing_since),
            Phase::Open(outage) => outage.round_started.max(outage.since),
        };
        phase.max(self.last_closing.map_or(0, |closing| closing.at))
    }

    fn parse(text: &str) -> Option<Self> {
        let mut words = text.split_ascii_whitespace();
        let mut record = Self::default();
        while let Some(word) = words.next() {
            match (word, &mut record.phase) {
                ("closed", _) => {
                    let [at, by_probe, outage_since] = numbers(&mut words)?;
                    record.last_closing =
                        Some(Closing { at, by_probe: by_probe == 1, outage_since });
                }
                ("ballot", phase) => {
                    let [started, failing_since, wait_end, backoff] = numbers(&mut words)?;
                    let evidence = Evidence { failing_since, wait_end, backoff };
                    *phase = Phase::Voting(Ballot { started, evidence, voters: Vec::new() });
                }
                ("vote", Phase::Voting(ballot)) => ballot.voters.extend(numbers::<1>(&mut words)?),
                ("open", phase) => {
                    let [since, round_started, wait_end, backoff, opener_place, successes] =
                        numbers(&mut words)?;
                    *phase = Phase::Open(Outage {
                        since,
                        round_started,
                        wait_end,
                        backoff,
                        opener_place,
                        successes,
                        turn: None,
                    });
                }
                ("turn", Phase::Open(outage)) => {
                    let [replica, place, start, end, probing] = numbers(&mut words)?;
                    outage.turn = Some(Turn { replica, place, start, end, probing: probing == 1 });
                }
                _ => return None,
            }
        }
        Some(record)
    }
}

fn numbers<const COUNT: usize>(words: &mut SplitAsciiWhitespace<'_>) -> Option<[u64; COUNT]> {
    let mut numbers = [0; COUNT];
    for number in &mut numbers {
        *number = words.next()?.parse().ok().filter(|number| *number < MAX_NUMBER)?;
    }
    Some(numbers)
}

impl fmt::Display for Record {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        let mut part = |word: &str, numbers: &[u64]| {
            write!(formatter, "{}{word}", std::mem::replace(&mut separator, " "))?;
            numbers.iter().try_for_each(|number| write!(formatter, " {number}"))
        };
        if let Some(Closing { at, by_probe, outage_since }) = self.last_closing {
            part("closed", &[at, by_probe.into(), outage_since])?;
        }
        match self.phase {
            Phase::Closed => Ok(()),
            Phase::Voting(Ballot { started, evidence, ref voters }) => {
                let Evidence { failing_since, wait_end, backoff } = evidence;
                part("ballot", &[started, failing_since, wait_end, backoff])?;
                voters.iter().try_for_each(|voter| part("vote", &[*voter]))
            }
            Phase::Open(outage) => {
                let Outage { since, round_started, wait_end, backoff, .. } = outage;
                let Outage { opener_place, successes, turn, .. } = outage;
                part("open", &[since, round_started, wait_end, backoff, opener_place, successes])?;
                turn.map_or(Ok(()), |Turn { replica, place, start, end, probing }| {
                    part("turn", &[replica, place, start, end, probing.into()])
                })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_record_is_written_as_it_was_read() {
        for text in [
            "",
            "closed 1 0 3",
            "ballot 1 2 3 4 vote 5 vote 6",
            "open 1 2 3 4 5 6",
            "closed 1 1 3 open 4 5 6 7 8 9 turn 10 11 12 13 1",
        ] {
            let stored = Versioned::parse(&format!("7 {text}")).unwrap();
            assert_eq!((stored.version, stored.record.to_string().as_str()), (7, text));
        }
    }

    #[test]
    fn a_corrupt_record_keeps_only_the_version_that_the_script_sees() {
        for (text, version) in [
            ("text", 0),
            ("+7 closed 1 1 1", 0),
            ("1234567890123456 closed 1 1 1", 0),
            ("7 closed 1 1", 7),
            ("7 vote 1", 7),
            ("7 closed -1 1 1", 7),
            ("7 closed 9007199254740992 1 1", 7),
        ] {
            assert_eq!(Versioned::parse(text), Err(Versioned { version, ..Versioned::default() }));
        }
    }
}
