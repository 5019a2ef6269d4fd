//! Copies Python arguments into values that the core can read without the GIL.

use std::collections::BTreeMap;
use std::fmt::Display;

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyBytes, PyDict, PyInt, PyIterator, PyMapping, PyString};
use stickyrack_core::{Error, ErrorKind, Group, Limit, Options, RackId, Result};

use crate::errors::raise;

/// Turns Python's complaint about a value into ours, with the place. Other exceptions pass.
fn blame<T>(py: Python<'_>, kind: ErrorKind, place: impl Display, read: PyResult<T>) -> PyResult<T> {
    read.map_err(|cause| {
        if cause.is_instance_of::<PyTypeError>(py)
            || cause.is_instance_of::<PyValueError>(py)
            || cause.is_instance_of::<PyOverflowError>(py)
        {
            raise(py, &Error::new(kind, format!("{place}: {}", cause.value(py))))
        } else {
            cause
        }
    })
}

/// An argument of the wrong type is an `InvalidInputError` that names `place`.
pub fn extract<'py, T>(value: &Bound<'py, PyAny>, place: impl Display) -> PyResult<T>
where
    T: FromPyObjectOwned<'py>,
{
    blame(value.py(), ErrorKind::InvalidInput, place, value.extract().map_err(Into::into))
}

/// Any iterable but text, which would pass for a list of one-letter names or of numbers.
fn iterate<'py>(values: &Bound<'py, PyAny>, place: impl Display) -> PyResult<Bound<'py, PyIterator>> {
    let iterator = if values.is_instance_of::<PyString>() || values.is_instance_of::<PyBytes>() {
        Err(PyTypeError::new_err(format!("expected a collection, not {}", values.get_type().name()?)))
    } else {
        values.try_iter()
    };
    blame(values.py(), ErrorKind::InvalidInput, place, iterator)
}

pub fn items<'py, T>(values: &Bound<'py, PyAny>, place: &str) -> PyResult<Vec<T>>
where
    T: FromPyObjectOwned<'py>,
{
    iterate(values, place)?
        .enumerate()
        .map(|(index, item)| extract(&item?, format_args!("{place}[{index}]")))
        .collect()
}

pub fn entries<'py, K, V>(mapping: &Bound<'py, PyAny>, place: &str) -> PyResult<Vec<(K, V)>>
where
    (K, V): FromPyObjectOwned<'py>,
{
    let pairs = mapping.cast::<PyMapping>().map_err(PyErr::from).and_then(|found| found.items());
    items(blame(mapping.py(), ErrorKind::InvalidInput, place, pairs)?.as_any(), place)
}

/// A mapping as pairs of text, for the core to judge. `None` leaves the default.
pub fn settings(mapping: &Bound<'_, PyAny>) -> PyResult<Vec<(PyBackedStr, PyBackedStr)>> {
    let py = mapping.py();
    let pairs: Vec<(Bound<'_, PyAny>, Bound<'_, PyAny>)> = entries(mapping, "settings")?;
    let text = |value: &Bound<'_, PyAny>| PyBackedStr::try_from(value.str()?);
    let mut settings = Vec::new();
    for (key, value) in pairs.into_iter().filter(|(_, value)| !value.is_none()) {
        let key = blame(py, ErrorKind::InvalidOption, "an option's name", text(&key))?;
        let value = blame(py, ErrorKind::InvalidOption, &*key, text(&value))?;
        settings.push((key, value));
    }
    Ok(settings)
}

/// Keyword arguments as options.
pub fn options(keywords: &Bound<'_, PyDict>) -> PyResult<Options> {
    let (py, settings) = (keywords.py(), settings(keywords)?);
    Options::parse(settings.iter().map(|(key, value)| (&**key, &**value))).map_err(|error| raise(py, &error))
}

struct Topic {
    name: PyBackedStr,
    partitions: usize,
    /// Whether `GroupInput::replicas` has its partitions.
    is_listed: bool,
}

/// What a leader knows. Limits are checked while copying, so that the copy stays small too.
#[derive(Default)]
pub struct GroupInput {
    /// Each member's id, subscription and instance id.
    members: Vec<(PyBackedStr, PyBackedBytes, Option<PyBackedStr>)>,
    topics: Vec<Topic>,
    partition_total: usize,
    /// The brokers of every listed partition, end to end.
    replicas: Vec<i32>,
    replica_counts: Vec<usize>,
    racks: Vec<(i32, Option<PyBackedStr>)>,
}

impl GroupInput {
    pub fn new(
        members: &Bound<'_, PyAny>,
        topics: &Bound<'_, PyAny>,
        racks: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let mut input = Self { racks: entries(racks, "racks")?, ..Self::default() };
        for (index, member) in iterate(members, "members")?.enumerate() {
            Limit::MEMBERS.check(index + 1).map_err(|error| raise(members.py(), &error))?;
            input.members.push(extract(&member?, format_args!("members[{index}]"))?);
        }
        for (name, partitions) in entries(topics, "topics")? {
            input.copy_topic(name, &partitions)?;
        }
        Ok(input)
    }

    fn copy_topic(&mut self, name: PyBackedStr, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let text = &*name;
        let place = format_args!("topics[{text:?}]");
        let is_listed = !value.is_instance_of::<PyInt>();
        let before = self.partition_total;
        if is_listed {
            for (partition, brokers) in iterate(value, place)?.enumerate() {
                self.count_partitions(value.py(), 1)?;
                let place = format_args!("{place}[{partition}]");
                let start = self.replicas.len();
                for broker in iterate(&brokers?, place)? {
                    self.replicas.push(extract(&broker?, place)?);
                }
                self.replica_counts.push(self.replicas.len() - start);
            }
        } else {
            self.count_partitions(value.py(), extract(value, place)?)?;
        }
        self.topics.push(Topic { name, partitions: self.partition_total - before, is_listed });
        Ok(())
    }

    fn count_partitions(&mut self, py: Python<'_>, more: usize) -> PyResult<()> {
        self.partition_total = self.partition_total.saturating_add(more);
        Limit::PARTITIONS.check(self.partition_total).map_err(|error| raise(py, &error))
    }

    pub fn member_ids(&self) -> impl Iterator<Item = &str> {
        self.members.iter().map(|(id, ..)| &**id)
    }

    pub fn load(&self, group: &mut Group) -> Result<()> {
        let racks: BTreeMap<i32, RackId> = (self.racks.iter())
            .filter_map(|(broker, rack)| Some((*broker, group.rack(rack.as_deref()?))))
            .collect();
        let mut replicas =
            self.replicas.iter().map(|broker| racks.get(broker).copied().unwrap_or(RackId::UNKNOWN));
        let mut counts = self.replica_counts.iter();
        let mut layout = Vec::new();
        for Topic { name, partitions, is_listed } in &self.topics {
            let topic = group.add_topic(name, *partitions)?;
            let listed = if *is_listed { *partitions } else { 0 };
            for (partition, &count) in counts.by_ref().take(listed).enumerate() {
                layout.clear();
                layout.extend(replicas.by_ref().take(count));
                group.set_replicas(topic, partition, &layout)?;
            }
        }
        for (id, subscription, instance_id) in &self.members {
            group.add_member_bytes(id, instance_id.as_deref(), subscription)?;
        }
        Ok(())
    }
}
