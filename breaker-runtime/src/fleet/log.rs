//! The fleet's `tracing` events. Text from outside is written with `Debug`, to prevent log injection.
#![cfg_attr(not(feature = "tracing"), allow(unused_variables))]

use crate::observe::log::event;

pub fn connected() {
    event!(INFO, "connected to the fleet");
}

pub fn away(cause: &str) {
    event!(WARN, ?cause, "the fleet's server is away; breakers act alone");
}

pub fn skipped(record: &str, fault: &str) {
    event!(WARN, ?record, ?fault, "fleet record skipped");
}
