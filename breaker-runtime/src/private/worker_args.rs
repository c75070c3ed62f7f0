//! Takes a sync call's arguments to the worker thread, and its result back.

use super::Moved;
use super::dispatch::{Dispatch, never};
use crate::call::{Call, Finished};
use crate::circuit::AsCircuit;
use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ffi::{CStr, CString, OsStr, OsString};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

impl<T: Send> Dispatch<0, T> {
    #[inline]
    pub fn send(&self, argument: T) -> Moved<T> {
        Moved(argument)
    }

    /// `self` cannot be replaced as an argument can. So if it is refused, the value that would run
    /// the body is replaced, and the body is not checked for `Send` again.
    #[inline]
    pub fn send_receiver<R>(&self, returns: Dispatch<0, R>) -> Dispatch<0, R> {
        returns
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

impl<T> Dispatch<1, T> {
    pub fn send(&self, _: T) -> Refused<T>
    where
        T: GoesToWorker,
    {
        never()
    }

    pub fn send_receiver<R, Unknown>(&self, _: Dispatch<0, R>) -> Unknown
    where
        T: GoesToWorker,
    {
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

/// Takes the place of an argument that was refused. It is `Send`, and the body still gets the right
/// type from it, so no second error follows.
pub struct Refused<T: ?Sized>(PhantomData<fn() -> *const T>);

impl<T: ?Sized> Refused<T> {
    pub fn take(self) -> T
    where
        T: Sized,
    {
        never()
    }

    pub fn get(&self) -> &T {
        never()
    }
}

#[diagnostic::on_unimplemented(
    message = "a sync `timeout` runs the body on another thread, and `{Self}` is not `Send`",
    label = "cannot go to another thread",
    note = "take a `Send + 'static` value such as an `Arc`, or use `slow_call` in place of `timeout`"
)]
pub trait GoesToWorker {}

#[diagnostic::on_unimplemented(
    message = "a sync `timeout` runs the body on another thread, and `{Self}` is not `Send`",
    label = "cannot come back from another thread",
    note = "return `Send + 'static` types, such as `Box<dyn Error + Send + Sync>`, or use `slow_call` in place of `timeout`"
)]
pub trait ComesFromWorker {}

#[diagnostic::on_unimplemented(
    message = "a sync `timeout` runs the body on another thread, which cannot borrow a `{Self}`",
    label = "only plain data is copied across",
    note = "name it in `clone = …` if its clones share their state, take an `Arc` or an owned value, or use `slow_call` in place of `timeout`"
)]
pub trait BorrowedByWorker {}

#[diagnostic::on_unimplemented(
    message = "`clone` sends a clone to another thread, and `{Self}` is not `Clone + Send`",
    label = "cannot be cloned for the worker",
    note = "derive `Clone` if clones share their state, take an `Arc`, or use `slow_call` in place of `timeout`"
)]
pub trait ClonedForWorker {}

/// A copy of borrowed data.
pub struct Copied<T: ToOwned + ?Sized>(T::Owned);

impl<T: ToOwned + ?Sized> Copied<T> {
    #[inline]
    pub fn get(&self) -> &T {
        self.0.borrow()
    }
}

/// Data that is copied without being asked, because a copy is as good as the original. `Clone` alone
/// is not enough, since a write to a cloned `Cell` would be lost.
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
        impl<T: $($bound)*> Dispatch<$rank, $data> where $data: ToOwned<Owned: Send> {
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

impl<T: ?Sized> Dispatch<4, T> {
    pub fn copy(&self, _: &T) -> Refused<T>
    where
        T: BorrowedByWorker,
    {
        never()
    }
}

impl<T: ToOwned<Owned: Send> + ?Sized> Dispatch<0, T> {
    /// Clones an argument that the `clone` option names.
    #[inline]
    pub fn clone_for_worker(&self, borrowed: &T) -> Copied<T> {
        Copied(borrowed.to_owned())
    }
}

impl<T: ?Sized> Dispatch<1, T> {
    pub fn clone_for_worker(&self, _: &T) -> Refused<T>
    where
        T: ClonedForWorker,
    {
        never()
    }
}
