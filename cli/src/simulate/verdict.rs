//! Reads an outcome from the state in which a simulation ended.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use stickyrack_core::LoadScore;

use super::broker::Broker;
use super::outcome::{Assignments, Generation, LoadSample, Loads, Outcome};
use super::ownership::{Ownership, State};
use super::scenario::{Scenario, Variant};

pub struct Ending<'a> {
    pub scenario: &'a Scenario,
    pub variant: Variant,
    /// From when the group first settled to the last thing that happened.
    pub span: Range<u64>,
    pub settled_generation: i32,
    pub stable: bool,
    pub before: Assignments,
    pub after: Assignments,
    pub heartbeats: BTreeMap<String, u64>,
    pub load_samples: Option<Vec<LoadSample>>,
    pub broker: Broker<'a>,
    pub ownership: Ownership,
    pub warnings: Vec<String>,
}

pub fn outcome(mut ending: Ending) -> Outcome {
    let (origin, end) = (ending.span.start, ending.span.end.max(ending.ownership.last_change));
    let generations = generations(&ending, end);
    let mut unowned = ending.ownership.partitions();
    unowned.retain(|&partition| ending.ownership.state(partition) == State::Unowned);
    let mut timeline = ending.ownership.finish(end);
    for change in timeline.iter_mut().flat_map(|(_, history)| history) {
        change.0 -= origin;
    }

    let mut warnings = ending.warnings;
    if !ending.stable {
        warnings.push("the group was still rebalancing when the simulation gave up".into());
    } else if let Some(&first) = unowned.first() {
        let (topic, number) = ending.scenario.named(first);
        warnings.push(format!(
            "the group is stable, yet nobody reads {topic}-{number}: a static member restarted \
             with a rebalance still due, and such a restart starts none"
        ));
    }
    let mut seen = BTreeSet::new();
    warnings.retain(|warning| seen.insert(warning.clone()));

    Outcome {
        strategy: ending.variant.strategy.name(),
        client: ending.variant.client.name(),
        balance: ending.load_samples.as_ref().map(|_| ending.variant.balance.name()),
        load: ending.load_samples.map(|samples| loads(samples, end - origin)),
        rebalances: generations.len(),
        counts: ending.ownership.counts,
        unowned_at_end: unowned.len(),
        failed_syncs: ending.broker.failed_syncs,
        heartbeats: ending.heartbeats,
        stable: ending.stable,
        duration_ms: end - origin,
        generations,
        before: ending.before,
        after: ending.after,
        warnings,
        timeline,
    }
}

fn loads(samples: Vec<LoadSample>, duration_ms: u64) -> Loads {
    let duration_ms = duration_ms.max(1);
    let mean = |of: fn(&LoadScore) -> f64| {
        let ends = samples.iter().skip(1).map(|next| next.at_ms.min(duration_ms)).chain([duration_ms]);
        let areas =
            samples.iter().zip(ends).map(|(it, end)| of(&it.score) * end.saturating_sub(it.at_ms) as f64);
        areas.sum::<f64>() / duration_ms as f64
    };
    let mean = LoadScore {
        busiest: mean(|it| it.busiest),
        yardstick: mean(|it| it.yardstick),
        remote: mean(|it| it.remote),
        off_leader: mean(|it| it.off_leader),
    };
    Loads { mean, peak: samples.iter().map(|it| it.score.busiest).fold(0.0, f64::max), samples }
}

fn generations(ending: &Ending, end: u64) -> Vec<Generation> {
    let records = ending.broker.rebalances.range(ending.settled_generation + 1..);
    let records = || records.clone().map(|(_, record)| record);
    let next_starts = records().skip(1).map(|next| next.started_ms).chain([end]);
    let generations = records().zip(next_starts).map(|(record, next_start)| Generation {
        generation: record.generation,
        started_ms: record.started_ms - ending.span.start,
        ended_ms: record.ended_ms.unwrap_or(next_start) - ending.span.start,
        cause: record.cause.name(),
        member: match &record.client_id[..] {
            "" => without_uuid(&record.member_id),
            name => name.into(),
        },
        reason: record.reason.clone(),
        absent: record.absent.iter().map(|id| without_uuid(id)).collect(),
    });
    generations.collect()
}

/// A member id is the instance id or the client id, and then a UUID's five parts.
fn without_uuid(member_id: &str) -> String {
    member_id.rsplitn(6, '-').last().unwrap_or_default().into()
}
