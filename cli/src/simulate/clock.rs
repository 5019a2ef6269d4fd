//! A consumer's own clock, which the simulator sets ahead to spread heartbeats, and holds back to
//! skip a wait that only repeats itself.

/// How far it is ahead of the world's.
#[derive(Clone, Copy, Default)]
pub struct Clock(i64);

impl Clock {
    pub fn read(self, world_time: u64) -> u64 {
        world_time.saturating_add_signed(self.0)
    }

    pub fn to_world(self, own_time: u64) -> u64 {
        own_time.saturating_add_signed(-self.0)
    }

    pub fn put_forward(&mut self, ms: u64) {
        self.0 += ms as i64;
    }

    pub fn put_back(&mut self, ms: u64) {
        self.0 -= ms as i64;
    }
}
