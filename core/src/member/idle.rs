//! For the simulator, which works out an idle member's heartbeats and looks instead of playing them.

use super::machine::Phase;
use super::{Member, NEVER, next_beat_ms};

/// What a member with nothing in flight waits for.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Idle {
    /// Its next heartbeat. The others follow at the interval.
    pub beat_at: u64,
    /// Its latest Metadata request, and its next.
    pub looked_at: u64,
    pub look_at: u64,
    /// Its first deadline for anything else.
    pub until: u64,
}

impl Member {
    /// `None` in a join, and in the burst of heartbeats after one.
    #[doc(hidden)]
    pub fn idle(&mut self) -> Option<Idle> {
        let Self { life, assignor, wake_at, .. } = self;
        let (beat_at, interval) = (life.session.beat_at, life.config.heartbeat());
        let since_sync = beat_at.checked_sub(life.session.synced_at?)?;
        let is_steady = life.config.is_java()
            || next_beat_ms(since_sync, interval, assignor.round_two_follows()) == since_sync + interval;
        if !is_steady || !matches!(life.phase, Phase::Resting) || life.round.is_another_due() {
            return None;
        }
        let (looked_at, look_at, wake_at) = (life.watch.looked_at, life.watch.look_at, *wake_at);
        (life.session.beat_at, life.watch.look_at) = (NEVER, NEVER);
        self.advance();
        (self.life.session.beat_at, self.life.watch.look_at) = (beat_at, look_at);
        Some(Idle { beat_at, looked_at, look_at, until: std::mem::replace(&mut self.wake_at, wake_at) })
    }

    /// As if an [idle](Self::idle) member had beaten for `beats_ms` and looked for `looks_ms`, with no news.
    #[doc(hidden)]
    pub fn pass_idle_time(&mut self, beats_ms: u64, looks_ms: u64) {
        self.life.session.postpone(beats_ms);
        self.life.watch.looked_at += looks_ms;
        self.life.watch.look_at += looks_ms;
        self.advance();
    }
}
