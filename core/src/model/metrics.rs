//! A member's metrics, which every language exports under these names.

use super::stats::Stats;
use crate::Cause;
use crate::workers::Backlog;

/// A counter's name ends in `_total`, and every other metric is a gauge.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub name: &'static str,
    pub help: &'static str,
    /// The value of the label `cause`, on the one metric that has it.
    pub cause: Option<&'static str>,
    pub value: f64,
}

/// Where a partition's replicas are, as the member that holds it sees them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Nearness {
    #[default]
    OnLeader,
    OffLeader,
    Remote,
}

impl Nearness {
    /// `replicas` are racks, the preferred leader's first. As in the objective, an unknown one may be near.
    pub fn of<'a>(rack: Option<&str>, replicas: impl IntoIterator<Item = Option<&'a str>>) -> Self {
        let mut are_near = replicas.into_iter().map(|replica| replica.is_none() || replica == rack);
        match are_near.next() {
            None | Some(true) => Self::OnLeader,
            Some(false) if are_near.any(|is_near| is_near) => Self::OffLeader,
            Some(false) => Self::Remote,
        }
    }
}

impl Stats {
    pub fn samples(
        &self,
        now_ms: u64,
        held: impl IntoIterator<Item = Nearness>,
        load: f64,
        backlog: Backlog,
    ) -> Vec<Sample> {
        let held = Vec::from_iter(held);
        let at_least = |least| held.iter().filter(|&&nearness| nearness >= least).count() as f64;
        let seconds = |ms: u64| ms as f64 / 1000.0;
        let led = self.figures;
        macro_rules! samples {
            ($($name:literal, $help:literal, $value:expr;)*) => {
                vec![$(Sample { name: concat!("stickyrack_", $name), help: $help, cause: None, value: $value },)*]
            };
        }
        let mut samples = samples! {
            "partitions_held", "Partitions that this member holds",
                held.len() as f64;
            "partitions_off_leader", "Held partitions whose preferred leader is in another rack",
                at_least(Nearness::OffLeader);
            "partitions_remote", "Held partitions with no replica in this member's rack",
                at_least(Nearness::Remote);
            "partitions_lost_total", "Partitions taken from this member without a handover",
                self.lost as f64;
            "commit_failures_total", "Commit requests that failed or got no answer",
                self.commit_failures as f64;
            "rebalance_seconds_total", "Time from JoinGroup to the assignment, over all rebalances",
                seconds(self.joining_ms);
            "last_rebalance_seconds", "Time from JoinGroup to the assignment, in the last rebalance",
                seconds(self.last_joining_ms);
            "last_rebalance_age_seconds", "Time since the last rebalance, or -1 before the first",
                self.seconds_since_rebalance(now_ms);
            "load", "Records a second that come to this member's partitions, times their costs",
                load;
            "workers_queued", "Records that wait for their key, a worker or a retry",
                backlog.queued as f64;
            "workers_running", "Records that a handler is working on",
                backlog.running as f64;
            "workers_oldest_seconds", "For how long the workers have had their oldest unfinished record",
                seconds(backlog.oldest_ms);
            "workers_failures_total", "Calls of the workers' handler that failed",
                backlog.failures as f64;
            "led_total", "Rebalances that this member has led",
                self.led as f64;
            "leader_members", "Members in the last rebalance that this member led",
                led.members as f64;
            "leader_partitions", "Partitions in the last rebalance that this member led",
                led.partitions as f64;
            "leader_moved", "Partitions moved by the last rebalance that this member led",
                led.moved as f64;
            "leader_withheld", "Partitions withheld by the last rebalance that this member led",
                led.withheld as f64;
            "leader_remote_ratio", "Share of remote partitions in the last rebalance that this member led",
                led.share(led.remote);
            "leader_off_leader_ratio", "Share off their leader in the last rebalance that this member led",
                led.share(led.off_leader);
            "leader_assign_seconds", "Time taken to assign the last rebalance that this member led",
                self.elapsed_ms / 1000.0;
            "leader_warnings", "Warnings of the last rebalance that this member led",
                self.warnings as f64;
        };
        let labels = ["unknown"].into_iter().chain(Cause::ALL.iter().map(|cause| cause.label()));
        samples.extend(labels.zip(self.by_cause).map(|(label, count)| Sample {
            name: "stickyrack_rebalances_total",
            help: "Rebalances that this member has completed, by why it joined",
            cause: Some(label),
            value: count as f64,
        }));
        samples
    }
}
