//! The bodies that every contender guards, and how each call must end.

use breaker_runtime::{BreakerError, Cause};
use std::future::poll_fn;
use std::marker::PhantomData;
use std::task::Poll;
use std::time::Duration;
use std::{error, fmt, mem};

/// What every fallback answers, and no body does.
pub const FALLBACK: u64 = u64::MAX;
/// Longer than any stall of a loaded machine, so that no call times out.
pub const TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the whole run, so that an open circuit stays open.
pub const RESET: Duration = Duration::from_secs(3600);

/// The bodies' error. It keeps the refusal, as an application's would.
#[derive(Debug)]
pub enum Fault {
    Down,
    Breaker(BreakerError),
    /// For a rival that has its user supply the refusal.
    Rejected,
}

impl From<BreakerError> for Fault {
    #[inline]
    fn from(error: BreakerError) -> Self {
        Self::Breaker(error)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

impl error::Error for Fault {}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Succeeded,
    Failed,
    Refused,
    FellBack,
    Other,
}

/// Anything that a guarded call returns.
pub trait Reply {
    fn outcome(&self) -> Outcome;
}

/// Implements [`Reply`] as a `match`.
macro_rules! reply {
    ($type:ty { $($pattern:pat $(if $guard:expr)? => $outcome:ident),+ $(,)? }) => {
        impl $crate::work::Reply for $type {
            #[inline(always)]
            fn outcome(&self) -> $crate::work::Outcome {
                match self {
                    $($pattern $(if $guard)? => $crate::work::Outcome::$outcome),+
                }
            }
        }
    };
}
pub(crate) use reply;

reply!(u64 { &FALLBACK => FellBack, _ => Succeeded });
reply!(Kibibyte { _ => Succeeded });
reply!(Fault {
    Self::Down => Failed,
    Self::Rejected => Refused,
    Self::Breaker(error) if error.is_open() => Refused,
    _ => Other,
});
reply!(Cause<Fault> {
    Self::Failed(_) => Failed,
    Self::Breaker(error) if error.is_open() => Refused,
    _ => Other,
});

impl<T: Reply, E: Reply> Reply for Result<T, E> {
    #[inline(always)]
    fn outcome(&self) -> Outcome {
        self.as_ref().map_or_else(E::outcome, T::outcome)
    }
}

/// A body. Calls are numbered, and the number decides how each one ends.
pub trait Work: 'static {
    type Value: Reply + Send;
    /// Whether the async form is pending once before it answers.
    const PENDS: bool = false;

    fn run(call: u64) -> Answer<Self>;

    /// What the caller must see, once the warm-up is over.
    #[inline(always)]
    fn expected(_call: u64) -> Outcome {
        Outcome::Succeeded
    }
}

pub type Answer<W> = Result<<W as Work>::Value, Fault>;

/// The async form of a body.
#[inline(always)]
pub async fn run_async<W: Work>(call: u64) -> Answer<W> {
    if W::PENDS {
        let mut polled = false;
        poll_fn(|context| {
            if mem::replace(&mut polled, true) {
                return Poll::Ready(());
            }
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }
    W::run(call)
}

pub struct Healthy<const PENDS: bool = false>;
pub type PendingOnce = Healthy<true>;

impl<const PENDS: bool> Work for Healthy<PENDS> {
    type Value = u64;
    const PENDS: bool = PENDS;

    #[inline(always)]
    fn run(call: u64) -> Answer<Self> {
        // A body that cannot fail would let the compiler drop each breaker's failure path.
        if call == FALLBACK { Err(Fault::Down) } else { Ok(call) }
    }
}

pub struct Large;
pub type Kibibyte = [u64; 128];

impl Work for Large {
    type Value = Kibibyte;

    #[inline(always)]
    fn run(call: u64) -> Answer<Self> {
        <Healthy>::run(call).map(|value| [value; 128])
    }
}

/// Fails once in `PERIOD` calls.
pub struct Flaky<const PERIOD: u64>;
pub type InTurn = Flaky<2>;
/// Always fails, so the warm-up opens the circuit.
pub type Dead = Flaky<1>;

impl<const PERIOD: u64> Work for Flaky<PERIOD> {
    type Value = u64;

    #[inline(always)]
    fn run(call: u64) -> Answer<Self> {
        if call.is_multiple_of(PERIOD) { Err(Fault::Down) } else { Ok(call) }
    }

    #[inline(always)]
    fn expected(call: u64) -> Outcome {
        if PERIOD == 1 { Outcome::Refused } else { Self::run(call).outcome() }
    }
}

/// One call in ten fails, as two in a row. That keeps a self-tuning breaker watching every call.
pub struct Scattered;

impl Work for Scattered {
    type Value = u64;

    #[inline(always)]
    fn run(call: u64) -> Answer<Self> {
        if call % 20 < 2 { Err(Fault::Down) } else { Ok(call) }
    }

    #[inline(always)]
    fn expected(call: u64) -> Outcome {
        Self::run(call).outcome()
    }
}

/// `W`, where a fallback must answer for each failure and refusal.
pub struct Absorbed<W>(PhantomData<W>);

impl<W: Work> Work for Absorbed<W> {
    type Value = W::Value;

    #[inline(always)]
    fn run(call: u64) -> Answer<Self> {
        W::run(call)
    }

    #[inline(always)]
    fn expected(call: u64) -> Outcome {
        match W::expected(call) {
            Outcome::Succeeded => Outcome::Succeeded,
            _ => Outcome::FellBack,
        }
    }
}
