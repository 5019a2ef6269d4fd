//! The watched timeline, drawn as the simulator draws its own.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::{self, Display, Formatter};

use super::changes::Change;
use super::clock;
use crate::describe::ask::Group;
use crate::html::{Bar, Chart, Text, write_head, write_table};
use crate::table::Align::Left;
use crate::table::{Table, ranges};

/// The page shows this much of the past, which bounds its size and our memory.
const WINDOW_MS: u64 = 3_600_000;

const LEGEND: &str = r#"<p class="legend"><span><i class="read"></i>assigned to the named member</span>
<span><i class="unowned"></i>nobody holds it</span>
<span><i class="rebalance"></i>a rebalance is running</span>
<span>Partitions with the same history share a row. Point at a bar for its times.</span></p>"#;

/// Values with the times from which they hold.
type History<T> = VecDeque<(u64, T)>;

#[derive(Default)]
struct Track {
    /// Each partition's member, by name.
    partitions: BTreeMap<(String, i32), History<Option<String>>>,
    is_rebalancing: History<bool>,
    /// Who came and went, in brief.
    events: History<String>,
    lines: History<String>,
}

pub struct Timeline {
    started_ms: u64,
    pub now_ms: u64,
    groups: BTreeMap<String, Track>,
}

fn note<T: PartialEq>(history: &mut History<T>, at_ms: u64, value: T) {
    if history.back().is_none_or(|last| last.1 != value) {
        history.push_back((at_ms, value));
    }
    while history.get(1).is_some_and(|next| next.0 + WINDOW_MS < at_ms) {
        history.pop_front();
    }
}

impl Timeline {
    pub fn new(started_ms: u64) -> Self {
        Self { started_ms, now_ms: started_ms, groups: BTreeMap::new() }
    }

    pub fn record(&mut self, change: &Change, group: Option<&Group>, is_first: bool) {
        let at_ms = if is_first { self.started_ms } else { change.time_ms };
        let track = self.groups.entry(change.group.clone()).or_default();
        note(&mut track.is_rebalancing, at_ms, !matches!(&*change.state, "Stable" | "Empty" | "Dead"));
        let members = group.iter().flat_map(|it| &it.members);
        let mut owners = BTreeMap::new();
        for member in members {
            owners.extend(
                member.partitions().map(|(topic, number)| ((topic.to_owned(), number), &member.name)),
            );
        }
        owners.keys().for_each(|place| _ = track.partitions.entry(place.clone()).or_default());
        let is_hidden = group.is_some_and(Group::is_hidden_by_rebalance);
        for (place, history) in &mut track.partitions {
            // While the coordinator hides the assignment, all that is known is who has left.
            let last = history.back().and_then(|it| it.1.as_ref());
            if !is_hidden || change.left.iter().any(|it| Some(&it.name) == last) {
                note(history, at_ms, owners.get(place).map(|&name| name.clone()));
            }
        }
        if is_first {
            return;
        }
        let left = change.left.iter().map(|it| format!("{} left", it.name));
        let events: Vec<_> =
            left.chain(change.joined.iter().map(|it| format!("{} joined", it.name))).collect();
        track.events.extend((!events.is_empty()).then(|| (at_ms, events.join(", "))));
        track.lines.extend(change.lines().into_iter().map(|line| (at_ms, line)));
        [&mut track.events, &mut track.lines]
            .into_iter()
            .for_each(|it| it.retain(|it| it.0 + WINDOW_MS >= at_ms));
    }

    fn start_ms(&self) -> u64 {
        self.started_ms.max(self.now_ms.saturating_sub(WINDOW_MS))
    }

    /// There is room to show how the last change ended.
    fn chart(&self) -> Chart {
        Chart { end: (self.now_ms.saturating_sub(self.start_ms()) * 9 / 8).max(1000) }
    }

    /// A bar for each value that `look` gives a class, a label and a colour.
    fn bars<'a, T>(
        &self,
        history: &'a History<T>,
        look: impl Fn(&'a T) -> Option<(&'static str, &'a str, Option<usize>)>,
    ) -> impl Iterator<Item = Bar<'static>> {
        let (start_ms, end) = (self.start_ms(), self.chart().end);
        let ends = history.iter().skip(1).map(|next| Some(next.0)).chain([None]);
        history.iter().zip(ends).filter_map(move |((from_ms, value), to_ms)| {
            let (class, label, member) = look(value)?;
            let (from, to) =
                (from_ms.saturating_sub(start_ms), to_ms.map_or(end, |it| it.saturating_sub(start_ms)));
            let hint = format!("{} from {}", if label.is_empty() { class } else { label }, clock(*from_ms));
            (from < to).then(|| Bar { class, from, to, member, label: label.into(), hint })
        })
    }

    fn write_track(&self, out: &mut Formatter, track: &Track) -> fmt::Result {
        let chart = self.chart();
        writeln!(out, r#"<div class="scroll"><div class="timeline">"#)?;
        chart.write_row(out, "events", 0, self.bars(&track.events, |it| Some(("event", it, None))))?;
        let rebalances = self.bars(&track.is_rebalancing, |it| it.then_some(("rebalance", "", None)));
        chart.write_row(out, "rebalances", 0, rebalances)?;
        let (mut rows, mut colours) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        for ((topic, number), history) in &track.partitions {
            rows.entry((history, topic)).or_default().push(*number);
            for name in history.iter().filter_map(|it| it.1.as_ref()) {
                let next = colours.len();
                colours.entry(name).or_insert(next);
            }
        }
        for ((history, topic), numbers) in rows {
            let bars = self.bars(history, |owner| match owner {
                Some(name) => Some(("read", name, Some(colours[name]))),
                None => Some(("unowned", "", None)),
            });
            let height = 400 * numbers.len() / track.partitions.len().max(24);
            chart.write_row(out, &format!("{topic} {}", ranges(&numbers)), height, bars)?;
        }
        chart.write_seconds(out)?;
        writeln!(out, "</div></div>")
    }
}

impl Display for Timeline {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write_head(
            out,
            &format!("Watched from {} to {}", clock(self.start_ms()), clock(self.now_ms)),
            "describe",
        )?;
        writeln!(out, "{LEGEND}")?;
        for (id, track) in
            self.groups.iter().filter(|(_, it)| !it.partitions.is_empty() || !it.lines.is_empty())
        {
            writeln!(out, "<section><h2>{}</h2>", Text(id))?;
            self.write_track(out, track)?;
            let mut table = Table::new(&[("time", Left), ("change", Left)]);
            track.lines.iter().for_each(|(at_ms, line)| table.row(&[&clock(*at_ms), line]));
            let open = if track.lines.len() <= 24 { " open" } else { "" };
            write!(out, "<details{open}><summary>Changes</summary>")?;
            write_table(out, &table)?;
            writeln!(out, "</details></section>")?;
        }
        writeln!(out, "</html>")
    }
}
