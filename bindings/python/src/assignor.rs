//! One consumer's member and leader steps, on the consumer protocol's bytes.

use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::PyDict;
use stickyrack_core::{Result, wire};

use crate::errors::guarded;
use crate::input::{self, GroupInput, extract, items};

#[pyclass(frozen, module = "stickyrack._native")]
pub struct Assignor {
    core: Mutex<stickyrack_core::Assignor>,
    created: Instant,
    #[pyo3(get)]
    name: &'static str,
    #[pyo3(get)]
    cooperative: bool,
}

/// What the leader's step leaves behind, taken under one lock.
#[derive(IntoPyObject)]
struct Outcome<'py>(Bound<'py, PyDict>, Option<(String, bool)>, Option<String>);

impl Assignor {
    /// Runs `work` on the core and the time in milliseconds. The lock is taken without the GIL, so
    /// threads that share an assignor take turns and cannot deadlock.
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut stickyrack_core::Assignor, u64) -> Result<T> + Send,
    ) -> PyResult<T> {
        guarded(py, || {
            // The core stays usable after a panic.
            let mut core = self.core.lock().unwrap_or_else(PoisonError::into_inner);
            work(&mut core, self.created.elapsed().as_millis() as u64)
        })
    }
}

#[pymethods]
impl Assignor {
    #[new]
    fn new(options: &Bound<'_, PyDict>) -> PyResult<Self> {
        let options = input::options(options)?;
        Ok(Self {
            created: Instant::now(),
            name: options.strategy.name(),
            cooperative: options.strategy.is_cooperative(),
            core: Mutex::new(stickyrack_core::Assignor::new(options)),
        })
    }

    fn subscription(
        &self,
        topics: &Bound<'_, PyAny>,
        rack: &Bound<'_, PyAny>,
        owned: &Bound<'_, PyAny>,
    ) -> PyResult<Vec<u8>> {
        let py = topics.py();
        let topics: Vec<PyBackedStr> = items(topics, "topics")?;
        let rack: Option<PyBackedStr> = extract(rack, "rack")?;
        let owned: Vec<(PyBackedStr, i32)> = items(owned, "owned")?;
        self.with(py, |core, _| {
            let topics = topics.iter().map(|topic| &**topic);
            let owned = owned.iter().map(|(topic, partition)| (&**topic, *partition));
            let mut bytes = Vec::new();
            core.write_subscription(topics, rack.as_deref(), owned, &mut bytes)?;
            Ok(bytes)
        })
    }

    fn on_assignment(
        &self,
        generation: &Bound<'_, PyAny>,
        assignment: &Bound<'_, PyAny>,
    ) -> PyResult<Vec<(String, i32)>> {
        let py = generation.py();
        let generation = extract(generation, "generation")?;
        let bytes: PyBackedBytes = extract(assignment, "assignment")?;
        self.with(py, |core, now_ms| {
            let wire::Assignment { partitions, user_data } = wire::read_assignment(&bytes)?;
            core.on_assignment(generation, partitions.iter().copied(), user_data, now_ms);
            Ok(partitions.into_iter().map(|(topic, number)| (topic.to_owned(), number)).collect())
        })
    }

    fn must_rejoin(&self, py: Python<'_>) -> PyResult<bool> {
        self.with(py, |core, _| Ok(core.must_rejoin()))
    }

    /// Each member's assignment, the log line with whether it warns, and the group file if wanted.
    fn assign<'py>(
        &self,
        members: &Bound<'py, PyAny>,
        topics: &Bound<'py, PyAny>,
        racks: &Bound<'py, PyAny>,
        wants_group_file: bool,
    ) -> PyResult<Outcome<'py>> {
        let py = members.py();
        let started = Instant::now();
        let input = GroupInput::new(members, topics, racks)?;
        let (assignments, report, group_file) = self.with(py, |core, now_ms| {
            input.load(core.begin())?;
            let rebalance = core.assign(now_ms)?;
            let mut assignments = vec![Vec::new(); rebalance.member_count()];
            for (member, bytes) in assignments.iter_mut().enumerate() {
                rebalance.write_assignment(member, bytes);
            }
            let elapsed_ms = started.elapsed().as_secs_f64() * 1000.0;
            let group_file = wants_group_file.then(|| rebalance.group_file());
            let report = core.report(elapsed_ms).map(|report| (report.line, report.has_warnings));
            Ok((assignments, report, group_file))
        })?;
        let by_member = PyDict::new(py);
        for (id, bytes) in input.member_ids().zip(assignments) {
            by_member.set_item(id, bytes)?;
        }
        Ok(Outcome(by_member, report, group_file))
    }

    fn stats(&self, py: Python<'_>) -> PyResult<Vec<(&'static str, f64)>> {
        self.with(py, |core, now_ms| Ok(core.stats(now_ms).to_vec()))
    }

    /// For tests: panics while holding the lock.
    fn force_panic(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |_, _| stickyrack_core::bridge::force_panic())
    }
}
