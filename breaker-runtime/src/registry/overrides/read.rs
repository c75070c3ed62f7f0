//! Deserialises overrides and options from any self-describing format.

use super::{Options, Overrides};
use crate::error::ConfigError;
use crate::observe::Mode;
use breaker_options::{Setting, unknown_option};
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, Visitor};
use std::fmt;

const MODE: &str = "mode";

impl<'de> Deserialize<'de> for Overrides {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(OverridesVisitor)
    }
}

impl<'de> Deserialize<'de> for Options {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        OptionsVisitor { breaker: None }.deserialize(deserializer)
    }
}

struct OverridesVisitor;

impl<'de> Visitor<'de> for OverridesVisitor {
    type Value = Overrides;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map of breaker names to their options")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Overrides, A::Error> {
        let mut entries = Vec::new();
        while let Some(name) = map.next_key::<String>()? {
            let options = map.next_value_seed(OptionsVisitor { breaker: Some(&name) })?;
            entries.push((name, options));
        }
        Ok(Overrides(entries))
    }
}

#[derive(Clone, Copy)]
struct OptionsVisitor<'a> {
    /// The name for error messages, if it is known.
    breaker: Option<&'a str>,
}

impl OptionsVisitor<'_> {
    fn error<E: de::Error>(self, cause: impl fmt::Display) -> E {
        match self.breaker {
            Some(name) => E::custom(ConfigError::problem(name, cause)),
            None => E::custom(cause),
        }
    }

    fn describe_breaker(self) -> String {
        self.breaker.map_or("a breaker".into(), |name| format!("breaker `{}`", name.escape_debug()))
    }
}

impl<'de> DeserializeSeed<'de> for OptionsVisitor<'_> {
    type Value = Options;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Options, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for OptionsVisitor<'_> {
    type Value = Options;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the options of {}, as a map", self.describe_breaker())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Options, A::Error> {
        let Options { mut settings, mut mode } = Options::default();
        while let Some(written) = map.next_key::<String>()? {
            let option = written.trim().to_lowercase();
            let mut text =
                |example| map.next_value_seed(TextVisitor { of: self, option: &option, example });
            let is_repeated = if let Some(setting) = Setting::named(&option) {
                let value =
                    setting.parse(&text(setting.example())?).map_err(|cause| self.error(cause))?;
                let previous = settings.get(setting);
                settings = settings.with(setting, value);
                settings.check_range(setting).map_err(|cause| self.error(cause))?;
                previous.is_some()
            } else if option == MODE {
                let value = parse_mode(&text("\"observe\"")?).map_err(|cause| self.error(cause))?;
                mode.replace(value).is_some()
            } else {
                let known: Vec<&str> =
                    Setting::ALL.map(Setting::name).into_iter().chain([MODE]).collect();
                return Err(self.error(unknown_option(&written, &known)));
            };
            if is_repeated {
                return Err(self.error(format_args!("`{option}` is given twice; keep one")));
            }
        }
        Ok(Options { settings, mode })
    }
}

fn parse_mode(text: &str) -> Result<Mode, String> {
    match text.trim().to_lowercase().replace(['_', '-', ' '], "").as_str() {
        "enforce" => Ok(Mode::Enforce),
        "observe" => Ok(Mode::Observe),
        "forcedopen" => Ok(Mode::ForcedOpen),
        _ => Err(format!(
            "`mode`: {:?} is not a mode; write \"observe\" to let every call through, \
             \"forced_open\" to refuse every call, or \"enforce\"",
            format!("{text:.64}")
        )),
    }
}

/// Reads any scalar as text, so that `3` and `"3"` both go through the attribute's parser.
struct TextVisitor<'a> {
    of: OptionsVisitor<'a>,
    option: &'a str,
    example: &'a str,
}

impl<'de> DeserializeSeed<'de> for TextVisitor<'_> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! as_text {
    ($($visit:ident($scalar:ty))*) => {$(
        fn $visit<E: de::Error>(self, value: $scalar) -> Result<String, E> {
            Ok(value.to_string())
        }
    )*};
}

impl Visitor<'_> for TextVisitor<'_> {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { of, option, example } = self;
        write!(formatter, "a value such as {example} for `{option}` of {}", of.describe_breaker())
    }

    as_text! {
        visit_bool(bool) visit_f64(f64) visit_str(&str)
        visit_i64(i64) visit_u64(u64) visit_i128(i128) visit_u128(u128)
    }
}
