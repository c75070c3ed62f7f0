//! Notices a growing queue before it makes calls time out.
//!
//! Behind a growing queue, each call takes longer than the one that started before it. A
//! dependency that has only turned slow shows one jump, and then noise. So this groups answers
//! into *steps* of clearly different latency, and waits for several rising steps in a row.

/// One jump in latency can give two rising steps, so a queue takes one more.
const RISES: u32 = 3;
/// Latency that rises by less than this in each second is flat. Timeouts find so slow a queue.
const LEAST_SLOPE: f64 = 0.09;
/// Latency rises as fast as time passes only among calls that started together.
const STEEPEST_SLOPE: f64 = 0.98;
/// A step is at least this share of the timeout high, since a smaller one is no danger.
const LEAST_RISE: f64 = 0.005;
/// It must also stand out from the noise, by this factor.
const NOISE_FACTOR: f64 = 2.5;
/// The noise is taken over this many answers, so that it soon forgets a jump.
const NOISE_MEMORY: f64 = 5.0;
/// A queue keeps calls in order. So a step must also exceed this share of the disorder.
const DISORDER_FACTOR: f64 = 0.39;
/// A queue is a danger if a call that starts now would take this share of the timeout.
const DANGER: f64 = 0.89;
/// That call may be unlucky, and take longer by this multiple of the noise.
const BAD_LUCK: f64 = 2.7;
/// Latency has levelled off if it has changed by less than this share, for this share of the
/// timeout and so many answers. A queue that nothing limits does not stand so still.
const PLATEAU_CHANGE: f64 = 0.025;
const PLATEAU_SHARE: f64 = 0.15;
const PLATEAU_ANSWERS: f64 = 3.0;

/// The mean of some answers.
#[derive(Debug, Default, Clone, Copy)]
struct Step {
    answers: f64,
    end: f64,
    took: f64,
}

impl Step {
    fn add(&mut self, end: f64, took: f64) {
        self.answers += 1.0;
        self.end += (end - self.end) / self.answers;
        self.took += (took - self.took) / self.answers;
    }
}

/// A stretch of answers in which the latency has hardly changed.
#[derive(Debug, Default)]
struct Plateau {
    start: f64,
    level: f64,
    answers: f64,
}

#[derive(Debug, Default)]
pub struct Trend {
    answers: f64,
    /// The end and the latency of the newest call that has been answered.
    last: (f64, f64),
    last_slope: f64,
    noise: f64,
    /// The step that is being filled, and the two before it.
    steps: [Step; 3],
    rises: u32,
    /// The mean latency of the last few answers.
    recent: f64,
    plateau: Plateau,
}

impl Trend {
    /// Says if calls will soon time out.
    pub fn record(&mut self, now: f64, took: f64, deadline: f64, disorder: f64) -> bool {
        if !self.measure_noise(now, took) {
            return false;
        }
        self.follow_plateau(now, took);
        self.steps[0].add(now, took);
        let [step, last, earlier] = self.steps;
        let (rise, least_rise) = (step.took - last.took, LEAST_SLOPE * (step.end - last.end));
        let clear = LEAST_RISE * deadline
            + DISORDER_FACTOR * disorder
            + NOISE_FACTOR * self.noise / step.answers.sqrt();
        if rise.abs().max(least_rise) < clear {
            return false;
        }
        let is_rise = rise > least_rise && last.answers > 0.0;
        self.rises = if is_rise { self.rises.saturating_add(1) } else { 0 };
        self.steps = [Step::default(), step, last];

        // The queue grows while a call waits in it, and each later call finds it longer.
        let slope = (step.took - earlier.took) / (step.end - earlier.end);
        let forecast = (step.took + slope * (now - step.end)) / (1.0 - slope);
        self.rises >= RISES && forecast + BAD_LUCK * self.noise > DANGER * deadline
    }

    pub fn has_levelled_off(&self, deadline: f64) -> bool {
        let length = self.last.0 - self.plateau.start;
        length > PLATEAU_SHARE * deadline && self.plateau.answers > PLATEAU_ANSWERS
    }

    fn follow_plateau(&mut self, now: f64, took: f64) {
        self.recent += (took - self.recent) / self.answers.min(PLATEAU_ANSWERS);
        if (self.recent - self.plateau.level).abs() > PLATEAU_CHANGE * self.recent {
            self.plateau = Plateau { start: now, level: self.recent, answers: 0.0 };
        }
        self.plateau.answers += 1.0;
    }

    /// Says if the call started after all that were answered before it. Only those make steps.
    fn measure_noise(&mut self, now: f64, took: f64) -> bool {
        let (elapsed, change) = (now - self.last.0, took - self.last.1);
        if self.answers > 0.0 {
            if change >= STEEPEST_SLOPE * elapsed || elapsed == 0.0 {
                return false;
            }
            let slope = (change / elapsed).max(0.0);
            // A change is no noise if it goes on as the last one did.
            let expected = if self.answers == 1.0 { slope } else { self.last_slope } * elapsed;
            let surprise = (change - expected).abs().min(change.abs());
            self.noise += (surprise - self.noise) / self.answers.min(NOISE_MEMORY);
            self.last_slope = slope;
        }
        (self.answers, self.last) = (self.answers + 1.0, (now, took));
        true
    }
}
