//! Real members and the real coordinator in virtual time, with faults drawn from a seed.
//!
//! A *gentle* run has only what a healthy system sees: deploys, slow records, slow and throwing listeners,
//! passing errors and short delays. Nobody may lose a partition or repeat a record there. A *harsh* one adds
//! kills, freezes, stalls, cut networks, lost replies and coordinator moves. Nothing is done to rescue a group.
//!
//! Every fourth seed has ordered workers in place of a plain reader, and every third balances by a load that keeps changing.
//!
//! `SEEDS=FROM..TO` chooses the runs, and `TRACE=1` prints one.

mod broker;
mod faults;
mod judge;
mod process;
mod workers;
mod world;

use std::panic::catch_unwind;
use std::sync::OnceLock;

use world::World;

const SEEDS_IN_A_TEST: std::ops::Range<u64> = 0..3_000;
/// A static member's stale claim, a refused commit that outlives its spell, a leader that returns blind, and
/// a JoinGroup reply that crosses its retry before a long round.
const RARE_SEEDS: [u64; 4] = [145_330, 336_097, 561_315, 705_098];

#[test]
fn the_runs_that_reach_rare_states_pass() {
    RARE_SEEDS.into_iter().for_each(|seed| World::new(seed, false).run());
}

#[test]
fn no_record_is_lost_or_read_twice_and_every_partition_ends_with_a_reader() {
    let seeds = std::env::var("SEEDS").map_or(SEEDS_IN_A_TEST, |text| {
        let (from, to) = text.split_once("..").expect("SEEDS is FROM..TO");
        from.parse().expect("a first seed")..to.parse().expect("a last seed")
    });
    let is_traced = std::env::var_os("TRACE").is_some();
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let first_failure = OnceLock::new();
    std::thread::scope(|scope| {
        for thread in 0..threads {
            let (seeds, first_failure) = (seeds.clone().skip(thread).step_by(threads), &first_failure);
            scope.spawn(move || {
                for seed in seeds.take_while(|_| first_failure.get().is_none()) {
                    if catch_unwind(|| World::new(seed, is_traced).run()).is_err() {
                        first_failure.get_or_init(|| seed);
                    }
                }
            });
        }
    });
    assert_eq!(first_failure.get(), None, "this seed fails");
}
