//! `stickyrack check`: finds the settings in consumers' .properties files that cause rebalances.

mod config;
mod identity;
mod strategies;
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
    /// One .properties file for each consumer
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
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
    setting: &'static str,
    cause: String,
    fix: String,
}

/// Exits with 1 if there are findings. Every file is read before anything is printed.
pub fn run(args: &Args, out: &mut impl Write) -> Result<ExitCode, Box<dyn Error>> {
    // Overlapping globs name a file twice, and it must not clash with itself.
    let mut seen = HashSet::new();
    let paths = args.files.iter().filter(|&path| seen.insert(path.canonicalize().unwrap_or(path.clone())));
    let configs = paths.map(|path| Config::read(path)).collect::<Result<Vec<_>, _>>()?;

    let (mut findings, mut advice) = (Vec::new(), Vec::new());
    for config in &configs {
        findings.extend(timeouts::check(config, args.restart_ms, args.record_ms)?);
        advice.extend(timeouts::advise(config)?);
        findings.extend(strategies::check(config));
        findings.extend(identity::check(config, &configs));
    }
    if args.json {
        let report = serde_json::json!({ "findings": findings, "advice": advice });
        writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?;
    } else {
        print(&findings, &advice, configs.len(), out)?;
    }
    Ok(if findings.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn print(
    findings: &[Finding],
    advice: &[Finding],
    files: usize,
    out: &mut impl Write,
) -> std::io::Result<()> {
    let labelled = findings.iter().map(|it| ("", it)).chain(advice.iter().map(|it| ("advice: ", it)));
    for (label, Finding { file, line, rule, cause, fix, .. }) in labelled {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        writeln!(out, "{}{line}: {label}{rule}", printable(file))?;
        writeln!(out, "  cause: {}\n  fix:   {}\n", printable(cause), printable(fix))?;
    }
    let plural = |count: usize| if count == 1 { "" } else { "s" };
    writeln!(out, "{} finding{} in {files} file{}", findings.len(), plural(findings.len()), plural(files))
}
