//! `--watch`: the groups again and again, and what changed in between.

mod changes;
mod page;

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::io::Write;
use std::process::ExitCode;
use std::thread::sleep;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use changes::Tracker;
use page::Timeline;

use super::ask::{self, Brokers, Trouble};
use super::{Args, show, write_file};
use crate::table::printable;

/// The pause between two looks. It is longer where a look takes long, to spare a large cluster.
const PAUSE: Duration = Duration::from_millis(250);
/// A page whose groups are quiet is written again this often, so that its bars grow.
const REDRAW_MS: u64 = 5000;

fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

/// The time of day in UTC.
fn clock(ms: u64) -> String {
    let seconds = ms / 1000;
    format!("{:02}:{:02}:{:02}Z", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60)
}

pub fn run(args: &Args, mut brokers: Brokers, out: &mut impl Write) -> Result<ExitCode, Box<dyn Error>> {
    let mut trackers = BTreeMap::<String, Tracker>::new();
    let mut timeline = Timeline::new(now_ms());
    let (mut told, mut drawn_ms, mut is_first) = (BTreeSet::new(), 0, true);
    loop {
        let began = std::time::Instant::now();
        let (groups, troubles) = ask::groups(&brokers, &args.group);
        let (at_ms, took) = (now_ms(), began.elapsed());
        let is_hopeless = |it: &Trouble| matches!(it, Trouble::Refused(_) | Trouble::Lasting(_));
        if let Some(trouble) = troubles.iter().find(|it| is_first && groups.is_empty() && is_hopeless(it)) {
            return Err(trouble.to_string().into());
        }
        // A group that could not be asked about has not changed, for all that we know.
        let is_whole = troubles.iter().all(|it| matches!(it, Trouble::Missing(_) | Trouble::Refused(_)));
        let mut present: BTreeMap<_, _> = groups.iter().map(|it| (it.id.clone(), Some(it))).collect();
        trackers.keys().filter(|_| is_whole).for_each(|id| _ = present.entry(id.clone()).or_default());

        let mut is_due = at_ms.abs_diff(drawn_ms) >= REDRAW_MS;
        for (id, group) in present {
            let tracker = trackers.entry(id.clone()).or_default();
            let Some(change) = tracker.update(&id, group, at_ms) else { continue };
            if args.html.is_some() {
                timeline.record(&change, group, is_first);
                is_due = true;
            }
            match (is_first, args.json) {
                (true, _) => {}
                (_, true) => writeln!(out, "{}", show::json(&change)?)?,
                (_, false) => change
                    .lines()
                    .iter()
                    .try_for_each(|it| writeln!(out, "{} {}", clock(at_ms), printable(it)))?,
            }
            if group.is_none() {
                trackers.remove(&id);
            }
        }
        if let Some(path) = args.html.as_ref().filter(|_| is_due) {
            timeline.now_ms = at_ms;
            replace_file(path, &timeline.to_string())?;
            drawn_ms = at_ms;
        }
        out.flush()?;

        let now_told: BTreeSet<_> = troubles.iter().map(Trouble::to_string).collect();
        now_told.difference(&told).for_each(|it| eprintln!("{} {}", clock(at_ms), printable(it)));
        told = now_told;
        if std::mem::take(&mut is_first) {
            let members: usize = groups.iter().map(|it| it.members.len()).sum();
            eprintln!("{} watching (groups: {}, members: {members})", clock(at_ms), groups.len());
        }
        sleep((took * 2).clamp(PAUSE, 8 * PAUSE));
        // A failure here shows in the next look. Only a fresh list has a new broker's groups.
        if !is_whole || args.group.is_empty() {
            let _ = brokers.refresh();
        }
    }
}

/// The command ends by a signal, which must not find half a page.
fn replace_file(path: &std::path::Path, text: &str) -> Result<(), String> {
    if path.symlink_metadata().is_ok_and(|it| !it.is_file()) {
        return write_file(path, text);
    }
    let draft = path.with_added_extension("part");
    write_file(&draft, text)?;
    std::fs::rename(draft, path).map_err(|error| format!("{}: {error}", path.display()))
}
