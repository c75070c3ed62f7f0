//! Finds the best text that a function's error type offers.

use super::dispatch::Dispatch;
use crate::observe::{text_of, text_with_sources};
use std::error::Error;
use std::fmt::{Debug, Display};
use std::ops::Deref;

/// Formats an error. It is called only when somebody will read the text.
pub type Describe<E> = fn(&E) -> Description;

pub enum Description {
    /// What the error says about itself, through `Display`.
    Message(String),
    /// Its `Debug` form or its type's name. This is only good enough for a debug log.
    Debug(String),
}

impl Description {
    pub(super) fn message(self) -> Option<String> {
        match self {
            Self::Message(text) => Some(text),
            Self::Debug(_) => None,
        }
    }

    pub(super) fn any_text(self) -> String {
        let (Self::Message(text) | Self::Debug(text)) = self;
        text
    }
}

impl<T, E: Error> Dispatch<0, Result<T, E>> {
    #[inline(always)]
    pub fn error_text(&self) -> Describe<E> {
        |error| Description::Message(text_with_sources(error))
    }
}

/// The macro starts here if the error might wrap a type parameter, whose `Error` impl may need
/// `'static`. Nearly every concrete type is `Unpin`, and a type parameter seldom is.
impl<T, E: Error + Unpin> Dispatch<1, Result<T, E>> {
    #[inline(always)]
    pub fn error_text(&self) -> Describe<E> {
        self.at_rank::<0>().error_text()
    }
}

/// `anyhow::Error` and `Box<dyn Error>` are not errors themselves, but they point to one.
impl<T, E: Deref<Target: Error>> Dispatch<2, Result<T, E>> {
    #[inline(always)]
    pub fn error_text(&self) -> Describe<E> {
        |error| Description::Message(text_with_sources(&&**error))
    }
}

impl<T, E: Display> Dispatch<3, Result<T, E>> {
    #[inline(always)]
    pub fn error_text(&self) -> Describe<E> {
        |error| Description::Message(text_of(error))
    }
}

impl<T, E: Debug> Dispatch<4, Result<T, E>> {
    #[inline(always)]
    pub fn error_text(&self) -> Describe<E> {
        |error| Description::Debug(text_of(&format_args!("{error:?}")))
    }
}

/// This rank also serves a return type that is not a `Result`.
impl<R> Dispatch<5, R> {
    #[inline(always)]
    pub fn error_text<E>(&self) -> Describe<E> {
        |_| Description::Debug(std::any::type_name::<E>().to_owned())
    }
}
