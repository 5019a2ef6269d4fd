//! `stickyrack-differential ADDRESS TOPIC FIRST_SEED COUNT AT_ONCE`
//!
//! Runs seeded sequences of requests against a broker and our coordinator, a group for each, and
//! prints a JSON summary. tests/live/test_differential.py starts the broker that it needs.

mod broker;
mod clients;
mod model;
mod request;
mod sequence;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::Mutex;

use sequence::Sequence;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
/// How often each thing was seen, to show what the sequences reached.
type Tally = BTreeMap<String, u64>;

const ATTEMPTS: u32 = 5;

/// A disagreement proves nothing if the machine was too busy to keep the sequence's timetable.
/// Only then is the sequence run again.
fn run(address: &str, topic: &str, seed: u64) -> Result<Tally> {
    let mut attempt = 1;
    loop {
        let mut sequence = Sequence::new(address, topic, seed, attempt)?;
        match sequence.run() {
            Ok(()) => return Ok(sequence.into_tally(attempt - 1)),
            Err(_) if sequence.ran_late() && attempt < ATTEMPTS => attempt += 1,
            Err(error) => return Err(format!("{}\n{error}", sequence.log()).into()),
        }
    }
}

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [address, topic, first, count, at_once] = &arguments[..] else {
        return Err("usage: stickyrack-differential ADDRESS TOPIC FIRST_SEED COUNT AT_ONCE".into());
    };
    let first: u64 = first.parse()?;
    let seeds = Mutex::new(first..first + count.parse::<u64>()?);
    let next_seed = || seeds.lock().expect("no thread panics with the lock").next();
    let work = || Vec::from_iter(std::iter::from_fn(next_seed).map(|seed| (seed, run(address, topic, seed))));
    let at_once: usize = at_once.parse()?;
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..at_once).map(|_| scope.spawn(work)).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("a sequence panicked")).collect()
    });

    let mut total = Tally::new();
    let mut status = ExitCode::SUCCESS;
    for (seed, outcome) in outcomes {
        match outcome {
            Ok(tally) => tally.into_iter().for_each(|(name, count)| *total.entry(name).or_default() += count),
            Err(error) => {
                eprintln!("seed {seed} disagrees:\n{error}\n");
                status = ExitCode::FAILURE;
            }
        }
    }
    println!("{}", serde_json::to_string_pretty(&total)?);
    Ok(status)
}
