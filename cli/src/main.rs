//! The `stickyrack` command.

mod assign;
mod check;
mod describe;
mod html;
mod input;
mod load;
mod simulate;
mod table;

use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::Parser;

/// Kafka partition assignment: try it on a group, simulate rebalances, check settings, see live groups
#[derive(Parser)]
#[command(name = "stickyrack", version)]
enum Command {
    /// Assign one group, and show what each member keeps, gains and gives up
    Assign(assign::Args),
    /// Play restarts, pauses and other events against a group, in virtual time
    Simulate(simulate::Args),
    /// Find the settings in consumers' .properties files that cause rebalances
    Check(check::Args),
    /// Show a live cluster's groups: their cross-zone reads, their faults, and the best assignment
    Describe(describe::Args),
}

fn run(command: Command) -> Result<ExitCode, Box<dyn Error>> {
    let mut out = BufWriter::new(io::stdout().lock());
    let code = match command {
        Command::Assign(args) => assign::run(&args, &mut out)?,
        Command::Simulate(args) => simulate::run(&args, &mut out)?,
        Command::Check(args) => check::run(&args, &mut out)?,
        Command::Describe(args) => describe::run(&args, &mut out)?,
    };
    out.flush()?;
    Ok(code)
}

fn main() -> ExitCode {
    run(Command::parse()).unwrap_or_else(|error| {
        // A reader such as `head` has seen enough.
        if error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        eprintln!("stickyrack: {}", table::printable(&error.to_string()));
        ExitCode::from(2)
    })
}
