//! The parts of the command's pages. A page has no script and loads nothing.

use std::fmt::{self, Display, Formatter};

use crate::table::{Align, Table, grouped, printable};

/// Every name passes through here, in content and in quoted attributes alike.
pub struct Text<'a>(pub &'a str);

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

pub fn write_head(out: &mut Formatter, title: &str, command: &str) -> fmt::Result {
    let (title, style) = (Text(title), include_str!("page.css"));
    writeln!(out, "{HEAD}\n<title>{title}: stickyrack {command}</title>")?;
    writeln!(out, "<style>\n{style}</style>\n<h1>{title}</h1>")
}

pub fn write_table(out: &mut Formatter, table: &Table) -> fmt::Result {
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

/// Rows of bars on one scale, from 0 to `end`.
pub struct Chart {
    pub end: u64,
}

#[derive(Default)]
pub struct Bar<'a> {
    pub class: &'a str,
    pub from: u64,
    pub to: u64,
    /// Chooses its colour.
    pub member: Option<usize>,
    pub label: String,
    pub hint: String,
}

impl Chart {
    /// `height` is the least, in pixels.
    pub fn write_row<'a>(
        &self,
        out: &mut Formatter,
        label: &str,
        height: usize,
        bars: impl Iterator<Item = Bar<'a>>,
    ) -> fmt::Result {
        let label = Text(label);
        write!(out, r#"<div class="row"><div class="label" title="{label}">{label}</div>"#)?;
        write!(out, r#"<div class="track" style="min-height:{height}px">"#)?;
        let percent = |at: u64| 100.0 * at as f64 / self.end as f64;
        for bar in bars {
            let (left, width) = (percent(bar.from), percent(bar.to - bar.from));
            write!(out, r#"<span class="{}" style="left:{left:.3}%;width:{width:.3}%"#, bar.class)?;
            if let Some(member) = bar.member {
                // Neighbours get distant hues, and reds are left to the pauses.
                write!(out, ";--hue:{}", 35 + (175 + member * 107) % 280)?;
            }
            write!(out, r#"" title="{}">{}</span>"#, Text(&bar.hint), Text(&bar.label))?;
        }
        writeln!(out, "</div></div>")
    }

    /// A row of lines, each with its class, on a scale from 0 to `top`. A value holds until the next one.
    pub fn write_steps(
        &self,
        out: &mut Formatter,
        label: &str,
        top: f64,
        lines: &[(&str, Vec<(u64, f64)>)],
    ) -> fmt::Result {
        write!(out, r#"<div class="row"><div class="label plotted">{}</div>"#, Text(label))?;
        write!(out, r#"<svg class="plot" viewBox="0 0 1000 1000" preserveAspectRatio="none">"#)?;
        for (class, steps) in lines {
            write!(out, r#"<path class="{class}" d=""#)?;
            for (index, &(at, value)) in steps.iter().enumerate() {
                let (x, y) = (1000.0 * at as f64 / self.end as f64, 1000.0 * (1.0 - value / top));
                if index == 0 { write!(out, "M{x:.1} {y:.0}") } else { write!(out, "H{x:.1}V{y:.0}") }?;
            }
            write!(out, r#"{}"/>"#, if steps.is_empty() { "" } else { "H1000" })?;
        }
        writeln!(out, "</svg></div>")
    }

    /// The axis of a chart in milliseconds.
    pub fn write_seconds(&self, out: &mut Formatter) -> fmt::Result {
        let steps = (3..16).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
        let step = steps.into_iter().find(|step| self.end / step <= 12).unwrap_or(self.end);
        let ticks = (0..self.end.div_ceil(step)).map(move |index| Bar {
            class: "tick",
            from: index * step,
            to: (index + 1) * step,
            label: grouped(index * step / 1000),
            ..Bar::default()
        });
        self.write_row(out, "seconds", 0, ticks)
    }
}
