//! `balance=load`: a local search from what the members own. docs/load.md has its promises.
//!
//! Only sums, products, quotients and square roots of floats decide, in the canonical order. Those are the
//! same on every platform.

mod board;
mod steps;
mod yardstick;

use board::{Board, Buffers, Levels};
use yardstick::Yardstick;

use crate::leader::problem::Problem;
use crate::model::buffers::{NONE, footprint, refill};

/// A group within this many times the yardstick moves nothing, and no result is beyond it.
const BAND: f64 = 1.1;
/// What a search aims for, so that drift has some way to go.
const AIM: f64 = 1.05;
/// A group that may be in round two is taken not to be if that would leave it beyond this.
const MOST_DRIFT: f64 = 1.35;
/// With more than this share of the load across zones, single moves have missed something.
const MUCH_FAR: f64 = 0.1;
/// How many steps an attempt may weigh: this many, and as many again for each thousand partitions.
const BUDGET: usize = 1_000_000;

#[derive(Default)]
pub(crate) struct Search {
    yardstick: Yardstick,
    buffers: Buffers,
    anchors: Vec<u32>,
    has_anchor: Vec<bool>,
    is_stuck: Vec<bool>,
    levels: Vec<f64>,
}
footprint!(Search: yardstick, buffers, anchors, has_anchor, is_stuck, levels);

/// Each member's load for a unit of its weight. `target` may have `NONE`.
pub(crate) fn levels(problem: &Problem, loads: &[f64], target: &[u32]) -> Vec<f64> {
    let mut levels = vec![0.0; problem.member_count()];
    for (&member, load) in target.iter().zip(loads).filter(|&(&member, _)| member != NONE) {
        levels[member as usize] += load / f64::from(problem.weights[member as usize]);
    }
    levels
}

pub(crate) fn busiest(problem: &Problem, loads: &[f64], target: &[u32]) -> f64 {
    levels(problem, loads, target).into_iter().fold(0.0, f64::max)
}

/// The sum of load² / weight over members and hosts, which noise sways less than it does the busiest.
pub(crate) fn unevenness(problem: &Problem, loads: &[f64], target: &[u32]) -> f64 {
    let (mut sum, mut hosts) = (0.0, vec![0.0; problem.hosts.len()]);
    for (member, level) in levels(problem, loads, target).into_iter().enumerate() {
        let load = level * f64::from(problem.weights[member]);
        sum += load * level;
        hosts[problem.hosts.host_of[member] as usize] += load;
    }
    sum + hosts
        .iter()
        .zip(&problem.hosts.weights)
        .map(|(load, &weight)| load * load / weight as f64)
        .sum::<f64>()
}

pub(crate) fn yardstick(problem: &Problem, loads: &[f64]) -> f64 {
    let mut yardstick = Yardstick::default();
    yardstick.sort(problem, loads);
    yardstick.of_members(problem, loads, |_, _| {})
}

impl Search {
    pub fn solve(&mut self, problem: &Problem, target: &mut [u32]) {
        let fullness = self.solve_round(problem, problem.is_round_two != Some(false), target);
        if problem.is_round_two.is_none() && fullness * AIM > MOST_DRIFT {
            self.solve_round(problem, false, target);
        }
    }

    fn solve_round(&mut self, problem: &Problem, is_round_two: bool, target: &mut [u32]) -> f64 {
        let claims = &problem.claims;
        refill(&mut self.has_anchor, problem.member_count(), false);
        for owner in (0..target.len()).map(|it| claims.owner(it)).filter(|&it| it != NONE) {
            self.has_anchor[owner as usize] = true;
        }
        // A home that owns nothing is eager, or has returned. Any other has given the partition up.
        self.anchors.clear();
        self.anchors.extend((0..target.len()).map(|it| match (claims.owner(it), claims.home(it)) {
            (owner, _) if owner != NONE && is_round_two => owner,
            (_, home) if home != NONE && !self.has_anchor[home as usize] => home,
            (owner, _) => owner,
        }));
        self.search(problem, &problem.loads.of, is_round_two, target)
    }

    /// How many times its yardstick the worst member or host bears.
    pub fn judge(&mut self, problem: &Problem, loads: &[f64], target: &[u32]) -> f64 {
        target.clone_into(&mut self.anchors);
        let caps = self.caps(problem, loads);
        let mut board = board(problem, loads, caps, (&self.yardstick, &self.anchors, &mut self.buffers));
        board.start(|_| true);
        board.worst() * AIM
    }

    /// What a rebalance would make of `current`, and how [`Self::judge`] would find that.
    pub fn try_from(
        &mut self,
        problem: &Problem,
        loads: &[f64],
        current: &[u32],
        trial: &mut Vec<u32>,
    ) -> f64 {
        current.clone_into(&mut self.anchors);
        current.clone_into(trial);
        self.search(problem, loads, false, trial);
        self.judge(problem, loads, trial)
    }

