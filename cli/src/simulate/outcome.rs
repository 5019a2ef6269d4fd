//! What a simulation found, as JSON and as the tables that the terminal and the page share.

use std::collections::BTreeMap;

use serde::Serialize;
use stickyrack_core::LoadScore;

use super::ownership::{Counts, History, Partition};
use crate::load::{self, BUSIEST, RATIO, amount};
use crate::table::Align::{Left, Right};
use crate::table::{Table, grouped};

/// `{member: {topic: [sorted partitions]}}`, for every member that is running.
pub type Assignments = BTreeMap<String, BTreeMap<String, Vec<i32>>>;

/// Times count from the moment at which the group first settled.
#[derive(Debug, PartialEq, Serialize)]
pub struct Outcome {
    pub strategy: &'static str,
    pub client: &'static str,
    /// These two are there if the scenario has loads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub balance: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load: Option<Loads>,
    pub rebalances: usize,
    #[serde(flatten)]
    pub counts: Counts,
    pub unowned_at_end: usize,
    pub failed_syncs: u64,
    pub heartbeats: BTreeMap<String, u64>,
    pub stable: bool,
    pub duration_ms: u64,
    pub generations: Vec<Generation>,
    pub before: Assignments,
    pub after: Assignments,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub timeline: Vec<(Partition, History)>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Loads {
    /// Over time.
    pub mean: LoadScore,
    /// The busiest member's highest load.
    pub peak: f64,
    pub samples: Vec<LoadSample>,
}

/// It holds until the next one.
#[derive(Debug, PartialEq, Serialize)]
pub struct LoadSample {
    pub at_ms: u64,
    /// The busiest, if any has load.
    pub member: Option<String>,
    #[serde(skip)]
    pub seat: Option<usize>,
    #[serde(flatten)]
    pub score: LoadScore,
}

/// One rebalance.
#[derive(Debug, PartialEq, Serialize)]
pub struct Generation {
    pub generation: i32,
    pub started_ms: u64,
    /// When the group was stable or empty again, or the next rebalance began.
    pub ended_ms: u64,
    /// The coordinator's name for what began it.
    pub cause: &'static str,
    pub member: String,
    /// That member's own reason, where it gave one.
    pub reason: Option<String>,
    /// Members that it waited for in vain: a static one by its instance id.
    pub absent: Vec<String>,
}

pub fn seconds(ms: u64) -> String {
    format!("{}.{:03}", grouped(ms / 1000), ms % 1000)
}

pub fn summary(outcomes: &[Outcome]) -> Table {
    let mut table = Table::new(&[
        ("strategy", Left),
        ("client", Left),
        ("balance", Left),
        (BUSIEST, Right),
        (RATIO, Right),
        ("peak", Right),
        ("rebalances", Right),
        ("moved", Right),
        ("paused partition-s", Right),
        ("median move s", Right),
        ("longest pause s", Right),
        ("lost", Right),
        ("double-owned", Right),
        ("unowned at end", Right),
    ]);
    for outcome in outcomes {
        let counts = &outcome.counts;
        let loads = outcome.load.as_ref();
        let [busiest, ratio] = load::cells(loads.map(|it| it.mean).filter(|it| it.yardstick > 0.0));
        table.row(&[
            &outcome.strategy,
            &outcome.client,
            &outcome.balance.unwrap_or_default(),
            &busiest,
            &ratio,
            &amount(loads.map_or(0.0, |it| it.peak)),
            &grouped(outcome.rebalances),
            &grouped(counts.moved),
            &seconds(counts.paused_partition_ms),
            &seconds(counts.median_move_ms),
            &seconds(counts.longest_pause_ms),
            &grouped(counts.lost),
            &grouped(counts.double_owned),
            &grouped(outcome.unowned_at_end),
        ]);
    }
    let has_loads = outcomes.iter().any(|it| it.load.is_some());
    if has_loads { table } else { table.without(&["balance", BUSIEST, RATIO, "peak"]) }
}

impl Outcome {
    pub fn title(&self) -> String {
        let balance = self.balance.map(|it| format!(", balance={it}")).unwrap_or_default();
        format!("{}, {}{balance}", self.strategy, self.client)
    }

    pub fn causes(&self) -> Table {
        let mut table = Table::new(&[
            ("generation", Right),
            ("at s", Right),
            ("took s", Right),
            ("member", Left),
            ("cause", Left),
        ]);
        for it in &self.generations {
            let mut cause = it.cause.replace('_', " ");
            if let Some(reason) = &it.reason {
                cause = format!("{cause}: {reason}");
            }
            if !it.absent.is_empty() {
                cause = format!("{cause}; waited in vain for {}", it.absent.join(", "));
            }
            table.row(&[
                &it.generation,
                &seconds(it.started_ms),
                &seconds(it.ended_ms - it.started_ms),
                &it.member,
                &cause,
            ]);
        }
        table
    }
}
