//! One group, driven in step on both sides.
//!
//! Requests come in bursts. For the model a burst takes no time; the broker gets it at the same
//! moment on the real clock, a little spread out. Bursts keep `MARGIN_MS` away from every deadline,
//! and deadlines from each other, so that the spread cannot change the order of events.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use fastrand::Rng;
use stickyrack_core::coordinator::{Config, Coordinator, ErrorCode, State};

use crate::broker::Broker;
use crate::clients::Clients;
use crate::request::{Answer, Id, Request, Sender, name_of};
use crate::{Result, Tally, model};

const MARGIN_MS: u64 = 800;
/// The last burst starts before this.
const LENGTH_MS: u64 = 24_000;

/// The same as the broker's settings in tests/live/test_differential.py.
const CONFIG: Config = Config {
    min_session_timeout_ms: 100,
    max_session_timeout_ms: 1_800_000,
    initial_rebalance_delay_ms: 1_700,
    max_size: 4,
    seed: 0,
};

pub struct Sequence {
    rng: Rng,
    clients: Clients,
    broker: Broker,
    model: Coordinator,
    start: Instant,
    now: u64,
    /// Every request so far and the client that sent it, by token.
    sent: BTreeMap<u64, (usize, Request)>,
    ran_late: bool,
    log: Vec<String>,
    tally: Tally,
}

impl Sequence {
    pub fn new(address: &str, topic: &str, seed: u64, attempt: u32) -> Result<Self> {
        let group = format!("{topic}-{}-{seed}-{attempt}", std::process::id());
        let mut broker = Broker::new(address, &group, topic);
        // A commit makes an empty group, once the broker has loaded its coordinator.
        let commit = Request::Commit(Sender { id: Id::default(), instance_id: None }, -1);
        let start = Instant::now();
        loop {
            broker.send(0, &commit)?;
            match &broker.receive(0)?.errors[..] {
                [0] => break,
                errors if start.elapsed().as_secs() > 120 => return Err(format!("{errors:?}").into()),
                _ => std::thread::sleep(Duration::from_millis(200)),
            }
        }
        let mut rng = Rng::with_seed(seed);
        Ok(Self {
            clients: Clients::new(rng.fork()),
            rng,
            broker,
            model: Coordinator::new(CONFIG)?,
            start: Instant::now(),
            now: 0,
            sent: BTreeMap::new(),
            ran_late: false,
            log: vec![format!("group {group}")],
            tally: Tally::new(),
        })
    }

    pub fn run(&mut self) -> Result<()> {
        let mut gap = self.rng.u64(..2_000);
        while self.now < LENGTH_MS
            && let Some(time) = self.quiet_moment(self.now + gap)
        {
            self.now = time;
            std::thread::sleep(Duration::from_millis(time).saturating_sub(self.start.elapsed()));
            self.log.push(format!("at {time} ms"));
            self.step(None)?;
            for _ in 0..self.rng.u8(2..20) {
                let (client, request) = self.clients.next(&self.model.describe());
                let token = self.sent.len() as u64;
                self.log.push(format!("  {token}: {request:?}"));
                self.sent.insert(token, (client, request.clone()));
                self.step(Some((token, &request)))?;
                if self.model.state() == State::Dead {
                    return Ok(());
                }
                if self.deadline_is_due() {
                    break;
                }
            }
            gap = self.rng.u64(MARGIN_MS..7_000);
        }
        Ok(())
    }

    /// The first moment from `time` that is clear of deadlines. None if two of those on the way
    /// are so close that the broker might take them in the other order.
    fn quiet_moment(&self, mut time: u64) -> Option<u64> {
        let mut future = self.model.clone();
        while let [deadline, later @ ..] = &future.deadlines()[..]
            && *deadline < time + MARGIN_MS
        {
            if later.first().is_some_and(|&next| next < deadline + MARGIN_MS) {
                return None;
            }
            future.handle_timeout(*deadline);
            time = time.max(deadline + MARGIN_MS);
        }
        Some(time)
    }

    /// The last member left while an id was promised, so the join phase has a timeout of zero. The
    /// broker's timer and the next request would race, so that request waits for the next burst.
    fn deadline_is_due(&self) -> bool {
        self.model.poll_timeout().is_some_and(|deadline| deadline <= self.now)
    }

    fn note_lateness(&mut self) {
        self.ran_late |= self.start.elapsed() > Duration::from_millis(self.now + MARGIN_MS * 3 / 4);
    }

