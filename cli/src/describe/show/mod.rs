//! The forms of output. Names come from other people's clients, so each form keeps them text.

mod page;
mod tables;

use std::io::{self, Write};

pub use page::GroupsPage;
use serde::Serialize;

use super::report::{GroupReport, Report};
use crate::table::printable;

/// JSON that is safe on a terminal too: it escapes all that `printable` would.
pub fn json(value: &impl Serialize) -> serde_json::Result<String> {
    let mut out = String::new();
    for c in serde_json::to_string(value)?.chars() {
        if crate::table::steers_terminal(c) {
            out += &format!("\\u{:04x}", u32::from(c))
        } else {
            out.push(c)
        }
    }
    Ok(out)
}

pub fn print(report: &Report, is_full: bool, out: &mut impl Write) -> io::Result<()> {
    if is_full {
        report.groups.iter().try_for_each(|group| print_group(group, out))?;
    } else if report.groups.is_empty() {
        writeln!(out, "no consumer groups, or none that this login may describe")?;
    } else {
        writeln!(out, "{}", tables::overview(report))?;
    }
    tables::footnotes(report).iter().try_for_each(|line| writeln!(out, "{}", printable(line)))
}

fn print_group(group: &GroupReport, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{}: {}\n", printable(group.id), printable(&tables::headline(group)))?;
    tables::details(group).iter().try_for_each(|table| writeln!(out, "{table}"))?;
    for finding in &group.findings {
        writeln!(out, "warning: {}", printable(&finding.message))?;
    }
    if !group.findings.is_empty() {
        writeln!(out)?;
    }
    if let Some(comparison) = tables::comparison(group) {
        writeln!(out, "{comparison}\n{}", tables::verdict(group))?;
        tables::load_verdict(group).iter().try_for_each(|line| writeln!(out, "{line}"))?;
        writeln!(out)?;
    }
    if !group.moves.is_empty() {
        writeln!(out, "{}", tables::moves(group, 20))?;
    }
    Ok(())
}
