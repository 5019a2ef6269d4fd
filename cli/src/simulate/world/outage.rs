//! Idle time while the coordinator is away. Once a member's long timers have run out, its retries
//! repeat themselves, and its clock is held for as many whole cycles as fit before the next event.

use std::mem::{Discriminant, discriminant};

use stickyrack_core::Balance;
use stickyrack_core::member::Request;

use super::World;

/// Fewer steps than this are not searched for a cycle.
const SHORTEST_RECORD: usize = 512;

/// A request, or a wake: a timer may show only in those, if its request waits for the connection.
#[derive(PartialEq)]
struct Retry {
    after_ms: u64,
    request: Option<Discriminant<Request>>,
    is_heartbeat: bool,
}

/// One process's steps since it was last disturbed.
#[derive(Default)]
pub struct Retries {
    disturbed_at: u64,
    pub held_until: u64,
    latest_at: u64,
    list: Vec<Retry>,
    /// The list's length when it was last searched.
    searched: usize,
}

impl Retries {
    pub fn disturb(&mut self, until: u64) {
        self.disturbed_at = self.disturbed_at.max(until);
        self.forget();
    }

    fn forget(&mut self) {
        (self.list, self.searched) = (Vec::new(), 0);
    }

    /// The shortest run that the later half repeats. It is sought each time that the list has doubled.
    fn cycle(&mut self) -> Option<&[Retry]> {
        if self.list.len() < SHORTEST_RECORD.max(2 * self.searched) {
            return None;
        }
        self.searched = self.list.len();
        let later = &self.list[self.list.len() / 2..];
        let length = (1..=later.len() / 2).find(|&it| later[it..] == later[..later.len() - it])?;
        Some(&later[..length])
    }
}

impl World<'_> {
    pub(super) fn note_retry(&mut self, process: usize, request: Option<&Request>) {
        // A member that measures must keep time with the traffic.
        let is_away =
            self.skips && self.broker.down_until.is_some() && self.variant.balance == Balance::Count;
        let Some(running) = self.processes[process].as_mut().filter(|_| is_away) else { return };
        let retries = &mut running.retries;
        let after_ms = self.now.saturating_sub(std::mem::replace(&mut retries.latest_at, self.now));
        if self.now > retries.disturbed_at + self.scenario.settings.longest_timer_ms() {
            let is_heartbeat = matches!(request, Some(Request::Heartbeat(_)));
            retries.list.push(Retry { after_ms, request: request.map(discriminant), is_heartbeat });
        }
    }

    /// Call this when a request of the process has just failed.
    pub(super) fn skip_retries(&mut self, process: usize) {
        let (Some(running), Some(back_at)) = (&mut self.processes[process], self.broker.down_until) else {
            return;
        };
        if running.consumer.has_work() {
            return;
        }
        let Some(cycle) = running.retries.cycle() else { return };
        let cycle_ms = cycle.iter().map(|it| it.after_ms).sum::<u64>().max(1);
        let next_event = self.scenario.events.get(self.events_applied).map(|it| self.origin + it.at_ms);
        let room_ms = next_event.map_or(back_at, |it| it.min(back_at)).saturating_sub(self.now + 1);
        let (cycles, beats) = (room_ms / cycle_ms, cycle.iter().filter(|it| it.is_heartbeat).count());
        if cycles > 0 {
            self.seats[running.consumer.seat].heartbeats += cycles * beats as u64;
            running.consumer.hold_clock(cycles * cycle_ms);
            running.retries.held_until = self.now + cycles * cycle_ms;
            running.retries.forget();
            if let Some(time) = running.wakes_at.take() {
                self.wake_at(process, time + cycles * cycle_ms);
            }
        }
    }
}
