//! One running consumer, modelled on Kafka's Java client: a heartbeat thread, and an application
//! thread that takes part in rebalances only when it polls.

use std::cell::LazyCell;
use std::collections::{BTreeSet, VecDeque};

use stickyrack_core::coordinator::{ErrorCode, JoinResponse};
use stickyrack_core::{Assignor, Error, Options, wire};

use super::broker::{Body, Broker, Request, Response, Sender};
use super::metadata::{Cluster, Metadata};
use super::ownership::{Ownership, Partition};
use super::scenario::{Profile, Scenario};

const NO_GENERATION: i32 = -1;

/// What surrounds a consumer at one moment.
pub struct Context<'a, 'b> {
    pub now: u64,
    pub scenario: &'a Scenario,
    pub cluster: &'b Cluster<'a>,
    pub broker: &'b Broker<'a>,
    pub ownership: &'b mut Ownership,
    pub requests: &'b mut Vec<Request>,
    pub warnings: &'b mut Vec<String>,
}

#[derive(PartialEq)]
enum Phase {
    /// It joins at its next poll.
    Unjoined,
    Joining,
    Syncing,
    /// It has its assignment's bytes, and acts on them at its next poll.
    Synced(Vec<u8>),
    Stable,
    /// The client threw a fatal error.
    Failed(&'static str),
}

pub struct Consumer {
    sender: Sender,
    profile: Profile,
    cooperative: bool,
    assignor: Assignor,
    metadata: Metadata,
    phase: Phase,
    pub member_id: String,
    pub generation: i32,
    /// Sorted.
    pub held: Vec<Partition>,
    /// Why it is about to rejoin, in the words that it sends to the coordinator.
    rejoin: Option<&'static str>,
    joined_topics: Vec<usize>,
    /// Its generation was reset: it must drop what it holds without committing.
    has_lost: bool,
    inbox: VecDeque<(u64, Response)>,
    heartbeat_at: u64,
    retry_at: u64,
    frozen_until: u64,
    /// The application thread is away from poll for this span.
    busy: std::ops::Range<u64>,
    /// While it holds partitions it polls at this time, and then once a batch.
    batches_from: u64,
}

impl Consumer {
    pub fn start(sender: Sender, profile: Profile, options: Options, now: u64) -> Self {
        Self {
            sender,
            profile,
            cooperative: options.strategy.is_cooperative(),
            assignor: Assignor::new(options),
            metadata: Metadata::new(now),
            phase: Phase::Unjoined,
            member_id: String::new(),
            generation: NO_GENERATION,
            held: Vec::new(),
            rejoin: None,
            joined_topics: Vec::new(),
            has_lost: false,
            inbox: VecDeque::new(),
            heartbeat_at: 0,
            retry_at: 0,
            frozen_until: 0,
            busy: 0..0,
            batches_from: now,
        }
    }

    /// Starts out holding what the file says that it owns.
    pub fn inherit(&mut self, context: &mut Context) {
        self.remember(context);
        self.hold(self.profile.claims.owned.clone(), context);
    }

    /// Takes all of its claims in the file as what it held before.
    pub fn remember(&mut self, context: &mut Context) {
        let claims = &self.profile.claims;
        let partitions = claims.owned.iter().chain(&claims.previous);
        let partitions = partitions.map(|&partition| context.scenario.named(partition));
        self.assignor.on_assignment(claims.generation, partitions, None, context.now);
    }

    /// Puts it where a long-running consumer would be: `share` of the way through its timers.
    pub fn drift(&mut self, share: impl Fn(u64) -> u64, context: &mut Context) {
        let settings = &context.scenario.settings;
        self.send(Body::Heartbeat, context);
        self.heartbeat_at = context.now + share(settings.heartbeat_ms);
        self.batches_from = context.now + share(settings.batch_ms);
        self.metadata.fetch(context.now);
    }

    pub fn subscribe(&mut self, topics: &[usize], now: u64) {
        self.profile.topics = topics.to_vec();
        self.metadata.fetch(now + 1);
    }

    pub fn freeze(&mut self, until: u64) {
        self.frozen_until = self.frozen_until.max(until);
    }

    pub fn keep_busy(&mut self, now: u64, until: u64) {
        if !self.busy.contains(&now) {
            self.busy.start = now;
        }
        self.busy.end = self.busy.end.max(until);
    }

    /// Ends the process, and returns the attempt that its successor must start above.
    pub fn stop(&mut self, cleanly: bool, context: &mut Context) -> u64 {
        self.hold(Vec::new(), context);
        if cleanly {
            self.leave("the consumer is being closed", context);
        }
        self.sender.attempt + 1
    }

    pub fn receive(&mut self, attempt: u64, response: Response) {
        self.inbox.push_back((attempt, response));
    }

    pub fn failure(&self) -> Option<&'static str> {
        match self.phase {
            Phase::Failed(why) => Some(why),
            _ => None,
        }
    }

