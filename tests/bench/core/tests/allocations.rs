//! A leader's step allocates nothing once its buffers fit the group.

#[path = "../../../../core/tests/support/allocator.rs"]
mod allocator;

use allocator::{allocations, retained_bytes};
use stickyrack_bench::catalogue::{SHAPES, WORKLOADS, generate, plain};
use stickyrack_bench::leader::{Leader, Round};
use stickyrack_core::{Balance, Options, Spread, Strategy};

fn every_solver() -> impl Iterator<Item = Options> {
    let strategies = Strategy::ALL.map(|strategy| Options { strategy, ..Options::default() });
    let by_load = Options { balance: Balance::Load, ..Options::default() };
    strategies.into_iter().chain([Options { spread: Spread::Strict, ..Options::default() }, by_load])
}

#[test]
fn no_shape_allocates_under_any_strategy() {
    let with_hosts = ["typical+hosts", "mixed+hosts", "uneven-chain+hosts", "idle-members+hosts"];
    for name in WORKLOADS.into_iter().chain(SHAPES).chain(with_hosts) {
        let divisor = match name.trim_end_matches("+hosts") {
            "typical" | "large" | "drifted" => 1,
            "mixed" => 4,
            _ => 25,
        };
        let workload = generate(name, 1, divisor).unwrap();
        for (options, is_static) in every_solver().zip([true, false].into_iter().cycle()) {
            let mut leader = Leader::new(options.clone());
            let start = leader.start(&workload);
            let round = Round::new(&workload, options.clone(), &start, is_static);
            leader.learn_loads(&round);
            // The ledger has two books that take turns, and supplies homes from its second step.
            (0..3).for_each(|_| _ = leader.lead(&round));
            assert_eq!(allocations(|| _ = leader.lead(&round)), 0, "{name} {options:?}");
        }
    }
}

#[test]
fn a_different_group_that_fits_the_buffers_allocates_nothing() {
    for options in every_solver() {
        let mut leader = Leader::new(options.clone());
        let larger = generate("mixed+hosts", 1, 3).unwrap();
        let start = leader.start(&larger);
        let first = Round::new(&larger, options.clone(), &start, false);
        assert!(allocations(|| _ = Leader::new(options.clone()).lead(&first)) > 0);
        leader.lead(&first);
        for smaller in [generate("mixed+hosts", 2, 8).unwrap(), plain(12, 4, 24, 3)] {
            let start = Leader::new(options.clone()).start(&smaller);
            let round = Round::new(&smaller, options.clone(), &start, false);
            assert_eq!(allocations(|| _ = leader.lead(&round)), 0, "{options:?}");
        }
    }
}

#[test]
fn buffer_bytes_counts_all_that_an_assignor_holds() {
    let workload = generate("mixed+hosts", 1, 4).unwrap();
    for options in every_solver() {
        let mut leader = Leader::new(options.clone());
        let start = leader.start(&workload);
        leader.lead(&Round::new(&workload, options.clone(), &start, true));
        let counted = leader.assignor.buffer_bytes() as isize;
        assert_eq!(retained_bytes(|| drop(leader.assignor)), -counted, "{options:?}");
    }
}
