//! Asks whether there is a queue at all, or only a dependency that is slow at any load.
//!
//! A queue's latency moves when the limit does. So answers are grouped into *blocks*, and each
//! block in which the latency stands still adds one to the doubt. A limit that is in doubt rises
//! whatever the latency, until that moves or no call is refused.

use super::latency::Latency;

/// A block has so many answers and this share of a round trip, so that a change has time to show.
const BLOCK_ANSWERS: f64 = 3.0;
const BLOCK_SHARE: f64 = 0.5;
/// A low limit gives few answers. So a block that lasts longer than this counts as several.
const LONGEST_BLOCK: f64 = 4.0;
/// The latency has moved if it changes by this share of the timeout, and by this multiple of what
/// noise would cause.
const MOVE_SHARE: f64 = 0.03;
const MOVE_FACTOR: f64 = 3.0;
/// Below this share of the target, jitter is a queue that fills and empties. Above, it is noise.
const HIGH_LATENCY: f64 = 0.8;
/// A cut that did not move the latency adds more doubt: this multiple of the share that was cut.
const CUT_DOUBT: f64 = 6.0;
/// A move by a whole timeout would take this much off the doubt, so a real queue is seldom tested.
const MOVE_EVIDENCE: f64 = 50.0;
/// A round trip of timeouts takes this much off it.
const TIMEOUT_EVIDENCE: f64 = 4.0;
/// The doubt falls no further below 0, since a queue can give way to plain slowness.
const MOST_EVIDENCE: f64 = 20.0;

#[derive(Debug, Default)]
pub struct Doubt {
    score: f64,
    /// Latency can also move for reasons of its own, so a move is not evidence for ever.
    pub ignores_moves: bool,
    /// The answers of the block that is being filled, and their mean latency.
    answers: f64,
    mean: f64,
    /// The blocks since the latency last moved, and their mean latency.
    still_blocks: f64,
    still_mean: f64,
    /// The time and the limit at the end of the last block.
    last_end: f64,
    last_limit: f64,
}

impl Doubt {
    pub fn level(&self) -> f64 {
        self.score.max(0.0)
    }

    pub fn record_answer(
        &mut self,
        now: f64,
        took: f64,
        limit: f64,
        deadline: f64,
        latency: &Latency,
    ) {
        self.answers += 1.0;
        self.mean += (took - self.mean) / self.answers;
        if self.answers < BLOCK_ANSWERS + BLOCK_SHARE * limit {
            return;
        }
        let answers = std::mem::take(&mut self.answers);
        let is_high = self.mean.min(self.still_mean) > HIGH_LATENCY * latency.target(deadline);
        let noise = if is_high { latency.disorder.max(latency.jitter) } else { latency.disorder };
        let change = (self.mean - self.still_mean).abs();
        if self.still_blocks > 0.0 {
            if !self.ignores_moves
                && change > MOVE_SHARE * deadline + MOVE_FACTOR * noise / answers.sqrt()
            {
                (self.score, self.still_blocks) = (self.score.min(0.0), 0.0);
                self.add_evidence(MOVE_EVIDENCE * change / deadline);
            } else {
                let blocks = ((now - self.last_end) / LONGEST_BLOCK).max(1.0);
                self.score += blocks + CUT_DOUBT * (self.last_limit / limit).ln().max(0.0);
            }
        }
        (self.last_end, self.last_limit) = (now, limit);
        self.still_blocks += 1.0;
        self.still_mean += (self.mean - self.still_mean) / self.still_blocks;
    }

    /// `round` is the part of a round trip that one result stands for.
    pub fn record_timeout(&mut self, round: f64) {
        self.add_evidence(TIMEOUT_EVIDENCE * round);
    }

    fn add_evidence(&mut self, evidence: f64) {
        self.score = (self.score - evidence).max(-MOST_EVIDENCE);
    }
}
