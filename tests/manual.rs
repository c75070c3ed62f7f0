//! The manual, so that its examples run as doctests.

macro_rules! pages {
    ($($page:ident $path:literal)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $page {}
    )*};
}

pages! {
    readme "../README.md"
    options "../breaker-runtime/docs/options.md"
    counting "../breaker-runtime/docs/counting.md"
    fallbacks "../breaker-runtime/docs/fallbacks.md"
    timeouts "../breaker-runtime/docs/timeouts.md"
    clients "../breaker-runtime/docs/clients.md"
    direct "../breaker-runtime/docs/direct.md"
    operating "../breaker-runtime/docs/operating.md"
    platforms "../breaker-runtime/docs/platforms.md"
    testing "../breaker-runtime/docs/testing.md"
    choosing "../breaker-runtime/docs/choosing.md"
    self_tuning "../breaker-runtime/docs/self-tuning.md"
    fleet "../breaker-runtime/docs/fleet.md"
    errors "../breaker-runtime/docs/errors.md"
    limits "../breaker-runtime/docs/limits.md"
}
