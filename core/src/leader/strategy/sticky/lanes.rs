//! Partitions counted by kind. A *kind* is an audience's partitions with one site, owner and home:
//! those are interchangeable. A *lane* is the topics that a stage does not tell apart, and a *cell*
//! is a lane's partitions of one kind.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::Balance;
use crate::leader::problem::{Problem, Topic};
use crate::model::buffers::{NONE, Rows, footprint, refill};

const ROOM_FOR_OTHERS: usize = 800;

#[derive(Clone)]
pub(super) struct Lane {
    pub audience: u32,
    pub size: i32,
    /// Whether it is one topic, whose spread counts.
    pub spreads: bool,
    pub cells: Range<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Kind {
    pub site: u32,
    /// `NONE` also where balance rules the member out: then the claim is lost whatever happens.
    pub owner: u32,
    pub home: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Cell {
    /// Its place among the audience's kinds.
    pub kind: u32,
    pub count: i32,
}

#[derive(Default)]
pub(super) struct Lanes {
    /// In order of audience.
    pub lanes: Vec<Lane>,
    /// By audience.
    pub kinds: Rows<Kind>,
    pub cells: Vec<Cell>,
    /// For each partition, its cell.
    pub cell_of: Vec<u32>,
    /// The latest cell, or `NONE`: of each site and holder, and after a split of each kind.
    latest: Vec<u32>,
    /// The cells that `latest` has no room for.
    others: HashTable<(Kind, u32)>,
}
footprint!(Lanes: lanes, kinds, cells, cell_of, latest, others);

/// Whether `cell` is `first` or a later one, and not `NONE`.
#[inline]
fn is_from(first: usize, cell: u32) -> bool {
    cell as i32 >= first as i32
}

impl Lanes {
    /// Makes a lane of each audience, which is all that locality and stickiness need.
    pub fn build(&mut self, problem: &Problem, balance: &Balance) {
        let Problem { order, audiences, sites, claims, .. } = problem;
        let Self { lanes, kinds, cells, cell_of, latest, others } = self;
        let members = problem.member_count();
        lanes.clear();
        kinds.clear();
        cells.clear();
        others.clear();
        // A group that needs none of them must leave room for a smaller one that does.
        others.reserve(order.partitions.min(ROOM_FOR_OTHERS), |it| hash(it.0));
        cell_of.resize(order.partitions, NONE);
        refill(latest, (sites.len().saturating_mul(members + 1)).min(order.partitions + members), NONE);
        for audience in 0..audiences.len() as u32 {
            // Clearing takes time by capacity, so a few earlier lanes' cells are left to be overwritten.
            if others.len() > others.capacity() / 16 {
                others.clear();
            }
            let taker = |member: u32| {
                if balance.is_one_basin() || member == NONE || balance.may_take(problem, audience, member) {
                    member
                } else {
                    NONE
                }
            };
            let first = cells.len();
            for topic in audiences.topics[audience].iter().map(|&topic| order.topics[topic as usize]) {
                for (index, cell) in topic.partitions().zip(&mut cell_of[topic.partitions()]) {
                    let (owner, home) = (taker(claims.owner(index)), taker(claims.home(index)));
                    let kind = Kind { site: sites.of(index), owner, home };
                    let holder = members.min(owner.min(home) as usize);
                    let slot = match latest.get_mut(kind.site as usize * (members + 1) + holder) {
                        Some(slot) if !is_from(first, *slot) || kinds.item(*slot as usize) == kind => slot,
                        _ => slot_among(others, kind),
                    };
                    if !is_from(first, *slot) {
                        *slot = cells.len() as u32;
                        cells.push(Cell { kind: (cells.len() - first) as u32, count: 0 });
                        kinds.push(kind);
                    }
                    *cell = *slot;
                    cells[*slot as usize].count += 1;
                }
            }
            kinds.finish_row();
            let size = balance.audience_sizes[audience as usize];
            lanes.push(Lane { audience, size, spreads: false, cells: first..cells.len() });
        }
    }

    /// After [`Self::build`]: makes a lane of each topic, for spread. Topics of one partition, whose
    /// spread is the same wherever they go, still share their audience's.
    pub fn split(&mut self, problem: &Problem) {
        self.lanes.clear();
        self.cells.clear();
        refill(&mut self.latest, self.kinds.total(), NONE);
        let mut first_kind = 0;
        for audience in 0..problem.audiences.len() as u32 {
            let topics = problem.audiences.topics[audience].iter();
            let topics = topics.map(|&topic| problem.order.topics[topic as usize]);
            self.add_lane(audience, first_kind, false, topics.clone().filter(|topic| topic.size == 1));
            for topic in topics.filter(|topic| topic.size > 1) {
                self.add_lane(audience, first_kind, true, [topic].into_iter());
            }
            first_kind += self.kinds[audience].len() as u32;
        }
    }

    fn add_lane(
        &mut self,
        audience: u32,
        first_kind: u32,
        spreads: bool,
        topics: impl Iterator<Item = Topic>,
    ) {
        let Self { lanes, cells, cell_of, latest, .. } = self;
        let (first, mut size) = (cells.len(), 0);
        for topic in topics {
            size += topic.size as i32;
            for cell in &mut cell_of[topic.partitions()] {
                let slot = &mut latest[*cell as usize];
                if is_from(first, *slot) {
                    cells[*slot as usize].count += 1;
                } else {
                    *slot = cells.len() as u32;
                    cells.push(Cell { kind: *cell - first_kind, count: 1 });
                }
                *cell = *slot;
            }
        }
        if size > 0 {
            lanes.push(Lane { audience, size, spreads, cells: first..cells.len() });
        }
    }
}

#[inline]
fn hash(kind: Kind) -> u64 {
    FxBuildHasher.hash_one(kind)
}

#[inline(never)]
fn slot_among(others: &mut HashTable<(Kind, u32)>, kind: Kind) -> &mut u32 {
    &mut others.entry(hash(kind), |it| it.0 == kind, |it| hash(it.0)).or_insert((kind, NONE)).into_mut().1
}
