//! What a breaker tells the outside: its state, its totals, listeners' events and log lines.

mod events;
pub mod log;
#[cfg(feature = "metrics")]
mod retired;
mod state;
mod totals;

pub use events::{EventQueue, Listeners, Subscription, Transition};
#[cfg(feature = "metrics")]
pub use retired::RetiredTotals;
pub use state::{Mode, State};
pub use totals::{Sums, Total, Totals};
