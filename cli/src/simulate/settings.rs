//! The `config` and `model` sections of a simulation file.

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;
use stickyrack_core::member::{self, AutoCommit, Profile};
use stickyrack_core::{Balance, Options, coordinator};

const JAVA_HEARTBEAT_MS: u64 = 3_000;

/// Whose habits the members have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Client {
    /// Kafka's own Java consumer, with no more of stickyrack than the assignor class
    #[default]
    Java,
    /// stickyrack's member
    Stickyrack,
}

impl Client {
    pub fn name(self) -> &'static str {
        match self {
            Self::Java => "java",
            Self::Stickyrack => "stickyrack",
        }
    }
}

impl std::str::FromStr for Client {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        clap::ValueEnum::from_str(name, false)
            .map_err(|_| format!("unknown client {name:?}: expected java or stickyrack"))
    }
}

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
    #[serde(rename = "stickyrack.balance")]
    pub balance: Option<String>,
    #[serde(rename = "stickyrack.costs")]
    costs: Option<String>,
    #[serde(rename = "stickyrack.load.window.ms")]
    load_window: Option<Int<1>>,
}

/// What Kafka has no setting for.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct ModelSection {
    latency_ms: Option<Int<1>>,
    jitter_ms: Option<Int<0>>,
    batch_ms: Option<Int<0>>,
    recovers_withheld: Option<bool>,
    load_noise: Option<f64>,
    seed: Option<u64>,
}

