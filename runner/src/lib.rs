//! The core's member on threads and connections of its own, for a client that only fetches.
//!
//! The runner keeps the member's timers and sends its requests, whatever the application is doing. The
//! client's wrapper takes [chores](Runner::next_chore) on the application's thread, and
//! [notices](Runner::next_notice) on any other. It hands out records only under a [lease](Runner::lease).

#![forbid(unsafe_code)]

mod directory;
mod ends;
mod line;
mod replies;
mod requests;
mod state;
mod stock;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use stickyrack_cluster::Connector;
use stickyrack_core::member::{Command, Config, Event, Identity, Level, Member, Position};
use stickyrack_core::{Error, ErrorKind, Options, Result};

use crate::state::Shared;

pub struct Setup {
    pub group: String,
    pub options: Options,
    /// The runner sets `offers_eager`. Without workers the wrapper names the offsets of every commit.
    pub config: Config,
    /// The protocols that stay on offer after the member's own, while a group migrates.
    pub stock_protocols: Vec<String>,
    pub wants_group_file: bool,
}

/// What need not wait for the application.
#[derive(Debug, PartialEq, Eq)]
pub enum Notice {
    /// There is a chore, or records may be delivered again. A lease that is running should end.
    Wake,
    Log {
        level: Level,
        line: String,
    },
    GroupFile(String),
    Joined {
        identity: Identity,
        protocol: String,
    },
    Committed {
        token: u32,
        code: i16,
    },
    /// The workers are to take a turn.
    Turn,
    /// The member has retired or stopped, for good. Nothing follows.
    Ended,
}

/// Any thread may call it. A call may wait for the leader's step, and only [`Runner::next_notice`] and
/// [`Runner::list_topics`] wait for longer.
pub struct Runner(Arc<Shared>);

impl Runner {
    /// Connects to nothing until there is a subscription.
    pub fn new(connector: Connector, setup: Setup) -> Result<Self> {
        let shared = Arc::new(Shared::new(connector, setup)?);
        let timekeeper = shared.clone();
        spawn("stickyrack-member", move || timekeeper.keep_time())
            .map_err(|cause| Error::new(ErrorKind::Internal, cause))?;
        Ok(Self(shared))
    }

    /// Also starts the member, at first and after a failure. One that has ended for good stays so.
    pub fn subscribe(&self, topics: &[&str]) -> Result<()> {
        self.0.change(|state| state.subscribe(topics))
    }

    pub fn retire(&self) -> Result<()> {
        self.0.change(|state| state.finish(Event::Retire))
    }

    pub fn stop(&self) -> Result<()> {
        self.0.change(|state| state.finish(Event::Stop))
    }

    /// For the application's part: commits, `Transactional`, `Doubt`, `Drained` and `Told`.
    pub fn give(&self, event: Event) -> Result<()> {
        self.0.change(|state| state.handle(event))
    }

    /// For the calls of ordered workers. The second argument is the member's clock.
    pub fn work<T>(&self, act: impl FnOnce(&mut Member, u64) -> Result<T>) -> Result<T> {
        self.0.change(|state| {
            let now = state.now();
            act(&mut state.member, now)
        })
    }

    /// How far the wrapper has read, for a member with workers.
    pub fn progress(&self, read: &[Position<&str>]) -> Result<()> {
        self.0.change(|state| state.progress(read))
    }

    /// `Hold`, `Tell`, `Start`, `Halt`, `Drain`, `Forget`, `Left` and `End`, in order. Each stays the next
    /// until [`Runner::end_chore`], so one that a signal interrupts is not lost.
    pub fn next_chore(&self) -> Option<Command> {
        self.0.state().chores.front().cloned()
    }

    pub fn end_chore(&self) {
        self.0.state().chores.pop_front();
    }

    /// For how long records may be handed out, up to `longest`: not at all while a chore waits. The
    /// application counts as alive for `longest`, so it need not call for each record.
    pub fn lease(&self, longest: Duration) -> Duration {
        self.0.state().lease(longest)
    }

    pub fn next_notice(&self, timeout: Duration) -> Option<Notice> {
        self.0.next_notice(timeout)
    }

    /// For a transaction. After a loss it stays the old one until the application has heard of that, so
    /// that the broker fences what the application still has in hand.
    pub fn sure_identity(&self) -> Identity {
        self.0.state().sure_identity.clone()
    }

    /// For the member's identity, counters and metrics. The second argument is its clock.
    pub fn inspect<T>(&self, look: impl FnOnce(&Member, u64) -> T) -> T {
        let state = self.0.state();
        look(&state.member, state.now())
    }

    /// Every topic that this client may see, for a subscription by pattern. The broker is first asked to
    /// make those of `create` that are missing.
    pub fn list_topics(&self, create: &[&str], timeout: Duration) -> stickyrack_cluster::Result<Vec<String>> {
        self.0.directory.list_topics(create, Instant::now() + timeout)
    }

    /// New credentials, for the connections that are made from now on.
    pub fn set_connector(&self, connector: Connector) {
        self.0.directory.set_connector(connector);
    }

    /// Ends its threads and connections without a word to the group.
    pub fn abandon(&self) {
        let _ = self.0.change(|state| {
            state.abandon();
            Ok(())
        });
        self.0.directory.shut();
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.abandon();
    }
}

/// One thread's panic must not become another's.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> std::result::Result<(), String> {
    let spawned = std::thread::Builder::new().name(name.into()).spawn(work);
    spawned.map(drop).map_err(|error| format!("cannot start a thread: {error}"))
}
