//! Text for a terminal.

use std::fmt::{self, Display};

use tabular::Row;

/// Whether it could give a terminal an order, break a line or reorder one.
pub fn steers_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out whatever in `text` could steer a terminal.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if steers_terminal(c) {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

/// A number with its thousands apart: 1,234,567.
pub fn grouped(number: impl Display) -> String {
    let digits = number.to_string();
    let mut out = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            out.push(',');
        }
        out.push(digit);
    }
    out
}

/// Sorted numbers as "0-3, 7".
pub fn ranges(numbers: &[i32]) -> String {
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(", ")
}

/// A list of partitions is cut short after this many characters.
const WIDEST_LIST: usize = 60;

/// Topics with their sorted numbers, as "audit 2; orders 0-1, 4".
pub fn partition_list(topics: impl IntoIterator<Item = (impl Display, impl AsRef<[i32]>)>) -> String {
    let topics = topics.into_iter().take(WIDEST_LIST);
    let topics: Vec<_> =
        topics.map(|(name, numbers)| format!("{name} {}", ranges(numbers.as_ref()))).collect();
    let list = topics.join("; ");
    match list.char_indices().nth(WIDEST_LIST) {
        Some((cut, _)) => format!("{}...", &list[..cut]),
        None => list,
    }
}

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

/// Rows under a heading. Cells are made printable on their way in.
pub struct Table {
    aligns: Vec<Align>,
    rows: Vec<Vec<String>>,
}

/// One longer cell overflows its column, and does not widen every row.
const WIDEST_COLUMN: usize = 100;

impl Table {
    pub fn new(columns: &[(&str, Align)]) -> Self {
        Self {
            aligns: columns.iter().map(|column| column.1).collect(),
            rows: vec![columns.iter().map(|column| column.0.to_owned()).collect()],
        }
    }

    pub fn row(&mut self, cells: &[&dyn Display]) {
        let cells = cells.iter().map(|cell| printable(&cell.to_string()));
        self.rows.push(cells.collect());
    }

    /// Leaves out the columns under these headings.
    pub fn without(mut self, headings: &[&str]) -> Self {
        while let Some(column) = self.rows[0].iter().position(|it| headings.contains(&&**it)) {
            self.aligns.remove(column);
            self.rows.iter_mut().for_each(|row| drop(row.remove(column)));
        }
        self
    }

    /// The heading, then the rows.
    pub fn rows(&self) -> impl Iterator<Item = impl Iterator<Item = (&str, Align)>> {
        let aligns = || self.aligns.iter().copied();
        self.rows.iter().map(move |row| row.iter().map(String::as_str).zip(aligns()))
    }
}

impl Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let columns = self.aligns.iter().map(|align| match align {
            Align::Left => "{:<}",
            Align::Right => "{:>}",
        });
        let mut table = tabular::Table::new(&Vec::from_iter(columns).join("  "));
        for row in &self.rows {
            table.add_row(row.iter().fold(Row::new(), |row, cell| match cell.chars().nth(WIDEST_COLUMN) {
                Some(_) => row.with_custom_width_cell(cell, WIDEST_COLUMN),
                None => row.with_cell(cell),
            }));
        }
        table.to_string().lines().try_for_each(|line| writeln!(out, "{}", line.trim_end()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_the_width_that_a_terminal_gives_their_text() {
        let mut table = Table::new(&[("name", Align::Left), ("n", Align::Right), ("note", Align::Left)]);
        table.row(&[&"注文係", &10, &""]);
        assert_eq!(table.to_string(), "name     n  note\n注文係  10\n");
    }
}
