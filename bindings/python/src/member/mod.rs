//! The group member. `python/stickyrack/_member.py` gives it its Python shape.

mod commands;
mod events;
mod runner;
mod workers;

use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::PyDict;
use stickyrack_core::member::{self, Body, Description, Event, Joined, Ticket};
use stickyrack_core::{Error, ErrorKind, Result, bridge};

use self::events::{PositionInput, borrowed};
pub use self::runner::Runner;
use crate::errors::{guarded, raise};
use crate::input::{self, items};

/// Name, help, cause and value.
type SampleOutput = (&'static str, &'static str, Option<&'static str>, f64);

struct State {
    core: member::Member,
    /// How long the latest event took that could have run the leader's step.
    step_ms: f64,
}

#[pyclass(frozen, module = "stickyrack._native")]
pub struct Member {
    state: Mutex<State>,
    #[pyo3(get)]
    name: &'static str,
    #[pyo3(get)]
    cooperative: bool,
}

impl Member {
    /// Nothing under this lock needs the GIL, so a thread may wait for it while holding the GIL.
    fn locked<T>(&self, work: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        work(&mut self.state.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// For work of microseconds. To get the GIL back from a busy thread would take milliseconds.
    fn briefly<T>(&self, py: Python<'_>, work: impl FnOnce(&mut State) -> Result<T>) -> PyResult<T> {
        bridge::guard(|| self.locked(work)).map_err(|error| raise(py, &error))
    }

    fn give(&self, py: Python<'_>, now_ms: u64, event: Event<'_>) -> PyResult<()> {
        self.briefly(py, |state| state.core.handle(now_ms, event))
    }

    /// For an event that may run the leader's step.
    fn give_detached(&self, py: Python<'_>, now_ms: u64, event: Event<'_>) -> PyResult<()> {
        guarded(py, || {
            self.locked(|state| {
                let started = Instant::now();
                state.core.handle(now_ms, event)?;
                state.step_ms = started.elapsed().as_secs_f64() * 1000.0;
                Ok(())
            })
        })
    }
}

#[pymethods]
impl Member {
    #[new]
    fn new(options: &Bound<'_, PyDict>) -> PyResult<Self> {
        let options = input::options(options)?;
        let (name, cooperative) = (options.strategy.name(), options.strategy.is_cooperative());
        let state = Mutex::new(State { core: member::Member::new(options), step_ms: 0.0 });
        Ok(Self { state, name, cooperative })
    }

    fn start(&self, now_ms: u64, settings: &Bound<'_, PyDict>) -> PyResult<()> {
        self.give(settings.py(), now_ms, Event::Start(events::config(settings)?))
    }

    fn subscribe(&self, now_ms: u64, topics: &Bound<'_, PyAny>) -> PyResult<()> {
        let names: Vec<PyBackedStr> = items(topics, "topics")?;
        let names: Vec<&str> = names.iter().map(|name| &**name).collect();
        self.give(topics.py(), now_ms, Event::Subscribe(&names))
    }

    /// An event with no content.
    fn signal(&self, py: Python<'_>, now_ms: u64, name: &str) -> PyResult<()> {
        let event = match name {
            "rejoin" => Event::Rejoin,
            "retire" => Event::Retire,
            "stop" => Event::Stop,
            "timeout" => Event::Timeout,
            "transactional" => Event::Transactional,
            "doubt" => Event::Doubt,
            _ => {
                return Err(raise(
                    py,
                    &Error::new(ErrorKind::InvalidInput, format!("there is no event {name:?}")),
                ));
            }
        };
        self.give(py, now_ms, event)
    }

    fn progress(&self, now_ms: u64, silent_ms: u64, finished: &Bound<'_, PyAny>) -> PyResult<()> {
        let positions: Vec<PositionInput> = items(finished, "finished")?;
        let positions: Vec<_> = positions.iter().map(borrowed).collect();
        self.give(finished.py(), now_ms, Event::Progress { silent_ms, finished: &positions })
    }

    fn commit_finished(&self, py: Python<'_>, now_ms: u64, token: Option<u32>) -> PyResult<()> {
        self.give(py, now_ms, Event::CommitFinished { token })
    }

    fn commit(&self, now_ms: u64, token: u32, offsets: &Bound<'_, PyAny>) -> PyResult<()> {
        let positions: Vec<PositionInput> = items(offsets, "offsets")?;
        let positions: Vec<_> = positions.iter().map(borrowed).collect();
        self.give(offsets.py(), now_ms, Event::Commit { token, offsets: &positions })
    }

    fn ends(&self, now_ms: u64, ends: &Bound<'_, PyAny>) -> PyResult<()> {
        let positions: Vec<PositionInput> = items(ends, "ends")?;
        let positions: Vec<_> = positions.iter().map(borrowed).collect();
        self.give_detached(ends.py(), now_ms, Event::Ends(&positions))
    }

    /// Returns the concurrency.
    fn work(&self, now_ms: u64, keywords: &Bound<'_, PyDict>) -> PyResult<u32> {
        let settings = workers::settings(keywords)?;
        self.give(keywords.py(), now_ms, Event::Work(settings)).map(|()| settings.concurrency)
    }

    fn add_records(
        &self,
        now_ms: u64,
        topic: &str,
        partition: i32,
        rows: &Bound<'_, PyAny>,
    ) -> PyResult<Vec<Option<u32>>> {
        let records = workers::records(rows)?;
        self.briefly(rows.py(), |state| workers::add(&mut state.core, now_ms, (topic, partition), &records))
    }

    fn turn(&self, py: Python<'_>, now_ms: u64, finished: Vec<u32>) -> PyResult<workers::TurnOutput> {
        self.briefly(py, |state| workers::turn(&mut state.core, now_ms, &finished))
    }

    fn fail_record(&self, py: Python<'_>, now_ms: u64, id: u32) -> PyResult<bool> {
        self.briefly(py, |state| state.core.fail_record(now_ms, id))
    }

    fn abandon_record(&self, py: Python<'_>, now_ms: u64, id: u32) -> PyResult<()> {
        self.briefly(py, |state| state.core.abandon_record(now_ms, id))
    }

    fn drained(&self, py: Python<'_>, now_ms: u64, ticket: Ticket) -> PyResult<()> {
        self.give(py, now_ms, Event::Drained { ticket })
    }

    fn told(&self, py: Python<'_>, now_ms: u64, ticket: Ticket, succeeded: bool) -> PyResult<()> {
        self.give(py, now_ms, Event::Told { ticket, succeeded })
    }

    fn failed(&self, py: Python<'_>, now_ms: u64, ticket: Ticket, cause: &str) -> PyResult<()> {
        self.give(py, now_ms, Event::Failed { ticket, cause })
    }

    fn reply(&self, py: Python<'_>, now_ms: u64, ticket: Ticket, code: i16) -> PyResult<()> {
        self.give(py, now_ms, Event::Reply { ticket, code, body: Body::None })
    }

    fn reply_join(
        &self,
        now_ms: u64,
        ticket: Ticket,
        code: i16,
        joined: (i32, String, String, String, bool),
        members: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let py = members.py();
        let (generation, member_id, leader, protocol, skip_assignment) = joined;
        let members = events::peers(members)?;
        let body = Body::Join(Joined { generation, member_id, leader, protocol, skip_assignment, members });
        self.give_detached(py, now_ms, Event::Reply { ticket, code, body })
    }

    fn reply_sync(
        &self,
        py: Python<'_>,
        now_ms: u64,
        ticket: Ticket,
        code: i16,
        assignment: PyBackedBytes,
    ) -> PyResult<()> {
        self.give(py, now_ms, Event::Reply { ticket, code, body: Body::Sync(&assignment) })
    }

    fn reply_offsets(
        &self,
        now_ms: u64,
        ticket: Ticket,
        code: i16,
        offsets: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let results: Vec<(PositionInput, i16)> = items(offsets, "offsets")?;
        let results: Vec<_> = results.iter().map(|(position, code)| (borrowed(position), *code)).collect();
        self.give(offsets.py(), now_ms, Event::Reply { ticket, code, body: Body::Offsets(&results) })
    }

    fn reply_metadata(
        &self,
        now_ms: u64,
        ticket: Ticket,
        racks: &Bound<'_, PyAny>,
        topics: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let body = Body::Metadata(events::metadata(racks, topics)?);
        self.give_detached(racks.py(), now_ms, Event::Reply { ticket, code: 0, body })
    }

    fn reply_group(
        &self,
        now_ms: u64,
        ticket: Ticket,
        code: i16,
        is_stable: bool,
        members: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let body = Body::Group(Description { is_stable, members: events::peers(members)? });
        self.give_detached(members.py(), now_ms, Event::Reply { ticket, code, body })
    }

    /// The next command's name and arguments.
    fn poll_command<'py>(&self, py: Python<'py>) -> PyResult<Option<commands::Call<'py>>> {
        let command = self.briefly(py, |state| Ok(state.core.poll_command()))?;
        command.map(|command| commands::call(py, command)).transpose()
    }

    /// The deadline, and the time until which records may be delivered.
    fn times(&self, py: Python<'_>) -> PyResult<(Option<u64>, u64)> {
        self.briefly(py, |state| Ok((state.core.deadline(), state.core.deliver_until())))
    }

    fn identity(&self, py: Python<'_>) -> PyResult<(String, i32)> {
        let identity = self.briefly(py, |state| Ok(state.core.identity().clone()))?;
        Ok((identity.member_id.to_string(), identity.generation))
    }

    fn is_joining(&self, py: Python<'_>) -> PyResult<bool> {
        self.briefly(py, |state| Ok(state.core.is_joining()))
    }

    /// The leader's log line, and whether it warns.
    fn report(&self, py: Python<'_>) -> PyResult<Option<(String, bool)>> {
        let report = guarded(py, || self.locked(|state| Ok(state.core.report(state.step_ms))))?;
        Ok(report.map(|report| (report.line, report.has_warnings)))
    }

    fn group_file(&self, py: Python<'_>) -> PyResult<Option<String>> {
        guarded(py, || self.locked(|state| Ok(state.core.assignor().last().map(|last| last.group_file()))))
    }

    fn stats(&self, py: Python<'_>, now_ms: u64) -> PyResult<Vec<(&'static str, f64)>> {
        self.briefly(py, |state| Ok(state.core.assignor().stats(now_ms).to_vec()))
    }

    fn metrics(&self, py: Python<'_>, now_ms: u64) -> PyResult<Vec<SampleOutput>> {
        let samples = self.briefly(py, |state| Ok(state.core.metrics(now_ms)))?;
        Ok(samples.into_iter().map(|it| (it.name, it.help, it.cause, it.value)).collect())
    }

    /// For tests: panics while holding the lock.
    fn force_panic(&self, py: Python<'_>) -> PyResult<()> {
        self.briefly(py, |_| bridge::force_panic())
    }
}
