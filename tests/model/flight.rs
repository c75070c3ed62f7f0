//! A real call that stays in flight until the history ends it.

use crate::reference::{Ending, Refusal};
use breaker_runtime::{Breaker, BreakerError, Cause, Classifiers, Guard, Permit};
use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::LocalBoxFuture;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

type Reply = Result<(), Ending>;

pub enum Flight<'a> {
    Permit(Permit),
    Future(LocalBoxFuture<'a, Result<(), Cause<Ending>>>, oneshot::Sender<Ending>),
}

impl<'a> Flight<'a> {
    pub fn permit(breaker: &Breaker) -> Result<Self, Refusal> {
        breaker.acquire().map(Self::Permit).map_err(refusal)
    }

    pub fn future(breaker: &'a Breaker, timeout: Option<Duration>) -> Result<Self, Refusal> {
        let (sender, ending) = oneshot::channel();
        let body = async { reply(ending.await.unwrap()) };
        let guard = guard(breaker);
        let mut future = match timeout {
            Some(timeout) => guard.timeout(timeout).call_async(body).boxed_local(),
            None => guard.call_async(body).boxed_local(),
        };
        match (&mut future).now_or_never() {
            None => Ok(Self::Future(future, sender)),
            Some(Err(Cause::Breaker(error))) => Err(refusal(error)),
            Some(other) => panic!("a body that was given no ending gave {other:?}"),
        }
    }

    /// Polls a call that has no answer yet.
    pub fn times_out(&mut self) -> bool {
        let Self::Future(future, _) = self else { return false };
        let result = future.now_or_never();
        assert!(
            result.iter().all(|ended| matches!(ended, Err(Cause::Breaker(e)) if e.is_timeout()))
        );
        result.is_some()
    }

    /// Ends the call as near to `wanted` as its kind allows, and says how.
    pub fn end(self, wanted: Ending) -> Ending {
        let ending = match (&self, wanted) {
            (Self::Permit(_), Ending::Failure { .. }) => Ending::Failure { open_for: None },
            (Self::Permit(_), Ending::Accepted) => Ending::Success,
            (Self::Permit(_), Ending::Ignored | Ending::FutureDropped) => Ending::PermitDropped,
            _ => wanted,
        };
        let unwound = catch_unwind(AssertUnwindSafe(|| match self {
            Self::Permit(permit) => match reply(ending) {
                Ok(()) => permit.success(),
                Err(Ending::PermitDropped) => drop(permit),
                Err(_) => permit.failure(),
            },
            Self::Future(future, _) if ending == Ending::FutureDropped => drop(future),
            Self::Future(future, sender) => {
                sender.send(ending).unwrap();
                assert_eq!(future.now_or_never(), Some(reply(ending).map_err(Cause::Failed)));
            }
        }));
        assert_eq!(unwound.is_err(), ending == Ending::Panic);
        ending
    }
}

/// Makes a call with nested calls inside it, and gives the number of those that were admitted.
pub fn nest(breaker: &Breaker, nested: &[Ending], outer: Ending) -> Option<usize> {
    let mut admitted = None;
    let is_admitted = |ending: &&Ending| {
        !matches!(guard(breaker).call(|| reply(**ending)), Err(Cause::Breaker(_)))
    };
    let body = || {
        admitted = Some(nested.iter().filter(is_admitted).count());
        reply(outer)
    };
    let unwound = catch_unwind(AssertUnwindSafe(|| guard(breaker).call(body)));
    assert_eq!(unwound.is_err(), admitted.is_some() && outer == Ending::Panic);
    admitted
}

fn guard(breaker: &Breaker) -> Guard<&Breaker, impl Classifiers<(), Ending>> {
    breaker
        .guard()
        .success_if(|error: &Ending| *error == Ending::Accepted)
        .ignore(|error: &Ending| *error == Ending::Ignored)
        .open_for(|reply: &Reply| match reply {
            Err(Ending::Failure { open_for }) => *open_for,
            _ => None,
        })
}

fn reply(ending: Ending) -> Reply {
    match ending {
        Ending::Success => Ok(()),
        // Unlike `panic!`, this prints nothing.
        Ending::Panic => resume_unwind(Box::new(())),
        other => Err(other),
    }
}

fn refusal(error: BreakerError) -> Refusal {
    assert!(error.is_open() || error.is_saturated(), "{error}");
    if error.is_open() {
        Refusal::Open { retry_after: error.retry_after() }
    } else {
        Refusal::Saturated
    }
}
