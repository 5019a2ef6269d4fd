//! The group coordinator. Results are tuples, in the order of the fields in `coordinator.py`.

use std::sync::{Mutex, PoisonError};

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::PyDict;
use stickyrack_core::coordinator::{
    self as core, Config, Identity, JoinRequest, Protocol, Reply, SyncRequest,
};
use stickyrack_core::{Error, ErrorKind};

use crate::errors::guarded;
use crate::input::{self, entries, extract, items};

/// A call's arguments by name, so that an error can name the one at fault.
type Arguments<'py> = Bound<'py, PyDict>;
type Objects<'py> = Vec<Bound<'py, PyAny>>;

fn get<'py, T: FromPyObjectOwned<'py>>(arguments: &Arguments<'py>, name: &str) -> PyResult<T> {
    extract(&arguments.as_any().get_item(name)?, name)
}

fn named_bytes(arguments: &Arguments<'_>, name: &str) -> PyResult<Vec<(PyBackedStr, PyBackedBytes)>> {
    entries(&get(arguments, name)?, name)
}

/// A member id and an instance id.
type Sender = (PyBackedStr, Option<PyBackedStr>);

fn sender(arguments: &Arguments<'_>) -> PyResult<Sender> {
    Ok((get(arguments, "member_id")?, get(arguments, "instance_id")?))
}

fn identity((member_id, instance_id): &Sender) -> Identity<'_> {
    Identity { member_id, instance_id: instance_id.as_deref() }
}

#[pyclass(frozen, module = "stickyrack._native")]
pub struct Coordinator(Mutex<Option<core::Coordinator>>);

impl Coordinator {
    fn holding(group: core::Coordinator) -> Self {
        Self(Mutex::new(Some(group)))
    }

    /// The lock is taken without the GIL, so threads take turns and cannot deadlock.
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut core::Coordinator) -> T + Send,
    ) -> PyResult<T> {
        guarded(py, || {
            let mut group = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            group.as_mut().map(work).ok_or_else(|| Error::new(ErrorKind::Closed, "the coordinator is closed"))
        })
    }

    /// [`with`](Self::with), for a call that has the time.
    fn at<T: Send>(
        &self,
        arguments: &Arguments<'_>,
        work: impl FnOnce(&mut core::Coordinator, u64) -> T + Send,
    ) -> PyResult<T> {
        let now_ms = get(arguments, "now_ms")?;
        self.with(arguments.py(), |group| work(group, now_ms))
    }
}

#[pymethods]
impl Coordinator {
    #[new]
    fn new(settings: &Bound<'_, PyAny>) -> PyResult<Self> {
        let pairs = input::settings(settings)?;
        let pairs = pairs.iter().map(|(key, value)| (&**key, &**value));
        guarded(settings.py(), || core::Coordinator::new(Config::parse(pairs)?)).map(Self::holding)
    }

