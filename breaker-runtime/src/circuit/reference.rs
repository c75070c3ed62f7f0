//! How a call holds its circuit.

use crate::circuit::Circuit;
use std::ops::Deref;
use std::sync::Arc;

/// The call's code is generic over this, so that a plain borrow costs no drop glue.
pub trait AsCircuit: Deref<Target = Circuit> {}
impl<C: Deref<Target = Circuit>> AsCircuit for C {}

/// A circuit that lives as long as its handle. A sandbox's copy of a static does not.
#[cfg(not(feature = "test-util"))]
pub type Borrowed<'a> = &'a Circuit;
#[cfg(feature = "test-util")]
pub type Borrowed<'a> = CircuitRef<'a>;

/// Borrowed where it can be, which spares a write to a reference count.
#[derive(Debug)]
pub enum CircuitRef<'a> {
    Borrowed(&'a Circuit),
    Owned(Arc<Circuit>),
    ThreadLocal(Arc<ThreadLocalArc>),
}

/// One thread's share of a circuit, whose reference count other threads rarely write.
#[derive(Debug)]
#[repr(align(64))]
pub struct ThreadLocalArc(pub Arc<Circuit>);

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
            Self::ThreadLocal(local) => &local.0,
        }
    }
}
