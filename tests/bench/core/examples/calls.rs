//! Makes a leader's calls on request, for `ci/bench release`, which reads this process's clock.
//!
//! It is also compiled against the last release, so it uses only what both have.
//! Arguments: a workload, a strategy, and `settle` or `event`. Each line of input is a number of calls.

use std::error::Error;

use stickyrack_bench::catalogue::generate;
use stickyrack_bench::leader::{Leader, Round};
use stickyrack_core::Options;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, name, strategy, round] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: calls WORKLOAD STRATEGY settle|event".into());
    };
    let workload = generate(name, 1, 1).ok_or(format!("no workload is called {name:?}"))?;
    let options = Options::parse([("strategy", strategy.as_str())])?;
    let mut leader = Leader::new(options.clone());
    let owned = match round.as_str() {
        "settle" => vec![Vec::new(); workload.members.len() - 1],
        _ => leader.start(&workload),
    };
    let round = Round::new(&workload, options, &owned, false);
    for line in std::io::stdin().lines() {
        for _ in 0..line?.parse()? {
            leader.lead(&round);
            std::hint::black_box(leader.assignor.report(0.0));
        }
        println!("done");
    }
    Ok(())
}
