//! Reads values as people type them.

use crate::{Setting, Value};
use humantime::DurationError;
use std::num::IntErrorKind;
use std::time::Duration;

/// No real value is this long. The limit keeps error messages short, since they quote the value.
const MAX_TEXT_BYTES: usize = 64;

const TOO_MANY_DIGITS: &str = "is too large or too precise";

impl Setting {
    /// Reads `text` as this option's value. [`Options::check`](crate::Options::check) checks its range.
    ///
    /// # Errors
    ///
    /// A message that names the option, the cause and what to write.
    pub fn parse(self, text: &str) -> Result<Value, String> {
        let name = self.name();
        if text.len() > MAX_TEXT_BYTES {
            return Err(format!("`{name}` is longer than {MAX_TEXT_BYTES} bytes"));
        }
        let lower = text.trim().to_lowercase();
        let value = match self {
            Self::Fleet => {
                lower.parse().map(Value::Switch).map_err(|_| "is not true or false".into())
            }
            Self::Window if lower.contains(char::is_alphabetic) => {
                duration(&lower).map(Value::Time)
            }
            _ if self.is_duration() => duration(&lower).map(Value::Time),
            _ if self.is_fraction() => percentage(&lower).map(Value::Fraction),
            _ => count(&lower).map(Value::Count),
        };
        value.map_err(|problem| {
            let Problem { cause, fix } = problem;
            let fix = fix.unwrap_or_else(|| format!("it as in `{name} = {}`", self.example()));
            format!("`{name}`: {text:?} {cause}; write {fix}")
        })
    }
}

struct Problem {
    cause: &'static str,
    fix: Option<String>,
}

impl From<&'static str> for Problem {
    fn from(cause: &'static str) -> Self {
        Self { cause, fix: None }
    }
}

fn count(text: &str) -> Result<i128, Problem> {
    text.replace('_', "").parse().or_else(|error: std::num::ParseIntError| match error.kind() {
        // Leave this to the range check, whose message gives the limits.
        IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => Ok(i128::MAX),
        _ => Err("is not a whole number".into()),
    })
}

fn duration(text: &str) -> Result<Duration, Problem> {
    if text.starts_with('-') {
        return Err("is negative".into());
    }
    if number(text).is_some() {
        let fix = Some(format!("\"{text}s\" or \"{text}ms\""));
        return Err(Problem { cause: "has no unit", fix });
    }
    // humantime panics on some sums that overflow. Numbers of up to ten digits cannot cause that.
    let packed: String = text.split_whitespace().collect();
    if packed.split(|character: char| !character.is_ascii_digit()).any(|digits| digits.len() > 10) {
        return Err(TOO_MANY_DIGITS.into());
    }
    let spelled = text.replace("milliseconds", "ms").replace("millisecond", "ms");
    humantime::parse_duration(&spelled).map_err(|error| match error {
        DurationError::NumberOverflow => TOO_MANY_DIGITS.into(),
        DurationError::UnknownUnit { .. } => {
            "needs a unit of ms, s, m, h or d after each number".into()
        }
        _ => decimal_comma(text).unwrap_or("is not a duration".into()),
    })
}

fn percentage(text: &str) -> Result<f64, Problem> {
    let percent = text.strip_suffix('%').map(|digits| number(digits.trim_end()));
    match (percent, number(text)) {
        (Some(Some(percent)), _) => Ok(percent / 100.0),
        (None, Some(_)) => Err("has no % sign, so it could be a fraction or a percentage".into()),
        _ => Err(decimal_comma(text).unwrap_or("is not a percentage".into())),
    }
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

fn decimal_comma(text: &str) -> Option<Problem> {
    let (whole, rest) = text.split_once(',')?;
    let decimals = rest.chars().take_while(char::is_ascii_digit).count();
    if decimals == 0 || !whole.ends_with(|last: char| last.is_ascii_digit()) {
        return None;
    }
    let mut fix = format!("{:?}", format!("{whole}.{rest}"));
    if decimals == 3 {
        fix += &format!(" or {:?}", format!("{whole}{rest}"));
    }
    Some(Problem { cause: "has a comma in its number", fix: Some(fix) })
}