pub struct Settings {
    pub session_ms: u64,
    heartbeat_ms: Option<u32>,
    pub max_poll_ms: u64,
    pub metadata_age_ms: u64,
    pub retry_ms: u64,
    pub broker: coordinator::Config,
    /// The assignor's options that the file gives, and those of them that need `balance=load`.
    options: Vec<(&'static str, String)>,
    needing_load: Vec<(&'static str, String)>,
    /// The locality, costs and window by which loads are scored, under either balance.
    pub load_options: Options,
    /// The most by which a window's rate differs from the usual one, as a share of it.
    pub load_noise: f64,
    pub seed: u64,
    /// One way, between a member and the coordinator.
    pub latency_ms: u64,
    /// The most that a message takes beyond that.
    pub jitter_ms: u64,
    pub batch_ms: u64,
    /// Whether Java members rejoin when the assignor asks them to.
    recovers: bool,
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
        let options: Vec<_> = options.filter_map(|(key, value)| Some((key, value?))).collect();
        let needing_load =
            [("costs", config.costs), ("load_window_ms", config.load_window.map(|it| it.0.to_string()))];
        let needing_load: Vec<_> =
            needing_load.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
        let scoring = options.iter().filter(|it| it.0 == "locality").chain(&needing_load);
        let scoring =
            scoring.map(|(key, value)| (*key, &value[..])).chain([("balance", Balance::Load.name())]);
        let load_options = Options::parse(scoring).map_err(|error| format!("config: {error}"))?;
        let retry_ms = u64::from(or(config.retry, 100)).max(1);
        let settings = Self {
            session_ms: or(config.session, 45_000).into(),
            heartbeat_ms: config.heartbeat.map(|it| it.0),
            max_poll_ms: or(config.max_poll, 300_000).into(),
            // The client never refreshes more often than it retries.
            metadata_age_ms: retry_ms.max(or(config.metadata_age, 300_000).into()),
            retry_ms,
            broker,
            options,
            needing_load,
            load_options,
            load_noise: model.load_noise.unwrap_or(0.0),
            seed: model.seed.unwrap_or(0),
            latency_ms: or(model.latency_ms, 2).into(),
            jitter_ms: or(model.jitter_ms, 0).into(),
            batch_ms: or(model.batch_ms, 0).into(),
            recovers: model.recovers_withheld.unwrap_or(true),
        };
        settings.check()?;
        Ok(settings)
    }

    fn check(&self) -> Result<(), String> {
        Options::parse(self.options(Balance::Count)).map_err(|error| format!("config: {error}"))?;
        if !(0.0..=1.0).contains(&self.load_noise) {
            return Err(format!("model: load_noise is {}, and not a share from 0 to 1", self.load_noise));
        }
        let Self { session_ms, max_poll_ms, batch_ms, latency_ms, jitter_ms, .. } = *self;
        let (least, most) = (self.broker.min_session_timeout_ms, self.broker.max_session_timeout_ms);
        if !(least.into()..=most.into()).contains(&session_ms) {
            return Err(format!(
                "config: a broker refuses a session.timeout.ms of {session_ms}: \
                 group.min.session.timeout.ms is {least} and group.max.session.timeout.ms is {most}"
            ));
        }
        if batch_ms >= max_poll_ms {
            return Err(format!(
                "model: batch_ms ({batch_ms}) must be below max.poll.interval.ms ({max_poll_ms}); \
                 a slow_poll event is a batch that takes longer"
            ));
        }
        if 2 * (latency_ms + jitter_ms) >= session_ms {
            return Err(format!(
                "model: latency_ms ({latency_ms}) with jitter_ms ({jitter_ms}) must be below half of \
                 session.timeout.ms ({session_ms})"
            ));
        }
        Ok(())
    }

    pub fn options(&self, balance: Balance) -> impl Iterator<Item = (&str, &str)> {
        let given =
            self.options.iter().chain(self.needing_load.iter().filter(move |_| balance == Balance::Load));
        given.map(|(key, value)| (*key, &value[..])).chain([("balance", balance.name())])
    }

    pub fn heartbeat_ms(&self, client: Client) -> u64 {
        self.heartbeat_ms.map(u64::from).unwrap_or(match client {
            Client::Java => JAVA_HEARTBEAT_MS,
            Client::Stickyrack => member::default_heartbeat_ms(self.session_ms as u32).max(1).into(),
        })
    }

    pub fn member(
        &self,
        client: Client,
        instance_id: Option<String>,
        rack: Option<String>,
    ) -> member::Config {
        let (profile, heartbeat_ms) = match client {
            Client::Java => {
                (Profile::Java { resumes: self.recovers }, Some(self.heartbeat_ms(client) as u32))
            }
            Client::Stickyrack => (Profile::Stickyrack, self.heartbeat_ms),
        };
        member::Config {
            instance_id,
            rack,
            session_ms: self.session_ms as u32,
            rebalance_ms: self.max_poll_ms as u32,
            heartbeat_ms,
            metadata_age_ms: self.metadata_age_ms as u32,
            stall_ms: self.max_poll_ms as u32,
            // A periodic commit changes nothing that the simulator shows.
            auto_commit: AutoCommit::AtHandover,
            profile,
            ..member::Config::default()
        }
    }

    /// From one Metadata request of a settled member to its next.
    pub fn look_period_ms(&self) -> u64 {
        self.metadata_age_ms + 2 * self.latency_ms
    }

    /// Whether an idle member's exchanges are all alike: each takes one time, well within every timeout.
    pub fn is_regular(&self, client: Client) -> bool {
        let (interval, round_trip) = (self.heartbeat_ms(client), 2 * self.latency_ms);
        let patience = (self.session_ms / 3).min(member::Config::default().request_ms.into());
        self.jitter_ms == 0 && round_trip < interval.min(patience) && interval + round_trip < self.session_ms
    }

    /// Longer than any timer, or chain of them, in a member that cannot reach the coordinator.
    pub fn longest_timer_ms(&self) -> u64 {
        self.max_poll_ms.max(self.metadata_age_ms) + 2 * self.session_ms + 60_000
    }

    /// Longer than a member waits between two steps of one rebalance.
    pub fn quiet_ms(&self) -> u64 {
        1_000 + self.retry_ms + 6 * (self.latency_ms + self.jitter_ms)
    }

    /// Longer than a member takes to notice that a partition has no reader.
    pub fn noticing_ms(&self) -> u64 {
        self.metadata_age_ms + self.session_ms
    }

    /// Far more than any chain of timeouts that ends in a stable group.
    pub fn longest_settling_ms(&self) -> u64 {
        let delay = u64::from(self.broker.initial_rebalance_delay_ms);
        // A rebalance waits out max.poll.interval.ms only for a member in a slow poll.
        20 * (self.noticing_ms() + self.quiet_ms() + self.batch_ms + delay)
    }
}
