//! The way from an object to a value.

use crate::heap::FieldName;
use serde::{Deserialize, Serialize, Serializer};
use std::fmt;

/// The most steps in one path, over all of its alternatives.
pub const MAX_STEPS: usize = 32;

/// One step from an object to a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// An instance field, of the object's class or a superclass.
    Field(FieldName<Box<str>>),
    /// An array element.
    Index(u32),
    /// `@get`: the value that a `ThreadLocal` has for the thread.
    ThreadLocal,
    /// `@class`: the name of the object's class.
    ClassName,
    /// `@class-id`: a number that no other class has.
    ClassId,
    /// `@id`: the object's identity hash.
    Identity,
}

/// Steps joined by `.`. Of alternatives joined by `|`, the first that is not missing counts, which
/// lets one plan cover several versions of a runtime; joined by `??`, the first that is not null
/// either. The empty path is the object itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Path {
    text: String,
    /// The routes to try, in order. The empty path has none.
    pub alternatives: Vec<Vec<Step>>,
    /// Whether a null, too, goes on to the next route.
    pub(crate) passes_null: bool,
}

impl Path {
    /// Whether the path is the object itself.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.alternatives.is_empty()
    }

    /// This path, and then the other from where it ends.
    pub(crate) fn then(&self, other: &Self) -> Self {
        if self.is_empty() || other.is_empty() {
            return if self.is_empty() { other } else { self }.clone();
        }
        let passes_null = self.passes_null || other.passes_null;
        let texts = |path: &Self| {
            Vec::from_iter(path.text.replace("??", "|").split('|').map(|it| it.trim().to_owned()))
        };
        let (mut routes, mut alternatives) = (Vec::new(), Vec::new());
        for (first, steps) in texts(self).iter().zip(&self.alternatives).take(MAX_STEPS) {
            for (second, more) in texts(other).iter().zip(&other.alternatives).take(MAX_STEPS) {
                routes.push(format!("{first}.{second}"));
                alternatives.push([&steps[..], more].concat());
            }
        }
        Self {
            text: routes.join(if passes_null { " ?? " } else { "|" }),
            alternatives,
            passes_null,
        }
    }

    /// The field, if the path is no more than that.
    #[inline(always)]
    pub(crate) fn sole_field(&self) -> Option<&FieldName<Box<str>>> {
        let [route] = &self.alternatives[..] else { return None };
        let [Step::Field(name)] = &route[..] else { return None };
        Some(name)
    }
}

impl TryFrom<String> for Path {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.is_empty() {
            return Ok(Self::default());
        }
        let passes_null = text.contains("??");
        if passes_null && text.contains('|') {
            return Err(format!("the path `{text}` has both `|` and `??`"));
        }
        let routes = text.replace("??", "|");
        if routes.split(['.', '|']).count() > MAX_STEPS {
            return Err(format!("a path has at most {MAX_STEPS} steps"));
        }
        let field = |word: &str| Step::Field(FieldName::new(word).into());
        let step = |word: &str| match word.trim() {
            "" => Err(format!("the path `{text}` has an empty step")),
            "@class" => Ok(Step::ClassName),
            "@get" => Ok(Step::ThreadLocal),
            "@id" => Ok(Step::Identity),
            "@class-id" => Ok(Step::ClassId),
            word if word.starts_with('@') => {
                Err(format!("unknown step `{word}`; try `@class`, `@class-id`, `@get` or `@id`"))
            }
            word => Ok(word.parse().map_or_else(|_| field(word), Step::Index)),
        };
        let routes = routes.split('|').map(|route| route.split('.').map(step).collect());
        let alternatives = routes.collect::<Result<_, _>>()?;
        Ok(Self { text, alternatives, passes_null })
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Serialize for Path {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}
