//! Makes an incident from a seed. The seed decides its kind, its scale and its severity.

use crate::dependency::Conditions;
use crate::incident::{Callers, Incident};
use std::ops::Range;

type Kind = fn(&mut Setup) -> Incident;

const KINDS: [(&str, Kind); 16] = [
    ("Healthy, in bursts", |setup| {
        let burst = (setup.healthy.traffic * setup.draw(0.1..1.0)).ceil() as usize;
        Incident { burst, ..setup.trouble(setup.healthy) }
    }),
    ("Healthy, but slower", |setup| {
        let latency = setup.timeout * setup.draw(0.3..0.6);
        setup.trouble(Conditions { latency, ..setup.healthy })
    }),
    ("Scattered failures", |setup| {
        let bad = setup.failing(0.05..0.3);
        setup.trouble(bad)
    }),
    ("A blip, then scattered failures", |setup| {
        let bad = setup.failing(0.05..0.3);
        setup.after_blip(bad)
    }),
    ("A blip, then mixed latencies", |setup| {
        let (cheap, latency) = (setup.draw(0.05..0.9), setup.timeout * setup.draw(0.3..0.6));
        setup.after_blip(Conditions { cheap, latency, ..setup.healthy })
    }),
    ("A restart", |setup| {
        setup.time.end = setup.time.start + setup.draw(3.0..20.0);
        setup.outage()
    }),
    ("Most calls fail", |setup| {
        let bad = setup.failing(0.6..0.97);
        setup.trouble(bad)
    }),
    ("Outage", Setup::outage),
    ("Flapping", |setup| {
        let (period, down) = (setup.draw(10.0..60.0), setup.failing(1.0..1.0));
        let (time, healthy) = (setup.time.clone(), setup.healthy);
        let is_down = move |now| time.contains(&now) && (now - time.start) % period < period / 2.0;
        Incident::new("", move |now| if is_down(now) { down } else { healthy })
    }),
    ("Overload", Setup::overload),
    ("Overload, callers retry", |setup| Incident {
        callers: Callers::Retrying,
        ..setup.overload()
    }),
    ("A surge of traffic", |setup| {
        let peak = setup.healthy.traffic;
        let capacity = peak / setup.draw(1.3..3.0);
        setup.healthy = Conditions { traffic: 0.7 * capacity, capacity, ..setup.healthy };
        setup.trouble(Conditions { traffic: peak, ..setup.healthy })
    }),
    ("Capacity fades and returns", |setup| {
        let (least, time, healthy) = (setup.draw(0.2..0.6), setup.time.clone(), setup.healthy);
        Incident::new("", move |now| {
            let from_middle = (2.0 * (now - time.start) / (time.end - time.start) - 1.0).abs();
            Conditions { capacity: healthy.traffic * (least + from_middle), ..healthy }
        })
    }),
    ("It sheds load", |setup| {
        let capacity = setup.healthy.traffic * setup.draw(0.15..0.85);
        let max_queue = setup.timeout * setup.draw(0.05..0.5);
        setup.trouble(Conditions { capacity, max_queue, ..setup.healthy })
    }),
    ("A quota", |setup| {
        let quota = (setup.healthy.traffic * setup.draw(0.15..0.85)).round();
        setup.trouble(Conditions { quota, ..setup.healthy })
    }),
    ("Outage, then a cold cache", |setup| {
        let (warming, down) = (setup.draw(30.0..120.0), setup.failing(1.0..1.0));
        let (start, healthy) = (setup.time.start, setup.healthy);
        Incident::new("", move |now| match now - start - 20.0 {
            ..-20.0 => healthy,
            ..0.0 => down,
            up => Conditions { capacity: healthy.traffic * (0.1 + 1.5 * up / warming), ..healthy },
        })
    }),
];

/// Seeds that follow each other go through all the kinds. The name is that of the kind.
pub fn incident(seed: u64) -> Incident {
    let mut random = fastrand::Rng::with_seed(seed).fork();
    let mut draw = |range| log_uniform(&mut random, range);
    let (traffic, latency) = (draw(10.0..2000.0), draw(0.003..3.0));
    // A timeout leaves room for slow calls and for a short queue, and is seldom above 5 s.
    let timeout =
        (latency * draw(4.0..60.0)).min(5.0).max(3.5 * latency).max(8.0 / traffic).max(0.05);
    let has_replicas = draw(1.0..4.0) > 2.5;
    let replicas = if has_replicas { draw(2.0..101.0).min(traffic / 3.0) as usize } else { 1 };
    let start = draw(20.0..40.0);
    let time = start..start + draw(60.0..130.0);

    let healthy = Conditions { traffic, latency, ..Conditions::HEALTHY };
    let (name, kind) = KINDS[seed as usize % KINDS.len()];
    let incident = kind(&mut Setup { random, healthy, timeout, time });
    Incident { name: name.to_owned(), seconds: 200.0, timeout, replicas, ..incident }
}

fn log_uniform(random: &mut fastrand::Rng, range: Range<f64>) -> f64 {
    range.start * (range.end / range.start).powf(random.f64())
}

struct Setup {
    random: fastrand::Rng,
    healthy: Conditions,
    timeout: f64,
    /// When the trouble lasts.
    time: Range<f64>,
}

impl Setup {
    fn draw(&mut self, range: Range<f64>) -> f64 {
        log_uniform(&mut self.random, range)
    }

    /// A share of the calls fails, with errors or else by hanging.
    fn failing(&mut self, share: Range<f64>) -> Conditions {
        let share = self.draw(share);
        if self.random.bool() {
            Conditions { errors: share, ..self.healthy }
        } else {
            Conditions { hangs: share, ..self.healthy }
        }
    }

    fn trouble(&self, bad: Conditions) -> Incident {
        Incident::during("", self.time.clone(), self.healthy, bad)
    }

    fn outage(&mut self) -> Incident {
        let down = self.failing(1.0..1.0);
        self.trouble(down)
    }

    fn overload(&mut self) -> Incident {
        let capacity = self.healthy.traffic * self.draw(0.15..0.85);
        self.trouble(Conditions { capacity, ..self.healthy })
    }

    fn after_blip(&mut self, bad: Conditions) -> Incident {
        let blip = self.time.start..self.time.start + self.draw(0.2..3.0);
        let (down, rest) = (self.failing(1.0..1.0), self.trouble(bad).conditions);
        Incident::new("", move |now| if blip.contains(&now) { down } else { rest(now) })
    }
}
