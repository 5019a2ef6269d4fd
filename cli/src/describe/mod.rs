//! `stickyrack describe`: live groups as they are, and as they could be. It only reads.
//!
//! `ask` gets facts from the brokers, `report` judges them with the core, and `show` prints the result.

mod ask;
mod config;
mod findings;
mod plan;
mod racks;
mod reads;
mod report;
mod show;
mod watch;

use std::error::Error;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use ask::Brokers;
use plan::{Plan, Premises};
use racks::RackRange;
use report::Report;

use crate::load::parse_costs;
use crate::table::printable;

#[derive(clap::Args)]
pub struct Args {
    /// Brokers to start from, with commas between them. The default is the file's bootstrap.servers
    #[arg(long, value_name = "HOST:PORT", required_unless_present = "command_config")]
    bootstrap_server: Option<String>,
    /// A group to show in full; may be repeated. With none, all are listed, worst first
    #[arg(long, value_name = "G")]
    group: Vec<String>,
    /// Security settings, in a file for Kafka's tools or for kcat
    #[arg(long, value_name = "FILE")]
    command_config: Option<PathBuf>,
    /// The rack of members that send none, by address, as in 10.0.0.0/20=az-a; may be repeated
    #[arg(long, value_name = "RANGE=RACK", value_delimiter = ',', conflicts_with = "watch")]
    rack: Vec<RackRange>,
    /// For how long to measure traffic, once for all groups. With 0, no load is shown and no record is fetched
    #[arg(long, value_name = "MS", default_value_t = 3000, conflicts_with = "watch")]
    sample: u32,
    /// What a record of each topic costs, as in orders:2.5,audit:0.1; the default is 1
    #[arg(long, value_name = "TOPIC:COST", conflicts_with = "watch")]
    costs: Option<String>,
    /// How long a broker may take to connect, or to answer
    #[arg(long, value_name = "MS", default_value_t = 5000, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Print JSON, with every partition
    #[arg(long)]
    json: bool,
    /// Draw the groups, or the watched timeline, as a page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the one group as a group file, for assign and simulate
    #[arg(long, value_name = "FILE", requires = "group", conflicts_with = "watch")]
    save: Option<PathBuf>,
    /// Print who joins, who leaves and what moves, until interrupted
    #[arg(long)]
    watch: bool,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<ExitCode, Box<dyn Error>> {
    if args.save.is_some() && args.group.len() > 1 {
        return Err("--save writes one group: give --group once".into());
    }
    let costs = parse_costs(args.costs.as_deref().unwrap_or_default())?;
    let premises = Premises { ranges: &args.rack, costs: &costs };
    let connector = config::connector(args.command_config.as_deref(), args.bootstrap_server.as_deref())?;
    let brokers = Brokers::connect(connector, Duration::from_millis(args.timeout.into()))?;
    if args.watch {
        return watch::run(args, brokers, out);
    }
    let survey = ask::survey(&brokers, &args.group, Duration::from_millis(args.sample.into()))?;
    let report = Report::of(&survey, premises);
    if report.groups.is_empty() && !survey.failures.is_empty() {
        return Err(survey.failures.join("; ").into());
    }
    if let Some(path) = &args.save {
        let file = Plan::group_file(&survey.groups[0], &survey.topics, premises);
        write_file(path, &(file.map_err(|cause| format!("--save: {cause}"))? + "\n"))?;
    }
    if let Some(path) = &args.html {
        write_file(path, &show::GroupsPage(&report).to_string())?;
    }
    if args.json {
        writeln!(out, "{}", show::json(&report)?)?;
    } else {
        show::print(&report, !args.group.is_empty(), out)?;
    }
    out.flush()?;
    survey.failures.iter().for_each(|failure| eprintln!("stickyrack: {}", printable(failure)));
    Ok(if survey.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(2) })
}

fn write_file(path: &Path, text: &str) -> Result<(), String> {
    std::fs::write(path, text).map_err(|error| format!("{}: {error}", path.display()))
}
