//! A key's text, in bounded memory and without allocating.

use arrayvec::ArrayString;
use siphasher::sip128::{Hasher128, SipHasher13};
use std::fmt::{self, Display, Write};
use std::hash::Hasher;

/// Keys up to this many bytes are kept whole. Any host name fits.
const MAX_KEY_BYTES: usize = 256;
const WITH_DIGEST: usize = MAX_KEY_BYTES + "…".len() + 32;

/// Gives `read` the key's text. A longer key becomes its start, `…` and a digest of the rest,
/// which is the same in every process, and longer than any whole key.
#[inline]
pub fn with_text<T>(key: &(impl Display + ?Sized), read: impl FnOnce(&str) -> T) -> T {
    let mut text = Text { start: ArrayString::new(), rest: None };
    // What a failing `Display` wrote before it failed is still a key.
    let _ = write!(text, "{key}");
    if let Some(rest) = &text.rest {
        let _ = write!(text.start, "…{:032x}", rest.finish128().as_u128());
    }
    read(&text.start)
}

struct Text {
    start: ArrayString<WITH_DIGEST>,
    rest: Option<SipHasher13>,
}

impl Write for Text {
    #[inline]
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        let room = if self.rest.is_some() { 0 } else { MAX_KEY_BYTES - self.start.len() };
        let (kept, rest) = piece.split_at(piece.floor_char_boundary(room));
        self.start.push_str(kept);
        if !rest.is_empty() {
            self.rest.get_or_insert_default().write(rest.as_bytes());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_text_just_fills_the_buffer() {
        assert_eq!(with_text(&"k".repeat(MAX_KEY_BYTES + 1), str::len), WITH_DIGEST);
    }
}
