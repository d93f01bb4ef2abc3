//! Single values: words, numbers, quantities with units, and plugins' settings.

use super::shapes::{Words, inline_schema, string};
use crate::{Format, Rate, Signal};
use schemars::{Schema, SchemaGenerator, json_schema};
use serde::de::{Error, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use stackglot_model::{Grants, Trigger, View};
use std::fmt;
use std::time::Duration;
use strum::VariantArray;

impl Words for Trigger {
    const WHAT: &str = "trigger";
    const ALL: &[Self] = Self::VARIANTS.split_at(Self::Dump as usize).0;
}

impl Words for View {
    const WHAT: &str = "view";
    const ALL: &[Self] = Self::VARIANTS;
}

impl Words for stackglot_model::ThreadState {
    const WHAT: &str = "state";
    const ALL: &[Self] = Self::VARIANTS;
}

impl Words for Signal {
    const WHAT: &str = "signal";
    const ALL: &[Self] = &[Self::Logs, Self::Profiles];
}

impl Words for Format {
    const WHAT: &str = "format";
    const ALL: &[Self] = Self::VARIANTS;
}

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Trace {
    Keep,
    Fast,
    None,
    Top,
    Guest,
}

impl Words for Trace {
    const WHAT: &str = "trace";
    const ALL: &[Self] = Self::VARIANTS;
}

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Unlisted {
    Load,
    Refuse,
}

impl Words for Unlisted {
    const WHAT: &str = "choice";
    const ALL: &[Self] = Self::VARIANTS;
}

#[derive(Clone, Copy)]
pub(crate) struct Grant(pub(crate) &'static str);

impl From<Grant> for &str {
    fn from(grant: Grant) -> Self {
        grant.0
    }
}

impl Words for Grant {
    const WHAT: &str = "grant";
    const ALL: &[Self] = &{
        let [a, b, c, d, e] = Grants::NAMES;
        [Self(a), Self(b), Self(c), Self(d), Self(e)]
    };
}

/// A whole number within bounds.
pub(crate) struct Integer<const MIN: i64, const MAX: i64>(pub(crate) i64);

impl<'de, const MIN: i64, const MAX: i64> Deserialize<'de> for Integer<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_i64(Bounds(MIN, MAX)).map(Self)
    }
}

struct Bounds(i64, i64);

impl Visitor<'_> for Bounds {
    type Value = i64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a whole number from {} to {}, without quotes", self.0, self.1)
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<i64, E> {
        match (self.0..=self.1).contains(&number) {
            true => Ok(number),
            false => Err(E::invalid_value(Unexpected::Signed(number), &self)),
        }
    }
}

inline_schema!([const MIN: i64, const MAX: i64] Integer<MIN, MAX>, |_| {
    json_schema!({ "type": "integer", "minimum": MIN, "maximum": MAX })
});

/// What a string can be read as.
pub(crate) trait FromText: Sized {
    const EXPECTED: &str;

    /// `text` is in lower case, with no space around it.
    fn from_text(text: &str) -> Option<Self>;
}

/// A value that is written as a string.
pub(crate) struct Text<T>(pub(crate) T);

impl<'de, T: FromText> Deserialize<'de> for Text<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        string(deserializer, T::EXPECTED, |text| {
            let unreadable = || format!("cannot use \"{text:.80}\"; expected {}", T::EXPECTED);
            T::from_text(&text.trim().to_lowercase()).map(Self).ok_or_else(unreadable)
        })
    }
}

inline_schema!([T] Text<T>, |_| json_schema!({ "type": "string" }));

/// Splits `1.5 ms` into its number and its unit.
fn quantity(text: &str) -> Option<(f64, &str)> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let number: f64 = number.trim().replace('_', "").parse().ok()?;
    (number >= 0.0).then_some((number, unit))
}

fn nanoseconds_in(unit: &str) -> Option<f64> {
    Some(match unit {
        // The micro sign, and the Greek letter that looks like it.
        "us" | "µs" | "μs" => 1e3,
        "ms" => 1e6,
        "s" | "sec" | "second" | "seconds" => 1e9,
        "m" | "min" | "minute" | "minutes" => 60e9,
        "h" | "hour" | "hours" => 3600e9,
        "d" | "day" | "days" => 86_400e9,
        _ => return None,
    })
}

impl FromText for Duration {
    const EXPECTED: &str = "a time such as \"10ms\", in us, ms, s, m or h";

    fn from_text(text: &str) -> Option<Self> {
        let (number, unit) = quantity(text)?;
        Some(Self::from_nanos((number * nanoseconds_in(unit)?).round() as u64))
    }
}

