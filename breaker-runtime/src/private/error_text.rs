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

/// Each row is a rank, the methods that may stop there, and how it describes an error.
///
/// The second and third method ask less of the error. The macro picks one of them if the error
/// might wrap a type parameter, because its `Error` impl may then need `'static`.
macro_rules! descriptions {
    ($($rank:literal [$($method:ident)*] $bounds:tt $describe:expr;)*) => {
        $($(descriptions!(@method $rank $method $bounds $describe);)*)*
    };
    (@method $rank:literal $method:ident [$($bounds:tt)*] $describe:expr) => {
        impl<T, E: $($bounds)*> Dispatch<$rank, Result<T, E>> {
            #[inline(always)]
            pub fn $method(&self) -> Describe<E> {
                $describe
            }
        }
    };
}

descriptions! {
    0 [error_text] [Error] |error| Description::Message(text_with_sources(error));
    // Nearly every concrete type is `Unpin`, and a type parameter seldom is.
    0 [concrete_error_text] [Error + Unpin] |error| Description::Message(text_with_sources(error));
    // `anyhow::Error` and `Box<dyn Error>` are not errors themselves, but they point to one.
    1 [error_text concrete_error_text] [Deref<Target: Error>]
        |error| Description::Message(text_with_sources(&&**error));
    2 [error_text concrete_error_text generic_error_text] [Display]
        |error| Description::Message(text_of(error));
    3 [error_text concrete_error_text generic_error_text] [Debug]
        |error| Description::Debug(text_of(&format_args!("{error:?}")));
}

/// This rank also serves a return type that is not a `Result`.
impl<R> Dispatch<4, R> {
    #[inline(always)]
    pub fn error_text<E>(&self) -> Describe<E> {
        |_| Description::Debug(std::any::type_name::<E>().to_owned())
    }

    #[inline(always)]
    pub fn concrete_error_text<E>(&self) -> Describe<E> {
        self.error_text()
    }

    #[inline(always)]
    pub fn generic_error_text<E>(&self) -> Describe<E> {
        self.error_text()
    }
}
