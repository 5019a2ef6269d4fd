//! The coordinator's settings.

use std::fmt::Display;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The broker's settings. The defaults are Kafka's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Config {
    /// `group.min.session.timeout.ms`
    pub min_session_timeout_ms: u32,
    /// `group.max.session.timeout.ms`
    pub max_session_timeout_ms: u32,
    /// `group.initial.rebalance.delay.ms`
    pub initial_rebalance_delay_ms: u32,
    /// `group.max.size`
    pub max_size: u32,
    /// Member ids derive from this, the time and a counter.
    pub seed: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            min_session_timeout_ms: 6_000,
            max_session_timeout_ms: 1_800_000,
            initial_rebalance_delay_ms: 3_000,
            max_size: i32::MAX as u32,
            seed: 0,
        }
    }
}

impl Config {
    /// Reads settings by Kafka's names, and `seed`. What is left out keeps its default.
    pub fn parse<'a>(settings: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let mut config = Self::default();
        for (key, value) in settings {
            let field = match key {
                "group.min.session.timeout.ms" => &mut config.min_session_timeout_ms,
                "group.max.session.timeout.ms" => &mut config.max_session_timeout_ms,
                "group.initial.rebalance.delay.ms" => &mut config.initial_rebalance_delay_ms,
                "group.max.size" => &mut config.max_size,
                "seed" => {
                    config.seed = number(key, value, u64::MAX)?;
                    continue;
                }
                _ => {
                    return Err(Error::option(format!(
                        "unknown setting {key:?}; the coordinator has group.min.session.timeout.ms, \
                         group.max.session.timeout.ms, group.initial.rebalance.delay.ms, \
                         group.max.size and seed"
                    )));
                }
            };
            *field = number(key, value, u32::MAX)?;
        }
        Ok(config)
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.min_session_timeout_ms > self.max_session_timeout_ms {
            return Err(Error::option(format!(
                "group.min.session.timeout.ms ({}) is above group.max.session.timeout.ms ({})",
                self.min_session_timeout_ms, self.max_session_timeout_ms
            )));
        }
        if self.max_size == 0 {
            return Err(Error::option("group.max.size must be at least 1"));
        }
        Ok(())
    }
}

fn number<T: FromStr + Display>(key: &str, value: &str, most: T) -> Result<T> {
    let refuse = |_| Error::option(format!("{key} must be a whole number from 0 to {most}, not {value:?}"));
    value.parse().map_err(refuse)
}