    fn caps(&mut self, problem: &Problem, loads: &[f64]) -> Levels {
        self.yardstick.sort(problem, loads);
        let is_shared = problem.hosts.some_are_shared() && problem.hosts.len() > 1;
        let host = if is_shared { self.yardstick.of_hosts(problem, loads) } else { f64::INFINITY };
        Levels { member: AIM * self.yardstick.of_members(problem, loads, |_, _| {}), host: AIM * host }
    }

    /// Returns the busiest member's load as a multiple of what is aimed for, or more.
    fn search(&mut self, problem: &Problem, loads: &[f64], is_round_two: bool, target: &mut [u32]) -> f64 {
        let caps = self.caps(problem, loads);
        let Self { yardstick, buffers, anchors, has_anchor, is_stuck, levels } = self;
        refill(has_anchor, problem.member_count(), false);
        anchors.iter().filter(|&&it| it != NONE).for_each(|&it| has_anchor[it as usize] = true);
        let mut board = board(problem, loads, caps, (yardstick, anchors, buffers));
        // Rounding must not take a result across the band.
        let is_inside = |fullness: f64| fullness * AIM <= BAND * 0.999_999;
        let is_owned = |partition: u32| problem.claims.owner(partition as usize) != NONE;

        // The best result's fullness, and its rank: inside the band only the cost counts.
        let (mut least, mut best) = (f64::INFINITY, (f64::INFINITY, 0.0));
        // First from the anchors. If that gets stuck or leaves much load far away, again with each partition
        // kept only where it is near and fits.
        for is_first in [true, false] {
            board.is_pinned = is_round_two;
            board.start(|partition| is_first || (is_round_two && is_owned(partition)));
            let mut is_changing = !is_first || (is_round_two && anchors.contains(&NONE));
            if is_changing || !is_inside(board.worst()) {
                // What nobody owns can move without a handover, and that is often enough.
                board.is_pinned = anchors.contains(&NONE) || is_round_two;
                board.relieve(is_stuck);
                is_changing |= !board.is_pinned || !is_inside(board.worst());
                board.is_pinned = is_round_two;
                if is_changing {
                    board.relieve(is_stuck);
                }
            }
            if is_changing {
                board.tidy();
            }
            if has_anchor.contains(&false) {
                let usual = board.usual_level(levels);
                board
                    .members()
                    .filter(|&it| !has_anchor[it as usize])
                    .for_each(|it| board.welcome(it, usual));
            }
            let fullness = board.fullness().member;
            let (far, cost) = board.bill();
            let rank = (if is_inside(fullness) { 0.0 } else { fullness }, cost);
            if rank < best {
                (least, best) = (fullness, rank);
                target.copy_from_slice(board.target());
            }
            if is_inside(least) && (!is_first || !is_changing || far <= MUCH_FAR) {
                return least;
            }
        }
        if !is_round_two {
            yardstick.of_members(problem, loads, |partition, member| target[partition as usize] = member);
        }
        least
    }
}

fn board<'a>(
    problem: &'a Problem,
    loads: &'a [f64],
    caps: Levels,
    (yardstick, anchors, buffers): (&'a Yardstick, &'a [u32], &'a mut Buffers),
) -> Board<'a> {
    let mean_load = loads.iter().sum::<f64>() / loads.len() as f64;
    Board {
        problem,
        loads,
        items: &yardstick.items,
        anchors,
        caps,
        mean_load,
        is_pinned: false,
        budget: 0,
        buffers,
    }
}

impl Board<'_> {
    /// Puts the partitions that `stay` on their anchors, and places the others.
    fn start(&mut self, stays: impl Fn(u32) -> bool) {
        self.budget = (BUDGET + BUDGET * self.loads.len() / 1_000) as i64;
        self.clear();
        for (partition, &anchor) in
            (0..).zip(self.anchors).filter(|&(it, &anchor)| anchor != NONE && stays(it))
        {
            self.give(partition, anchor);
        }
        self.place();
    }

    fn worst(&self) -> f64 {
        let Levels { member, host } = self.fullness();
        member.max(host)
    }

    /// The mean level, or the middle member's if a few huge partitions leave the others below that.
    fn usual_level(&self, levels: &mut Vec<f64>) -> f64 {
        let mean =
            self.mean_load * self.loads.len() as f64 / self.members().map(|it| self.weight(it)).sum::<f64>();
        levels.clear();
        levels.extend(self.members().map(|it| self.level(it)).filter(|&it| it > 0.0));
        levels.sort_unstable_by(f64::total_cmp);
        levels.get(levels.len() / 2).map_or(mean, |it| it.min(mean))
    }
}
