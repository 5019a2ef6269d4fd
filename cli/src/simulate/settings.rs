//! The `config` and `model` sections of a simulation file.

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;
use stickyrack_core::{Options, coordinator};

/// A positive Java int, or with `LEAST` 0 a non-negative one. Kafka's settings are often quoted.
#[derive(Clone, Copy)]
struct Int<const LEAST: u32>(u32);

impl<'de, const LEAST: u32> Deserialize<'de> for Int<LEAST> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(input)?;
        let number = match &value {
            Value::String(text) => text.trim().parse().ok(),
            other => other.as_u64(),
        };
        match number {
            Some(number) if (LEAST.into()..=i32::MAX as u64).contains(&number) => Ok(Self(number as u32)),
            _ => {
                Err(de::Error::custom(format!("{value} is not a whole number from {LEAST} to {}", i32::MAX)))
            }
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object of Kafka's settings")]
pub struct ConfigSection {
    #[serde(rename = "session.timeout.ms")]
    session: Option<Int<1>>,
    #[serde(rename = "heartbeat.interval.ms")]
    heartbeat: Option<Int<1>>,
    #[serde(rename = "max.poll.interval.ms")]
    max_poll: Option<Int<1>>,
    #[serde(rename = "metadata.max.age.ms")]
    metadata_age: Option<Int<0>>,
    #[serde(rename = "retry.backoff.ms")]
    retry: Option<Int<0>>,
    #[serde(rename = "group.initial.rebalance.delay.ms")]
    initial_delay: Option<Int<0>>,
    #[serde(rename = "group.min.session.timeout.ms")]
    min_session: Option<Int<0>>,
    #[serde(rename = "group.max.session.timeout.ms")]
    max_session: Option<Int<1>>,
    #[serde(rename = "group.max.size")]
    max_size: Option<Int<1>>,
    #[serde(rename = "stickyrack.locality")]
    locality: Option<String>,
    #[serde(rename = "stickyrack.spread")]
    spread: Option<String>,
}

/// What Kafka has no setting for.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct ModelSection {
    latency_ms: Option<Int<1>>,
    batch_ms: Option<Int<0>>,
    recovers_withheld: Option<bool>,
}

pub struct Settings {
    pub session_ms: u64,
    pub heartbeat_ms: u64,
    pub max_poll_ms: u64,
    pub metadata_age_ms: u64,
    pub retry_ms: u64,
    pub broker: coordinator::Config,
    /// The assignor's options that the file gives.
    pub options: Vec<(&'static str, String)>,
    /// One way, between a member and the coordinator.
    pub latency_ms: u64,
    pub batch_ms: u64,
    /// Whether members rejoin when the assignor asks them to.
    pub recovers: bool,
}

fn or<const LEAST: u32>(value: Option<Int<LEAST>>, default: u32) -> u32 {
    value.map_or(default, |it| it.0)
}

impl Settings {
    pub fn new(config: ConfigSection, model: ModelSection) -> Result<Self, String> {
        let mut broker = coordinator::Config::default();
        broker.initial_rebalance_delay_ms = or(config.initial_delay, broker.initial_rebalance_delay_ms);
        broker.min_session_timeout_ms = or(config.min_session, broker.min_session_timeout_ms);
        broker.max_session_timeout_ms = or(config.max_session, broker.max_session_timeout_ms);
        broker.max_size = or(config.max_size, broker.max_size);
        let options = [("locality", config.locality), ("spread", config.spread)].into_iter();
        let retry_ms = u64::from(or(config.retry, 100)).max(1);
        let settings = Self {
            session_ms: or(config.session, 45_000).into(),
            heartbeat_ms: or(config.heartbeat, 3_000).into(),
            max_poll_ms: or(config.max_poll, 300_000).into(),
            // The client never refreshes more often than it retries.
            metadata_age_ms: retry_ms.max(or(config.metadata_age, 300_000).into()),
            retry_ms,
            broker,
            options: options.filter_map(|(key, value)| Some((key, value?))).collect(),
            latency_ms: or(model.latency_ms, 2).into(),
            batch_ms: or(model.batch_ms, 0).into(),
            recovers: model.recovers_withheld.unwrap_or(true),
        };
        settings.check()?;
        Ok(settings)
    }

    fn check(&self) -> Result<(), String> {
        let options = self.options.iter().map(|(key, value)| (*key, &value[..]));
        Options::parse(options).map_err(|error| format!("config: {error}"))?;
        let Self { session_ms, heartbeat_ms, max_poll_ms, batch_ms, latency_ms, .. } = *self;
        let (least, most) = (self.broker.min_session_timeout_ms, self.broker.max_session_timeout_ms);
        if !(least.into()..=most.into()).contains(&session_ms) {
            return Err(format!(
                "config: a broker refuses a session.timeout.ms of {session_ms}: \
                 group.min.session.timeout.ms is {least} and group.max.session.timeout.ms is {most}"
            ));
        }
        if heartbeat_ms >= session_ms {
            return Err(format!(
                "config: heartbeat.interval.ms ({heartbeat_ms}) must be below session.timeout.ms ({session_ms})"
            ));
        }
        if batch_ms >= max_poll_ms {
            return Err(format!(
                "model: batch_ms ({batch_ms}) must be below max.poll.interval.ms ({max_poll_ms}); \
                 a slow_poll event is a batch that takes longer"
            ));
        }
        if 2 * latency_ms >= session_ms {
            return Err(format!(
                "model: latency_ms ({latency_ms}) must be below half of session.timeout.ms ({session_ms})"
            ));
        }
        Ok(())
    }

    /// Far more than any chain of timeouts that ends in a stable group.
    pub fn longest_settling_ms(&self) -> u64 {
        let delay = u64::from(self.broker.initial_rebalance_delay_ms);
        // A rebalance waits out max.poll.interval.ms only for a member in a slow poll.
        20 * (self.session_ms + self.metadata_age_ms + self.batch_ms + self.retry_ms + delay)
    }
}
