//! What a breaker tells the outside: its state, its totals, events for listeners, and log lines.

mod announcer;
mod error_text;
mod events;
mod fallbacks;
pub mod log;
mod reason;
#[cfg(feature = "metrics")]
mod retired;
mod state;
mod totals;

pub use announcer::{Announcer, Change, PendingText};
pub use error_text::{ErrorText, NO_ERROR_TEXT, text_of, text_with_sources};
pub use events::{Listeners, Subscription, Transition};
pub use fallbacks::{CauseKind, FallbackWarnings};
pub use reason::Reason;
#[cfg(feature = "metrics")]
pub use retired::RetiredTotals;
pub use state::{Mode, State};
#[cfg(feature = "metrics")]
pub use totals::Sums;
pub use totals::{Total, Totals};
