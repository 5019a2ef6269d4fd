//! Timeouts that get a healthy member thrown out of its group.

use std::ops::RangeInclusive;

use stickyrack_core::member::default_heartbeat_ms;

use super::config::Config;
use super::{Finding, strategies};

const SESSION: &str = "session.timeout.ms";
const HEARTBEAT: &str = "heartbeat.interval.ms";
const POLL_RECORDS: &str = "max.poll.records";
const POLL_INTERVAL: &str = "max.poll.interval.ms";

/// The defaults of `group.min.session.timeout.ms` and `group.max.session.timeout.ms`.
const BROKER_SESSIONS: RangeInclusive<u32> = 6_000..=1_800_000;

/// A batch must fit the poll interval even when records are this many times slower than usual.
const POLL_MARGIN: f64 = 10.0;

pub fn check(
    config: &Config,
    restart_ms: Option<u32>,
    record_ms: Option<f64>,
) -> Result<Vec<Finding>, String> {
    let session = config.number(SESSION, 45_000)?;
    let heartbeat = heartbeat(config, session)?;
    let records = config.number(POLL_RECORDS, 500)?;
    let interval = config.number(POLL_INTERVAL, 300_000)?;

    let mut findings = Vec::new();
    if config.uses_consumer_protocol() {
        let present = [SESSION, HEARTBEAT].into_iter().filter(|key| config.get(key).is_some());
        findings.extend(present.map(|key| set_by_broker(config, key)));
    } else if let Some(session) = session {
        let restart_ms = restart_ms.filter(|_| config.instance_id().is_some());
        let advised = check_session(config, session, restart_ms, &mut findings);
        findings.extend(heartbeat.and_then(|heartbeat| check_heartbeat(config, heartbeat, session, advised)));
    }
    if let (Some(records), Some(interval), Some(record_ms)) = (records, interval, record_ms) {
        findings.extend(check_batch(config, records, interval, record_ms));
    }
    Ok(findings)
}

fn heartbeat(config: &Config, session: Option<u32>) -> Result<Option<u32>, String> {
    config.number(HEARTBEAT, if config.is_ours { session.map_or(0, default_heartbeat_ms) } else { 3_000 })
}

/// An assignor cannot hasten its consumer's heartbeats, and a moved partition waits for one.
pub fn advise(config: &Config) -> Result<Option<Finding>, String> {
    let (Some(session), Some(heartbeat)) =
        (config.number(SESSION, 45_000)?, config.number(HEARTBEAT, 3_000)?)
    else {
        return Ok(None);
    };
    let advised = default_heartbeat_ms(session);
    // Above a third of the session it is a finding.
    let is_slow = heartbeat > advised && heartbeat <= session / 3;
    Ok((is_slow && !config.is_ours && strategies::ours(config).iter().any(|it| it.is_cooperative())).then(
        || {
            let cause = format!(
                "with the assignor class alone, each partition that moves is unread for up to {}",
                config.quote(HEARTBEAT, heartbeat)
            );
            let fix =
                format!("set {HEARTBEAT}={advised}, or use StickyrackConsumer or the Spring Boot starter");
            config.finding("slow-handover", HEARTBEAT, cause, fix)
        },
    ))
}

fn set_by_broker(config: &Config, key: &'static str) -> Finding {
    let cause = format!("with group.protocol=consumer the broker sets {key}, and the consumer refuses it");
    let fix = format!("remove {key}, and set group.consumer.{key} on the broker");
    config.finding("timeout-with-consumer-protocol", key, cause, fix)
}

/// Returns the session that mends all of its findings at once.
fn check_session(config: &Config, session: u32, restart_ms: Option<u32>, findings: &mut Vec<Finding>) -> u32 {
    let (shortest, longest) = BROKER_SESSIONS.into_inner();
    let outlasting = restart_ms.filter(|&restart| session < restart);
    let advised = match restart_ms {
        // Half as much again, since the session starts at the last heartbeat, and restarts vary.
        Some(restart) if session < restart || restart > longest => {
            restart.saturating_add(restart / 2).clamp(shortest, longest.max(restart))
        }
        _ => session.clamp(shortest, longest),
    };
    let mut fix = format!("set {SESSION}={advised}");
    if advised > longest {
        fix += &format!(", and group.max.session.timeout.ms={advised} on the brokers");
    }
    let quoted = config.quote(SESSION, session);
    if !BROKER_SESSIONS.contains(&session) {
        let cause = format!(
            "{quoted} is outside the broker's default range of {shortest} to {longest} ms, so the broker \
             refuses the join"
        );
        findings.push(config.finding("session-out-of-range", SESSION, cause, fix.clone()));
    }
    if let Some(restart) = outlasting {
        let cause = format!(
            "{quoted} is shorter than a restart of {restart} ms, so this static member is evicted and each \
             restart costs two or three rebalances"
        );
        findings.push(config.finding("session-shorter-than-restart", SESSION, cause, fix));
    }
    advised
}

fn check_heartbeat(config: &Config, heartbeat: u32, session: u32, advised_session: u32) -> Option<Finding> {
    let limit = session.min(advised_session) / 3;
    (heartbeat > session / 3).then(|| {
        let cause = format!(
            "{} is above a third of {}, so a late heartbeat or two evicts the member",
            config.quote(HEARTBEAT, heartbeat),
            config.quote(SESSION, session),
        );
        let fix = format!("set {HEARTBEAT}={}", limit.max(BROKER_SESSIONS.start() / 3));
        config.finding("heartbeat-too-slow", HEARTBEAT, cause, fix)
    })
}

fn check_batch(config: &Config, records: u32, interval: u32, record_ms: f64) -> Option<Finding> {
    // The nudge keeps a whole quotient whole where `record_ms` has no exact binary form.
    let limit = (f64::from(interval) / record_ms / POLL_MARGIN + 1e-6).floor();
    (f64::from(records) > limit).then(|| {
        let cause = format!(
            "{} at {record_ms} ms a record takes over a tenth of {}, so a slow batch makes the member leave \
             the group",
            config.quote(POLL_RECORDS, records),
            config.quote(POLL_INTERVAL, interval),
        );
        let fix = if limit >= 1.0 {
            format!("set {POLL_RECORDS}={limit}")
        } else {
            format!("set {POLL_RECORDS}=1 and {POLL_INTERVAL}={}", (record_ms * POLL_MARGIN).ceil())
        };
        config.finding("batch-too-large", POLL_RECORDS, cause, fix)
    })
}
