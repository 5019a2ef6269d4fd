//! The member on threads of its own, for confluent-kafka.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use pyo3::exceptions::PyConnectionError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyDict;
use stickyrack_cluster::{Connector, Token, TokenSource};
use stickyrack_core::member::{Config, Event, Level, Ticket};
use stickyrack_core::{Error, ErrorKind};
use stickyrack_runner::{Notice, Setup};

use super::commands::{self, Call, named};
use super::events::{self, PositionInput, borrowed};
use super::{SampleOutput, workers};
use crate::errors::{guarded, raise};
use crate::input::{self, items};

/// Every call lets go of the GIL, since it may have to wait for the leader's step.
#[pyclass(frozen, module = "stickyrack._native")]
pub struct Runner {
    runner: stickyrack_runner::Runner,
    tokens: Option<TokenSource>,
}

impl Runner {
    fn give(&self, py: Python<'_>, event: Event<'_>) -> PyResult<()> {
        guarded(py, || self.runner.give(event))
    }
}

#[pymethods]
impl Runner {
    #[new]
    fn new(
        group: String,
        options: &Bound<'_, PyDict>,
        settings: &Bound<'_, PyDict>,
        connection: &Bound<'_, PyAny>,
        stock_protocols: Vec<String>,
        wants_group_file: bool,
        get_token: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        // librdkafka's keys are Kafka's own.
        let config = Config { names: Config::default().names, ..events::config(settings)? };
        let setup =
            Setup { group, options: input::options(options)?, config, stock_protocols, wants_group_file };
        let tokens = get_token.map(token_source);
        let connector = connector(connection, tokens.clone())?;
        let runner = guarded(options.py(), || stickyrack_runner::Runner::new(connector, setup))?;
        Ok(Self { runner, tokens })
    }

    fn set_connection(&self, connection: &Bound<'_, PyAny>) -> PyResult<()> {
        self.runner.set_connector(connector(connection, self.tokens.clone())?);
        Ok(())
    }

    fn subscribe(&self, topics: &Bound<'_, PyAny>) -> PyResult<()> {
        let names: Vec<PyBackedStr> = items(topics, "topics")?;
        let names: Vec<&str> = names.iter().map(|name| &**name).collect();
        guarded(topics.py(), || self.runner.subscribe(&names))
    }

    fn retire(&self, py: Python<'_>) -> PyResult<()> {
        guarded(py, || self.runner.retire())
    }

    fn stop(&self, py: Python<'_>) -> PyResult<()> {
        guarded(py, || self.runner.stop())
    }

    fn abandon(&self, py: Python<'_>) {
        py.detach(|| self.runner.abandon());
    }

    fn doubt(&self, py: Python<'_>) -> PyResult<()> {
        self.give(py, Event::Doubt)
    }

    fn transactional(&self, py: Python<'_>) -> PyResult<()> {
        self.give(py, Event::Transactional)
    }

    fn commit(&self, token: u32, offsets: &Bound<'_, PyAny>) -> PyResult<()> {
        let positions: Vec<PositionInput> = items(offsets, "offsets")?;
        let positions: Vec<_> = positions.iter().map(borrowed).collect();
        self.give(offsets.py(), Event::Commit { token, offsets: &positions })
    }

    /// Returns the concurrency.
    fn work(&self, keywords: &Bound<'_, PyDict>) -> PyResult<u32> {
        let settings = workers::settings(keywords)?;
        self.give(keywords.py(), Event::Work(settings)).map(|()| settings.concurrency)
    }

    fn progress(&self, read: &Bound<'_, PyAny>) -> PyResult<()> {
        let positions: Vec<PositionInput> = items(read, "read")?;
        let positions: Vec<_> = positions.iter().map(borrowed).collect();
        guarded(read.py(), || self.runner.progress(&positions))
    }

    fn add_records(
        &self,
        topic: &str,
        partition: i32,
        rows: &Bound<'_, PyAny>,
    ) -> PyResult<Vec<Option<u32>>> {
        let records = workers::records(rows)?;
        guarded(rows.py(), || self.runner.work(|it, now| workers::add(it, now, (topic, partition), &records)))
    }

    fn turn(&self, py: Python<'_>, finished: Vec<u32>) -> PyResult<workers::TurnOutput> {
        guarded(py, || self.runner.work(|member, now| workers::turn(member, now, &finished)))
    }

    fn fail_record(&self, py: Python<'_>, id: u32) -> PyResult<bool> {
        guarded(py, || self.runner.work(|member, now| member.fail_record(now, id)))
    }

