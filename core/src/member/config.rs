//! A member's settings, and the times that follow from them.

use crate::{Error, Result};

/// The heartbeat interval of a member whose user chose none: as often as one idle fetch.
pub const DEFAULT_HEARTBEAT_MS: u32 = 500;

/// [`DEFAULT_HEARTBEAT_MS`], or less if a session would not last for three heartbeats.
pub fn default_heartbeat_ms(session_ms: u32) -> u32 {
    DEFAULT_HEARTBEAT_MS.min(session_ms / 3)
}

/// When finished records are committed without the application naming their offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AutoCommit {
    /// Only on [`Event::CommitFinished`](super::Event::CommitFinished).
    Off,
    /// Also before a partition is given up. For a client with a schedule of its own.
    AtHandover,
    /// Also at this interval, in milliseconds.
    Every(u32),
}

/// Whose habits a member has. Only the simulator asks for another client's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Profile {
    #[default]
    Stickyrack,
    /// Kafka's Java consumer: no burst of heartbeats, no audit, only the leader watches topics, a
    /// static member never leaves, and a full group is fatal. With `resumes` it acts on the leader's
    /// mark that others wait for it.
    Java { resumes: bool },
}

/// What the client calls the settings that a slow member overruns, for its log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SettingNames {
    pub session: &'static str,
    pub stall: &'static str,
}

/// Times are in milliseconds. The defaults are those of Kafka's Java consumer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// Makes the member static.
    pub instance_id: Option<String>,
    pub rack: Option<String>,
    pub session_ms: u32,
    /// The coordinator is told to wait at least as long as `session_ms` and `stall_ms` too.
    pub rebalance_ms: u32,
    /// `None` if the user left it at the client's default.
    pub heartbeat_ms: Option<u32>,
    /// The longest wait for the answer to any request but JoinGroup and SyncGroup.
    pub request_ms: u32,
    pub metadata_age_ms: u32,
    /// An application that is silent for this long loses its partitions: `max.poll.interval.ms`.
    pub stall_ms: u32,
    /// For a client with no such limit: silence counts only while a handover waits for it.
    pub stalls_only_in_handover: bool,
    pub auto_commit: AutoCommit,
    /// The driver offers an eager protocol after ours, so everything is given up before each join.
    pub offers_eager: bool,
    pub profile: Profile,
    pub names: SettingNames,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            instance_id: None,
            rack: None,
            session_ms: 45_000,
            rebalance_ms: 300_000,
            heartbeat_ms: None,
            request_ms: 30_000,
            metadata_age_ms: 300_000,
            stall_ms: 300_000,
            stalls_only_in_handover: false,
            auto_commit: AutoCommit::Every(5_000),
            offers_eager: false,
            profile: Profile::Stickyrack,
            names: SettingNames { session: "session.timeout.ms", stall: "max.poll.interval.ms" },
        }
    }
}

impl Config {
    pub(super) fn check(&self) -> Result<()> {
        let times = [
            ("session timeout", self.session_ms),
            ("request timeout", self.request_ms),
            ("limit on a stalled application", self.stall_ms),
        ];
        if let Some((name, _)) = times.into_iter().find(|&(_, time)| time == 0) {
            return Err(Error::option(format!("the {name} must be at least 1 ms")));
        }
        if let Some(interval) = self.heartbeat_ms.filter(|&interval| interval >= self.session_ms) {
            return Err(Error::option(format!(
                "the heartbeat interval of {interval} ms must be below the session timeout of {} ms",
                self.session_ms
            )));
        }
        if self.instance_id.as_deref() == Some("") {
            return Err(Error::option("the instance id is empty"));
        }
        crate::wire::check_name("rack", self.rack.as_deref().unwrap_or_default())
    }

    pub(super) fn session(&self) -> u64 {
        self.session_ms.min(i32::MAX as u32).into()
    }

    /// An eager member joins only when its records in hand are finished, which may take `stall_ms`.
    pub(super) fn rebalance(&self) -> u64 {
        let least = if self.is_java() { 0 } else { self.stall_ms.max(self.session_ms) };
        self.rebalance_ms.max(least).min(i32::MAX as u32).into()
    }

    pub(super) fn heartbeat(&self) -> u64 {
        self.heartbeat_ms.unwrap_or(default_heartbeat_ms(self.session_ms)).max(1).into()
    }

    /// A dead connection must be replaced well within the session. A broker that is only slow gets
    /// twice as long after each timeout.
    pub(super) fn patience(&self, timeouts: u32) -> u64 {
        ((self.session() / 3).max(1) << timeouts.min(16)).min(self.request_ms.into())
    }

    pub(super) fn is_java(&self) -> bool {
        self.profile != Profile::Stickyrack
    }
}
