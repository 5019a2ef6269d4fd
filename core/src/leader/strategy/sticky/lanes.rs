//! Partitions counted by kind. A *lane* is the topics that a stage does not tell apart, and a *cell*
//! is a lane's partitions with one site, owner and home: those are interchangeable.

use std::ops::Range;

use super::Balance;
use crate::leader::problem::Problem;
use crate::model::buffers::{NONE, Table, footprint, hash_words};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Grain {
    /// A lane for each audience, which is all that locality and stickiness need.
    Audience,
    /// A lane for each topic, for spread. Topics of one partition, whose spread is the same
    /// wherever they go, still share their audience's.
    Topic,
}

#[derive(Clone)]
pub(super) struct Lane {
    pub audience: u32,
    pub size: i32,
    /// Whether it is one topic, whose spread counts.
    pub spreads: bool,
    pub cells: Range<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub site: u32,
    /// `NONE` also where balance rules the member out: then the claim is lost whatever happens.
    pub owner: u32,
    pub home: u32,
    pub count: i32,
}

#[derive(Default)]
pub(super) struct Lanes {
    /// In order of audience.
    pub lanes: Vec<Lane>,
    pub cells: Vec<Cell>,
    /// For each partition, its cell.
    pub cell_of: Vec<u32>,
    table: Table,
}
footprint!(Lanes: lanes, cells, cell_of, table);

impl Lanes {
    pub fn build(&mut self, problem: &Problem, balance: &Balance, grain: Grain) {
        self.lanes.clear();
        self.cells.clear();
        self.cell_of.resize(problem.order.partitions, NONE);
        for audience in 0..problem.audiences.len() as u32 {
            let topics = problem.audiences.topics[audience].iter().copied();
            let spreads =
                |&topic: &u32| grain == Grain::Topic && problem.order.topics[topic as usize].size > 1;
            self.add_lane(problem, balance, audience, false, topics.clone().filter(|topic| !spreads(topic)));
            for topic in topics.filter(spreads) {
                self.add_lane(problem, balance, audience, true, [topic].into_iter());
            }
        }
    }

    fn add_lane(
        &mut self,
        problem: &Problem,
        balance: &Balance,
        audience: u32,
        spreads: bool,
        topics: impl Iterator<Item = u32>,
    ) {
        let Self { cells, cell_of, table, .. } = self;
        let taker = |member: u32| {
            if member == NONE || balance.may_take(problem, audience, member) { member } else { NONE }
        };
        let (first, mut size) = (cells.len(), 0);
        for topic in topics.map(|topic| problem.order.topics[topic as usize]) {
            if size == 0 {
                table.clear();
            }
            size += topic.size as i32;
            for index in topic.partitions() {
                let site = problem.sites.of(index);
                let (owner, home) = (taker(problem.claims.owner(index)), taker(problem.claims.home(index)));
                let hash = hash_words(&[site ^ home.rotate_left(16), owner]);
                let is_match = |id: u32| {
                    let cell = &cells[first + id as usize];
                    (cell.site, cell.owner, cell.home) == (site, owner, home)
                };
                let id = table.find(hash, is_match).unwrap_or_else(|| {
                    cells.push(Cell { site, owner, home, count: 0 });
                    table.insert(hash)
                });
                cells[first + id as usize].count += 1;
                cell_of[index] = first as u32 + id;
            }
        }
        if size > 0 {
            self.lanes.push(Lane { audience, size, spreads, cells: first..cells.len() });
        }
    }
}
