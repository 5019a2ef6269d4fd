//! What an operator should know about a group.

use super::Rebalance;
use crate::model::group::Member;
use crate::{Locality, RackId};

/// A warning names this many members or racks, and counts the rest.
const NAMED: usize = 3;

pub(crate) fn list(names: &[&str]) -> String {
    let quoted: Vec<_> = names.iter().take(NAMED).map(|name| format!("{name:?}")).collect();
    match names.len().saturating_sub(NAMED) {
        0 => quoted.join(", "),
        more => format!("{} and {more} more", quoted.join(", ")),
    }
}

impl Rebalance<'_> {
    /// At most one of each kind, with names quoted and escaped.
    pub fn warnings(self) -> Vec<String> {
        let Self { options, group, problem, handover, .. } = self;
        let members = || {
            (0..).zip(&problem.order.members).map(|(member, &at)| (member, at, &group.members[at as usize]))
        };
        let ids_where = |test: &dyn Fn(u32, &Member) -> bool| -> Vec<&str> {
            members()
                .filter(|&(member, _, it)| test(member, it))
                .map(|(_, at, _)| &group.member_ids[at])
                .collect()
        };
        let mut warnings = Vec::new();
        let mut warn = |what: &str, names: Vec<&str>| {
            if !names.is_empty() {
                warnings.push(format!("{what}: {}", list(&names)));
            }
        };

        warn("members whose subscription cannot be read get nothing", ids_where(&|_, it| it.unreadable));
        if options.strategy.is_rack_aware() && options.locality != Locality::Off {
            let racks = || group.members.iter().map(|it| it.rack);
            let foreign =
                racks().filter(|&rack| !problem.sites.has_replica(rack) && problem.order.partitions > 0);
            let mut foreign: Vec<_> = foreign.filter_map(|rack| group.rack_name(rack)).collect();
            foreign.sort_unstable();
            foreign.dedup();
            warn("members are in racks where no broker has a replica", foreign);
            if problem.sites.is_on {
                let what = match problem.sites.some_member_has_a_rack {
                    true => "members with no rack count as remote",
                    false => {
                        "brokers have racks and no member has one (set each client's rack, or locality=off)"
                    }
                };
                warn(what, ids_where(&|_, it| it.rack == RackId::UNKNOWN && !it.unreadable));
            }
        }
        // One that asks for nothing is retiring, or was warned of as unreadable.
        let wants_work = |it: &Member| !group.subscriptions[it.topics].is_empty();
        warn("idle members", ids_where(&|member, it| handover.load(member) == 0 && wants_work(it)));
        let differing = ids_where(&|_, it| it.settings.is_some_and(|theirs| !theirs.agree_with(options)));
        if !differing.is_empty() {
            let ours = format!(
                "locality={}, spread={}, balance={}",
                options.locality, options.spread, options.balance
            );
            warn(&format!("members whose options differ from the leader's ({ours})"), differing);
        }
        warnings
    }
}
