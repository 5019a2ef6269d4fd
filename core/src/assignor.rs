//! One consumer's assignor: its steps as a member, and as the leader.

use std::sync::Arc;

use crate::leader::carriers::Carriers;
use crate::leader::handover::Handover;
use crate::leader::ledger::Ledger;
use crate::leader::problem::Problem;
use crate::leader::roll::Roll;
use crate::leader::strategy::Solver;
use crate::loads::Vigil;
use crate::member::memory::Memory;
use crate::model::buffers::Footprint;
use crate::model::stats::{COUNTERS, Stats};
use crate::wire::{self, UserData};
use crate::workers::Backlog;
use crate::{Balance, Cause, Error, Group, Nearness, Options, Rebalance, Report, Result, Sample, TopicId};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Idle,
    Filling,
    Assigned,
}

/// Keep one for each consumer. It reuses its buffers, so a leader's step allocates only while they
/// grow to the group's size. Times are milliseconds on any clock that does not go back.
pub struct Assignor {
    options: Options,
    pub(crate) memory: Memory,
    stats: Stats,
    roll: Roll,
    ledger: Option<Ledger>,
    phase: Phase,
    group: Group,
    problem: Problem,
    solver: Solver,
    handover: Handover,
    carriers: Carriers,
    vigil: Vigil,
    /// It has assigned the group since it last began to join.
    has_led: bool,
}

impl Assignor {
    /// An assignor for one group, which remembers what its static members held.
    pub fn new(options: Options) -> Self {
        Self { ledger: Some(Ledger::default()), ..Self::stateless(options) }
    }

    /// An assignor whose results depend on the given group alone, so that it can serve many.
    pub fn stateless(options: Options) -> Self {
        Self {
            options,
            memory: Memory::default(),
            stats: Stats::default(),
            roll: Roll::default(),
            ledger: None,
            phase: Phase::Idle,
            group: Group::default(),
            problem: Problem::default(),
            solver: Solver::default(),
            handover: Handover::default(),
            carriers: Carriers::default(),
            vigil: Vigil::default(),
            has_led: false,
        }
    }

    /// Appends this member's subscription. `owned` is what it is consuming now: nothing, if it
    /// gave everything up before this join.
    pub fn write_subscription<'a>(
        &self,
        topics: impl IntoIterator<Item = &'a str>,
        rack: Option<&str>,
        owned: impl IntoIterator<Item = (&'a str, i32)>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        self.memory.write_subscription(&self.options, topics, rack, owned, out)
    }

    /// Appends the userData alone, for a client that writes the rest of the subscription itself.
    /// `is_eager` says that the member gave everything up before this join.
    pub fn write_user_data(&self, is_eager: bool, out: &mut Vec<u8>) {
        self.memory.write_user_data(&self.options, |_| !is_eager, out);
    }

    /// A join begins. Subscriptions carry its cause until the next assignment.
    pub fn on_join(&mut self, cause: Cause, now_ms: u64) {
        self.stats.joining_since.get_or_insert(now_ms);
        // A round that is run again still has its first cause.
        if cause != Cause::Followed || self.memory.cause.is_none() {
            self.memory.cause = Some(cause);
        }
        self.has_led = false;
        // That may be the broker refusing the group's record as too large.
        if cause == Cause::SyncFailed {
            self.memory.meter.carry_nothing();
        }
        if cause.is_entry() {
            self.roll.forget();
        }
    }

    pub fn on_lost(&mut self, partitions: usize) {
        self.stats.lost += partitions as u64;
    }

    pub fn on_commit_failure(&mut self) {
        self.stats.commit_failures += 1;
    }

    /// Takes note of the assignment that this member got.
    pub fn on_assignment<'a>(
        &mut self,
        generation: i32,
        partitions: impl IntoIterator<Item = (&'a str, i32)>,
        user_data: Option<&[u8]>,
        now_ms: u64,
    ) {
        self.stats.count_rebalance(self.memory.cause, now_ms);
        self.roll.note_assignment();
        let note = user_data.and_then(UserData::read_assigned).unwrap_or_default();
        self.memory.update(generation, partitions, &note);
        if self.options.balance == Balance::Load {
            self.watch_loads(&note, now_ms);
        }
        if let Some(ledger) = &mut self.ledger {
            ledger.count_generation();
        }
    }

    fn watch_loads(&mut self, note: &UserData, now_ms: u64) {
        let has_led = std::mem::take(&mut self.has_led) && self.phase == Phase::Assigned;
        let (group, problem) = (&self.group, &self.problem);
        let led = problem.order.each_partition().take_while(|_| has_led).map(|(index, (topic, number))| {
            (&group.topic_names[topic.0], number, problem.loads.readings[index].map(wire::Reading::hearsay))
        });
        self.memory.watch_loads(note, led);
        let calm_windows = note.loads.map_or(0, |it| it.calm_windows);
        self.vigil.note_assignment(has_led, calm_windows, now_ms, self.options.load_window_ms.into());
    }

    /// When end offsets are next wanted. Never under `balance=count`.
    pub fn measure_at(&self) -> Option<u64> {
        self.memory.meter.measure_at()
    }

    /// The partitions whose end offsets [`Self::on_ends`] should get, sorted.
    pub fn begin_to_measure(&mut self, now_ms: u64) -> impl Iterator<Item = (&Arc<str>, i32)> {
        self.memory.meter.begin_to_measure(now_ms, self.options.load_window_ms.into())
    }

