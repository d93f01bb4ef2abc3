//! The shapes of TOML that keys take. They forgive what is not ambiguous, such as letter case, and
//! word their errors for the file's author.

use crate::error::did_you_mean;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{DeserializeSeed, Error, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use toml::Spanned;

/// Implements `JsonSchema` for a shape, which is spelled out wherever it is used.
macro_rules! inline_schema {
    ([$($generics:tt)*] $shape:ty, |$generator:pat_param| $schema:expr) => {
        impl<$($generics)*> schemars::JsonSchema for $shape {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    };
}
pub(super) use inline_schema;

/// Finds `written` among `known`, whatever its letter case and whether it has `-` or `_`.
fn recognise(written: &str, what: &str, known: &[&str]) -> Result<usize, String> {
    let plain = |name: &str| name.trim().to_ascii_lowercase().replace('-', "_");
    let wanted = plain(written);
    known.iter().position(|name| plain(name) == wanted).ok_or_else(|| {
        format!("unknown {what} `{written:.64}`; {}", did_you_mean(written, known.to_vec()))
    })
}

/// A value, and where it is in the file.
pub(crate) struct At<T> {
    pub(crate) value: T,
    pub(crate) span: Range<usize>,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for At<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::deserialize(deserializer)?;
        Ok(Self { span: spanned.span(), value: spanned.into_inner() })
    }
}

inline_schema!([T: JsonSchema] At<T>, |generator| generator.subschema_for::<T>());

/// A value that may hold a secret, and so is never quoted.
pub(crate) struct Secret<T>(pub(crate) T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Secret<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fix = "`endpoint` and `dsn` are strings, and `headers` is { NAME = \"VALUE\" }";
        T::deserialize(deserializer).map(Self).map_err(|_| D::Error::custom(fix))
    }
}

inline_schema!([T: JsonSchema] Secret<T>, |generator| generator.subschema_for::<T>());

/// A fixed set of words.
pub(crate) trait Words: Copy + Into<&'static str> + 'static {
    /// What the words are, for messages.
    const WHAT: &str;
    const ALL: &[Self];

    fn names() -> Vec<&'static str> {
        Self::ALL.iter().map(|&word| word.into()).collect()
    }
}

/// One of a fixed set of words.
pub(crate) struct Word<T>(pub(crate) T);

impl<'de, T: Words> Deserialize<'de> for Word<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let names = T::names();
        string(deserializer, &format!("\"{}\"", names.join("\" or \"")), |written| {
            recognise(written, T::WHAT, &names).map(|index| Self(T::ALL[index]))
        })
    }
}

inline_schema!([T: Words] Word<T>, |_| json_schema!({ "enum": T::names() }));

/// Passes a string to `read`. Any other value is an error that says what was `expected`.
pub(super) fn string<'de, D: Deserializer<'de>, T>(
    from: D,
    expected: &str,
    read: impl FnOnce(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    // Only an error that a visitor raises is given the place of its value.
    struct Expect<'a, F>(&'a str, F);

    impl<T, F: FnOnce(&str) -> Result<T, String>> Visitor<'_> for Expect<'_, F> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
            self.1(text).map_err(E::custom)
        }
    }
    from.deserialize_str(Expect(expected, read))
}

/// A list. One item may stand without its brackets.
pub(crate) struct List<T> {
    pub(crate) items: Vec<At<T>>,
    pub(crate) span: Range<usize>,
}

enum OneOrMany<T> {
    One(T),
    Many(Vec<At<T>>),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let At { value, span } = At::deserialize(deserializer)?;
        let items = match value {
            OneOrMany::One(value) => vec![At { value, span: span.clone() }],
            OneOrMany::Many(items) => items,
        };
        Ok(Self { items, span })
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Shape::<Self>(PhantomData))
    }
}

/// The visitor for `T`.
struct Shape<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Shape<OneOrMany<T>> {
    type Value = OneOrMany<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list in square brackets")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        T::deserialize(text.into_deserializer()).map(OneOrMany::One)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(OneOrMany::One)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(OneOrMany::Many)
    }
}

inline_schema!([T: JsonSchema] List<T>, |generator| {
    let item = generator.subschema_for::<T>();
    json_schema!({ "anyOf": [{ "type": "array", "items": item }, item] })
});

/// A plugin's bare name, or a table.
pub(crate) enum NameOr<T> {
    Name(String),
    Table(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for NameOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Shape::<Self>(PhantomData))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Shape<NameOr<T>> {
    type Value = NameOr<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a plugin's name, or { plugin = \"NAME\", config = { ... } }")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<Self::Value, E> {
        Ok(NameOr::Name(name.to_owned()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        Table::deserialize(MapAccessDeserializer::new(map)).map(|Table(table)| NameOr::Table(table))
    }
}

inline_schema!([T: JsonSchema] NameOr<T>, |generator| {
    json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<T>()] })
});

/// A table in which every key must be known.
pub(crate) struct Table<T>(pub(crate) T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Table<T> {
    fn deserialize<D: Deserializer<'de>>(inner: D) -> Result<Self, D::Error> {
        T::deserialize(KeyCheck { inner, known: &[] }).map(Self)
    }
}

inline_schema!([T: JsonSchema] Table<T>, |generator| generator.subschema_for::<T>());

/// Stands between a derived struct and the file, in each of serde's roles in turn, to learn the
/// struct's fields and to pass every key through [`recognise`].
struct KeyCheck<T> {
    inner: T,
    known: &'static [&'static str],
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for KeyCheck<D> {
    type Error = D::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        self.inner.deserialize_map(KeyCheck { inner: visitor, known })
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.inner.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for KeyCheck<V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "a table with keys such as `{}`",
            self.known[..self.known.len().min(3)].join("`, `")
        )
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<V::Value, A::Error> {
        self.inner.visit_map(KeyCheck { inner: map, known: self.known })
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for KeyCheck<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        self.inner.next_key_seed(KeyCheck { inner: seed, known: self.known })
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.inner.next_value_seed(seed)
    }
}

impl<'de, K: DeserializeSeed<'de>> DeserializeSeed<'de> for KeyCheck<K> {
    type Value = K::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<K::Value, D::Error> {
        let written = String::deserialize(deserializer)?;
        let index = recognise(&written, "key", self.known).map_err(|message| {
            // In TOML, a key belongs to the nearest table header above it.
            let at_top = ["plugin_dirs", "unlisted_plugins", "redact"].contains(&written.as_str());
            let moved = || format!("`{written}` belongs at the top of the file, above every table");
            Error::custom(if at_top { moved() } else { message })
        })?;
        self.inner.deserialize(self.known[index].into_deserializer())
    }
}
