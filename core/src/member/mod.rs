//! One member of a group under Kafka's classic protocol, as a state machine.
//!
//! A driver passes each [`Event`] to [`Member::handle`] with the time in milliseconds, carries out
//! every [`Command`], and comes back at [`Member::deadline`]. Events only record what happened;
//! [`machine`] then decides what follows. It has the member's transitions, and [`holdings`] a
//! partition's. docs/member.md states the rules that they keep.

pub mod audit;
mod calls;
mod command;
mod commits;
mod config;
mod event;
mod holdings;
mod idle;
mod join;
mod lead;
mod machine;
mod measure;
pub(crate) mod memory;
mod session;
mod settling;
mod unseen;
mod watch;
mod work;

use std::collections::VecDeque;
use std::sync::Arc;

pub use command::{Change, Command, Failure, Identity, Lane, Level, Request};
pub use config::{AutoCommit, Config, DEFAULT_HEARTBEAT_MS, Profile, SettingNames, default_heartbeat_ms};
pub use event::{Body, Description, Event, Joined, Metadata, Peer, Position, Ticket, TopicMetadata};

pub use idle::Idle;
pub use session::next_beat_ms;

use crate::{Assignor, Options, Report, Result, Sample};
use machine::{Goal, Phase};

/// The time of something that is not planned.
const NEVER: u64 = u64::MAX;
/// The clock stops here, so that adding a timeout neither overflows nor reaches `NEVER`.
const END_OF_TIME: u64 = i64::MAX as u64;

/// Keep one for each consumer. Its counters and its memory of what it held outlive a stop.
pub struct Member {
    assignor: Assignor,
    now: u64,
    wake_at: u64,
    last_ticket: Ticket,
    commands: VecDeque<Command>,
    life: Life,
}

/// All that [`Event::Start`] makes afresh.
#[derive(Default)]
struct Life {
    config: Config,
    /// Sorted.
    topics: Vec<Arc<str>>,
    goal: Goal,
    phase: Phase,
    calls: calls::Calls,
    session: session::Session,
    round: join::Round,
    holdings: holdings::Holdings,
    commits: commits::Commits,
    watch: watch::Watch,
    settling: settling::Settling,
    work: Option<work::Work>,
    /// The application unsubscribed, and waits for [`Command::Left`].
    is_leave_awaited: bool,
}

impl Member {
    pub fn new(options: Options) -> Self {
        Self {
            assignor: Assignor::new(options),
            now: 0,
            wake_at: NEVER,
            last_ticket: 0,
            commands: VecDeque::new(),
            life: Life::default(),
        }
    }

    /// Fails only for bad input, and has changed nothing then. Once its buffers have grown, a
    /// heartbeat, or a commit without metadata, allocates nothing.
    pub fn handle(&mut self, now_ms: u64, event: Event) -> Result<()> {
        self.tick(now_ms);
        self.record(event)?;
        self.advance();
        Ok(())
    }

    /// Drain this after every event.
    pub fn poll_command(&mut self) -> Option<Command> {
        self.commands.pop_front()
    }

    /// When to send [`Event::Progress`] and [`Event::Timeout`].
    pub fn deadline(&self) -> Option<u64> {
        Some(self.wake_at).filter(|&time| time != NEVER)
    }

    /// A record may be handed to the application only before this time. Any event may change it.
    pub fn deliver_until(&self) -> u64 {
        if self.is_quiet() { 0 } else { self.life.session.sure_until(&self.life.config) }
    }

    pub fn identity(&self) -> &Identity {
        &self.life.session.identity
    }

    /// Whether the generation may be changing.
    pub fn is_joining(&self) -> bool {
        matches!(self.life.phase, Phase::Joining | Phase::Leading(_) | Phase::Syncing(_))
    }

    /// The leader's log line, after [`Command::Led`]. `elapsed_ms` is what that event took.
    pub fn report(&mut self, elapsed_ms: f64) -> Option<Report> {
        self.assignor.report(elapsed_ms)
    }

    pub fn metrics(&self, now_ms: u64) -> Vec<Sample> {
        let backlog = self.life.work.as_ref().map(|it| it.books.backlog(now_ms)).unwrap_or_default();
        self.assignor.metrics(
            now_ms,
            self.life.holdings.held().map(|it| self.life.watch.nearness(it)),
            backlog,
        )
    }

    /// For the counters and the group file.
    pub fn assignor(&self) -> &Assignor {
        &self.assignor
    }

    /// For the simulator, before `Subscribe`: the member takes these for what it held last.
    #[doc(hidden)]
    pub fn remember<'a>(&mut self, generation: i32, partitions: impl IntoIterator<Item = (&'a str, i32)>) {
        self.assignor.on_assignment(generation, partitions, None, self.now);
    }

    fn tick(&mut self, now_ms: u64) -> u64 {
        self.now = self.now.max(now_ms.min(END_OF_TIME));
        self.now
    }

    /// Every wait goes through here, so the deadline is the earliest time that anything waits for.
    fn is_due(&mut self, time: u64) -> bool {
        if time > self.now {
            self.wake_at = self.wake_at.min(time);
        }
        time <= self.now
    }

    fn new_ticket(&mut self) -> Ticket {
        self.last_ticket = self.last_ticket.wrapping_add(1);
        self.last_ticket
    }

    fn emit(&mut self, command: Command) {
        self.commands.push_back(command);
    }

    fn log(&mut self, level: Level, line: impl std::fmt::Display) {
        self.emit(Command::Log { level, line: format!("stickyrack: {line}") });
    }

    fn subscribes_to(&self, topic: &str) -> bool {
        self.life.topics.binary_search_by(|it| (**it).cmp(topic)).is_ok()
    }
}
