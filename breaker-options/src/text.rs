//! Reads values as people type them.

use crate::{Setting, Value};
use humantime::DurationError;
use std::num::IntErrorKind;
use std::time::Duration;

/// No real value is this long, and a message quotes what it refuses.
const MAX_TEXT_BYTES: usize = 64;

const UNREADABLY_EXACT: &str = "is too large or too precise";

impl Setting {
    /// Reads `text` as this option's value. [`Options::check`](crate::Options::check) judges its range.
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
            _ if self.is_fraction() => share(&lower).map(Value::Fraction),
            _ => count(&lower).map(Value::Count),
        };
        value.map_err(|fault| {
            let Fault { cause, fix } = fault;
            let fix = fix.unwrap_or_else(|| format!("it as in `{name} = {}`", self.example()));
            format!("`{name}`: {text:?} {cause}; write {fix}")
        })
    }
}

struct Fault {
    cause: &'static str,
    fix: Option<String>,
}

impl From<&'static str> for Fault {
    fn from(cause: &'static str) -> Self {
        Self { cause, fix: None }
    }
}

fn count(text: &str) -> Result<i128, Fault> {
    text.replace('_', "").parse().or_else(|error: std::num::ParseIntError| match error.kind() {
        // The range rule words this better.
        IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => Ok(i128::MAX),
        _ => Err("is not a whole number".into()),
    })
}

fn duration(text: &str) -> Result<Duration, Fault> {
    if text.starts_with('-') {
        return Err("is negative".into());
    }
    if number(text).is_some() {
        let fix = Some(format!("\"{text}s\" or \"{text}ms\""));
        return Err(Fault { cause: "has no unit", fix });
    }
    // humantime panics on a sum that just overflows, which numbers this short cannot reach.
    let packed: String = text.split_whitespace().collect();
    if packed.split(|character: char| !character.is_ascii_digit()).any(|digits| digits.len() > 10) {
        return Err(UNREADABLY_EXACT.into());
    }
    let spelled = text.replace("milliseconds", "ms").replace("millisecond", "ms");
    humantime::parse_duration(&spelled).map_err(|error| match error {
        DurationError::NumberOverflow => UNREADABLY_EXACT.into(),
        DurationError::UnknownUnit { .. } => {
            "needs a unit of ms, s, m, h or d after each number".into()
        }
        _ => decimal_comma(text).unwrap_or("is not a duration".into()),
    })
}

fn share(text: &str) -> Result<f64, Fault> {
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

fn decimal_comma(text: &str) -> Option<Fault> {
    let (whole, rest) = text.split_once(',')?;
    let decimals = rest.chars().take_while(char::is_ascii_digit).count();
    if decimals == 0 || !whole.ends_with(|last: char| last.is_ascii_digit()) {
        return None;
    }
    let mut fix = format!("{:?}", format!("{whole}.{rest}"));
    if decimals == 3 {
        fix += &format!(" or {:?}", format!("{whole}{rest}"));
    }
    Some(Fault { cause: "has a comma in its number", fix: Some(fix) })
}
