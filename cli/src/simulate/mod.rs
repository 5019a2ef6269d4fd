//! `stickyrack simulate`: the real member against the real coordinator and assignors.
//!
//! A file becomes a scenario, a [`World`] plays it under one strategy and client, and its
//! [`Outcome`] is printed or drawn.

mod application;
mod broker;
mod clock;
mod cluster;
mod consumer;
mod deploy;
mod file;
mod outcome;
mod ownership;
mod page;
mod reader;
mod scenario;
#[cfg(test)]
mod seeded;
mod settings;
mod traffic;
mod verdict;
mod world;

use std::error::Error;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use stickyrack_core::{Balance, Strategy};

use self::outcome::Outcome;
use self::page::Page;
use self::scenario::{Scenario, Variant};
use self::settings::Client;
use self::world::World;
use crate::input::Input;
use crate::table::printable;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Use this strategy instead of the file's; name several to see them side by side
    #[arg(long, value_name = "S", value_delimiter = ',')]
    strategy: Vec<Strategy>,
    /// Use this balance, count or load, instead of the file's; name both to see them side by side
    #[arg(long, value_name = "B", value_delimiter = ',')]
    balance: Vec<Balance>,
    /// Run every strategy that can honour the file's settings
    #[arg(long, conflicts_with = "strategy")]
    compare: bool,
    /// Use this client instead of the file's; name both to see them side by side
    #[arg(long, value_enum, value_name = "C", value_delimiter = ',')]
    client: Vec<Client>,
    /// Print JSON: an object for one run, a list of them for several
    #[arg(long)]
    json: bool,
    /// Also write a self-contained page with a timeline of every partition
    #[arg(long, value_name = "PAGE")]
    html: Option<PathBuf>,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<ExitCode, Box<dyn Error>> {
    let scenario = reader::read(&args.input.read()?).map_err(|error| args.input.blame(error))?;
    let mut outcomes = Vec::new();
    for variant in variants(args, &scenario).map_err(|error| args.input.blame(error))? {
        let world = World::new(&scenario, variant, args.html.is_some())?;
        outcomes.push(world.run(|_| {}).map_err(|error| args.input.blame(error))?);
    }
    if let Some(path) = &args.html {
        let page = Page { title: &args.input.name(), scenario: &scenario, outcomes: &outcomes };
        fs::write(path, page.to_string()).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    match &outcomes[..] {
        [one] if args.json => writeln!(out, "{}", serde_json::to_string(one)?)?,
        several if args.json => writeln!(out, "{}", serde_json::to_string(several)?)?,
        outcomes => print(outcomes, out)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The runs that the flags, or else the file, ask for.
fn variants(args: &Args, scenario: &Scenario) -> Result<Vec<Variant>, Box<dyn Error>> {
    let strategies = match &args.strategy[..] {
        _ if args.compare => &Strategy::ALL[..],
        [] => &scenario.strategies,
        named => named,
    };
    let balances = if args.balance.is_empty() { &scenario.balances } else { &args.balance };
    let measures = balances.contains(&Balance::Load);
    let clients = match (&args.client[..], &scenario.clients[..]) {
        ([], []) if measures => &[Client::Stickyrack],
        ([], []) => &[Client::default()],
        ([], named) | (named, _) => named,
    };
    if measures && clients.contains(&Client::Java) {
        return Err("the java client has only the assignor class, and cannot measure for balance=load".into());
    }
    if measures && !scenario.has_loads {
        return Err("balance=load needs `loads`, or a `load` event".into());
    }
    clients.iter().try_for_each(|&it| scenario.check_client(it))?;
    let mut variants = Vec::new();
    for (strategy, balance) in strategies.iter().flat_map(|&it| balances.iter().map(move |&by| (it, by))) {
        match scenario.check_strategy((strategy, balance)) {
            Err(refusal) if args.compare => eprintln!("left out: {refusal}"),
            Err(refusal) => return Err(refusal.into()),
            Ok(()) => variants.extend(clients.iter().map(|&client| Variant { strategy, balance, client })),
        }
    }
    Ok(variants)
}

fn print(outcomes: &[Outcome], out: &mut impl Write) -> io::Result<()> {
    write!(out, "{}", outcome::summary(outcomes))?;
    for outcome in outcomes {
        if outcome.rebalances > 0 {
            write!(out, "\nRebalances under {}:\n{}", outcome.title(), outcome.causes())?;
        }
        for warning in &outcome.warnings {
            writeln!(out, "warning ({}): {}", outcome.title(), printable(warning))?;
        }
    }
    Ok(())
}
