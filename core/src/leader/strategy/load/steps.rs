//! The search's passes. Each only ever takes steps that make its own measure better, so each ends.

use super::board::Board;
use crate::model::buffers::{NONE, refill};

/// A partition with less than this share of the mean load is dealt by count, since it may wake up.
const IDLE: f64 = 0.02;
/// A newcomer takes from members down to this share of the usual level, until it is as near to it itself.
const EVEN: f64 = 0.9;
/// If that leaves it below this share, it takes larger pieces.
const STARVED: f64 = 0.7;

/// The step that is worth most so far.
struct Best<T>(f64, Option<T>);

impl<T> Best<T> {
    fn new() -> Self {
        Self(0.0, None)
    }

    #[inline]
    fn offer(&mut self, gain: f64, cost: impl FnOnce() -> f64, step: T) {
        if Board::worth(gain, 0.0) > self.0 {
            let worth = Board::worth(gain, cost());
            if worth > self.0 {
                *self = Self(worth, Some(step));
            }
        }
    }
}

impl Board<'_> {
    /// Deals what has no member yet, the heaviest first: to the nearest member with room, its anchor if it can.
    pub fn place(&mut self) {
        for &(partition, audience) in self.items {
            if self.member_of(partition) != NONE {
                continue;
            }
            let (load, anchor) = (self.load(partition), self.anchors[partition as usize]);
            let members = self.problem.audiences.members[audience].iter().copied();
            let distance = |member| self.distance(partition, member);
            let is_too_full = |member| self.room(member, NONE) < load;
            let chosen = if anchor != NONE && !is_too_full(anchor) && distance(anchor) == 0.0 {
                Some(anchor)
            } else if load < IDLE * self.mean_load {
                least(members, |it| {
                    (is_too_full(it), it != anchor, distance(it), f64::from(self.count(it)) / self.weight(it))
                })
            } else {
                least(members, |it| {
                    let level = self.level(it) + load / self.weight(it);
                    if is_too_full(it) {
                        (true, 0.0, true, level)
                    } else {
                        (false, distance(it), it != anchor, level)
                    }
                })
            };
            self.give(partition, chosen.expect("a topic has a subscriber"));
        }
    }

    /// Takes load from the members that have too much, by moves, and by swaps where no move helps.
    pub fn relieve(&mut self, is_stuck: &mut Vec<bool>) {
        let mut has_progressed = true;
        while std::mem::take(&mut has_progressed) {
            refill(is_stuck, self.problem.member_count(), false);
            while self.budget > 0 {
                self.budget -= self.problem.member_count() as i64;
                let over = self.members().filter(|&it| !is_stuck[it as usize] && self.room(it, NONE) < 0.0);
                let Some(from) = least(over, |it| -self.level(it)) else { break };
                if let Some((partition, to)) = self.best_move(from) {
                    self.give(partition, to);
                } else if let Some((partition, other)) = self.best_swap(from) {
                    self.give(partition, self.member_of(other));
                    self.give(other, from);
                } else {
                    is_stuck[from as usize] = true;
                }
                has_progressed |= !is_stuck[from as usize];
            }
        }
    }

    fn best_move(&mut self, from: u32) -> Option<(u32, u32)> {
        let (mut best, mut surveyed, mut partition) = (Best::new(), NONE, self.first_of(from));
        while partition != NONE {
            if self.may_move(partition) {
                if self.audience_of(partition) != surveyed {
                    surveyed = self.audience_of(partition);
                    self.survey(surveyed, from);
                }
                for to in self.takers(partition) {
                    best.offer(
                        self.relief(from, to, self.load(partition)),
                        || self.cost(partition, to),
                        (partition, to),
                    );
                }
            }
            partition = self.after(partition);
        }
        self.budget -= i64::from(self.count(from));
        best.1
    }

    fn best_swap(&mut self, from: u32) -> Option<(u32, u32)> {
        let (mut best, mut budget) = (Best::new(), self.budget);
        for partition in self.share(from).filter(|&it| self.may_move(it)) {
            let takers = self.problem.audiences.members[self.audience_of(partition)].iter();
            for &to in takers.filter(|&&it| it != from) {
                budget -= i64::from(self.count(to)) + 1;
                for other in self.share(to).filter(|&it| self.load(it) < self.load(partition)) {
                    let relief = self.relief(from, to, self.load(partition) - self.load(other));
                    if relief > 0.0 && self.may_move(other) && self.may_take(from, other) {
                        best.offer(
                            relief,
                            || self.cost(partition, to) + self.cost(other, from),
                            (partition, other),
                        );
                    }
                }
            }
            if budget < 0 {
                break;
            }
        }
        self.budget = budget;
        best.1
    }

    /// Gives a member that came with nothing its share of the work. `usual` is a level.
    pub fn welcome(&mut self, newcomer: u32, usual: f64) {
        for (floor, enough) in [(EVEN * usual, EVEN * usual), (0.0, STARVED * usual)] {
            while self.level(newcomer) < enough
                && self.budget > 0
                && let Some(partition) = self.best_gift(newcomer, floor)
            {
                self.give(partition, newcomer);
            }
        }
    }

    fn best_gift(&mut self, to: u32, floor: f64) -> Option<u32> {
        let (mut best, mut weighed) = (Best::new(), self.problem.member_count() as i64);
        for from in self.members().filter(|&it| self.level(it) > floor.max(self.level(to) / EVEN)) {
            weighed += i64::from(self.count(from));
            let (gap, room) = (self.level(from) - self.level(to), self.room(to, from));
            let most = room.min((self.level(from) - floor) * self.weight(from));
            let closing = (1.0 / self.weight(from) + 1.0 / self.weight(to)) / 2.0;
            for partition in self.share(from).filter(|_| self.count(from) > 1) {
                // Half of what the sum of load² / weight falls by.
                let load = self.load(partition);
                if (IDLE * self.mean_load..=most).contains(&load)
                    && self.may_move(partition)
                    && self.may_take(to, partition)
                {
                    best.offer(load * (gap - load * closing), || self.cost(partition, to), partition);
                }
            }
        }
        self.budget -= weighed;
        best.1
    }

    /// Uses the room that is left to bring load nearer and to undo moves, wherever that pays.
    pub fn tidy(&mut self) {
        for &(partition, audience) in self.items {
            let (from, anchor) = (self.member_of(partition), self.anchors[partition as usize]);
            let way_back = Some(anchor).filter(|it| ![from, NONE].contains(it));
            if !self.may_move(partition) || (way_back.is_none() && self.distance(partition, from) == 0.0) {
                continue;
            }
            // Taking a member's only partition would leave it idle.
            if self.count(from) == 1 || self.budget < 0 {
                continue;
            }
            // Under this, no nearness is worth a move.
            if from == anchor && self.load(partition) < self.mean_load / 2.0 {
                continue;
            }
            self.survey(audience, from);
            let takers = self.takers(partition).chain(way_back);
            let fits = takers.filter(|&to| self.room(to, from) >= self.load(partition));
            if let Some(to) =
                least(fits, |to| self.cost(partition, to)).filter(|&to| self.cost(partition, to) < 0.0)
            {
                self.give(partition, to);
            }
        }
    }
}

/// The first of those with the least key.
#[inline]
fn least<Key: PartialOrd>(members: impl Iterator<Item = u32>, key: impl Fn(u32) -> Key) -> Option<u32> {
    let keyed = members.map(|it| (key(it), it));
    keyed.reduce(|best, next| if next.0 < best.0 { next } else { best }).map(|(_, member)| member)
}
