//! Who a member says that it is, and where.

use super::Finding;
use super::config::{Config, is_placeholder};

const INSTANCE_ID: &str = "group.instance.id";
const RACK: &str = "client.rack";

pub fn check(config: &Config, all: &[&Config]) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(id) = config.instance_id().filter(|id| !is_placeholder(id)) {
        let earlier = all.iter().take_while(|other| !std::ptr::eq(**other, config));
        let mut twins =
            earlier.filter(|other| other.instance_id() == Some(id) && may_share_group(config, other));
        if let Some(twin) = twins.next() {
            let cause = format!("{INSTANCE_ID}={id} is also in {}, so the two fence each other", twin.file);
            let fix = format!(
                "set {INSTANCE_ID}={}, or another id that no other member has",
                free_id(id, config, all)
            );
            findings.push(config.finding("duplicate-instance-id", INSTANCE_ID, cause, fix));
        }
        if let Some(deployment) = deployment_of(id) {
            let cause = format!(
                "{INSTANCE_ID}={id} looks like a Deployment's pod name, which changes at each restart, so the \
                 old id's partitions go unread until its session ends"
            );
            let fix = format!(
                "set {INSTANCE_ID}={deployment}-0 and so on, from a StatefulSet's pod names, or remove it"
            );
            findings.push(config.finding("random-instance-id", INSTANCE_ID, cause, fix));
        }
    }
    if config.get(RACK).map_or(config.is_whole(), str::is_empty) {
        let cause =
            format!("{RACK} is not set, so neither the assignor nor the broker can keep reads in the zone");
        let fix = format!("set {RACK} to the broker.rack of the zone that this consumer runs in");
        findings.push(config.finding("no-rack", RACK, cause, fix));
    }
    findings
}

/// An instance id is unique only within its group. A file may leave the group to the program.
fn may_share_group(a: &Config, b: &Config) -> bool {
    // An application runs under one choice of profiles.
    if a.file == b.file && a.profiles != b.profiles {
        return false;
    }
    match [a, b].map(|config| config.get("group.id").filter(|group| !is_placeholder(group))) {
        [Some(a), Some(b)] => a == b,
        _ => true,
    }
}

/// An id that no file has, and that is advised to no other file.
fn free_id(id: &str, config: &Config, all: &[&Config]) -> String {
    let holders = all.iter().filter(|other| other.instance_id() == Some(id));
    let position = holders.take_while(|other| !std::ptr::eq(**other, config)).count();
    let candidates = (2..).map(|number| format!("{id}-{number}"));
    let mut free =
        candidates.filter(|candidate| all.iter().all(|other| other.instance_id() != Some(candidate)));
    free.nth(position - 1).unwrap_or_default()
}

/// Kubernetes names a Deployment's pods NAME-HASH-SUFFIX, and writes the hash without vowels.
fn deployment_of(id: &str) -> Option<String> {
    let is_hash = |part: &str| {
        (7..=10).contains(&part.len())
            && part.bytes().all(|byte| b"bcdfghjklmnpqrstvwxz2456789".contains(&byte))
    };
    let is_suffix = |part: &str| {
        part.len() == 5 && part.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    };
    let parts: Vec<_> = id.split(['-', '.', '_']).collect();
    let hash = (1..parts.len() - 1).find(|&index| is_hash(parts[index]) && is_suffix(parts[index + 1]))?;
    Some(parts[..hash].join("-"))
}
