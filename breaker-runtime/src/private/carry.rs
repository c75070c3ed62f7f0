//! Takes a sync call's arguments to the worker thread, and its result back.

use super::probe::{Probe, never};
use crate::call::{Call, Finished};
use crate::circuit::AsCircuit;
use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ffi::{CStr, CString, OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

impl<T: Send> Probe<0, T> {
    #[inline]
    pub fn send(&self, argument: T) -> T {
        argument
    }

    #[inline]
    pub fn run_on_worker<C: AsCircuit>(
        &self,
        call: Call<C>,
        timeout: Duration,
        body: impl FnOnce() -> T + Send + 'static,
    ) -> Finished<C, T>
    where
        T: 'static,
    {
        call.run_on_worker(timeout, body)
    }
}

impl<T> Probe<1, T> {
    pub fn send<Same: GoesToWorker>(&self, _: Same) -> Same::Carried {
        never()
    }

    pub fn run_on_worker<C: AsCircuit>(
        &self,
        _: Call<C>,
        _: Duration,
        _: impl FnOnce() -> T,
    ) -> Finished<C, T>
    where
        T: ComesFromWorker,
    {
        never()
    }
}

#[diagnostic::on_unimplemented(
    message = "a sync `timeout` runs the body on another thread, and `{Self}` is not `Send`",
    label = "cannot go to another thread",
    note = "take a `Send + 'static` value such as an `Arc`, or use `slow_call` in place of `timeout`"
)]
pub trait GoesToWorker {
    type Carried;
}

#[diagnostic::on_unimplemented(
    message = "a sync `timeout` runs the body on another thread, and `{Self}` is not `Send`",
    label = "cannot come back from another thread",
    note = "return `Send + 'static` types, such as `Box<dyn Error + Send + Sync>`, or use `slow_call` in place of `timeout`"
)]
pub trait ComesFromWorker {}

#[diagnostic::on_unimplemented(
    message = "a sync `timeout` runs the body on another thread, which cannot borrow a `{Self}`",
    label = "only plain data is copied across",
    note = "take an `Arc` or an owned value, or use `slow_call` in place of `timeout`"
)]
pub trait BorrowedByWorker {
    type Carried;
}

/// A copy of borrowed data.
pub struct Copied<T: ToOwned + ?Sized>(T::Owned);

impl<T: ToOwned + ?Sized> Copied<T> {
    #[inline]
    pub fn lend(&self) -> &T {
        self.0.borrow()
    }
}

/// Data whose copy is as good as the original. `Clone` is not enough: a write to a cloned `Cell`
/// would be lost.
pub trait PlainData {}

macro_rules! plain_data {
    ($([$($generic:tt)*] $($data:ty),*;)*) => {$(plain_data!(@each [$($generic)*] $($data),*);)*};
    (@each $generics:tt $($data:ty),*) => {$(plain_data!(@one $generics $data);)*};
    (@one [$($generic:tt)*] $data:ty) => { impl<$($generic)*> PlainData for $data {} };
}

plain_data! {
    [] str, String, Path, PathBuf, OsStr, OsString, CStr, CString, bool, char, f32, f64, Duration;
    [] u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize;
    [T: ?Sized] Arc<T>;
    [T: PlainData + ?Sized] Box<T>;
    [T: PlainData] [T], Vec<T>, VecDeque<T>, Option<T>, BTreeSet<T>;
    [T: PlainData, const N: usize] [T; N];
    [T: PlainData, S] HashSet<T, S>;
    [K: PlainData, V: PlainData] (K, V), BTreeMap<K, V>;
    [K: PlainData, V: PlainData, S] HashMap<K, V, S>;
}

macro_rules! copies {
    ($($rank:literal [$($bound:tt)*] $data:ty;)*) => {$(
        impl<T: $($bound)*> Probe<$rank, $data> where $data: ToOwned<Owned: Send> {
            #[inline]
            pub fn copy(&self, borrowed: &$data) -> Copied<$data> {
                Copied(borrowed.to_owned())
            }
        }
    )*};
}

copies! {
    0 [PlainData + ?Sized] T;
    1 [Copy] T;
    2 [Copy] [T];
    3 [Copy] Vec<T>;
}

impl<T: ?Sized> Probe<4, T> {
    pub fn copy<Same: BorrowedByWorker + ?Sized>(&self, _: &Same) -> Same::Carried {
        never()
    }
}