    /// Takes all the end offsets that one look found. Returns whether the member should join, with
    /// [`Cause::Load`], which only one does that `leads` a settled group.
    pub fn on_ends<'a>(
        &mut self,
        ends: impl Iterator<Item = (&'a str, i32, i64)>,
        leads: bool,
        now_ms: u64,
    ) -> bool {
        let window_ms = self.options.load_window_ms.into();
        if !(self.memory.meter.note(ends, now_ms, window_ms) && leads) {
            return false;
        }
        let mut vigil = std::mem::take(&mut self.vigil);
        let must_act = vigil.must_act(self.last(), &self.memory.meter, now_ms, window_ms);
        self.vigil = vigil;
        must_act
    }

    /// [`Self::on_assignment`] from the bytes of the SyncGroup response.
    pub fn on_assignment_bytes(&mut self, generation: i32, bytes: &[u8], now_ms: u64) -> Result<()> {
        let wire::Assignment { partitions, user_data } = wire::read_assignment(bytes)?;
        self.on_assignment(generation, partitions, user_data, now_ms);
        Ok(())
    }

    /// Whether other members wait for this one to rejoin, even if it finds nothing to revoke: it
    /// may have restarted since the leader told it to.
    pub fn must_rejoin(&self) -> bool {
        self.memory.must_rejoin
    }

    /// Whether the leader said that it withheld partitions, so that another rebalance is about to
    /// start. Only a stickyrack leader says so.
    pub fn round_two_follows(&self) -> bool {
        self.memory.round_two_follows
    }

    pub(crate) fn strategy(&self) -> crate::Strategy {
        self.options.strategy
    }

    /// The counters, by name. The names and their order are the same in every call.
    pub fn stats(&self, now_ms: u64) -> [(&'static str, f64); COUNTERS] {
        self.stats.read(now_ms)
    }

    /// `held` has an entry for each partition that the member holds. The samples' names and order are the
    /// same in every call, and those of one name are adjacent.
    pub fn metrics(
        &self,
        now_ms: u64,
        held: impl IntoIterator<Item = Nearness>,
        backlog: Backlog,
    ) -> Vec<Sample> {
        self.stats.samples(now_ms, held, self.memory.meter.held_load(&self.options), backlog)
    }

    /// Starts a leader's step with an empty group to fill.
    pub fn begin(&mut self) -> &mut Group {
        self.phase = Phase::Filling;
        self.group.clear();
        &mut self.group
    }

    /// Assigns the group that was filled since [`Self::begin`].
    pub fn assign(&mut self, now_ms: u64) -> Result<Rebalance<'_>> {
        if std::mem::replace(&mut self.phase, Phase::Idle) != Phase::Filling {
            return Err(Error::input("there is no group to assign: begin one first"));
        }
        let Self { options, memory, ledger, group, problem, solver, handover, carriers, .. } = self;
        for (name, readings) in memory.meter.known() {
            if let Some(topic) = group.topic_names.find(name.as_bytes()).map(TopicId) {
                group.own_readings.extend(readings.map(|(number, reading)| ((topic, number), reading)));
            }
        }
        problem.build(group, options);
        if let Some(ledger) = ledger {
            ledger.supply_homes(group, problem, now_ms);
        }
        solver.solve(problem, options, &mut handover.target);
        handover.settle(group, problem, options.strategy.is_cooperative());
        if let Some(ledger) = ledger {
            ledger.record(group, problem, handover, now_ms);
        }
        carriers.clear();
        if options.balance == Balance::Load {
            carriers.calm_windows = self.vigil.calm_windows(now_ms, options.load_window_ms.into());
            carriers.deal(group, problem, handover);
        }
        (self.phase, self.has_led) = (Phase::Assigned, true);
        Ok(self.view())
    }

    /// The latest result, until the next [`Self::begin`].
    pub fn last(&self) -> Option<Rebalance<'_>> {
        (self.phase == Phase::Assigned).then(|| self.view())
    }

    /// The log line for the latest result, whose figures also go into the counters. Call it once
    /// for each rebalance, with the time that the whole step took.
    pub fn report(&mut self, elapsed_ms: f64) -> Option<Report> {
        let rebalance = self.last()?;
        let (figures, warnings) = (rebalance.figures(), rebalance.warnings());
        let mut changes = String::new();
        // Only an assignor that serves one group has a ledger.
        if self.ledger.is_some() {
            self.roll.call(&self.group, &mut changes);
        }
        Some(self.stats.report(self.options.strategy, figures, &changes, &warnings, elapsed_ms))
    }

    /// The heap memory that the leader's buffers hold.
    pub fn buffer_bytes(&self) -> usize {
        let ledger = self.ledger.as_ref().map_or(0, Footprint::footprint);
        let parts: [&dyn Footprint; 5] =
            [&self.group, &self.problem, &self.solver, &self.handover, &self.carriers];
        ledger + parts.iter().map(|part| part.footprint()).sum::<usize>()
    }

    fn view(&self) -> Rebalance<'_> {
        Rebalance {
            options: &self.options,
            group: &self.group,
            problem: &self.problem,
            handover: &self.handover,
            carriers: &self.carriers,
        }
    }
}
