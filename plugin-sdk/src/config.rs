//! A plugin's settings.

use serde_core::de::DeserializeOwned;
use serde_json::{Map, Value};

/// The `config` table that the policy file gives the plugin.
///
/// The parser is linked only into plugins that read a key.
#[derive(Debug)]
pub struct Config<'a> {
    json: &'a str,
    given: Vec<String>,
    asked: Vec<String>,
}

impl<'a> Config<'a> {
    pub(crate) fn new(json: &'a str) -> Self {
        Self { json, given: Vec::new(), asked: Vec::new() }
    }

    /// The value of a key, as any type that serde can read. Ask for every key that the plugin
    /// knows, since the others are rejected.
    pub fn get<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, String> {
        let mut table: Map<String, Value> =
            serde_json::from_str(self.json).map_err(|error| error.to_string())?;
        self.given = table.keys().cloned().collect();
        self.asked.push(key.to_owned());
        let value = table.remove(key).map(T::deserialize).transpose();
        value.map_err(|error| format!("`{key}`: {error}"))
    }

    /// Overwrites `setting` if the table has the key.
    pub fn read<T: DeserializeOwned>(&mut self, key: &str, setting: &mut T) -> Result<(), String> {
        if let Some(value) = self.get(key)? {
            *setting = value;
        }
        Ok(())
    }

    pub(crate) fn reject_unknown_keys(&self) -> Result<(), String> {
        if self.asked.is_empty() && self.json.contains('"') {
            return Err(format!("it has no settings, but was given {}", self.json));
        }
        match self.given.iter().find(|key| !self.asked.contains(key)) {
            Some(key) => {
                Err(format!("unknown key `{key}`; the keys are `{}`", self.asked.join("`, `")))
            }
            None => Ok(()),
        }
    }
}
