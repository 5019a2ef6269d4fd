//! The member's part in `balance=load`: it has end offsets looked up once a window, and joins when told to.

use super::machine::{Goal, Phase};
use super::{Command, Member, Position};
use crate::Cause;

impl Member {
    pub(super) fn measure_if_due(&mut self) {
        if self.life.session.is_member()
            && let Some(time) = self.assignor.measure_at()
            && self.is_due(time)
        {
            let partitions = self.assignor.begin_to_measure(self.now);
            let partitions =
                partitions.map(|(topic, number)| Position::new(topic.clone(), number, -1)).collect();
            self.emit(Command::Measure(partitions));
        }
    }

    pub(super) fn measured(&mut self, ends: &[Position<&str>]) {
        let life = &self.life;
        let is_settled = matches!((&life.phase, &life.goal), (Phase::Resting, Goal::Read))
            && life.session.is_member()
            && !life.round.is_another_due();
        let leads = *life.round.leader == *self.identity().member_id
            && life.round.protocol == self.assignor.strategy().name();
        let ends = ends.iter().map(|it| (it.topic, it.partition, it.offset));
        if self.assignor.on_ends(ends, leads && is_settled, self.now) {
            self.wish_to_join(Cause::Load);
        }
    }
}
