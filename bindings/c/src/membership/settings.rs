//! A member's settings, from Kafka's keys.

use stickyrack_core::member::{AutoCommit, Config};
use stickyrack_core::{Error, ErrorKind};

const KEYS: &str = "group.instance.id, client.rack, session.timeout.ms, heartbeat.interval.ms, \
    max.poll.interval.ms, rebalance.timeout.ms, request.timeout.ms, metadata.max.age.ms, \
    enable.auto.commit, auto.commit.interval.ms, stalls.only.in.handover, offers.eager";

pub(super) fn read(settings: &[(&str, &str)]) -> Result<Config, Error> {
    let mut config = Config::default();
    let (mut commits, mut rebalance_ms) = (true, None);
    for &(key, value) in settings {
        let refuse = |expected: &str| refusal(format!("{key} must be {expected}, not {value:?}"));
        let ms = || value.parse().map_err(|_| refuse("a whole number from 0 to 4294967295"));
        let flag = || value.parse().map_err(|_| refuse("true or false"));
        match key {
            "group.instance.id" => config.instance_id = Some(value.into()),
            "client.rack" => config.rack = Some(value.into()),
            "session.timeout.ms" => config.session_ms = ms()?,
            "heartbeat.interval.ms" => config.heartbeat_ms = Some(ms()?),
            "max.poll.interval.ms" => config.stall_ms = ms()?,
            "rebalance.timeout.ms" => rebalance_ms = Some(ms()?),
            "request.timeout.ms" => config.request_ms = ms()?,
            "metadata.max.age.ms" => config.metadata_age_ms = ms()?,
            "enable.auto.commit" => commits = flag()?,
            "auto.commit.interval.ms" if value == "never" => config.auto_commit = AutoCommit::AtHandover,
            "auto.commit.interval.ms" => config.auto_commit = AutoCommit::Every(ms()?),
            "stalls.only.in.handover" => config.stalls_only_in_handover = flag()?,
            "offers.eager" => config.offers_eager = flag()?,
            _ => return Err(refusal(format!("unknown setting {key:?}: expected one of {KEYS}"))),
        }
    }
    config.rebalance_ms = rebalance_ms.unwrap_or(config.stall_ms);
    if !commits {
        config.auto_commit = AutoCommit::Off;
    }
    Ok(config)
}

fn refusal(message: String) -> Error {
    Error::new(ErrorKind::InvalidOption, message)
}
