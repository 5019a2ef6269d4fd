//! The schedule of a Kubernetes Deployment's rolling update. Kubernetes does not wait for a pod
//! that is terminating, so nothing that the group does can change it.

use std::collections::{BTreeMap, VecDeque};

use super::scenario::{Action, Setup};

pub struct Deploy {
    pub at_ms: u64,
    pub surge: Option<u32>,
    pub unavailable: Option<u32>,
    /// From a pod's creation until its consumer starts.
    pub startup_ms: u64,
    /// From then until the pod counts as available.
    pub ready_ms: u64,
    pub retires: bool,
}

/// What happens to one member.
pub enum Rollout {
    Create { name: String, setup: Setup, startup_ms: u64 },
    Terminate(Action),
}

/// The number is a pod's position, among the new ones or among the old.
enum Move {
    Create(usize),
    Terminate(usize),
}

impl Deploy {
    /// Replaces `members` with ones whose names end in `version`. Each step comes with its time, in order.
    pub fn plan(
        &self,
        members: &BTreeMap<usize, Setup>,
        names: &[String],
        version: usize,
    ) -> Result<VecDeque<(u64, Rollout)>, String> {
        let (old, new) = (format!("-v{}", version - 1), format!("-v{version}"));
        let rename = |name: &String| format!("{}{new}", name.strip_suffix(&old).unwrap_or(name));
        let create = |member: usize| {
            let mut setup = members[&member].clone();
            setup.instance_id = setup.instance_id.as_ref().map(rename);
            setup.host = host_of(&setup).map(rename);
            Rollout::Create { name: rename(&names[member]), setup, startup_ms: self.startup_ms }
        };
        let terminate = if self.retires { Action::Retire } else { Action::Leave };
        let (pods, mut steps) = (pods(members), VecDeque::new());
        for (at_ms, step) in self.schedule(pods.len())? {
            match step {
                Move::Create(pod) => steps.extend(pods[pod].iter().map(|&it| (at_ms, create(it)))),
                Move::Terminate(pod) => {
                    steps.extend(pods[pod].iter().map(|&it| (at_ms, Rollout::Terminate(terminate(it)))));
                }
            }
        }
        Ok(steps)
    }

    fn schedule(&self, pods: usize) -> Result<Vec<(u64, Move)>, String> {
        // Kubernetes's defaults are a quarter, rounded up for the one and down for the other.
        let surge = self.surge.map_or(pods.div_ceil(4), |count| count as usize);
        let unavailable = match (self.surge, self.unavailable) {
            (Some(0), Some(0)) => return Err("`surge` and `unavailable` cannot both be 0".into()),
            (_, Some(count)) => count as usize,
            (_, None) => (pods / 4).max(usize::from(surge == 0)),
        };
        let (mut moves, mut ready_times) = (Vec::new(), Vec::new());
        let (mut now, mut ready, mut terminated) = (self.at_ms, 0, 0);
        while ready_times.len() < pods || terminated < pods {
            if ready_times.len() < pods.min(terminated + surge) {
                moves.push((now, Move::Create(ready_times.len())));
                ready_times.push(now + self.startup_ms + self.ready_ms);
            } else if terminated < pods.min(ready + unavailable) {
                moves.push((now, Move::Terminate(terminated)));
                terminated += 1;
            } else {
                now = ready_times[ready];
                ready += 1;
            }
        }
        Ok(moves)
    }
}

fn host_of(setup: &Setup) -> Option<&String> {
    setup.host.as_ref().filter(|host| !host.is_empty())
}

/// The members on one host are one pod.
fn pods(members: &BTreeMap<usize, Setup>) -> Vec<Vec<usize>> {
    let (mut pods, mut by_host) = (Vec::new(), BTreeMap::new());
    for (&member, setup) in members {
        let pod = host_of(setup).map_or(pods.len(), |host| *by_host.entry(host).or_insert(pods.len()));
        pods.resize_with(pods.len().max(pod + 1), Vec::new);
        pods[pod].push(member);
    }
    pods
}