    /// Whether it would only heartbeat from now on, if the coordinator had no news.
    pub fn is_at_rest(&self, now: u64, cluster: &Cluster) -> bool {
        self.phase == Phase::Stable
            && self.rejoin.is_none()
            && self.joined_topics == self.profile.topics
            && now >= self.frozen_until.max(self.busy.end)
            && !self.metadata.is_stale(cluster)
    }

    /// Does all that is due, and returns when to call again if nothing arrives.
    pub fn wake(&mut self, context: &mut Context) -> Result<Option<u64>, Error> {
        let (now, settings) = (context.now, &context.scenario.settings);
        let stalled = now < self.frozen_until.max(self.busy.end);
        context.ownership.set_stalled(self.sender.member, stalled, &self.held, now);
        if now < self.frozen_until {
            return Ok(Some(self.frozen_until));
        }
        let polls = self.next_poll(context) == now;
        // The heartbeat thread reads responses too, but it sleeps through the join phase.
        while (polls || self.heartbeats())
            && let Some((attempt, response)) = self.inbox.pop_front()
        {
            if attempt == self.sender.attempt {
                self.handle(response, context)?;
            }
        }
        let poll_deadline = self.busy.start + settings.max_poll_ms;
        if self.heartbeats() && (poll_deadline..self.busy.end).contains(&now) {
            self.leave("max.poll.interval.ms has passed", context);
            self.rejoin = Some("back from a slow poll");
        }
        if self.heartbeats() && now >= self.heartbeat_at {
            self.send(Body::Heartbeat, context);
            self.heartbeat_at = now + settings.heartbeat_ms;
        }
        let refresh_at = self.metadata.refresh(context.cluster, now, settings.metadata_age_ms);
        if self.phase == Phase::Stable && self.metadata.has_seen_growth(context.cluster) {
            self.rejoin.get_or_insert("a topic has grown");
        }
        if self.phase == Phase::Stable && self.joined_topics != self.profile.topics {
            self.rejoin.get_or_insert("its subscription has changed");
        }
        if polls {
            self.poll(context)?;
        }

        let has_work = match self.phase {
            Phase::Unjoined | Phase::Synced(_) => true,
            Phase::Stable => self.rejoin.is_some() || self.joined_topics != self.profile.topics,
            _ => !self.inbox.is_empty(),
        };
        let times = [
            has_work.then(|| self.next_poll(context).max(self.retry_at).max(now + 1)),
            self.heartbeats().then_some(self.heartbeat_at),
            (poll_deadline < self.busy.end).then_some(poll_deadline),
            Some(self.busy.end),
            refresh_at,
        ];
        Ok(times.into_iter().flatten().filter(|&time| time > now).min())
    }

    fn heartbeats(&self) -> bool {
        matches!(self.phase, Phase::Syncing | Phase::Synced(_) | Phase::Stable)
    }

    /// With nothing to read it waits inside poll.
    fn next_poll(&self, context: &Context) -> u64 {
        let (now, batch_ms) = (context.now, context.scenario.settings.batch_ms);
        if now <= self.busy.end || self.held.is_empty() || batch_ms == 0 {
            return now.max(self.busy.end);
        }
        let first = self.batches_from.max(self.busy.end);
        first + now.saturating_sub(first).next_multiple_of(batch_ms)
    }

    fn poll(&mut self, context: &mut Context) -> Result<(), Error> {
        if let Phase::Synced(assignment) = &mut self.phase {
            let assignment = std::mem::take(assignment);
            self.phase = Phase::Stable;
            self.accept(&assignment, context)?;
        }
        let wants_to_join = match self.phase {
            Phase::Unjoined => context.now >= self.retry_at,
            Phase::Stable => self.rejoin.is_some(),
            _ => false,
        };
        if wants_to_join {
            self.join(context)?;
        }
        Ok(())
    }

    fn join(&mut self, context: &mut Context) -> Result<(), Error> {
        let mut kept = self.held.clone();
        if std::mem::take(&mut self.has_lost) {
            context.ownership.counts.lost += kept.len() as u64;
            kept.clear();
        }
        kept.retain(|&partition| self.cooperative && self.profile.subscribes_to(partition.0));
        self.hold(kept, context);

        let scenario = context.scenario;
        let mut subscription = Vec::new();
        self.assignor.write_subscription(
            self.profile.topics.iter().map(|&topic| &scenario.topics[topic].name[..]),
            self.profile.rack.as_deref(),
            self.held.iter().map(|&partition| scenario.named(partition)),
            &mut subscription,
        )?;
        self.joined_topics.clone_from(&self.profile.topics);
        self.sender.attempt += 1;
        self.phase = Phase::Joining;
        let join = Body::Join {
            client_id: scenario.names[self.sender.member].clone(),
            subscription,
            reason: self.rejoin,
        };
        self.send(join, context);
        Ok(())
    }

