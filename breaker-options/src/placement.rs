//! Which settings a breaker can take, given where it is declared.

use crate::{Options, Setting};

/// Where a breaker is declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    pub callers: Callers,
    /// Whether it was given a `name`. If not, it is named after the item's path.
    pub is_named: bool,
}

/// The calls that can reach a breaker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callers {
    /// Calls with or without a key, as on a static or a built breaker.
    Any,
    /// Only calls without a key, as on a function without `key`.
    Unkeyed,
    /// Only calls with a key, as on a function with `key`.
    Keyed,
    /// None, because `breaker = …` sends them to another breaker. This one only holds a `timeout`.
    TimeoutOnly,
}

/// Why a setting would have no effect on a breaker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misplaced {
    /// The setting belongs to the breaker that `breaker = …` names.
    BelongsToSharedBreaker,
    /// `max_keys` needs calls that have a key.
    NeedsKey,
    /// `fleet` needs a `name`, because replicas find each other by it.
    NeedsName,
}

impl Placement {
    /// A breaker from `Breaker::builder`.
    pub const BUILT: Self = Self { callers: Callers::Any, is_named: true };

    /// Checks that `setting`, with its value in `options`, has an effect here.
    ///
    /// `timeout` always passes: it belongs to the calls, and not to their breaker.
    ///
    /// # Errors
    ///
    /// The reason why it would have none.
    pub const fn check(self, setting: Setting, options: &Options) -> Result<(), Misplaced> {
        match (setting, self.callers) {
            (Setting::Timeout, _) => Ok(()),
            (_, Callers::TimeoutOnly) => Err(Misplaced::BelongsToSharedBreaker),
            (Setting::MaxKeys, Callers::Unkeyed) => Err(Misplaced::NeedsKey),
            (Setting::Fleet, _) if options.settings().fleet && !self.is_named => {
                Err(Misplaced::NeedsName)
            }
            _ => Ok(()),
        }
    }
}
