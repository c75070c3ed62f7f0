//! This library's contenders.

use crate::contender::{Contender, Role};
use crate::work::{FALLBACK, RESET, TIMEOUT, Work, run_async};
use breaker_runtime::tower::BreakerLayer;
use breaker_runtime::{Breaker, Builder, Cause};
use tower::{Layer, service_fn};

/// A function that runs `$work` under `#[circuit_breaker(...)]`. Each use has its own breaker.
macro_rules! attribute {
    (async $work:ty $(, $($options:tt)+)?) => {{
        #[breaker_runtime::circuit_breaker($($($options)+)?)]
        #[inline]
        async fn guarded(call: u64) -> $crate::work::Answer<$work> {
            $crate::work::run_async::<$work>(call).await
        }
        // The closure gives this the same shape as every other async contender.
        Contender::asynchronous::<$work, _>(Role::Attribute, async |call| guarded(call).await)
    }};
    ($work:ty $(, $($options:tt)+)?) => {{
        #[breaker_runtime::circuit_breaker($($($options)+)?)]
        #[inline]
        fn guarded(call: u64) -> $crate::work::Answer<$work> {
            <$work as $crate::work::Work>::run(call)
        }
        Contender::sync::<$work, _>(Role::Attribute, guarded)
    }};
}
pub(crate) use attribute;

/// A breaker with the default settings.
pub fn built() -> Breaker {
    built_with(|builder| builder)
}

/// A breaker that stays open once it has opened.
pub fn built_to_stay_open() -> Breaker {
    built_with(|builder| builder.reset(RESET))
}

pub fn built_with(settings: impl FnOnce(Builder) -> Builder) -> Breaker {
    settings(Breaker::builder("bench")).build().expect("the settings are valid")
}

pub fn unguarded<W: Work>() -> Contender {
    Contender::sync::<W, _>(Role::Unguarded, W::run)
}

pub fn unguarded_async<W: Work>() -> Contender {
    Contender::asynchronous::<W, _>(Role::Unguarded, async |call| run_async::<W>(call).await)
}

pub fn call<W: Work>(breaker: Breaker) -> Contender {
    Contender::sync::<W, _>(Role::Direct, move |call| breaker.call(|| W::run(call)))
}

pub fn acquire<W: Work>(breaker: Breaker) -> Contender {
    Contender::sync::<W, _>(Role::Direct, move |call| {
        let permit = breaker.acquire()?;
        let answer = W::run(call);
        if answer.is_ok() {
            permit.success()
        } else {
            permit.failure()
        }
        answer.map_err(Cause::Failed)
    })
}

pub fn call_with_timeout<W: Work>(breaker: Breaker) -> Contender {
    Contender::sync::<W, _>(Role::Direct, move |call| {
        breaker.guard().timeout(TIMEOUT).call(move || W::run(call))
    })
}

pub fn call_async<W: Work>(breaker: Breaker) -> Contender {
    Contender::asynchronous::<W, _>(Role::Direct, async move |call| {
        breaker.call_async(run_async::<W>(call)).await
    })
}

pub fn call_async_with_timeout<W: Work<Value = u64>>(breaker: Breaker) -> Contender {
    Contender::asynchronous::<W, _>(Role::Direct, async move |call| {
        breaker.guard().timeout(TIMEOUT).call_async(run_async::<W>(call)).await.unwrap_or(FALLBACK)
    })
}

pub fn layer<W: Work>(breaker: Breaker) -> Contender {
    let layer = BreakerLayer::new(breaker);
    Contender::service::<W, _>(Role::Layer, layer.layer(service_fn(run_async::<W>)))
}

/// The layer has no fallback.
pub fn layer_with_timeout<W: Work>(breaker: Breaker) -> Contender {
    let layer = BreakerLayer::new(breaker).timeout(TIMEOUT);
    Contender::service::<W, _>(Role::Layer, layer.layer(service_fn(run_async::<W>)))
}
