//! The groups as one page.

use std::fmt::{self, Display, Formatter};

use super::tables;
use crate::describe::reads::Reads;
use crate::describe::report::{GroupReport, MemberReport, Report};
use crate::html::{Bar, Chart, Text, write_head, write_table};
use crate::load::amount;

pub struct GroupsPage<'a>(pub &'a Report<'a>);

const LEGEND: &str = r#"<p class="legend"><span><i class="local"></i>read within the member's zone</span>
<span><i class="crossing"></i>read across zones</span>
<span><i class="unplaced"></i>a rack is not known</span>
<span><i class="unowned"></i>nobody holds it</span>
<span>A bar's length is its number of partitions, or its load.</span></p>"#;

impl Display for GroupsPage<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self(report) = self;
        write_head(
            out,
            if let [group] = &report.groups[..] { group.id } else { "Consumer groups" },
            "describe",
        )?;
        write_table(out, &tables::overview(report))?;
        tables::footnotes(report).iter().try_for_each(|line| writeln!(out, "<p>{}</p>", Text(line)))?;
        writeln!(out, "{LEGEND}")?;
        report.groups.iter().filter(|it| !it.members.is_empty()).try_for_each(|it| write_group(out, it))?;
        writeln!(out, "</html>")
    }
}

fn write_group(out: &mut Formatter, group: &GroupReport) -> fmt::Result {
    writeln!(out, "<section><h2>{}</h2><p>{}</p>", Text(group.id), Text(&tables::headline(group)))?;
    for finding in &group.findings {
        writeln!(out, r#"<p class="warning">{}</p>"#, Text(&finding.message))?;
    }
    let unowned = group.unowned.unwrap_or(0);
    let sizes =
        group.members.iter().flat_map(|it| [it.reads, it.best_reads]).flatten().map(|it| it.partitions);
    let chart = Chart { end: sizes.chain([unowned, 1]).max().unwrap_or(1) as u64 };
    write!(out, r#"<div class="pair">"#)?;
    if group.reads.is_some() {
        write_side(out, "Now", &chart, group, |it| it.reads, unowned)?;
    }
    if group.best_reads.is_some() {
        write_side(out, "At best", &chart, group, |it| it.best_reads, 0)?;
    }
    writeln!(out, "</div>")?;
    write_loads(out, group)?;
    if let Some(comparison) = tables::comparison(group) {
        write_table(out, &comparison)?;
        writeln!(out, "<p>{}</p>", Text(&tables::verdict(group)))?;
        tables::load_verdict(group).iter().try_for_each(|line| writeln!(out, "<p>{}</p>", Text(line)))?;
    }
    tables::details(group).iter().try_for_each(|table| write_table(out, table))?;
    if !group.moves.is_empty() {
        write!(out, "<details><summary>The moves</summary>")?;
        write_table(out, &tables::moves(group, usize::MAX))?;
        write!(out, "</details>")?;
    }
    writeln!(out, "</section>")
}

fn write_side(
    out: &mut Formatter,
    heading: &str,
    chart: &Chart,
    group: &GroupReport,
    reads_of: fn(&MemberReport) -> Option<Reads>,
    unowned: usize,
) -> fmt::Result {
    writeln!(out, r#"<div class="side"><h3>{heading}</h3>"#)?;
    let mut members: Vec<_> = group.members.iter().filter_map(|it| Some((it, reads_of(it)?))).collect();
    members.sort_by_key(|(member, _)| (member.rack, member.host));
    for (member, Reads { partitions, local, cross_zone, .. }) in members {
        let parts =
            [("local", local), ("crossing", cross_zone), ("unplaced", partitions - local - cross_zone)];
        chart.write_row(out, &label(member), 0, stacked(&parts))?;
    }
    if unowned > 0 {
        chart.write_row(out, "nobody", 0, stacked(&[("unowned", unowned)]))?;
    }
    writeln!(out, "</div>")
}

fn write_loads(out: &mut Formatter, group: &GroupReport) -> fmt::Result {
    if group.by_load.is_none() {
        return Ok(());
    }
    let mut members = Vec::from_iter(&group.members);
    members.sort_by_key(|it| (it.rack, it.host));
    let sides = |it: &MemberReport| [it.reads, it.by_load_reads];
    let most = members.iter().flat_map(|it| sides(it)).filter_map(|it| it?.load).fold(0.0, f64::max);
    let chart = Chart { end: 100_000 };
    let scaled = |load: f64| (load / most * chart.end as f64) as u64;
    write!(out, r#"<div class="pair">"#)?;
    for (side, heading) in ["Load now", "Under balance=load"].into_iter().enumerate() {
        writeln!(out, r#"<div class="side loads"><h3>{heading}</h3>"#)?;
        for member in &members {
            let parts = match sides(member)[side].and_then(|it| Some((it.load?, it.cross_zone_load))) {
                Some((all, Some(across))) => {
                    vec![("local", 0.0, all - across), ("crossing", all - across, all)]
                }
                Some((all, None)) => vec![("unplaced", 0.0, all)],
                None => Vec::new(),
            };
            let bars = parts.into_iter().filter(|it| it.1 < it.2).map(|(class, from, to)| Bar {
                class,
                from: scaled(from),
                to: scaled(to),
                label: amount(to - from),
                hint: format!("a load of {} {class}", amount(to - from)),
                member: None,
            });
            chart.write_row(out, &label(member), 0, bars)?;
        }
        writeln!(out, "</div>")?;
    }
    writeln!(out, "</div>")
}

fn label(member: &MemberReport) -> String {
    member.rack.map_or(member.name.into(), |rack| format!("{} ({rack})", member.name))
}

fn stacked(parts: &[(&'static str, usize)]) -> impl Iterator<Item = Bar<'static>> {
    parts.iter().filter(|it| it.1 > 0).scan(0, |end, &(class, count)| {
        let from = std::mem::replace(end, *end + count as u64);
        Some(Bar {
            class,
            from,
            to: *end,
            label: count.to_string(),
            hint: format!("{count} {class}"),
            member: None,
        })
    })
}
