//! The timeline as one HTML page.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use super::outcome::{Outcome, seconds, summary};
use super::ownership::{History, State};
use super::scenario::Scenario;
use crate::html::{Bar, Chart, Text, write_head, write_table};
use crate::table::ranges;

pub struct Page<'a> {
    pub title: &'a str,
    pub scenario: &'a Scenario,
    pub outcomes: &'a [Outcome],
}

const LEGEND: &str = r#"<p class="legend"><span><i class="read"></i>read by the named member</span>
<span><i class="stalled"></i>paused: its member is not reading</span>
<span><i class="unowned"></i>paused: nobody holds it</span>
<span><i class="rebalance"></i>a rebalance is running</span>
<span>Partitions with the same history share a row. Point at a bar for its times.</span></p>"#;

impl Display for Page<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write_head(out, self.title, "simulate")?;
        write_table(out, &summary(self.outcomes))?;
        writeln!(out, "{LEGEND}")?;
        // One scale for all runs, with room to show how each one ends.
        let longest = self.outcomes.iter().map(|it| it.duration_ms).max();
        let timeline = Timeline { scenario: self.scenario, end_ms: (longest.unwrap_or(0) * 9 / 8).max(1000) };
        for outcome in self.outcomes {
            writeln!(out, "<section><h2>{}</h2>", outcome.title())?;
            for warning in &outcome.warnings {
                writeln!(out, r#"<p class="warning">{}</p>"#, Text(warning))?;
            }
            timeline.write(out, outcome)?;
            if outcome.rebalances > 0 {
                let open = if outcome.rebalances <= 12 { " open" } else { "" };
                write!(out, "<details{open}><summary>Rebalances and their causes</summary>")?;
                write_table(out, &outcome.causes())?;
                write!(out, "</details>")?;
            }
            writeln!(out, "</section>")?;
        }
        writeln!(out, "</html>")
    }
}

struct Timeline<'a> {
    scenario: &'a Scenario,
    end_ms: u64,
}

impl Timeline<'_> {
    fn write(&self, out: &mut Formatter, outcome: &Outcome) -> fmt::Result {
        let chart = Chart { end: self.end_ms };
        writeln!(out, r#"<div class="scroll"><div class="timeline">"#)?;
        chart.write_row(out, "events", 0, self.events())?;
        let rebalances = outcome.generations.iter().map(|it| Bar {
            class: "rebalance",
            from: it.started_ms,
            to: it.ended_ms,
            hint: format!("generation {}, {}", it.generation, span(it.started_ms, it.ended_ms)),
            ..Bar::default()
        });
        chart.write_row(out, "rebalances", 0, rebalances)?;

        let mut rows: BTreeMap<(&History, usize), Vec<i32>> = BTreeMap::new();
        for ((topic, partition), history) in &outcome.timeline {
            if history.iter().any(|it| it.1 != State::Unwanted) {
                rows.entry((history, *topic)).or_default().push(*partition);
            }
        }
        for ((history, topic), partitions) in rows {
            let label = format!("{} {}", self.scenario.topics[topic].name, ranges(&partitions));
            // A row's height shows its share of the partitions.
            let height = 400 * partitions.len() / outcome.timeline.len().max(24);
            chart.write_row(out, &label, height, self.bars(history))?;
        }
        chart.write_seconds(out)?;
        writeln!(out, "</div></div>")
    }

    fn bars(&self, history: &History) -> impl Iterator<Item = Bar<'_>> {
        let ends = history.iter().skip(1).map(|next| next.0).chain([self.end_ms]);
        history.iter().zip(ends).filter_map(|(&(from_ms, state), to_ms)| {
            let (class, member, what) = match state {
                State::Unwanted => return None,
                State::Unowned => ("unowned", None, "nobody holds it"),
                State::Stalled(member) => ("stalled", Some(member), " is not reading"),
                State::Read(member) => ("read", Some(member), " reads it"),
            };
            let name = member.map_or("", |member| &self.scenario.names[member]);
            Some(Bar {
                class,
                from: from_ms,
                to: to_ms,
                member,
                label: if class == "read" { name.into() } else { String::new() },
                hint: format!("{name}{what}, {}", span(from_ms, to_ms)),
            })
        })
    }

    /// Each event's label has the room up to the next one.
    fn events(&self) -> impl Iterator<Item = Bar<'_>> {
        let moments = || self.scenario.events.chunk_by(|a, b| a.at_ms == b.at_ms);
        let ends = moments().skip(1).map(|next| next[0].at_ms).chain([self.end_ms]);
        moments().zip(ends).map(|(events, to_ms)| {
            let labels: Vec<_> = events.iter().map(|it| self.scenario.describe(it)).collect();
            let (from_ms, label) = (events[0].at_ms, labels.join(", "));
            Bar {
                class: "event",
                from: from_ms,
                to: to_ms,
                member: None,
                hint: format!("{label}, at {} s", seconds(from_ms)),
                label,
            }
        })
    }
}

fn span(from_ms: u64, to_ms: u64) -> String {
    format!("{} to {} s", seconds(from_ms), seconds(to_ms))
}
