//! The text of the error that opened a circuit. It may hold secrets, such as a key in a URL, so it
//! goes only to listeners and to debug events.

use arrayvec::ArrayString;
use std::error::Error;
use std::fmt::{self, Display, Write};

const MAX_BYTES: usize = 512;

/// Formats a call's error when it is asked to. It gives `None` if the error has no text.
pub type ErrorText<'a> = &'a dyn Fn() -> Option<String>;

pub const NO_ERROR_TEXT: ErrorText<'static> = &|| None;

/// The error and each of its sources, as in `request failed: connection reset`.
pub fn text_with_sources(error: &dyn Error) -> String {
    let mut text = Bounded::default();
    let mut sources = std::iter::successors(error.source(), |source| (*source).source());
    // Writing fails once the text is full, which also ends a chain of sources that loops.
    let _ = write!(text, "{error}")
        .and_then(|()| sources.try_for_each(|source| write!(text, ": {source}")));
    text.0.to_string()
}

/// The text of an error that is `Display`, but has no sources to ask for.
pub fn text_of(error: &dyn Display) -> String {
    let mut text = Bounded::default();
    let _ = write!(text, "{error}");
    text.0.to_string()
}

/// Keeps the whole characters that fit.
#[derive(Default)]
struct Bounded(ArrayString<MAX_BYTES>);

impl Write for Bounded {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        piece.chars().try_for_each(|character| self.0.write_char(character))
    }
}
