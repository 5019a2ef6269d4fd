//! One member, with the test in the place of the broker and the application.

pub use stickyrack_core::member::*;
pub use stickyrack_core::wire::ErrorCode;
use stickyrack_core::{Assignor, Options};

pub const TOPIC: &str = "t";
pub const PARTITIONS: usize = 4;

pub struct Script {
    pub member: Member,
    pub now: u64,
    /// Those that the test has not taken yet.
    pub commands: Vec<Command>,
}

pub fn subscription(topics: &[&str], owned: &[i32]) -> Vec<u8> {
    let (mut bytes, owned) = (Vec::new(), owned.iter().map(|&partition| (TOPIC, partition)));
    Assignor::new(Options::default())
        .write_subscription(topics.iter().copied(), None, owned, &mut bytes)
        .unwrap();
    bytes
}

/// As a stock leader writes it.
pub fn assignment(partitions: &[i32]) -> Vec<u8> {
    let numbers = partitions.iter().flat_map(|partition| partition.to_be_bytes());
    let head = [0, 3, 0, 0, 0, 1, 0, 1, b't', 0, 0, 0, partitions.len() as u8];
    head.into_iter().chain(numbers).chain([255; 4]).collect()
}

pub fn metadata(id: u128, code: i16) -> Body<'static> {
    let topic = TopicMetadata { name: TOPIC.into(), code, id, replicas: [1, 0].repeat(PARTITIONS) };
    Body::Metadata(Metadata { racks: Vec::new(), topics: vec![topic] })
}

pub fn at(partition: i32, offset: i64) -> Position<&'static str> {
    Position::new(TOPIC, partition, offset)
}

pub fn offsets(positions: &[Position]) -> Vec<(i32, i64)> {
    positions.iter().map(|it| (it.partition, it.offset)).collect()
}

/// Takes the first command that fits the pattern, and gives the expression.
macro_rules! take {
    ($script:expr, $pattern:pat => $value:expr) => {{
        #[allow(unused_variables, reason = "the pattern's bindings are for the second match")]
        let index = $script.commands.iter().position(|command| matches!(command, $pattern));
        let index = index.unwrap_or_else(|| panic!("no {} in {:?}", stringify!($pattern), $script.commands));
        let $pattern = $script.commands.remove(index) else { unreachable!() };
        $value
    }};
}

/// The ticket of the first request that fits the pattern.
macro_rules! sent {
    ($script:expr, $request:pat) => {
        take!($script, Command::Send { ticket, request: $request } => ticket)
    };
}

macro_rules! has {
    ($script:expr, $pattern:pat) => {
        $script.commands.iter().any(|command| matches!(command, $pattern))
    };
}
pub(crate) use {has, sent, take};

impl Script {
    pub fn start(config: Config) -> Self {
        let mut script = Self { member: Member::new(Options::default()), now: 1_000, commands: Vec::new() };
        script.tell(Event::Start(config));
        script.tell(Event::Subscribe(&[TOPIC]));
        script
    }

    /// A follower in generation 1 that reads these partitions from offset 10, well after its burst.
    pub fn reading(config: Config, partitions: &[i32]) -> Self {
        let mut script = Self::start(config);
        script.round(1, partitions);
        script.acquire();
        script.pass(4_000);
        script.commands.clear();
        script
    }

    pub fn tell(&mut self, event: Event) {
        self.member.handle(self.now, event).unwrap();
        self.commands.extend(std::iter::from_fn(|| self.member.poll_command()));
    }

    pub fn reply(&mut self, ticket: Ticket, body: Body) {
        self.tell(Event::Reply { ticket, code: 0, body });
    }

    pub fn refuse(&mut self, ticket: Ticket, error: ErrorCode) {
        self.tell(Event::Reply { ticket, code: error.code(), body: Body::None });
    }

    pub fn finish(&mut self, finished: &[Position<&str>]) {
        self.tell(Event::Progress { silent_ms: 0, finished });
    }

    /// Answers the JoinGroup and SyncGroup of a follower.
    pub fn round(&mut self, generation: i32, partitions: &[i32]) {
        let join = sent!(self, Request::Join { .. });
        let (member_id, leader) = ("me".into(), "other".into());
        let joined = Joined {
            generation,
            member_id,
            leader,
            protocol: "cooperative-sticky".into(),
            ..Joined::default()
        };
        self.reply(join, Body::Join(joined));
        let look = sent!(self, Request::Metadata(_));
        self.reply(look, metadata(1, 0));
        let sync = sent!(self, Request::Sync { .. });
        self.reply(sync, Body::Sync(&assignment(partitions)));
    }

    /// Answers the OffsetFetch with 10 for each partition, and the listener.
    pub fn acquire(&mut self) {
        let (ticket, asked) =
            take!(self, Command::Send { ticket, request: Request::Offsets(asked) } => (ticket, asked));
        let results: Vec<_> = asked.iter().map(|it| (at(it.partition, 10), 0)).collect();
        self.reply(ticket, Body::Offsets(&results));
        self.listen(Change::Assigned);
    }

    pub fn listen(&mut self, expected: Change) {
        let (ticket, change) = take!(self, Command::Tell { ticket, change, .. } => (ticket, change));
        assert_eq!(change, expected);
        self.tell(Event::Told { ticket, succeeded: true });
    }

    pub fn drain(&mut self) {
        let ticket = take!(self, Command::Drain { ticket, .. } => ticket);
        self.tell(Event::Drained { ticket });
    }

    /// Lets time pass, answering each heartbeat with `error`, and returns when they were sent.
    pub fn pass_with(&mut self, ms: u64, error: Option<ErrorCode>) -> Vec<u64> {
        let (until, mut beats) = (self.now + ms, Vec::new());
        loop {
            while has!(self, Command::Send { request: Request::Heartbeat(_), .. }) {
                let ticket = sent!(self, Request::Heartbeat(_));
                beats.push(self.now);
                if let Some(error) = error {
                    self.refuse(ticket, error);
                }
            }
            let Some(deadline) = self.member.deadline().filter(|&deadline| deadline <= until) else { break };
            self.now = deadline;
            self.tell(Event::Timeout);
        }
        self.now = until;
        beats
    }

    pub fn pass(&mut self, ms: u64) -> Vec<u64> {
        self.pass_with(ms, Some(ErrorCode::None))
    }

    /// The next heartbeat learns of a rebalance.
    pub fn hear_of_rebalance(&mut self) {
        self.pass_with(500, Some(ErrorCode::RebalanceInProgress));
    }
}
