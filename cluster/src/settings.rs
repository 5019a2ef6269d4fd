//! A client's settings, under Java's keys or librdkafka's. Each reader takes its own, so that what is left
//! over can be refused. Messages name keys, and quote only values that cannot be secret.

use std::collections::BTreeMap;

use crate::{Error, Result};

pub(crate) struct Settings {
    values: BTreeMap<String, String>,
}

pub(crate) struct Setting {
    pub key: &'static str,
    pub value: String,
}

impl Setting {
    pub fn blame(&self, fault: impl std::fmt::Display) -> Error {
        Error::settings(fault).at(self.key)
    }

    /// The file that it names.
    pub fn read(&self) -> Result<Vec<u8>> {
        // A key that was pasted where its path belongs must not be quoted.
        if self.value.contains("-----") || self.value.len() > 1024 {
            return Err(self.blame("expected a file's path, not its content"));
        }
        std::fs::read(&self.value).map_err(|error| self.blame(format_args!("{}: {error}", self.value)))
    }
}

impl Settings {
    /// The last of a repeated key counts.
    pub fn new<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let values: BTreeMap<String, String> =
            pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        let is_ours = |key: &str| ["ssl.", "sasl.", "security."].iter().any(|start| key.starts_with(start));
        let placeholder = values.iter().find(|(key, value)| is_ours(key) && value.contains("${"));
        match placeholder {
            Some((key, _)) if values.contains_key("config.providers") => Err(Error::settings(format!(
                "{key}: config.providers is not supported: give the value itself"
            ))),
            _ => Ok(Self { values }),
        }
    }

    /// The value as it stands, even an empty one.
    pub fn take_raw(&mut self, key: &str) -> Option<String> {
        self.values.remove(key)
    }

    /// The first of these synonyms that has a value.
    pub fn take(&mut self, keys: &[&'static str]) -> Option<Setting> {
        let all = keys.iter().filter_map(|&key| Some(Setting { key, value: self.values.remove(key)? }));
        all.filter(|it| !it.value.is_empty()).reduce(|first, _| first)
    }

    pub fn text(&mut self, keys: &[&'static str]) -> Option<String> {
        self.take(keys).map(|it| it.value)
    }

    /// One of `choices`, whatever its case.
    pub fn choice(
        &mut self,
        keys: &[&'static str],
        choices: &[&'static str],
    ) -> Result<Option<&'static str>> {
        let Some(setting) = self.take(keys) else { return Ok(None) };
        let value = setting.value.trim();
        match choices.iter().find(|choice| choice.eq_ignore_ascii_case(value)) {
            Some(choice) => Ok(Some(choice)),
            None => {
                // The rest of the line may be another setting, by a lost line break.
                let word = value.split([' ', '=']).next().unwrap_or_default();
                Err(setting.blame(format_args!("{word:?} is not supported: expected {}", choices.join(", "))))
            }
        }
    }

    pub fn flag(&mut self, key: &'static str) -> Result<Option<bool>> {
        let choice = self.choice(&[key], &["true", "false", "t", "f", "1", "0"])?;
        Ok(choice.map(|it| matches!(it, "true" | "t" | "1")))
    }

    /// Refuses any key under `prefix` that no reader took, unless it starts like one of `harmless`.
    pub fn refuse_rest(&self, prefix: &str, harmless: &[&str]) -> Result<()> {
        let mut left = self.values.iter().filter(|(key, value)| key.starts_with(prefix) && !value.is_empty());
        match left.find(|(key, _)| !harmless.iter().any(|start| key.starts_with(start))) {
            Some((key, _)) => Err(Error::settings(format!("{key} is not supported"))),
            None => Ok(()),
        }
    }
}
