//! The member behind its lock. Whichever thread brings an event also carries out the commands, none of
//! which blocks.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use stickyrack_cluster::Connector;
use stickyrack_core::member::{
    Body, Change, Command, Config, Event, Failure, Identity, Level, Member, Position, Request, Ticket,
};
use stickyrack_core::wire::ErrorCode;
use stickyrack_core::{Error, ErrorKind, Result, bridge};

use crate::directory::Directory;
use crate::line::Line;
use crate::replies::Reply;
use crate::requests::Sender;
use crate::stock::Stock;
use crate::{Notice, Setup, lock, spawn};

pub(crate) struct Shared {
    state: Mutex<State>,
    timer: Condvar,
    noticed: Condvar,
    pub directory: Directory,
    pub sender: Sender,
}

pub(crate) struct State {
    pub member: Member,
    config: Config,
    stock: Stock,
    wants_group_file: bool,
    epoch: Instant,
    /// How long the latest event took.
    step_ms: f64,
    lines: [Option<Line>; 2],
    pub chores: VecDeque<Command>,
    notices: VecDeque<Notice>,
    /// The application's silence counts from here.
    seen_until: u64,
    pub sure_identity: Identity,
    /// Lost, and not forgotten yet.
    lost: BTreeSet<(Arc<str>, i32)>,
    /// A look-up of end offsets is under way.
    pub is_measuring: bool,
    is_alive: bool,
    /// The application has asked for the end, so no other life follows this one.
    is_finishing: bool,
    is_over: bool,
}

impl Shared {
    pub fn new(connector: Connector, setup: Setup) -> Result<Self> {
        let Setup { group, options, mut config, stock_protocols, wants_group_file } = setup;
        let stock = Stock::new(&stock_protocols, options.strategy)?;
        config.offers_eager = stock.has_eager();
        // Bad settings are refused now, and not at the first subscription.
        Member::new(options.clone()).handle(0, Event::Start(config.clone()))?;
        let sender = Sender { group, instance_id: config.instance_id.clone(), also_offers: stock.names() };
        let member = Member::new(options);
        let state = State {
            sure_identity: member.identity().clone(),
            member,
            config,
            stock,
            wants_group_file,
            epoch: Instant::now(),
            step_ms: 0.0,
            lines: [None, None],
            chores: VecDeque::new(),
            notices: VecDeque::new(),
            seen_until: 0,
            lost: BTreeSet::new(),
            is_measuring: false,
            is_alive: false,
            is_finishing: false,
            is_over: false,
        };
        let (timer, noticed, directory) = (Condvar::new(), Condvar::new(), Directory::new(connector));
        Ok(Self { state: Mutex::new(state), timer, noticed, directory, sender })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Gives events, carries out what follows, and wakes those who wait for it.
    pub fn change<T>(self: &Arc<Self>, give: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let mut state = self.state();
        let (deadline, was_open) = (state.member.deadline(), state.is_open());
        let chores = state.chores.len();
        let result = bridge::guard(|| {
            let result = give(&mut state);
            while let Some(command) = state.member.poll_command().filter(|_| !state.is_over) {
                self.carry_out(&mut state, command)?;
            }
            result
        });
        if let Some(error) = result.as_ref().err().filter(|error| error.kind() == ErrorKind::Internal) {
            // Its state is unknown. Without heartbeats the coordinator passes its partitions on.
            let failure = Failure { code: ErrorCode::UnknownServerError.code(), message: error.to_string() };
            state.chores.push_back(Command::End(Some(failure)));
            state.abandon();
        }
        if state.lost.is_empty() && state.member.identity().generation >= 0 {
            state.sure_identity = state.member.identity().clone();
        }
        if !state.is_over && (state.chores.len() > chores || state.is_open() != was_open) {
            state.notices.push_back(Notice::Wake);
        }
        if !state.notices.is_empty() {
            self.noticed.notify_all();
        }
        if state.member.deadline() != deadline || state.is_over {
            self.timer.notify_all();
        }
        result
    }

    fn carry_out(self: &Arc<Self>, state: &mut State, command: Command) -> Result<()> {
        match command {
            Command::Send { ticket, request } => {
                if let Err(cause) = self.send(state, ticket, request) {
                    state.handle(Event::Failed { ticket, cause: &cause })?;
                }
            }
            Command::HangUp { lane, find_again } => {
                state.lines[lane as usize] = None;
                if find_again {
                    self.directory.forget_coordinator();
                }
            }
            Command::Committed { token, code } => state.notices.push_back(Notice::Committed { token, code }),
            Command::Log { level, line } => state.notices.push_back(Notice::Log { level, line }),
            Command::Joined { identity, protocol, .. } => {
                state.notices.push_back(Notice::Joined { identity, protocol });
            }
            Command::Turn => state.notices.push_back(Notice::Turn),
            Command::Measure(_) if state.is_measuring => {}
            Command::Measure(partitions) => {
                let shared = self.clone();
                state.is_measuring = spawn("stickyrack-ends", move || shared.measure(&partitions)).is_ok();
            }
            Command::Led => state.report(),
            Command::Rebalancing { .. } | Command::Settled => {}
            chore => state.leave_chore(chore),
        }
        Ok(())
    }

    fn send(
        self: &Arc<Self>,
        state: &mut State,
        ticket: Ticket,
        mut request: Request,
    ) -> std::result::Result<(), String> {
        if let Request::Sync { protocol, assignments: assignments @ None, .. } = &mut request {
            *assignments = Some(state.stock.assign(protocol).map_err(|error| error.to_string())?);
        }
        let line = match &mut state.lines[request.lane() as usize] {
            Some(line) => line,
            none => none.insert(Line::open(self)?),
        };
        line.send(ticket, request)
    }

    /// A request has ended, in whatever way.
    pub fn answer(self: &Arc<Self>, ticket: Ticket, outcome: stickyrack_cluster::Result<Reply>) {
        let _ = self.change(|state| {
            let given = match outcome.map_err(|error| (error.kind(), error)) {
                Ok(reply) => reply.with_body(|code, body| {
                    state.stock.note(&body);
                    state.handle(Event::Reply { ticket, code, body })
                }),
                Err((stickyrack_cluster::ErrorKind::Refused(code), _)) => {
                    state.handle(Event::Reply { ticket, code, body: Body::None })
                }
                Err((_, error)) => state.handle(Event::Failed { ticket, cause: &error.to_string() }),
            };
            given.or_else(|error| state.handle(Event::Failed { ticket, cause: &error.to_string() }))
        });
    }

    pub fn keep_time(self: &Arc<Self>) {
        loop {
            let mut state = self.state();
            while !state.is_over {
                let wait_ms =
                    state.member.deadline().map_or(u32::MAX.into(), |it| it.saturating_sub(state.now()));
                if wait_ms == 0 {
                    break;
                }
                let woken = self.timer.wait_timeout(state, Duration::from_millis(wait_ms));
                state = woken.unwrap_or_else(PoisonError::into_inner).0;
            }
            if state.is_over {
                return;
            }
            drop(state);
            let _ = self.change(|state| {
                state.progress(&[])?;
                state.handle(Event::Timeout)
            });
        }
    }

    pub fn next_notice(&self, timeout: Duration) -> Option<Notice> {
        let woken = self.noticed.wait_timeout_while(self.state(), timeout, |state| state.notices.is_empty());
        woken.unwrap_or_else(PoisonError::into_inner).0.notices.pop_front()
    }
}

impl State {
    pub fn now(&self) -> u64 {
        self.epoch.elapsed().as_millis() as u64
    }

