//! One rate, window after window: a long mean that ignores spikes, and starts afresh at a lasting change.

/// A spike of one window's length can touch two samples, and so a change is lasting from the third on.
pub(super) const LASTING: usize = 3;
/// How many windows the mean and the noise remember.
const MEMORY: u8 = 31;
/// Until it has been seen, noise is taken to be this share of the rate, as if for two windows.
const FIRST_NOISE: f64 = 0.2;
/// A sample is unusual beyond this many standard deviations, and this share of the mean.
const UNUSUAL_DEVIATIONS: f64 = 3.0;
const UNUSUAL_SHARE: f64 = 0.1;
/// Below this many records a second, all rates are alike.
pub(super) const LEAST_RATE: f64 = 0.01;

#[derive(Clone, Copy)]
pub(super) struct Series {
    pub mean: f64,
    /// The samples behind the mean, a predecessor's included.
    pub count: u8,
    /// Its own samples, up to `MEMORY`.
    pub seen: u8,
    /// The latest first.
    pub recent: [f64; LASTING],
    /// The standard deviation as a share of the rate. It comes from successive differences, in which a change
    /// of level shows only once.
    noise: f64,
    /// Unusual samples in a row: above the mean if positive.
    streak: i8,
    /// The mean and the count before a fresh start, until the next sample bears that out.
    former: Option<(f64, u8)>,
}

impl Default for Series {
    fn default() -> Self {
        Self {
            mean: 0.0,
            count: 0,
            seen: 0,
            recent: [0.0; LASTING],
            noise: FIRST_NOISE,
            streak: 0,
            former: None,
        }
    }
}

impl Series {
    pub fn is_known(&self) -> bool {
        usize::from(self.count) >= LASTING
    }

    pub fn has_recent(&self) -> bool {
        usize::from(self.seen) >= LASTING
    }

    pub fn adopt(&mut self, mean: f64, count: u8) {
        (self.mean, self.count, self.streak) = (mean.max(LEAST_RATE), count.clamp(LASTING as u8, MEMORY), 0);
    }

    /// The change may have begun within the first of the recent windows.
    pub fn start_afresh(&mut self) {
        self.former.get_or_insert((self.mean, self.count));
        self.adopt(self.recent[0].midpoint(self.recent[1]), 0);
    }

    /// Returns whether it has found a lasting change.
    pub fn push(&mut self, rate: f64) -> bool {
        let (rate, last) = (rate.max(LEAST_RATE), self.recent[0]);
        let reach = (UNUSUAL_DEVIATIONS * self.noise).max(UNUSUAL_SHARE);
        if self.seen > 0 {
            // The mean distance between two normal samples is 2 / sqrt(pi) deviations.
            let step = (rate - last).abs() / ((rate + last) / 2.0) / std::f64::consts::FRAC_2_SQRT_PI;
            self.noise += (step.min(reach) - self.noise) / f64::from(self.seen + 2);
        }
        self.recent.rotate_right(1);
        (self.recent[0], self.seen) = (rate, (self.seen + 1).min(MEMORY));
        if !self.is_known() {
            (self.mean, self.count) = (rate, self.count + 1);
            if self.is_known() {
                let [a, b, c] = self.recent;
                self.adopt(a.min(b).max(a.max(b).min(c)), 0);
            }
            return false;
        }
        // Noise next to a spike makes three unusual samples too.
        if let Some((mean, count)) = self.former.take()
            && 1.5 * (rate - mean).abs() < (rate - self.mean).abs()
        {
            self.adopt(mean, count);
        }
        let usual = rate.clamp(self.mean * (1.0 - reach).max(0.25), self.mean * (1.0 + reach));
        let side = i8::from(rate > usual) - i8::from(rate < usual);
        self.streak = if self.streak.signum() == side { self.streak + side } else { side };
        if usize::from(self.streak.unsigned_abs()) >= LASTING {
            self.start_afresh();
            return true;
        }
        self.count = (self.count + u8::from(side == 0)).min(MEMORY);
        self.mean += (usual - self.mean) / f64::from(if side == 0 { self.count } else { MEMORY });
        false
    }
}
