//! The timeline as one HTML page.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use super::outcome::{LoadSample, Outcome, seconds, summary};
use super::ownership::{History, State};
use super::scenario::Scenario;
use crate::html::{Bar, Chart, Text, write_head, write_table};
use crate::load::amount;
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

const LOAD_LEGEND: &str = r#"<p class="legend"><span><i class="peak"></i>the busiest member's load</span>
<span><i class="yardstick"></i>the yardstick: what it need be</span></p>"#;

impl Display for Page<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write_head(out, self.title, "simulate")?;
        write_table(out, &summary(self.outcomes))?;
        writeln!(out, "{LEGEND}")?;
        if self.scenario.has_loads {
            writeln!(out, "{LOAD_LEGEND}")?;
        }
        // One scale for all runs, with room to show how each one ends.
        let longest = self.outcomes.iter().map(|it| it.duration_ms).max();
        let samples = self.outcomes.iter().flat_map(|it| &it.load).flat_map(|it| &it.samples);
        let top_load = samples.map(|it| it.score.busiest.max(it.score.yardstick)).fold(1.0, f64::max) * 1.05;
        let timeline =
            Timeline { scenario: self.scenario, top_load, end_ms: (longest.unwrap_or(0) * 9 / 8).max(1000) };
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
    top_load: f64,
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
        if let Some(loads) = &outcome.load {
            self.write_loads(out, &chart, &loads.samples)?;
        }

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

    fn write_loads(&self, out: &mut Formatter, chart: &Chart, samples: &[LoadSample]) -> fmt::Result {
        let line = |of: fn(&LoadSample) -> f64| samples.iter().map(|it| (it.at_ms, of(it))).collect();
        let lines = [("yardstick", line(|it| it.score.yardstick)), ("peak", line(|it| it.score.busiest))];
        chart.write_steps(
            out,
            &format!("load, from 0 to {}", amount(self.top_load)),
            self.top_load,
            &lines,
        )?;
        let spells = || samples.chunk_by(|a, b| a.seat == b.seat);
        let ends = spells().skip(1).map(|next| next[0].at_ms).chain([self.end_ms]);
        let bars = spells().zip(ends).filter_map(|(spell, to_ms)| {
            let LoadSample { at_ms, seat, member, .. } = &spell[0];
            let (label, most) =
                (member.clone()?, spell.iter().map(|it| it.score.busiest).fold(0.0, f64::max));
            let hint =
                format!("{label} is the busiest, with up to {}, {}", amount(most), span(*at_ms, to_ms));
            Some(Bar { class: "busiest", from: *at_ms, to: to_ms.max(*at_ms), member: *seat, label, hint })
        });
        chart.write_row(out, "busiest member", 0, bars)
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