    fn accept(&mut self, assignment: &[u8], context: &mut Context) -> Result<(), Error> {
        self.assignor.on_assignment_bytes(self.generation, assignment, context.now)?;
        let partitions = wire::read_assignment(assignment)?.partitions.into_iter();
        let mut assigned: Vec<Partition> =
            partitions.filter_map(|(name, number)| Some((context.scenario.topic(name)?, number))).collect();
        assigned.sort_unstable();
        // A restarted static member is handed its old assignment, whatever it subscribes to now.
        if !assigned.iter().all(|it| self.profile.subscribes_to(it.0)) {
            self.rejoin = Some("its assignment does not match its subscription");
            return Ok(());
        }
        if self.held.iter().any(|it| assigned.binary_search(it).is_err()) {
            self.rejoin = Some("it gave up partitions, so round two can hand them out");
        } else if self.assignor.must_rejoin() && context.scenario.settings.recovers {
            self.rejoin = Some("partitions are withheld that it no longer holds");
            let name = &context.scenario.names[self.sender.member];
            context.warnings.push(format!(
                "{name} had to rejoin to free withheld partitions; with a client that cannot, \
                 they stay unread until the next rebalance"
            ));
        }
        self.hold(assigned, context);
        Ok(())
    }

    fn hold(&mut self, partitions: Vec<Partition>, context: &mut Context) {
        let (member, now) = (self.sender.member, context.now);
        let live: LazyCell<BTreeSet<usize>, _> = LazyCell::new(|| context.broker.live_members());
        for &partition in &self.held {
            if partitions.binary_search(&partition).is_err() {
                context.ownership.release(member, partition, now);
            }
        }
        for &partition in &partitions {
            if self.held.binary_search(&partition).is_err() {
                context.ownership.take(member, partition, now, |it| live.contains(&it));
            }
        }
        if self.held.is_empty() {
            self.batches_from = now;
        }
        self.held = partitions;
    }

    fn handle(&mut self, response: Response, context: &mut Context) -> Result<(), Error> {
        let retry_at = context.now + context.scenario.settings.retry_ms;
        match response {
            Response::Join(response) => return self.handle_join(response, context),
            Response::Sync(Ok(assignment)) => {
                self.phase = Phase::Synced(assignment);
                self.rejoin = None;
            }
            Response::Sync(Err(code)) => self.handle_error(code),
            Response::Disconnected => {
                self.phase = Phase::Unjoined;
                self.retry_at = retry_at;
            }
            Response::Heartbeat(ErrorCode::None) => {}
            Response::Heartbeat(ErrorCode::CoordinatorNotAvailable) => self.heartbeat_at = retry_at,
            Response::Heartbeat(ErrorCode::RebalanceInProgress) => {
                if self.phase != Phase::Syncing {
                    self.rejoin.get_or_insert("the group is rebalancing");
                }
            }
            Response::Heartbeat(code) => self.handle_error(code),
        }
        Ok(())
    }

    fn handle_join(&mut self, response: JoinResponse, context: &mut Context) -> Result<(), Error> {
        if matches!(response.error, ErrorCode::None | ErrorCode::MemberIdRequired) {
            self.member_id.clone_from(&response.member_id);
        }
        if response.error != ErrorCode::None {
            self.handle_error(response.error);
            return Ok(());
        }
        self.generation = response.generation;
        self.phase = Phase::Syncing;
        self.heartbeat_at = context.now + context.scenario.settings.heartbeat_ms;
        self.metadata.watch(&response.members, &self.profile, context);
        let mut assignments = Vec::new();
        if response.leader == self.member_id && !response.skip_assignment {
            assignments = self.metadata.assign(&mut self.assignor, &response.members, context)?;
        }
        self.send(Body::Sync(assignments), context);
        Ok(())
    }

    fn handle_error(&mut self, code: ErrorCode) {
        self.phase = Phase::Unjoined;
        match code {
            ErrorCode::UnknownMemberId => {
                self.lose_generation();
                self.member_id.clear();
                self.rejoin = Some("it had been removed from the group");
            }
            ErrorCode::IllegalGeneration => {
                self.lose_generation();
                self.rejoin = Some("it missed a generation");
            }
            ErrorCode::FencedInstanceId => {
                self.phase = Phase::Failed("another member took its instance id");
            }
            ErrorCode::GroupMaxSizeReached => {
                self.phase = Phase::Failed("the group has reached group.max.size");
            }
            _ => {}
        }
        self.sender.attempt += 1;
    }

    fn lose_generation(&mut self) {
        self.generation = NO_GENERATION;
        self.has_lost = true;
    }

    /// A static member only falls silent.
    fn leave(&mut self, reason: &'static str, context: &mut Context) {
        if self.profile.instance_id.is_none() && !self.member_id.is_empty() {
            self.send(Body::Leave(reason), context);
        }
        self.lose_generation();
        self.member_id.clear();
        self.phase = Phase::Unjoined;
        self.sender.attempt += 1;
    }

    fn send(&self, body: Body, context: &mut Context) {
        context.requests.push(Request {
            sender: self.sender,
            member_id: self.member_id.clone(),
            instance_id: self.profile.instance_id.clone(),
            generation: self.generation,
            body,
        });
    }
}
