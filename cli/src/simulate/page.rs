//! The timeline as one HTML page. It has no script and loads nothing.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use super::outcome::{Outcome, seconds, summary};
use super::ownership::{History, State};
use super::scenario::Scenario;
use crate::table::{Align, Table, grouped, printable, ranges};

pub struct Page<'a> {
    pub title: &'a str,
    pub scenario: &'a Scenario,
    pub outcomes: &'a [Outcome],
}

/// Every name passes through here, in content and in quoted attributes alike.
struct Text<'a>(&'a str);

impl Display for Text<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        printable(self.0).chars().try_for_each(|c| match c {
            '&' | '<' | '>' | '"' | '\'' => write!(out, "&#{};", u32::from(c)),
            _ => write!(out, "{c}"),
        })
    }
}

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"#;

const LEGEND: &str = r#"<p class="legend"><span><i class="read"></i>read by the named member</span>
<span><i class="stalled"></i>paused: its member is not reading</span>
<span><i class="unowned"></i>paused: nobody holds it</span>
<span><i class="rebalance"></i>a rebalance is running</span>
<span>Partitions with the same history share a row. Point at a bar for its times.</span></p>"#;

impl Display for Page<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let (title, style) = (Text(self.title), include_str!("page.css"));
        writeln!(out, "{HEAD}\n<title>{title}: stickyrack simulate</title>")?;
        writeln!(out, "<style>\n{style}</style>\n<h1>{title}</h1>")?;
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

fn write_table(out: &mut Formatter, table: &Table) -> fmt::Result {
    write!(out, r#"<div class="scroll"><table>"#)?;
    for (index, row) in table.rows().enumerate() {
        let tag = if index == 0 { "th" } else { "td" };
        write!(out, "\n<tr>")?;
        for (cell, align) in row {
            let class = match align {
                Align::Left => "",
                Align::Right => r#" class="number""#,
            };
            write!(out, "<{tag}{class}>{}</{tag}>", Text(cell))?;
        }
    }
    writeln!(out, "</table></div>")
}

struct Timeline<'a> {
    scenario: &'a Scenario,
    end_ms: u64,
}

/// One bar of a row.
#[derive(Default)]
struct Bar<'a> {
    class: &'a str,
    from_ms: u64,
    to_ms: u64,
    member: Option<usize>,
    label: String,
    hint: String,
}

impl Timeline<'_> {
    fn write(&self, out: &mut Formatter, outcome: &Outcome) -> fmt::Result {
        writeln!(out, r#"<div class="scroll"><div class="timeline">"#)?;
        self.write_row(out, "events", 0, self.events())?;
        let rebalances = outcome.generations.iter().map(|it| Bar {
            class: "rebalance",
            from_ms: it.started_ms,
            to_ms: it.ended_ms,
            hint: format!("generation {}, {}", it.generation, span(it.started_ms, it.ended_ms)),
            ..Bar::default()
        });
        self.write_row(out, "rebalances", 0, rebalances)?;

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
            self.write_row(out, &label, height, self.bars(history))?;
        }
        self.write_row(out, "seconds", 0, self.ticks())?;
        writeln!(out, "</div></div>")
    }

    fn write_row<'a>(
        &self,
        out: &mut Formatter,
        label: &str,
        height: usize,
        bars: impl Iterator<Item = Bar<'a>>,
    ) -> fmt::Result {
        let label = Text(label);
        write!(out, r#"<div class="row"><div class="label" title="{label}">{label}</div>"#)?;
        write!(out, r#"<div class="track" style="min-height:{height}px">"#)?;
        let percent = |ms: u64| 100.0 * ms as f64 / self.end_ms as f64;
        for bar in bars {
            let (left, width) = (percent(bar.from_ms), percent(bar.to_ms - bar.from_ms));
            write!(out, r#"<span class="{}" style="left:{left:.3}%;width:{width:.3}%"#, bar.class)?;
            if let Some(member) = bar.member {
                // Neighbours get distant hues, and reds are left to the pauses.
                write!(out, ";--hue:{}", 35 + (175 + member * 107) % 280)?;
            }
            write!(out, r#"" title="{}">{}</span>"#, Text(&bar.hint), Text(&bar.label))?;
        }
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
                from_ms,
                to_ms,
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
                from_ms,
                to_ms,
                member: None,
                hint: format!("{label}, at {} s", seconds(from_ms)),
                label,
            }
        })
    }

    fn ticks(&self) -> impl Iterator<Item = Bar<'_>> {
        let steps = (3..16).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
        let step = steps.into_iter().find(|step| self.end_ms / step <= 12).unwrap_or(self.end_ms);
        (0..self.end_ms.div_ceil(step)).map(move |index| Bar {
            class: "tick",
            from_ms: index * step,
            to_ms: (index + 1) * step,
            label: grouped(index * step / 1000),
            ..Bar::default()
        })
    }
}

fn span(from_ms: u64, to_ms: u64) -> String {
    format!("{} to {} s", seconds(from_ms), seconds(to_ms))
}