impl FromText for Rate {
    const EXPECTED: &str = "a rate such as \"100/s\" or \"5/10m\": a whole count of at least 1, \
                            in a period from 1ms to 24h";

    fn from_text(text: &str) -> Option<Self> {
        let (count, period) = text.split_once('/')?;
        let count = count.trim().replace('_', "").parse().ok().filter(|&count| count > 0)?;
        let period = period.trim();
        let period = match nanoseconds_in(period) {
            Some(unit) => Duration::from_nanos(unit as u64),
            None => Duration::from_text(period)?,
        };
        let allowed = Duration::from_millis(1)..=Duration::from_hours(24);
        allowed.contains(&period).then_some(Self { count, period })
    }
}

/// A number of bytes.
pub(crate) struct Size(pub(crate) u64);

impl FromText for Size {
    const EXPECTED: &str = "a size such as \"16MiB\", in B, KiB, MiB, GiB, kB, MB or GB";

    fn from_text(text: &str) -> Option<Self> {
        let (number, unit) = quantity(text)?;
        let bytes: u32 = match unit {
            "b" => 1,
            "kib" => 1 << 10,
            "mib" => 1 << 20,
            "gib" => 1 << 30,
            "kb" => 1_000,
            "mb" => 1_000_000,
            "gb" => 1_000_000_000,
            _ => return None,
        };
        Some(Self((number * f64::from(bytes)).round() as u64))
    }
}

/// How far apart samples are, or how long a wait must be. Zero needs no unit.
#[derive(Clone, Copy)]
pub(crate) enum Amount {
    Zero,
    Time(Duration),
    Bytes(u64),
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let amount = match toml::Value::deserialize(deserializer)? {
            toml::Value::Integer(0) => Some(Self::Zero),
            toml::Value::String(text) if text.trim() == "0" => Some(Self::Zero),
            toml::Value::String(text) => {
                let text = text.trim().to_lowercase();
                let size = || Size::from_text(&text).map(|size| Self::Bytes(size.0));
                Duration::from_text(&text).map(Self::Time).or_else(size)
            }
            _ => None,
        };
        let expected =
            "expected a time such as \"10ms\" or a size such as \"512KiB\", with its unit";
        amount.ok_or_else(|| Error::custom(expected))
    }
}

inline_schema!([] Amount, |_| json_schema!({ "anyOf": [{ "type": "string" }, { "const": 0 }] }));

pub(crate) struct Digest(pub(crate) [u8; 32]);

impl FromText for Digest {
    const EXPECTED: &str = "the 64 hexadecimal digits that `sha256sum FILE` prints";

    fn from_text(text: &str) -> Option<Self> {
        hex::FromHex::from_hex(text.strip_prefix("sha256:").unwrap_or(text)).ok().map(Self)
    }
}

/// A plugin's own settings. Plugins receive JSON, in which a date is a string.
pub(crate) struct Config(pub(crate) crate::Config);

impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let not_finite = || Error::custom("a plugin's `config` cannot hold `nan` or `inf`");
        table_to_json(toml::Table::deserialize(deserializer)?).map(Self).ok_or_else(not_finite)
    }
}

inline_schema!([] Config, |_| json_schema!({ "type": "object" }));

fn table_to_json(table: toml::Table) -> Option<crate::Config> {
    table.into_iter().map(|(key, value)| Some((key, to_json(value)?))).collect()
}

fn to_json(value: toml::Value) -> Option<Value> {
    Some(match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => serde_json::Number::from_f64(number)?.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect::<Option<_>>()?,
        toml::Value::Table(table) => table_to_json(table)?.into(),
    })
}

/// Takes out of a schema the `null` that an optional field allows, since TOML has none.
pub(super) fn remove_null(schema: &mut Value) {
    match schema {
        Value::Array(items) => {
            items.retain(|item| !item.is_null() && item != "null" && item["type"] != "null");
            items.iter_mut().for_each(remove_null);
        }
        Value::Object(fields) => {
            fields.values_mut().for_each(remove_null);
            if let Some([only]) = fields.get("type").and_then(Value::as_array).map(Vec::as_slice) {
                fields["type"] = only.clone();
            }
            if let Some([Value::Object(only)]) =
                fields.get("anyOf").and_then(Value::as_array).map(Vec::as_slice)
                && !only.contains_key("$ref")
            {
                let only = only.clone();
                fields.remove("anyOf");
                fields.extend(only);
            }
        }
        _ => {}
    }
}
