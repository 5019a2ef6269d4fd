//! The end of a round: telling the driver, and making sure that this member's topics have readers.

use super::audit::{self, Coverage};
use super::calls::Kind;
use super::machine::Goal;
use super::{Command, Description, Level, Member, Request};
use crate::Cause;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Audit {
    /// No round has ended, or another is on its way.
    #[default]
    NoRound,
    At(u64),
    /// The round is the last, as far as the member can tell.
    Passed,
}

/// What a static member found out before it took its old place.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Unchecked,
    /// It has none, so its join causes a rebalance.
    Absent,
    Present,
    Changed,
}

#[derive(Default)]
pub(super) struct Settling {
    place: Place,
    audit: Audit,
    is_round_unannounced: bool,
    /// It has settled since it last subscribed or lost its place.
    has_settled: bool,
    /// Until when it waits for another member to start round two.
    patient_until: Option<u64>,
    /// One rebalance is enough: a stock leader may leave partitions out on purpose.
    has_rescued: bool,
}

impl Settling {
    pub fn unsettle(&mut self) {
        (self.has_settled, self.has_rescued, self.patient_until) = (false, false, None);
    }

    pub fn forget_round(&mut self) {
        (self.audit, self.is_round_unannounced) = (Audit::NoRound, false);
    }
}

impl Member {
    /// The join overwrites the subscription that the coordinator has kept, so a static member looks first.
    pub(super) fn has_checked_its_place(&mut self) -> bool {
        let config = &self.life.config;
        if config.instance_id.is_none()
            || config.is_java()
            || !self.identity().member_id.is_empty()
            || self.life.settling.place != Place::Unchecked
        {
            return true;
        }
        if self.may_send(Kind::Describe) {
            self.send(Kind::Describe, Request::Describe);
        }
        false
    }

    pub(super) fn note_round_ended(&mut self, is_return: bool, is_empty_handed: bool) {
        let (settling, config) = (&mut self.life.settling, &self.life.config);
        let place = std::mem::take(&mut settling.place);
        let may_be_stale = is_return && place != Place::Absent;
        // Only our own leader says that round two follows.
        let may_be_early = is_empty_handed && !settling.has_settled;
        settling.is_round_unannounced = true;
        settling.audit = match self.assignor.round_two_follows() {
            _ if config.is_java() => Audit::Passed,
            _ if may_be_stale => Audit::At(0),
            true if settling.has_settled => Audit::NoRound,
            true => Audit::At(self.now + config.session()),
            false if may_be_early => Audit::At(0),
            false => Audit::Passed,
        };
        if is_return && place == Place::Changed {
            self.wish_to_join(Cause::Returned);
        }
    }

    pub(super) fn announce_round(&mut self) {
        let settling = &self.life.settling;
        if !(settling.is_round_unannounced || settling.audit == Audit::Passed)
            || !self.life.holdings.is_at_rest()
        {
            return;
        }
        self.announce_joined();
        let is_last = !self.life.round.is_another_due() && !self.is_joining();
        if self.life.settling.audit == Audit::Passed && is_last && matches!(self.life.goal, Goal::Read) {
            (self.life.settling.audit, self.life.settling.has_settled) = (Audit::NoRound, true);
            self.emit(Command::Settled);
        }
    }

    pub(super) fn announce_joined(&mut self) {
        if std::mem::take(&mut self.life.settling.is_round_unannounced) {
            let round = &self.life.round;
            self.emit(Command::Joined {
                identity: self.identity().clone(),
                leader: round.leader.clone(),
                protocol: round.protocol.clone(),
                partitions: self.life.holdings.reading(),
            });
        }
    }

    pub(super) fn audit_if_due(&mut self) {
        if let Audit::At(time) = self.life.settling.audit
            && !self.life.round.is_another_due()
            && !self.life.watch.is_in_doubt()
            && self.life.watch.has_seen_all()
            && self.is_due(time)
            && self.may_send(Kind::Describe)
        {
            self.send(Kind::Describe, Request::Describe);
        }
    }

    /// `None` if the broker will not describe the group, as when it does not exist yet.
    pub(super) fn described(&mut self, group: Option<&Description>) {
        self.life.calls.succeed(Kind::Describe);
        if !self.life.session.is_member() {
            self.life.settling.place = group.map_or(Place::Present, |group| self.place_in(group));
            return;
        }
        let Some(group) = group else {
            self.life.settling.audit = Audit::Passed;
            return;
        };
        // Before JoinGroup v9, a static leader that returns is told that its old self leads.
        if group.is_stable && !group.members.iter().any(|peer| peer.member_id == self.life.round.leader) {
            self.life.round.leader = self.identity().member_id.to_string();
            self.watch_topics_of(&group.members);
            return;
        }
        let coverage = audit::coverage(group, &self.identity().member_id, self.life.watch.sizes());
        let (settling, config) = (&mut self.life.settling, &self.life.config);
        let is_patient = self.now < *settling.patient_until.get_or_insert(self.now + config.rebalance());
        settling.audit = Audit::Passed;
        match coverage {
            Coverage::Whole => {}
            Coverage::Pending if is_patient => settling.audit = Audit::At(self.now + config.session()),
            _ if settling.has_rescued => {
                self.log(
                    Level::Warning,
                    "the group's leader leaves partitions of this member's topics unread",
                );
            }
            _ => {
                settling.has_rescued = true;
                self.wish_to_join(Cause::Unread);
            }
        }
    }

    fn place_in(&self, group: &Description) -> Place {
        let (config, mut subscription) = (&self.life.config, Vec::new());
        let instance_id = config.instance_id.as_deref();
        let topics = self.life.topics.iter().map(|topic| &**topic);
        let written = self.assignor.write_subscription(topics, config.rack.as_deref(), [], &mut subscription);
        written.expect("every name was checked when it came in");
        if !group.members.iter().any(|peer| peer.instance_id.as_deref() == instance_id) {
            Place::Absent
        } else if audit::has_changed(group, instance_id.unwrap_or_default(), &subscription) {
            Place::Changed
        } else {
            Place::Present
        }
    }
}