    fn abandon_record(&self, py: Python<'_>, id: u32) -> PyResult<()> {
        guarded(py, || {
            self.runner.work(|member, now| member.abandon_record(now, id))?;
            self.runner.stop()
        })
    }

    fn drained(&self, py: Python<'_>, ticket: Ticket) -> PyResult<()> {
        self.give(py, Event::Drained { ticket })
    }

    fn told(&self, py: Python<'_>, ticket: Ticket, succeeded: bool) -> PyResult<()> {
        self.give(py, Event::Told { ticket, succeeded })
    }

    fn next_chore<'py>(&self, py: Python<'py>) -> PyResult<Option<Call<'py>>> {
        py.detach(|| self.runner.next_chore()).map(|chore| commands::call(py, chore)).transpose()
    }

    fn end_chore(&self, py: Python<'_>) {
        py.detach(|| self.runner.end_chore());
    }

    fn lease(&self, py: Python<'_>, longest_s: f64) -> f64 {
        py.detach(|| self.runner.lease(seconds(longest_s))).as_secs_f64()
    }

    fn next_notice<'py>(&self, py: Python<'py>, timeout_s: f64) -> PyResult<Option<Call<'py>>> {
        let notice = py.detach(|| self.runner.next_notice(seconds(timeout_s)));
        let call = notice.map(|notice| match notice {
            Notice::Wake => named(py, "wake", ()),
            Notice::Log { level, line } => named(py, "log", (line, level == Level::Warning)),
            Notice::GroupFile(text) => named(py, "group_file", (text,)),
            Notice::Joined { identity, protocol } => {
                named(py, "joined", (&*identity.member_id, identity.generation, protocol))
            }
            Notice::Committed { token, code } => named(py, "committed", (token, code)),
            Notice::Turn => named(py, "turn", ()),
            Notice::Ended => named(py, "ended", ()),
        });
        call.transpose()
    }

    fn list_topics(&self, py: Python<'_>, create: Vec<String>, timeout_s: f64) -> PyResult<Vec<String>> {
        let create: Vec<&str> = create.iter().map(String::as_str).collect();
        let listed = guarded(py, || Ok(self.runner.list_topics(&create, seconds(timeout_s))))?;
        listed.map_err(|error| PyConnectionError::new_err(error.to_string()))
    }

    fn member_id(&self, py: Python<'_>) -> String {
        py.detach(|| self.runner.inspect(|member, _| member.identity().member_id.to_string()))
    }

    fn sure_identity(&self, py: Python<'_>) -> (String, i32) {
        let identity = py.detach(|| self.runner.sure_identity());
        (identity.member_id.to_string(), identity.generation)
    }

    fn is_joining(&self, py: Python<'_>) -> bool {
        py.detach(|| self.runner.inspect(|member, _| member.is_joining()))
    }

    fn stats(&self, py: Python<'_>) -> PyResult<Vec<(&'static str, f64)>> {
        guarded(py, || Ok(self.runner.inspect(|member, now| member.assignor().stats(now).to_vec())))
    }

    fn metrics(&self, py: Python<'_>) -> PyResult<Vec<SampleOutput>> {
        let samples = guarded(py, || Ok(self.runner.inspect(|member, now| member.metrics(now))))?;
        Ok(samples.into_iter().map(|it| (it.name, it.help, it.cause, it.value)).collect())
    }
}

fn connector(connection: &Bound<'_, PyAny>, tokens: Option<TokenSource>) -> PyResult<Connector> {
    let (py, pairs) = (connection.py(), input::settings(connection)?);
    let made =
        guarded(py, || Ok(Connector::new(pairs.iter().map(|(key, value)| (&**key, &**value)), tokens)))?;
    made.map_err(|error| raise(py, &Error::new(ErrorKind::InvalidOption, error.to_string())))
}

/// `get_token` returns the token, its expiry in seconds since 1970, and its extensions.
fn token_source(get_token: Py<PyAny>) -> TokenSource {
    Arc::new(move || {
        let called = Python::try_attach(|py| {
            let token =
                get_token.call0(py).and_then(|it| it.extract::<(String, f64, Vec<(String, String)>)>(py));
            token.map_err(|error| format!("oauth_cb failed: {error}"))
        });
        let (value, expiry, extensions) = called.ok_or("the interpreter is ending")??;
        Ok(Token { value, expires: UNIX_EPOCH.checked_add(seconds(expiry)), extensions })
    })
}

fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds.min(u32::MAX.into())).unwrap_or_default()
}
