//! Idle time in a stable group. A member that only beats and looks at unchanged topics sleeps: it
//! takes no steps, and the coordinator keeps it. When something concerns it, the exchanges that it
//! would have finished are counted, and the one that would be under way is played, late but at its own times.

use stickyrack_core::Error;
use stickyrack_core::coordinator::State;
use stickyrack_core::member::Idle;

use super::World;
use super::agenda::{Step, Turn};

pub struct Sleeper {
    /// In the world's time.
    idle: Idle,
    /// Members that beat together keep their order.
    number: u64,
}

impl World<'_> {
    /// Call this when the process has just had a heartbeat accepted.
    pub(super) fn let_sleep(&mut self, process: usize) {
        let (settings, coordinator) = (&self.scenario.settings, &mut self.broker.coordinator);
        let is_calm = self.broker.down_until.is_none() && coordinator.state() == State::Stable;
        let may_sleep = self.skips && is_calm && !self.is_late;
        let Some(running) = self.processes[process].as_mut().filter(|_| may_sleep) else { return };
        let Some(mut idle) = running.consumer.idle(self.now) else { return };
        if idle.look_at != idle.looked_at + settings.look_period_ms() || idle.looked_at <= self.grown_at {
            idle.until = idle.until.min(idle.look_at);
        }
        let identity = running.consumer.member.identity();
        let last_beat = self.now - 2 * settings.latency_ms;
        if idle.beat_at == last_beat + settings.heartbeat_ms(self.variant.client)
            && idle.until > idle.beat_at
            && identity.generation == coordinator.generation()
            && coordinator.vouch_for(&identity.member_id, None)
        {
            running.wakes_at = None;
            self.sleepers.insert(process, Sleeper { idle, number: self.agenda.new_number() });
            if running.rouses_at != Some(idle.until) && idle.until < u64::MAX / 2 {
                running.rouses_at = Some(idle.until);
                self.plan(idle.until, Step::Rouse(process));
            }
        }
    }

    pub(super) fn rouse_all(&mut self) -> Result<(), Error> {
        self.rouse(Vec::from_iter(self.sleepers.keys().copied()))
    }

    /// Brings them up to the present turn.
    pub(super) fn rouse(&mut self, processes: impl IntoIterator<Item = usize>) -> Result<(), Error> {
        for process in processes {
            if let Some(sleeper) = self.sleepers.remove(&process) {
                self.count_sleep(process, sleeper);
            }
        }
        let (now, turn, was_late) = (self.now, self.turn, std::mem::replace(&mut self.is_late, true));
        while let Some((turn, step)) = self.agenda.pop_before(turn) {
            self.take(turn, step)?;
        }
        (self.now, self.turn, self.is_late) = (now, turn, was_late);
        Ok(())
    }

    fn count_sleep(&mut self, process: usize, Sleeper { idle, number }: Sleeper) {
        let settings = &self.scenario.settings;
        let (interval, latency) = (settings.heartbeat_ms(self.variant.client), settings.latency_ms);
        let count = |first: u64, period: u64, before: u64| before.saturating_sub(first).div_ceil(period);
        let sent_before = self.now.saturating_sub(2 * latency);
        let beats = count(idle.beat_at, interval, sent_before);
        let looks = count(idle.look_at, settings.look_period_ms(), sent_before);

        let running = self.processes[process].as_mut().expect("a process is roused before it ends");
        let (seat, member) = (running.consumer.seat, &mut running.consumer.member);
        member.pass_idle_time(beats * interval, looks * settings.look_period_ms());
        let last_beat = idle.beat_at + beats * interval - interval;
        self.broker.coordinator.vouch_for(&member.identity().member_id, Some(last_beat + latency));
        let counted = beats.min(count(idle.beat_at + latency, interval, self.busy_until + 1));
        self.seats[seat].heartbeats += counted;
        *self.idle_heartbeats.entry(seat).or_default() += beats - counted;

        let time = running.consumer.deadline().expect("a member always has a heartbeat to send");
        running.wakes_at = Some(time);
        let causes = [0, 1, 2].map(|earlier| last_beat.saturating_sub(earlier * interval));
        self.agenda.insert(Turn { time, causes, number }, Step::Wake(process));
    }
}