    #[staticmethod]
    fn restore(snapshot: &Bound<'_, PyAny>) -> PyResult<Self> {
        let bytes: PyBackedBytes = extract(snapshot, "snapshot")?;
        guarded(snapshot.py(), || core::Coordinator::restore(&bytes)).map(Self::holding)
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| *self.0.lock().unwrap_or_else(PoisonError::into_inner) = None);
    }

    fn join(&self, arguments: &Arguments<'_>) -> PyResult<()> {
        let usual = JoinRequest::default();
        let token = get(arguments, "token")?;
        let member = sender(arguments)?;
        let protocols = named_bytes(arguments, "protocols")?;
        let protocol_type: Option<PyBackedStr> = get(arguments, "protocol_type")?;
        let reason: Option<PyBackedStr> = get(arguments, "reason")?;
        let timeout = |name| get::<Option<i32>>(arguments, name);
        let request = JoinRequest {
            version: get::<Option<i16>>(arguments, "version")?.unwrap_or(usual.version),
            member: identity(&member),
            client_id: &get::<PyBackedStr>(arguments, "client_id")?,
            client_host: &get::<PyBackedStr>(arguments, "client_host")?,
            session_timeout_ms: timeout("session_timeout_ms")?.unwrap_or(usual.session_timeout_ms),
            rebalance_timeout_ms: timeout("rebalance_timeout_ms")?.unwrap_or(usual.rebalance_timeout_ms),
            protocol_type: protocol_type.as_deref().unwrap_or(usual.protocol_type),
            protocols: &Vec::from_iter(protocols.iter().map(|(name, metadata)| Protocol { name, metadata })),
            reason: reason.as_deref(),
        };
        self.at(arguments, |group, now_ms| group.handle_join(now_ms, token, &request))
    }

    fn sync(&self, arguments: &Arguments<'_>) -> PyResult<()> {
        let token = get(arguments, "token")?;
        let member = sender(arguments)?;
        let assignments = named_bytes(arguments, "assignments")?;
        let protocol_type: Option<PyBackedStr> = get(arguments, "protocol_type")?;
        let protocol_name: Option<PyBackedStr> = get(arguments, "protocol_name")?;
        let request = SyncRequest {
            member: identity(&member),
            generation: get(arguments, "generation")?,
            protocol_type: protocol_type.as_deref(),
            protocol_name: protocol_name.as_deref(),
            assignments: &Vec::from_iter(assignments.iter().map(|(id, bytes)| (&**id, &**bytes))),
        };
        self.at(arguments, |group, now_ms| group.handle_sync(now_ms, token, &request))
    }

    fn heartbeat(&self, arguments: &Arguments<'_>) -> PyResult<i16> {
        let (member, generation) = (sender(arguments)?, get(arguments, "generation")?);
        self.at(arguments, |group, now_ms| {
            group.handle_heartbeat(now_ms, identity(&member), generation).code()
        })
    }

    fn commit(&self, arguments: &Arguments<'_>) -> PyResult<i16> {
        let (member, generation) = (sender(arguments)?, get(arguments, "generation")?);
        let transactional = get(arguments, "transactional")?;
        self.at(arguments, |group, now_ms| {
            group.handle_commit(now_ms, identity(&member), generation, transactional).code()
        })
    }

    fn leave(&self, arguments: &Arguments<'_>) -> PyResult<Vec<i16>> {
        let members: Vec<Sender> = items(&get(arguments, "members")?, "members")?;
        let members = Vec::from_iter(members.iter().map(identity));
        let reason: Option<PyBackedStr> = get(arguments, "reason")?;
        let codes =
            self.at(arguments, |group, now_ms| group.handle_leave(now_ms, &members, reason.as_deref()))?;
        Ok(codes.into_iter().map(core::ErrorCode::code).collect())
    }

    fn delete(&self, arguments: &Arguments<'_>) -> PyResult<i16> {
        self.at(arguments, |group, now_ms| group.handle_delete(now_ms).code())
    }

    fn timeout(&self, arguments: &Arguments<'_>) -> PyResult<()> {
        self.at(arguments, core::Coordinator::handle_timeout)
    }

    fn failover(&self, arguments: &Arguments<'_>) -> PyResult<()> {
        self.at(arguments, core::Coordinator::handle_failover)
    }

    fn poll_timeout(&self, py: Python<'_>) -> PyResult<Option<u64>> {
        self.with(py, |group| group.poll_timeout())
    }

    /// Each tuple begins with whether it answers a JoinGroup.
    fn poll_replies<'py>(&self, py: Python<'py>) -> PyResult<Objects<'py>> {
        let replies = self.with(py, |group| Vec::from_iter(std::iter::from_fn(|| group.poll_reply())))?;
        let convert = |reply| match reply {
            Reply::Join { token, response: r } => {
                let members =
                    Vec::from_iter(r.members.into_iter().map(|m| (m.member_id, m.metadata, m.instance_id)));
                let head = (true, token, r.error.code(), r.protocol_type, r.protocol_name);
                (head, (r.generation, r.leader, r.skip_assignment, r.member_id, members))
                    .into_bound_py_any(py)
            }
            Reply::Sync { token, response: r } => {
                let head = (false, token, r.error.code(), r.protocol_type, r.protocol_name);
                (head, r.assignment).into_bound_py_any(py)
            }
        };
        replies.into_iter().map(convert).collect()
    }

    fn describe<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let group = self.with(py, |group| group.describe())?;
        let members = Vec::from_iter(group.members.into_iter().map(|m| {
            (m.member_id, m.instance_id, m.client_id, m.client_host, m.metadata, m.assignment, m.awaited)
        }));
        (
            group.state.name(),
            group.generation,
            group.protocol_type,
            group.protocol_name,
            group.leader,
            members,
        )
            .into_bound_py_any(py)
    }

    fn rebalances<'py>(&self, py: Python<'py>) -> PyResult<Objects<'py>> {
        let records = self.with(py, |group| Vec::from_iter(group.rebalances().cloned()))?;
        let convert = |r: core::RebalanceRecord| {
            let cause = r.cause.name();
            (
                r.generation,
                cause,
                r.member_id,
                r.instance_id,
                r.client_id,
                r.reason,
                r.started_ms,
                r.ended_ms,
                r.absent,
            )
                .into_bound_py_any(py)
        };
        records.into_iter().map(convert).collect()
    }

    fn snapshot(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        self.with(py, |group| group.snapshot())
    }
}
