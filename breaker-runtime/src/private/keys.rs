//! Finds out whether a `key` is already text. Formatting it would be a third of a keyed call's cost.

use super::Dispatch;
use crate::breaker::Key;

/// A type whose `Display` writes exactly this text.
pub trait Text {
    fn text(&self) -> &str;
}

impl Text for str {
    #[inline(always)]
    fn text(&self) -> &str {
        self
    }
}

impl Text for String {
    #[inline(always)]
    fn text(&self) -> &str {
        self
    }
}

impl<T: Text + ?Sized> Text for &T {
    #[inline(always)]
    fn text(&self) -> &str {
        T::text(self)
    }
}

impl<T: Text + ?Sized> Dispatch<0, T> {
    #[inline(always)]
    pub fn key(self, key: &T) -> Key<'_, T> {
        Key::Text(key.text())
    }
}

impl<T: ?Sized> Dispatch<1, T> {
    #[inline(always)]
    pub fn key(self, key: &T) -> Key<'_, T> {
        Key::Display(key)
    }
}
