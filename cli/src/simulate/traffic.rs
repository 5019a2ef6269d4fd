//! How fast each partition grows, and so where it ends. Rates stay the same from one change to the next.

use super::ownership::Partition;
use super::scenario::Scenario;

/// Records a second. At this rate an end offset lasts for centuries.
pub const MOST_RATE: f64 = 1e9;

/// What a `load` event does.
pub enum Change {
    /// A topic's new rates.
    Set(usize, Vec<f64>),
    /// Of one partition, one topic or all. If the event lasts for a time, so does this.
    Scale { factor: f64, topic: Option<usize>, partition: Option<usize> },
}

#[derive(Clone, Copy, Default)]
struct Stream {
    usual: f64,
    /// This window's factor, less one.
    noise: f64,
    rate: f64,
    /// At [`Traffic::since`].
    end: f64,
}

pub struct Traffic<'a> {
    topics: Vec<Vec<Stream>>,
    /// The events that scale rates for a time, and have not ended.
    passing: Vec<(usize, &'a Change)>,
    since: u64,
    random: fastrand::Rng,
    noise: f64,
}

impl Change {
    fn factor_of(&self, at: (usize, usize)) -> f64 {
        match *self {
            Self::Scale { factor, topic, partition }
                if topic.is_none_or(|it| it == at.0) && partition.is_none_or(|it| it == at.1) =>
            {
                factor
            }
            _ => 1.0,
        }
    }
}

impl<'a> Traffic<'a> {
    pub fn new(scenario: &Scenario) -> Self {
        let (random, noise) =
            (fastrand::Rng::with_seed(scenario.settings.seed), scenario.settings.load_noise);
        let topics = vec![Vec::new(); scenario.topics.len()];
        let mut traffic = Self { topics, passing: Vec::new(), since: 0, random, noise };
        for (index, topic) in scenario.topics.iter().enumerate() {
            traffic.set(index, &topic.loads);
        }
        traffic.update(0);
        traffic
    }

    fn stream(&self, (topic, number): Partition) -> Stream {
        self.topics[topic].get(number as usize).copied().unwrap_or_default()
    }

    pub fn rate(&self, partition: Partition) -> f64 {
        self.stream(partition).rate
    }

    pub fn end_offset(&self, partition: Partition, now: u64) -> i64 {
        let Stream { end, rate, .. } = self.stream(partition);
        (end + rate * now.saturating_sub(self.since) as f64 / 1000.0) as i64
    }

    /// `passing_event` is the event's position, if it will [end](Self::end).
    pub fn apply(&mut self, change: &'a Change, passing_event: Option<usize>, now: u64) {
        match (change, passing_event) {
            (Change::Set(topic, rates), _) => self.set(*topic, rates),
            (_, Some(event)) => self.passing.push((event, change)),
            (_, None) => {
                for (at, stream) in streams(&mut self.topics) {
                    stream.usual = MOST_RATE.min(stream.usual * change.factor_of(at));
                }
            }
        }
        self.update(now);
    }

    pub fn end(&mut self, event: usize, now: u64) {
        self.passing.retain(|it| it.0 != event);
        self.update(now);
    }

    pub fn draw_noise(&mut self, now: u64) {
        for (_, stream) in streams(&mut self.topics) {
            stream.noise = self.noise * (2.0 * self.random.f64() - 1.0);
        }
        self.update(now);
    }

    fn set(&mut self, topic: usize, rates: &[f64]) {
        self.topics[topic].resize(rates.len(), Stream::default());
        self.topics[topic].iter_mut().zip(rates).for_each(|(stream, &rate)| stream.usual = rate);
    }

    /// Must follow every change.
    fn update(&mut self, now: u64) {
        let seconds = (now - std::mem::replace(&mut self.since, now)) as f64 / 1000.0;
        for (at, stream) in streams(&mut self.topics) {
            let scale = |rate: f64, it: &(usize, &Change)| MOST_RATE.min(rate * it.1.factor_of(at));
            stream.end += stream.rate * seconds;
            stream.rate = self.passing.iter().fold(stream.usual, scale) * (1.0 + stream.noise);
        }
    }
}

fn streams(topics: &mut [Vec<Stream>]) -> impl Iterator<Item = ((usize, usize), &mut Stream)> {
    let topics = topics.iter_mut().enumerate();
    topics.flat_map(|(topic, all)| all.iter_mut().enumerate().map(move |(number, it)| ((topic, number), it)))
}
