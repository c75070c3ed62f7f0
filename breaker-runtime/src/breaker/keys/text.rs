//! A key's text, in bounded memory and without allocating.

use arrayvec::ArrayString;
use siphasher::sip128::{Hasher128, SipHasher13};
use std::fmt::{self, Display, Write};
use std::hash::Hasher;

/// Keys up to this many bytes are kept whole. Any host name fits.
const MAX_KEY_BYTES: usize = 256;
const WITH_DIGEST: usize = MAX_KEY_BYTES + "…".len() + 32;

/// A key as the caller gives it.
pub enum Key<'a, T: ?Sized> {
    Text(&'a str),
    Display(&'a T),
}

/// Gives the key's text to `find`. If that gives only the text's hash, both go to `otherwise`.
///
/// A key that is too long becomes its start, then `…`, then a digest of the rest. That is the same
/// in every process, and no whole key is as long.
#[inline]
pub fn look_up<T>(
    key: Key<'_, impl Display + ?Sized>,
    find: impl Fn(&str) -> Result<T, u64>,
    otherwise: impl FnOnce(&str, u64) -> T,
) -> T {
    match key {
        Key::Text(text) if text.len() <= MAX_KEY_BYTES => {
            find(text).unwrap_or_else(|hash| otherwise(text, hash))
        }
        Key::Text(text) => format_and_look_up(text, find, otherwise),
        Key::Display(key) => format_and_look_up(key, find, otherwise),
    }
}

#[inline]
fn format_and_look_up<T>(
    key: &(impl Display + ?Sized),
    find: impl Fn(&str) -> Result<T, u64>,
    otherwise: impl FnOnce(&str, u64) -> T,
) -> T {
    let mut text = Text { start: ArrayString::new(), rest: None, find, only_piece: None };
    // If `Display` fails, the key is whatever it wrote until then.
    let _ = write!(text, "{key}");
    if let Some(rest) = &text.rest {
        let _ = write!(text.start, "…{:032x}", rest.finish128().as_u128());
    }
    let found = text.only_piece.unwrap_or_else(|| (text.find)(&text.start));
    found.unwrap_or_else(|hash| otherwise(&text.start, hash))
}

struct Text<F, T> {
    start: ArrayString<WITH_DIGEST>,
    rest: Option<SipHasher13>,
    find: F,
    /// What `find` gave for the key, as long as that has been written in one piece. Most keys are,
    /// and the piece is much quicker to read than a copy that has only just been made.
    only_piece: Option<Result<T, u64>>,
}

impl<F: Fn(&str) -> Result<T, u64>, T> Write for Text<F, T> {
    #[inline]
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        let room = if self.rest.is_some() { 0 } else { MAX_KEY_BYTES - self.start.len() };
        let is_all_so_far = self.start.is_empty() && piece.len() <= room;
        self.only_piece = is_all_so_far.then(|| (self.find)(piece));

        let (kept, rest) = piece.split_at(whole_characters(piece, room));
        self.start.push_str(kept);
        if !rest.is_empty() {
            self.rest.get_or_insert_default().write(rest.as_bytes());
        }
        Ok(())
    }
}

/// The length of the longest start of `text` that fits in `room` bytes and cuts no character.
#[inline]
fn whole_characters(text: &str, room: usize) -> usize {
    (0..=room.min(text.len())).rev().find(|end| text.is_char_boundary(*end)).unwrap_or(0)
}
