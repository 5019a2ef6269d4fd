//! One consumer's settings, under Kafka's own keys.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Finding;
use super::framework::{Framework, Meaning, profiles};
use super::syntax::{self, Entry, Problem};

pub struct Setting {
    pub value: String,
    pub line: usize,
    rank: u8,
}

pub struct Config {
    pub file: String,
    pub framework: Framework,
    pub profiles: Vec<String>,
    /// In Quarkus each channel is a consumer.
    channel: Option<String>,
    pub settings: BTreeMap<String, Setting>,
    /// The Spring Boot starter's properties, each with its name after `stickyrack.`.
    pub starter: Vec<(Entry, String)>,
    /// Each with its proper key.
    pub ignored: Vec<(Entry, String)>,
    /// It is a `StickyrackConsumer`, which has defaults of its own.
    pub is_ours: bool,
}

impl Config {
    /// Every consumer that the file describes, under each choice of profiles.
    pub fn read(path: &Path, profiles: &[String], is_ours: bool) -> Result<Vec<Self>, String> {
        let file = path.display().to_string();
        Self::read_all(path, &file, profiles, is_ours).map_err(|it| place(&file, it.line, &it.text))
    }

    fn read_all(path: &Path, file: &str, chosen: &[String], is_ours: bool) -> Result<Vec<Self>, Problem> {
        let documents = syntax::read(path)?;
        let mut configs = Vec::new();
        let framework = Framework::of(documents.iter().flatten());
        for profiles in profiles::choices(&documents, chosen)? {
            let entries = profiles::select(&documents, &profiles);
            let Some(framework) = framework.filter(|_| Framework::of(entries.iter().copied()).is_some())
            else {
                continue;
            };
            for channel in channels(framework, &entries) {
                let mut config = Self {
                    file: file.into(),
                    framework,
                    profiles: profiles.clone(),
                    channel,
                    settings: BTreeMap::new(),
                    starter: Vec::new(),
                    ignored: Vec::new(),
                    is_ours,
                };
                entries.iter().try_for_each(|entry| config.take(entry))?;
                let is_off = |(entry, key): &(Entry, String)| key == "enabled" && entry.value == "false";
                if !config.starter.is_empty() {
                    config.is_ours = !config.starter.iter().any(is_off);
                }
                if config.channel.is_none() || config.get("connector").is_none_or(|it| it == "smallrye-kafka")
                {
                    configs.push(config);
                }
            }
        }
        if configs.is_empty() {
            let text = "no consumer settings here: expected Kafka's keys such as group.id, or those of Spring \
                        Boot, Quarkus or Connect, in a .properties, .yml or .env file";
            return Err(Problem { line: None, text: text.into() });
        }
        Ok(configs)
    }

    fn take(&mut self, entry: &Entry) -> Result<(), Problem> {
        match self.framework.read(entry) {
            Meaning::Setting { key, value, rank, channel } => {
                let is_overruled = self.settings.get(&key).is_some_and(|earlier| earlier.rank > rank);
                if !is_overruled && (channel.is_none() || channel == self.channel) {
                    self.settings.insert(key, Setting { value, line: entry.line, rank });
                }
            }
            Meaning::Starter { key } => self.starter.push((entry.clone(), key)),
            Meaning::Ignored { proper } => self.ignored.push((entry.clone(), proper)),
            Meaning::Foreign { framework } => {
                return Err(Problem::at(
                    entry.line,
                    format!("the settings of {framework} are not understood"),
                ));
            }
            Meaning::Unrelated => {}
        }
        Ok(())
    }

    /// Which of its file's consumers this is.
    pub fn scope(&self) -> String {
        let profiles = (!self.profiles.is_empty()).then(|| format!("profile {}", self.profiles.join("+")));
        let channel = self.channel.as_ref().map(|channel| format!("channel {channel}"));
        let parts: Vec<_> = channel.into_iter().chain(profiles).collect();
        if parts.is_empty() { "no profile".into() } else { parts.join(" in ") }
    }

    /// Whether what the file leaves out has the client's default. A connector's has its worker's value.
    pub fn is_whole(&self) -> bool {
        self.framework != Framework::Connector
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(|setting| setting.value.as_str())
    }

    /// None for a placeholder, whose value only the running program knows.
    pub fn number(&self, key: &str, default: u32) -> Result<Option<u32>, String> {
        let Some(Setting { value, line, .. }) = self.settings.get(key) else {
            return Ok(self.is_whole().then_some(default));
        };
        if is_placeholder(value) {
            return Ok(None);
        }
        let number = value.parse::<i32>().ok().and_then(|number| u32::try_from(number).ok());
        let hint = if value.contains(['#', '!']) { "; a comment needs a line of its own" } else { "" };
        let problem = || format!("{key} is {value:?}, not a whole number from 0 to {}{hint}", i32::MAX);
        number.map(Some).ok_or_else(|| place(&self.file, Some(*line), &problem()))
    }

    /// The setting as a cause quotes it, with a note if the file does not have it.
    pub fn quote(&self, key: &str, value: u32) -> String {
        format!("{key}={value}{}", if self.settings.contains_key(key) { "" } else { " (the default)" })
    }

    /// Whether the broker assigns, and sets the session and the heartbeat (KIP-848).
    pub fn uses_consumer_protocol(&self) -> bool {
        self.get("group.protocol").is_some_and(|protocol| protocol.eq_ignore_ascii_case("consumer"))
    }

    pub fn instance_id(&self) -> Option<&str> {
        self.get("group.instance.id").filter(|id| !id.is_empty())
    }

    pub fn finding(&self, rule: &'static str, setting: &str, cause: String, fix: String) -> Finding {
        let line = self.settings.get(setting).map(|setting| setting.line);
        Finding { line, ..self.finding_at(0, rule, setting, cause, fix) }
    }

    pub fn finding_at(
        &self,
        line: usize,
        rule: &'static str,
        setting: &str,
        cause: String,
        fix: String,
    ) -> Finding {
        let (file, only) = (self.file.clone(), vec![self.scope()]);
        Finding { file, line: Some(line), rule, setting: setting.into(), cause, fix, only }
    }
}

fn channels(framework: Framework, entries: &[&Entry]) -> BTreeSet<Option<String>> {
    let named = entries.iter().filter_map(|entry| match framework.read(entry) {
        Meaning::Setting { channel, .. } => channel,
        _ => None,
    });
    let channels: BTreeSet<_> = named.map(Some).collect();
    if channels.is_empty() { [None].into() } else { channels }
}

fn place(file: &str, line: Option<usize>, problem: &str) -> String {
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    format!("{file}{line}: {problem}")
}

/// Spring's or a shell's, a template's, and Maven's.
pub fn is_placeholder(value: &str) -> bool {
    value.contains("${")
        || value.starts_with('$')
        || value.contains("{{")
        || (value.starts_with('@') && value.ends_with('@'))
}
