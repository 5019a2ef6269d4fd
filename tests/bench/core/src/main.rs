//! What `ci/bench` asks of the core. Every command prints JSON.

mod studies;

use std::error::Error;
use std::path::PathBuf;

use clap::Parser;
use stickyrack_bench::catalogue::generate;
use stickyrack_bench::quality::Judge;
use stickyrack_core::Options;
use stickyrack_core::file::GroupFile;

#[derive(Parser)]
enum Command {
    /// Prints a workload as a group file. Where one joins, that is the last member.
    Workload {
        name: String,
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// Scores an assignment against the group file that it started from.
    Score { before: PathBuf, after: PathBuf },
    /// Times the first round of a workload or a shape.
    Time {
        name: String,
        #[arg(long, default_value_t = 1)]
        seed: u64,
        /// How long to warm up, and then to measure.
        #[arg(long, default_value_t = 1.0)]
        seconds: f64,
        #[arg(long, default_value = "cooperative-sticky")]
        strategy: String,
        #[arg(long, default_value = "tiebreak")]
        spread: String,
    },
    /// Times the shapes that try to make the solver slow, or only those named.
    Shapes { names: Vec<String> },
    /// Shows how time and memory grow, and how near the best each workload's spread is.
    Scaling,
    /// Times `balance=load` beside `balance=count`.
    Loads,
}

fn main() -> Result<(), Box<dyn Error>> {
    let workload =
        |name: &str, seed| generate(name, seed, 1).ok_or(format!("no workload is called {name:?}"));
    let json = match Command::parse() {
        Command::Workload { name, seed } => serde_json::to_string(&workload(&name, seed)?.to_file()),
        Command::Score { before, after } => {
            let group = GroupFile::parse(&std::fs::read_to_string(before)?)?;
            serde_json::to_string(
                &Judge::new(&group, &serde_json::from_slice(&std::fs::read(after)?)?).quality(),
            )
        }
        Command::Time { name, seed, seconds, strategy, spread } => {
            let options = Options::parse([("strategy", strategy.as_str()), ("spread", &spread)])?;
            serde_json::to_string(&studies::time(&workload(&name, seed)?, options, seconds))
        }
        Command::Shapes { names } => serde_json::to_string(&studies::shapes(&names)),
        Command::Loads => serde_json::to_string(&studies::loads()),
        Command::Scaling => serde_json::to_string(&studies::scaling()),
    };
    println!("{}", json?);
    Ok(())
}