    pub fn handle(&mut self, event: Event) -> Result<()> {
        if self.is_over {
            return match event {
                Event::Commit { .. } => Err(Error::new(ErrorKind::Closed, "the member has ended")),
                _ => Ok(()),
            };
        }
        let started = Instant::now();
        self.member.handle(self.now(), event)?;
        self.step_ms = started.elapsed().as_secs_f64() * 1000.0;
        Ok(())
    }

    pub fn progress(&mut self, finished: &[Position<&str>]) -> Result<()> {
        self.handle(Event::Progress { silent_ms: self.now().saturating_sub(self.seen_until), finished })
    }

    pub fn subscribe(&mut self, topics: &[&str]) -> Result<()> {
        if !self.is_alive && !self.is_over {
            self.handle(Event::Start(self.config.clone()))?;
            (self.is_alive, self.seen_until) = (true, self.now());
        }
        self.handle(Event::Subscribe(topics))
    }

    pub fn finish(&mut self, event: Event) -> Result<()> {
        self.is_finishing = true;
        if !self.is_alive {
            self.abandon();
        }
        self.handle(event)
    }

    pub fn abandon(&mut self) {
        if !std::mem::replace(&mut self.is_over, true) {
            self.lines = [None, None];
            self.notices.push_back(Notice::Ended);
        }
    }

    pub fn lease(&mut self, longest: Duration) -> Duration {
        let now = self.now();
        self.seen_until = now.saturating_add(longest.as_millis() as u64);
        if self.is_over || !self.chores.is_empty() {
            return Duration::ZERO;
        }
        Duration::from_millis(self.member.deliver_until().saturating_sub(now)).min(longest)
    }

    fn is_open(&self) -> bool {
        self.now() < self.member.deliver_until()
    }

    fn leave_chore(&mut self, chore: Command) {
        match &chore {
            Command::Halt { partitions, is_lost: true }
            | Command::Tell { partitions, change: Change::Lost, .. } => {
                self.lost.extend(partitions.iter().map(|it| (it.topic.clone(), it.partition)));
            }
            Command::Forget(partitions) => {
                for it in partitions {
                    self.lost.remove(&(it.topic.clone(), it.partition));
                }
            }
            Command::End(failure) => {
                self.is_alive = false;
                // Another life would fence the successor in its turn.
                let is_fenced =
                    failure.as_ref().is_some_and(|it| it.code == ErrorCode::FencedInstanceId.code());
                if self.is_finishing || is_fenced {
                    self.abandon();
                }
            }
            _ => {}
        }
        self.chores.push_back(chore);
    }

    fn report(&mut self) {
        if let Some(report) = self.member.report(self.step_ms) {
            let level = if report.has_warnings { Level::Warning } else { Level::Info };
            self.notices.push_back(Notice::Log { level, line: report.line });
        }
        if let Some(last) = self.member.assignor().last().filter(|_| self.wants_group_file) {
            self.notices.push_back(Notice::GroupFile(last.group_file()));
        }
    }
}
