//! The errors of building, finding and configuring breakers.

use std::error::Error;
use std::fmt;

/// Invalid settings. The message has one line for each problem.
#[derive(Clone, PartialEq, Eq)]
pub struct ConfigError(pub(crate) Vec<String>);

impl ConfigError {
    /// Each problem, as a sentence that names the breaker, the option and the cause.
    pub fn problems(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub(crate) fn problem(breaker: &str, cause: impl fmt::Display) -> String {
        format!("breaker `{}`: {cause}", breaker.escape_debug())
    }

    /// Fails if there is any problem.
    pub(crate) fn check(problems: Vec<String>) -> Result<(), Self> {
        if problems.is_empty() { Ok(()) } else { Err(Self(problems)) }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.join("\n"))
    }
}

/// Prints the message, because this is what `main` shows when it returns the error.
impl fmt::Debug for ConfigError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Error for ConfigError {}

/// A name does not match exactly one breaker.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LookupError {
    /// No breaker has this name.
    #[non_exhaustive]
    Unknown {
        /// The name that was asked for.
        wanted: String,
        /// Names with a similar spelling.
        near: Vec<String>,
    },
    /// More than one breaker matches.
    #[non_exhaustive]
    Ambiguous {
        /// The name that was asked for.
        wanted: String,
        /// The whole name of each match, and where it is declared or built.
        rivals: Vec<String>,
    },
}

impl fmt::Display for LookupError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown { wanted, near } => {
                write!(formatter, "no breaker is named `{}`", wanted.escape_debug())?;
                let near: Vec<String> =
                    near.iter().map(|name| format!("`{}`", name.escape_debug())).collect();
                if near.is_empty() {
                    Ok(())
                } else {
                    write!(formatter, "; did you mean {}?", near.join(" or "))
                }
            }
            Self::Ambiguous { wanted, rivals } => {
                write!(formatter, "`{}` could be {}", wanted.escape_debug(), rivals.join(" or "))
            }
        }
    }
}

impl Error for LookupError {}
