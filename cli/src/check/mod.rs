//! `stickyrack check`: finds the settings in consumers' files that cause rebalances.

mod config;
mod framework;
mod identity;
mod keys;
mod load;
mod spelling;
mod strategies;
mod syntax;
mod timeouts;

use std::collections::HashSet;
use std::error::Error;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;

use self::config::Config;
use crate::table::printable;

#[derive(clap::Args)]
pub struct Args {
    /// One .properties, .yml or .env file for each consumer or application
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Check only with these profiles active, instead of with none and with each
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    profile: Vec<String>,
    /// The consumers are StickyrackConsumer, or come from the Spring Boot starter
    #[arg(long)]
    stickyrack_consumer: bool,
    /// How long a static member is away when it restarts
    #[arg(long, value_name = "MS")]
    restart_ms: Option<u32>,
    /// How long one record takes to process; may be a fraction
    #[arg(long, value_name = "MS", value_parser = positive)]
    record_ms: Option<f64>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|ms: &f64| ms.is_finite() && *ms > 0.0).ok_or("expected a number above 0")
}

#[derive(Serialize)]
struct Finding {
    file: String,
    /// None where the cause is a default, or a setting that is missing.
    line: Option<usize>,
    rule: &'static str,
    setting: String,
    cause: String,
    fix: String,
    /// The profiles or channels that it concerns, unless it concerns all in the file.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    only: Vec<String>,
}

/// Exits with 1 if there are findings. Every file is read before anything is printed.
pub fn run(args: &Args, out: &mut impl Write) -> Result<ExitCode, Box<dyn Error>> {
    // Overlapping globs name a file twice, and it must not clash with itself.
    let mut seen = HashSet::new();
    let paths = args.files.iter().filter(|&path| seen.insert(path.canonicalize().unwrap_or(path.clone())));
    let read = |path: &PathBuf| Config::read(path, &args.profile, args.stickyrack_consumer);
    let files = paths.map(read).collect::<Result<Vec<_>, _>>()?;
    let all: Vec<_> = files.iter().flatten().collect();

    let (mut findings, mut advice) = (Vec::new(), Vec::new());
    for configs in &files {
        let (mut found, mut advised) = (Vec::new(), Vec::new());
        for config in configs {
            found.extend(timeouts::check(config, args.restart_ms, args.record_ms)?);
            found.extend(strategies::check(config));
            found.extend(keys::check(config));
            found.extend(load::check(config));
            found.extend(identity::check(config, &all));
            advised.extend(timeouts::advise(config)?);
        }
        findings.extend(merge(found, configs.len()));
        advice.extend(merge(advised, configs.len()));
    }
    if args.json {
        let report = serde_json::json!({ "findings": findings, "advice": advice });
        writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?;
    } else {
        print(&findings, &advice, files.len(), out)?;
    }
    Ok(if findings.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// What several of a file's consumers share is told once.
fn merge(findings: Vec<Finding>, consumers: usize) -> Vec<Finding> {
    let mut merged = Vec::<Finding>::new();
    for finding in findings {
        match merged
            .iter_mut()
            .find(|it| (it.line, &it.cause, &it.fix) == (finding.line, &finding.cause, &finding.fix))
        {
            Some(same) => same.only.extend(finding.only),
            None => merged.push(finding),
        }
    }
    merged.iter_mut().filter(|it| it.only.len() == consumers).for_each(|it| it.only.clear());
    merged
}

fn print(
    findings: &[Finding],
    advice: &[Finding],
    files: usize,
    out: &mut impl Write,
) -> std::io::Result<()> {
    let labelled = findings.iter().map(|it| ("", it)).chain(advice.iter().map(|it| ("advice: ", it)));
    for (label, Finding { file, line, rule, cause, fix, only, .. }) in labelled {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        let only = if only.is_empty() { String::new() } else { format!(" ({})", only.join(", ")) };
        writeln!(out, "{}{line}: {label}{rule}{}", printable(file), printable(&only))?;
        writeln!(out, "  cause: {}\n  fix:   {}\n", printable(cause), printable(fix))?;
    }
    let plural = |count: usize| if count == 1 { "" } else { "s" };
    writeln!(out, "{} finding{} in {files} file{}", findings.len(), plural(findings.len()), plural(files))
}
