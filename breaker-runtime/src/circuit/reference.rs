//! How a call holds its circuit.

use crate::circuit::{Circuit, ThreadRef};
use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;

/// Any pointer to a circuit. A call is generic over it, so that a plain borrow costs nothing to drop.
pub trait AsCircuit: Deref<Target = Circuit> {}
impl<C: Deref<Target = Circuit>> AsCircuit for C {}

/// A circuit that is borrowed from its `Breaker`. A sandbox's copy of a static breaker cannot be
/// borrowed, so with `test-util` this may own the circuit.
#[cfg(not(feature = "test-util"))]
pub type Borrowed<'a> = &'a Circuit;
#[cfg(feature = "test-util")]
pub type Borrowed<'a> = CircuitRef<'a>;

/// A circuit that is borrowed where it can be, which saves a write to a reference count.
#[derive(Debug)]
pub enum CircuitRef<'a> {
    Borrowed(&'a Circuit),
    Owned(Arc<Circuit>),
    PerThread(ThreadRef),
}

impl<'a> From<&'a Circuit> for CircuitRef<'a> {
    #[inline(always)]
    fn from(circuit: &'a Circuit) -> Self {
        Self::Borrowed(circuit)
    }
}

impl Deref for CircuitRef<'_> {
    type Target = Circuit;

    #[inline(always)]
    fn deref(&self) -> &Circuit {
        match self {
            Self::Borrowed(circuit) => circuit,
            Self::Owned(circuit) => circuit,
            Self::PerThread(circuit) => circuit,
        }
    }
}

impl<'a> From<Cow<'a, Arc<Circuit>>> for CircuitRef<'a> {
    #[inline(always)]
    fn from(circuit: Cow<'a, Arc<Circuit>>) -> Self {
        match circuit {
            Cow::Borrowed(circuit) => Self::Borrowed(circuit),
            Cow::Owned(circuit) => Self::Owned(circuit),
        }
    }
}