    fn step(&mut self, request: Option<(u64, &Request)>) -> Result<()> {
        if let Some((token, request)) = request {
            self.broker.send(token, request)?;
        }
        self.broker.describe()?;
        let described = self.broker.describe()?;
        self.note_lateness();

        // A rehearsal tells which requests get their answers now.
        let rehearsed = BTreeMap::from_iter(model::step(&mut self.model.clone(), self.now, request));
        let mut theirs = BTreeMap::new();
        for (&token, ours) in &rehearsed {
            if self.kafka_stays_silent(token, ours, request) {
                self.count(format!("unanswered by Kafka: {}", self.sent[&token].1.name()));
            } else {
                theirs.insert(token, self.broker.receive(token)?);
            }
        }
        if let Some(leader) = leader_in(&theirs).filter(|&it| Some(it) != leader_in(&rehearsed)) {
            self.model.make_eldest(leader);
            self.count("leader drawn by Kafka".into());
        }
        let generation = self.model.rebalances().next_back().map_or(0, |record| record.generation);
        for (token, ours) in model::step(&mut self.model, self.now, request) {
            if let Some(theirs) = theirs.get(&token) {
                self.compare_answers(token, theirs, ours)?;
            }
        }
        let causes = self.model.rebalances().filter(|record| record.generation > generation);
        for cause in Vec::from_iter(causes.map(|record| record.cause.name())) {
            self.count(format!("cause {cause}"));
        }

        // The broker answers only once it has stored a change, and shows it only then.
        let described = if theirs.is_empty() { described } else { self.broker.describe()? };
        self.note_lateness();
        if !self.deadline_is_due() {
            agree("the group", &described, &model::describe(&self.model))?;
            self.count(format!("state {}", described.state));
        }
        if let Some(token) = self.broker.answered()? {
            return Err(format!("only the broker answered {token}: {:?}", self.broker.receive(token)?).into());
        }
        Ok(())
    }

    /// The deliberate difference: Kafka forgets a waiting request that a second one replaces, and
    /// the waiting SyncGroup of a member that it removes.
    fn kafka_stays_silent(&self, token: u64, ours: &Answer, current: Option<(u64, &Request)>) -> bool {
        let is = |error: ErrorCode| ours.errors == [error.code()];
        match (&self.sent[&token].1, current) {
            (_, Some((current, _))) if current == token => false,
            (Request::Join(_), _) | (Request::Sync(_), Some((_, Request::Sync(_)))) => {
                is(ErrorCode::RebalanceInProgress)
            }
            _ => is(ErrorCode::UnknownMemberId),
        }
    }

    fn compare_answers(&mut self, token: u64, theirs: &Answer, mut ours: Answer) -> Result<()> {
        let (client, request) = self.sent[&token].clone();
        self.log.push(format!("    {token} -> {:?} {} {}", theirs.errors, theirs.generation, theirs.leader));
        // Older versions of the responses lack some fields.
        match &request {
            Request::Join(join) if join.version < 5 => {
                ours.protocol_type.clear();
                ours.members.iter_mut().for_each(|member| member.instance_id = None);
            }
            Request::Sync(sync) if sync.protocol_name.is_none() => {
                ours.protocol_type.clear();
                ours.protocol_name.clear();
            }
            _ => {}
        }
        agree(&format!("the answer to {token}"), theirs, &ours)?;
        if let Request::Join(_) = request {
            self.clients.joined(client, theirs, &ours);
        }
        for error in &ours.errors {
            self.count(format!("{} {error}", request.name()));
        }
        if ours.skip_assignment {
            self.count("skip_assignment".into());
        }
        Ok(())
    }

    fn count(&mut self, name: String) {
        *self.tally.entry(name).or_default() += 1;
    }

    pub fn ran_late(&self) -> bool {
        self.ran_late
    }

    pub fn log(&self) -> String {
        self.log.join("\n")
    }

    pub fn into_tally(mut self, reruns: u32) -> Tally {
        let totals = [("sequences", 1), ("requests", self.sent.len() as u64), ("reruns", reruns.into())];
        self.tally.extend(totals.map(|(name, count)| (name.into(), count)));
        self.tally
    }
}

fn leader_in(answers: &BTreeMap<u64, Answer>) -> Option<&str> {
    answers.values().map(|answer| name_of(&answer.leader)).find(|name| !name.is_empty())
}

fn agree(what: &str, theirs: &Answer, ours: &Answer) -> Result<()> {
    let (theirs, ours) = (theirs.comparable(), ours.comparable());
    if theirs != ours {
        return Err(format!("{what} differs\n  Kafka: {theirs:?}\n  ours:  {ours:?}").into());
    }
    Ok(())
}
