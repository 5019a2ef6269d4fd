//! Lets audiences share their arcs to members, where one's takers include another's.
//!
//! Nested subscriptions would give the placement millions of arcs, and take a round for each link
//! of the chain. A *nest* is one audience's takers, with a node for each rack. A larger audience
//! that has all of a nest needs arcs only to those nodes, and to its other takers.

use crate::leader::strategy::teams::Teams;
use crate::model::buffers::{NONE, Rows, footprint, refill};

/// An audience with this many takers outside nests becomes one. Fewer would make paths long.
const LOOSE_TAKERS: usize = 32;
/// Below this many arcs a node, rounds cost too little to be worth the search for nests.
const DENSITY: usize = 100;

pub(super) fn are_worthwhile<'a>(members: usize, audiences: u32, takers: impl Fn(u32) -> &'a [u32]) -> bool {
    (0..audiences).map(|audience| takers(audience).len()).sum::<usize>()
        > DENSITY * (members + audiences as usize)
}

/// Members are the first nodes. A nest has its audience's number.
#[derive(Default)]
pub(super) struct Nests {
    /// The nodes that lead to an audience's takers, in the order of `by_size`.
    outlets: Rows<u32>,
    by_size: Vec<u32>,
    row_of: Vec<u32>,
    /// For each node.
    racks: Vec<u32>,
    /// For each member, the latest nest that has it, or `NONE`.
    nest_of: Vec<u32>,
    /// For each nest, how many of the current audience's takers are in it; 0 in between.
    found: Vec<u32>,
    heads: Vec<u32>,
}
footprint!(Nests: outlets, by_size, row_of, racks, nest_of, found, heads);

impl Nests {
    /// Nodes that between them lead to each of the audience's takers once, and to nobody else.
    pub fn outlets(&self, audience: u32) -> &[u32] {
        &self.outlets[self.row_of[audience as usize]]
    }

    /// The rack of every member that the node leads to.
    pub fn rack(&self, node: u32) -> u32 {
        self.racks[node as usize]
    }

    /// `add_node` adds the next node, with arcs to the given ones.
    pub fn build<'a>(
        &mut self,
        members: usize,
        rack_of: impl Fn(u32) -> u32,
        audiences: u32,
        takers: impl Fn(u32) -> &'a [u32],
        teams: &mut Teams,
        mut add_node: impl FnMut(&[u32]),
    ) {
        let Self { outlets, by_size, row_of, racks, nest_of, found, heads } = self;
        outlets.clear();
        by_size.clear();
        by_size.extend(0..audiences);
        by_size.sort_unstable_by_key(|&audience| (takers(audience).len(), audience));
        racks.clear();
        racks.extend((0..members as u32).map(rack_of));
        refill(row_of, audiences as usize, NONE);
        refill(nest_of, members, NONE);
        refill(found, audiences as usize, 0);
        for &audience in by_size.iter() {
            let nests = || takers(audience).iter().map(|&member| (member, nest_of[member as usize]));
            nests().filter(|&(_, nest)| nest != NONE).for_each(|(_, nest)| found[nest as usize] += 1);
            heads.clear();
            let is_whole = |nest: u32| nest != NONE && found[nest as usize] as usize == takers(nest).len();
            heads.extend(nests().filter(|&(_, nest)| !is_whole(nest)).map(|(member, _)| member));
            let loose = heads.len();
            for (_, nest) in nests().filter(|&(_, nest)| nest != NONE) {
                let count = std::mem::take(&mut found[nest as usize]);
                if count > 0 && count as usize == takers(nest).len() {
                    heads.extend(&outlets[row_of[nest as usize]]);
                }
            }
            if loose < LOOSE_TAKERS {
                outlets.extend(heads.iter().copied());
            } else {
                takers(audience).iter().for_each(|&member| nest_of[member as usize] = audience);
                teams.form(heads, |node| racks[node as usize], |_| 0);
                for team in 0..teams.len() as u32 {
                    if let [only] = teams.members[team] {
                        outlets.push(only);
                        continue;
                    }
                    outlets.push(racks.len() as u32);
                    racks.push(teams.rack(team));
                    add_node(&teams.members[team]);
                }
            }
            row_of[audience as usize] = outlets.finish_row();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Nests, Teams};
    use crate::leader::problem::Sites;

    const MEMBERS: u32 = 600;

    /// Checks that the outlets stand for the takers, and gives the number of arcs.
    fn arcs_for(takers: &[Vec<u32>], racks: u32) -> usize {
        let (mut nests, mut teams, mut sites) = (Nests::default(), Teams::default(), Sites::default());
        sites.rack_count = racks as usize;
        teams.reset(&sites);
        let (mut reached, mut arcs) = (Vec::from_iter((0..MEMBERS).map(|member| vec![member])), 0);
        let (audiences, of) = (takers.len() as u32, |audience: u32| &takers[audience as usize][..]);
        nests.build(
            MEMBERS as usize,
            |member| member % racks,
            audiences,
            of,
            &mut teams,
            |heads| {
                reached.push(heads.iter().flat_map(|&head| reached[head as usize].clone()).collect());
                arcs += heads.len();
            },
        );
        for (node, members) in (0..).zip(&reached) {
            assert!(members.iter().all(|member| member % racks == nests.rack(node)));
        }
        for (audience, takers) in (0..).zip(takers) {
            let outlets = nests.outlets(audience);
            let mut members = Vec::from_iter(outlets.iter().flat_map(|&node| &reached[node as usize]));
            members.sort_unstable();
            assert!(members.into_iter().eq(takers));
            arcs += outlets.len();
        }
        arcs
    }

    #[test]
    fn outlets_lead_to_exactly_the_takers_and_chains_need_few_arcs() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut members = Vec::from_iter(0..MEMBERS);
        random.shuffle(&mut members);
        let sorted =
            |members: &[u32]| Vec::from_iter(std::collections::BTreeSet::from_iter(members.to_vec()));
        let chain = |members: &[u32]| Vec::from_iter((1..=members.len()).map(|len| sorted(&members[..len])));
        let two_chains = [chain(&members[..300]), chain(&members[300..]), vec![sorted(&members)]].concat();
        for mut takers in [chain(&members), two_chains] {
            random.shuffle(&mut takers);
            assert!(arcs_for(&takers, 3) < 25 * takers.len());
            arcs_for(&takers, MEMBERS);
            takers.iter_mut().for_each(|takers| takers.retain(|_| random.u32(..400) > 0));
            arcs_for(&takers, 3);
        }
    }
}
