//! Deserialises overrides from any self-describing format.

use super::Overrides;
use crate::error::ConfigError;
use breaker_options::{Options, Setting, unknown_option};
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, Visitor};
use std::fmt;

impl<'de> Deserialize<'de> for Overrides {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Breakers)
    }
}

struct Breakers;

impl<'de> Visitor<'de> for Breakers {
    type Value = Overrides;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map of breaker names to their options")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Overrides, A::Error> {
        let mut breakers: Vec<(String, Options)> = Vec::new();
        while let Some(name) = map.next_key::<String>()? {
            let options = map.next_value_seed(OptionsOf(&name))?;
            breakers.push((name, options));
        }
        Ok(Overrides(breakers))
    }
}

struct OptionsOf<'a>(&'a str);

impl<'de> DeserializeSeed<'de> for OptionsOf<'_> {
    type Value = Options;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Options, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for OptionsOf<'_> {
    type Value = Options;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the options of breaker `{}`, as a map", self.0.escape_debug())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Options, A::Error> {
        let fault = |cause: &str| de::Error::custom(ConfigError::problem(self.0, cause));
        let mut options = Options::NONE;
        while let Some(written) = map.next_key::<String>()? {
            let Some(setting) = Setting::named(&written.trim().to_lowercase()) else {
                return Err(fault(&unknown_option(&written, &Setting::ALL.map(Setting::name))));
            };
            if options.get(setting).is_some() {
                return Err(fault(&format!("`{}` is given twice; keep one", setting.name())));
            }
            let text = map.next_value_seed(TextOf(self.0, setting))?;
            options = options.with(setting, setting.parse(&text).map_err(|cause| fault(&cause))?);
            options.check_range(setting).map_err(fault)?;
        }
        Ok(options)
    }
}

/// Reads any scalar as text, so that `3` and `"3"` go through the attribute's one parser.
struct TextOf<'a>(&'a str, Setting);

impl<'de> DeserializeSeed<'de> for TextOf<'_> {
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

impl Visitor<'_> for TextOf<'_> {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(breaker, setting) = self;
        write!(
            formatter,
            "a value such as {} for `{}` of breaker `{}`",
            setting.example(),
            setting.name(),
            breaker.escape_debug()
        )
    }

    as_text! {
        visit_bool(bool) visit_f64(f64) visit_str(&str)
        visit_i64(i64) visit_u64(u64) visit_i128(i128) visit_u128(u128)
    }
}
