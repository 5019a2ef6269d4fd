//! Turns a flow, which only counts, back into single partitions.
//!
//! Units travel through junctions to members. A *stop* is either: members keep their own numbers,
//! and junctions follow. A junction interleaves its outlets in proportion to their counts, so that
//! neighbouring partitions, and so each topic, spread out.

use crate::model::buffers::{NONE, footprint};

#[derive(Clone, Copy)]
struct Outlet {
    stop: u32,
    count: u32,
    credit: u32,
}

/// Each turn round its outlets credits each with its count, and a unit costs `turns` credit. So
/// after `turns` turns each has had exactly its count.
#[derive(Clone, Copy)]
struct Junction {
    start: u32,
    end: u32,
    cursor: u32,
    turns: u32,
}

#[derive(Default)]
pub(crate) struct Dealer {
    members: u32,
    junctions: Vec<Junction>,
    outlets: Vec<Outlet>,
}
footprint!(Dealer: junctions, outlets);

impl Dealer {
    pub fn reset(&mut self, members: usize) {
        self.members = members as u32;
        self.junctions.clear();
        self.outlets.clear();
    }

    /// The stop that sends each `(stop, count)` its count, or `NONE` if all are 0.
    #[inline]
    pub fn junction(&mut self, outlets: impl IntoIterator<Item = (u32, i32)>) -> u32 {
        let start = self.outlets.len();
        let outlets = outlets.into_iter().filter(|&(_, count)| count > 0);
        self.outlets.extend(outlets.map(|(stop, count)| Outlet { stop, count: count as u32, credit: 0 }));
        let outlets = &mut self.outlets[start..];
        if outlets.len() < 2 {
            return self.outlets.drain(start..).next().map_or(NONE, |only| only.stop);
        }
        let turns = outlets.iter().map(|outlet| outlet.count).sum::<u32>().div_ceil(outlets.len() as u32);
        // Staggered starts keep rare outlets from all having their turn at the same topic.
        for (number, outlet) in (start as u32..).zip(outlets.iter_mut()) {
            outlet.credit = ((u64::from(number.wrapping_mul(0x9E37_79B9)) * u64::from(turns)) >> 32) as u32;
        }
        outlets[0].credit += outlets[0].count;
        let (start, end) = (start as u32, self.outlets.len() as u32);
        self.junctions.push(Junction { start, end, cursor: start, turns });
        self.members + self.junctions.len() as u32 - 1
    }

    /// The member that the next unit from `stop` goes to.
    #[inline]
    pub fn deal(&mut self, mut stop: u32) -> u32 {
        while let Some(junction) = stop.checked_sub(self.members) {
            let junction = &mut self.junctions[junction as usize];
            let mut outlet = &mut self.outlets[junction.cursor as usize];
            while outlet.credit < junction.turns {
                junction.cursor =
                    if junction.cursor + 1 == junction.end { junction.start } else { junction.cursor + 1 };
                outlet = &mut self.outlets[junction.cursor as usize];
                outlet.credit += outlet.count;
            }
            outlet.credit -= junction.turns;
            stop = outlet.stop;
        }
        stop
    }
}
