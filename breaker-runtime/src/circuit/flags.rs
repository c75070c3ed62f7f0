//! The reasons why a call on a closed circuit must take the slow path, in one atomic word.
//!
//! The word is zero for most breakers, so a healthy call checks all of it with one load.

use crate::observe::Mode;
use crate::sync::atomic::AtomicU32;
use crate::sync::atomic::Ordering::{AcqRel, Acquire};

const OBSERVE: u32 = 1;
const FORCED_OPEN: u32 = 2;
const SLOW_CALL_OR_MAX_CONCURRENT: u32 = 4;
/// The remaining bits count sync bodies that outlived their timeout and still run.
const ONE_ABANDONED: u32 = 8;

#[derive(Debug, Default)]
pub struct SlowPathFlags(AtomicU32);

/// One reading of [`SlowPathFlags`].
#[derive(Clone, Copy, Debug)]
pub struct Flags(u32);

impl SlowPathFlags {
    #[inline]
    pub fn read(&self) -> Flags {
        Flags(self.0.load(Acquire))
    }

    pub fn set_mode(&self, mode: Mode) {
        let bits = match mode {
            Mode::Enforce => 0,
            Mode::Observe => OBSERVE,
            Mode::ForcedOpen => FORCED_OPEN,
        };
        self.replace(OBSERVE + FORCED_OPEN, bits);
    }

    pub fn set_limits(&self, any: bool) {
        self.replace(
            SLOW_CALL_OR_MAX_CONCURRENT,
            if any { SLOW_CALL_OR_MAX_CONCURRENT } else { 0 },
        );
    }

    #[cfg(feature = "tokio")]
    pub fn add_abandoned(&self) {
        self.0.fetch_add(ONE_ABANDONED, AcqRel);
    }

    #[cfg(feature = "tokio")]
    pub fn remove_abandoned(&self) {
        self.0.fetch_sub(ONE_ABANDONED, AcqRel);
    }

    fn replace(&self, field: u32, bits: u32) {
        let _ = self.0.fetch_update(AcqRel, Acquire, |word| Some((word & !field) + bits));
    }
}

impl Flags {
    #[inline]
    pub fn is_clear(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn mode(self) -> Mode {
        match self.0 & (OBSERVE + FORCED_OPEN) {
            0 => Mode::Enforce,
            OBSERVE => Mode::Observe,
            _ => Mode::ForcedOpen,
        }
    }

    #[inline]
    pub fn abandoned(self) -> u32 {
        self.0 / ONE_ABANDONED
    }
}
