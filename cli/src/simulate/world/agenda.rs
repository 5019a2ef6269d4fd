//! What is to happen, by time and then in the order in which it was planned.

use std::collections::BTreeMap;

use crate::simulate::broker::{Letter, Response, Sender};

pub enum Step {
    Event(usize),
    /// The start of a member's next process, unless a later event has overruled it.
    Start(usize),
    /// Of a process.
    Wake(usize),
    /// A sleeping process has more to do than to beat.
    Rouse(usize),
    Request(Letter),
    Response(Sender, Response),
    Look,
    /// The traffic's noise is drawn afresh.
    Window,
    /// Of an event that scales loads for a time.
    LoadEnds(usize),
    /// Of the busiest member.
    Sample,
}

/// A step's place. `time` and `number` alone would give the same order, but for a sleeper's steps:
/// they are planned late, and `causes` gives them the places that they would have had.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    pub time: u64,
    /// The times of the step that planned it, of the one that planned that, and so on.
    pub causes: [u64; 3],
    pub number: u64,
}

#[derive(Default)]
pub struct Agenda {
    steps: BTreeMap<Turn, Step>,
    numbers: u64,
}

impl Agenda {
    pub fn new_number(&mut self) -> u64 {
        self.numbers += 1;
        self.numbers
    }

    pub fn insert(&mut self, turn: Turn, step: Step) {
        self.steps.insert(turn, step);
    }

    pub fn next_time(&self) -> Option<u64> {
        self.steps.first_key_value().map(|(turn, _)| turn.time)
    }

    pub fn pop(&mut self) -> Option<(Turn, Step)> {
        self.steps.pop_first()
    }

    pub fn pop_before(&mut self, turn: Turn) -> Option<(Turn, Step)> {
        self.steps.first_entry().filter(|first| *first.key() < turn).map(|first| first.remove_entry())
    }
}
