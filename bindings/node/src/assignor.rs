//! One consumer's `Assignor`.

use napi::Env;
use napi::bindgen_prelude::{BufferSlice, Uint8ArraySlice};
use napi_derive::napi;
use stickyrack_core::{Assignor, Error, ErrorKind, Strategy, wire};

use crate::{Result, guard, parse_options};

#[napi(object)]
pub struct TopicPartitions {
    pub topic: String,
    pub partitions: Vec<i32>,
}

#[napi(object)]
pub struct Report {
    pub line: String,
    pub has_warnings: bool,
}

impl From<stickyrack_core::Report> for Report {
    fn from(report: stickyrack_core::Report) -> Self {
        Self { line: report.line, has_warnings: report.has_warnings }
    }
}

#[napi(object)]
pub struct Counter {
    pub name: String,
    pub value: f64,
}

impl Counter {
    pub(crate) fn all(assignor: &Assignor, now_ms: f64) -> Vec<Self> {
        let counters = assignor.stats(now_ms as u64).into_iter();
        counters.map(|(name, value)| Self { name: name.to_owned(), value }).collect()
    }
}

/// Copies into memory that V8 owns. A buffer lent from Rust is freed only when the event loop
/// turns, so a synchronous loop would pile them up.
pub(crate) fn to_buffer<'env>(env: &'env Env, bytes: &[u8]) -> stickyrack_core::Result<BufferSlice<'env>> {
    BufferSlice::copy_from(env, bytes).map_err(|error| Error::new(ErrorKind::Internal, &error.reason))
}

#[napi]
pub struct RawAssignor {
    assignor: Assignor,
    strategy: Strategy,
}

#[napi]
impl RawAssignor {
    #[napi(constructor, catch_unwind)]
    pub fn new(options: Vec<(String, String)>) -> Result<Self> {
        guard(|| {
            let options = parse_options(&options)?;
            Ok(Self { strategy: options.strategy, assignor: Assignor::new(options) })
        })
    }

    #[napi(catch_unwind)]
    pub fn strategy(&self) -> &'static str {
        self.strategy.name()
    }

    #[napi(catch_unwind)]
    pub fn is_cooperative(&self) -> bool {
        self.strategy.is_cooperative()
    }

    #[napi(catch_unwind)]
    pub fn subscription<'env>(
        &mut self,
        env: &'env Env,
        topics: Vec<String>,
        rack: Option<String>,
        owned: Vec<TopicPartitions>,
    ) -> Result<BufferSlice<'env>> {
        guard(|| {
            let topics = topics.iter().map(String::as_str);
            let owned = owned.iter().flat_map(|entry| {
                entry.partitions.iter().map(|&partition| (entry.topic.as_str(), partition))
            });
            let mut out = Vec::new();
            self.assignor.write_subscription(topics, rack.as_deref(), owned, &mut out)?;
            to_buffer(env, &out)
        })
    }

    #[napi(catch_unwind)]
    pub fn on_assignment(
        &mut self,
        generation: i32,
        assignment: &[u8],
        now_ms: f64,
    ) -> Result<Vec<TopicPartitions>> {
        guard(|| {
            self.assignor.on_assignment_bytes(generation, assignment, now_ms as u64)?;
            let partitions = wire::read_assignment(assignment)?.partitions;
            let topics = partitions.chunk_by(|a, b| a.0 == b.0).map(|run| TopicPartitions {
                topic: run[0].0.to_owned(),
                partitions: run.iter().map(|&(_, partition)| partition).collect(),
            });
            Ok(topics.collect())
        })
    }

    #[napi(catch_unwind)]
    pub fn must_rejoin(&self) -> bool {
        self.assignor.must_rejoin()
    }

    /// Each member's assignment bytes, after their length as a big-endian i32. The flat group has
    /// only the topics: the subscriptions are read in place.
    #[napi(catch_unwind)]
    pub fn assign_bytes<'env>(
        &mut self,
        env: &'env Env,
        ints: &[i32],
        bytes: &[u8],
        members: Vec<(String, Option<String>, Uint8ArraySlice<'_>)>,
        now_ms: f64,
    ) -> Result<BufferSlice<'env>> {
        guard(|| {
            let group = self.assignor.begin();
            group.read_flat(ints, bytes)?;
            for (id, instance_id, subscription) in &members {
                group.add_member_bytes(id, instance_id.as_deref(), subscription)?;
            }
            let rebalance = self.assignor.assign(now_ms as u64)?;
            let mut out = Vec::new();
            for member in 0..rebalance.member_count() {
                let start = out.len() + 4;
                out.resize(start, 0);
                rebalance.write_assignment(member, &mut out);
                let length = (out.len() - start) as i32;
                out[start - 4..start].copy_from_slice(&length.to_be_bytes());
            }
            to_buffer(env, &out)
        })
    }

    /// The ints of the flat output, in this machine's byte order.
    #[napi(catch_unwind)]
    pub fn assign_flat<'env>(
        &mut self,
        env: &'env Env,
        ints: &[i32],
        bytes: &[u8],
        now_ms: f64,
    ) -> Result<BufferSlice<'env>> {
        guard(|| {
            let mut out = Vec::new();
            self.assignor.begin().read_flat(ints, bytes)?;
            self.assignor.assign(now_ms as u64)?.write_flat(&mut out, &mut Vec::new());
            let out: Vec<u8> = out.into_iter().flat_map(i32::to_ne_bytes).collect();
            to_buffer(env, &out)
        })
    }

    #[napi(catch_unwind)]
    pub fn report(&mut self, elapsed_ms: f64) -> Result<Option<Report>> {
        guard(|| Ok(self.assignor.report(elapsed_ms).map(Report::from)))
    }

    #[napi(catch_unwind)]
    pub fn group_file(&self) -> Result<Option<String>> {
        guard(|| Ok(self.assignor.last().map(|rebalance| rebalance.group_file())))
    }

    #[napi(catch_unwind)]
    pub fn stats(&self, now_ms: f64) -> Result<Vec<Counter>> {
        guard(|| Ok(Counter::all(&self.assignor, now_ms)))
    }
}
