//! The manual. Start with [`choosing`] and [`options`].

// The workspace runs these pages' examples as doctests, because it has their dependencies.
macro_rules! pages {
    ($($module:ident $file:literal)*) => {$(
        #[doc = include_str!(concat!(env!("OUT_DIR"), "/", $file))]
        pub mod $module {}
    )*};
}

pages! {
    benchmarks "benchmarks.md"
    choosing "choosing.md"
    counting "counting.md"
    clients "clients.md"
    direct "direct.md"
    errors "errors.md"
    fallbacks "fallbacks.md"
    fleet "fleet.md"
    guarantees "guarantees.md"
    limits "limits.md"
    operating "operating.md"
    options "options.md"
    platforms "platforms.md"
    recipes "recipes.md"
    self_tuning "self-tuning.md"
    testing "testing.md"
    timeouts "timeouts.md"
}
