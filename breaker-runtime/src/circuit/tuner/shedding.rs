//! Looks for signs that errors come from load, so that fewer calls would get fewer of them.
//!
//! Each sign is a score that drifts up if that is so, and stays near 0 for scattered errors.

use super::calls::Call;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Half the mean closeness of calls that a full queue turns away. For scattered errors it is 0.
const CHANCE_CLOSENESS: f64 = 0.24;
/// More calls give chance more tries. So at this rate an error counts half, and less above it.
const BUSY_RATE: f64 = 500.0;
/// Scattered errors come in runs that are shorter than this, on average.
const CHANCE_RUN_LENGTH: f64 = 2.2;
/// A run counts for no more errors than this, so that one outage proves nothing.
const LONGEST_RUN: f64 = 6.3;
/// Runs are forgotten in about this time, so that blips far apart prove nothing either.
const RUN_MEMORY: f64 = 15.0;
/// Scattered errors very seldom reach these scores.
const PROOF_OF_CROWDING: f64 = 12.0;
const PROOF_OF_RUNS: f64 = 9.3;
const PROOF_OF_PROBES: f64 = 4.5;
/// When a pace expires, the signs start at this share of a proof. Together they fall just short.
const HEAD_START: f64 = 0.6;
/// A long outage has no success to put its errors in order. More than so many are dropped.
const MOST_ERRORS: usize = 1024;
/// A sample has at least this many calls. Replicas with equal traffic fill theirs at about the same time,
/// so that all of them slow down, and none gains from the others.
const SAMPLE_CALLS: f64 = 100.0;
/// Each time that a pace has not helped, the next sample is this many times as large.
const SAMPLE_GROWTH: f64 = 4.0;
/// After this many successes in a row, errors are clearly few, and the sample starts again.
const CLEAN_STRETCH: f64 = 13.0;
/// More errors than this share are too many to ignore.
const SCATTERED_SHARE: f64 = 0.41;
/// They must exceed it by this multiple of the root of the calls, which is about two deviations.
const SAMPLE_MARGIN: f64 = 0.9;

#[derive(Clone, Copy, Debug)]
pub enum PaceEnd {
    Needless,
    /// It did not reduce the errors.
    Futile,
    /// It may still be needed, but the signs must show that again.
    Expired,
}

#[derive(Debug, Default)]
pub struct Shedding {
    signs: Signs,
    last_run: f64,
    /// The numbers of the failed calls that started after the newest success.
    errors: BinaryHeap<Reverse<u32>>,
    futile_tries: i32,
    /// Whether the last pace expired, and errors have gone on since.
    pub has_expired: bool,
}

#[derive(Debug, Default)]
struct Signs {
    /// Errors hit the calls that come close behind another, as behind a short queue.
    crowding: f64,
    /// Errors come in runs again and again, as under a quota.
    runs: f64,
    /// Probes succeed one after another, but each time the calls that follow get errors.
    good_probes: f64,
    /// Many calls fail and many succeed. With many replicas, a short queue shows only this.
    has_many_errors: bool,
    sample: Sample,
}

#[derive(Debug, Default)]
struct Sample {
    calls: f64,
    errors: f64,
    successes_in_a_row: f64,
}

impl Shedding {
    /// `rate` is that of the calls that are sent.
    pub fn record_error(&mut self, call: Call, newest_success: u32, rate: f64) {
        let weight = 1.0 / (1.0 + (rate / BUSY_RATE).sqrt());
        self.signs.crowding =
            (self.signs.crowding + weight * (call.closeness - CHANCE_CLOSENESS)).max(0.0);
        // An error that a later success has overtaken was already counted as a call in flight.
        if call.number > newest_success && self.errors.len() < MOST_ERRORS {
            self.errors.push(Reverse(call.number));
        }
    }

    pub fn record_probe(&mut self, is_success: bool) {
        self.signs.good_probes = if is_success { self.signs.good_probes + 1.0 } else { 0.0 };
    }

    /// Errors often return before successes. So they are put back in the order of their calls, each time
    /// that the newest success moves on. It is now `number`, and was `passed` calls earlier.
    pub fn record_newest_success(&mut self, number: u32, passed: u32, now: f64) {
        let mut errors = 0.0;
        while self.errors.peek().is_some_and(|first| first.0 < number) {
            self.errors.pop();
            errors += 1.0;
        }
        // The other calls among the errors are still in flight, and each may break their run.
        let others = (f64::from(passed) - errors).max(1.0);
        self.add_to_sample(f64::min(errors / others, LONGEST_RUN));
        if errors > 0.0 {
            let run = (errors - (others - 1.0)).clamp(1.0, LONGEST_RUN);
            let kept = ((std::mem::replace(&mut self.last_run, now) - now) / RUN_MEMORY).exp();
            self.signs.runs = (self.signs.runs * kept + run - CHANCE_RUN_LENGTH).max(0.0);
        }
    }

    pub fn is_likely(&self) -> bool {
        let Signs { crowding, runs, good_probes, has_many_errors, .. } = self.signs;
        let scores =
            [crowding / PROOF_OF_CROWDING, runs / PROOF_OF_RUNS, good_probes / PROOF_OF_PROBES];
        has_many_errors || scores.iter().map(|score| score * score).sum::<f64>() > 1.0
    }

    /// Forgets the signs, which a pace has hidden while it lasted.
    pub fn start_over(&mut self, end: PaceEnd) {
        self.signs = Signs::default();
        self.has_expired = matches!(end, PaceEnd::Expired);
        match end {
            PaceEnd::Needless => {}
            PaceEnd::Futile => self.futile_tries = self.futile_tries.saturating_add(1),
            PaceEnd::Expired => {
                self.signs.crowding = HEAD_START * PROOF_OF_CROWDING;
                self.signs.runs = HEAD_START * PROOF_OF_RUNS;
            }
        }
    }

    pub fn forget_paces(&mut self) {
        (self.futile_tries, self.has_expired) = (0, false);
    }

    /// Adds one success, and the errors that came before it.
    fn add_to_sample(&mut self, errors: f64) {
        let sample = &mut self.signs.sample;
        (sample.calls, sample.errors) = (sample.calls + errors + 1.0, sample.errors + errors);
        sample.successes_in_a_row =
            if errors > 0.0 { 0.0 } else { sample.successes_in_a_row + 1.0 };
        let is_clean = sample.errors == 0.0 || sample.successes_in_a_row > CLEAN_STRETCH;
        let is_full = sample.calls > SAMPLE_CALLS * SAMPLE_GROWTH.powi(self.futile_tries);
        let excess = sample.errors - SCATTERED_SHARE * sample.calls;
        let to_prove = if self.has_expired { 1.0 - HEAD_START } else { 1.0 };
        let is_proof = excess > to_prove * SAMPLE_MARGIN * sample.calls.sqrt();
        self.signs.has_many_errors = is_full && is_proof;
        // A sample that has too many errors, but no proof of that yet, goes on growing.
        if is_clean || (is_full && excess < 0.0) {
            *sample = Sample::default();
        }
    }
}
