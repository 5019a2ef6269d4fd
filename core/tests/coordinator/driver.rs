//! A coordinator, a clock and the answers so far.

use std::collections::HashMap;

pub use stickyrack_core::coordinator::*;

pub const SESSION: u64 = 10_000;
pub const REBALANCE: u64 = 30_000;
pub const RANGE: &[Protocol] = &[Protocol { name: "range", metadata: b"t" }];

/// A client. Its name is its client id, and its instance id if it is static.
#[derive(Clone)]
pub struct Client {
    pub name: String,
    pub is_static: bool,
    pub id: String,
    pub protocols: Vec<Protocol<'static>>,
    pub version: i16,
}

/// It skips the handshake.
pub fn dynamic(name: &str) -> Client {
    Client { name: name.into(), is_static: false, id: String::new(), protocols: RANGE.into(), version: 3 }
}

pub fn fixed(name: &str) -> Client {
    Client { is_static: true, version: 9, ..dynamic(name) }
}

impl Client {
    pub fn offering(self, names: &[&'static str]) -> Self {
        Self { protocols: names.iter().map(|&name| Protocol { name, metadata: b"t" }).collect(), ..self }
    }

    pub fn identity(&self) -> Identity<'_> {
        Identity { member_id: &self.id, instance_id: self.is_static.then_some(&self.name) }
    }

    pub fn request(&self) -> JoinRequest<'_> {
        JoinRequest {
            version: self.version,
            member: self.identity(),
            client_id: &self.name,
            session_timeout_ms: SESSION as i32,
            rebalance_timeout_ms: REBALANCE as i32,
            protocols: &self.protocols,
            ..JoinRequest::default()
        }
    }
}

pub struct Driver {
    pub group: Coordinator,
    pub now: u64,
    tokens: u64,
    joins: HashMap<u64, JoinResponse>,
    syncs: HashMap<u64, SyncResponse>,
}

impl Driver {
    pub fn new(config: Config) -> Self {
        let group = Coordinator::new(config).unwrap();
        Self { group, now: 0, tokens: 0, joins: HashMap::new(), syncs: HashMap::new() }
    }

    /// A group whose first join phase has just ended, led by the first client.
    pub fn joined(config: Config, clients: &mut [Client]) -> Self {
        let mut driver = Self::new(config);
        let tokens = Vec::from_iter(clients.iter().map(|client| driver.join(client)));
        driver.wait(if clients.len() == 1 { 3_000 } else { 6_000 });
        for (client, token) in clients.iter_mut().zip(tokens) {
            client.id = driver.join_answer(token).unwrap().member_id.clone();
        }
        driver
    }

    /// A group in which each client is assigned its own name.
    pub fn stable<const N: usize>(mut clients: [Client; N]) -> (Self, [Client; N]) {
        let mut driver = Self::joined(Config::default(), &mut clients);
        driver.sync_all(&clients);
        (driver, clients)
    }

    pub fn sync_all(&mut self, clients: &[Client]) {
        self.sync(&clients[0], clients);
        for client in &clients[1..] {
            self.sync(client, &[]);
        }
        assert_eq!(self.group.state(), State::Stable);
    }

    pub fn wait(&mut self, ms: u64) {
        self.now += ms;
        self.group.handle_timeout(self.now);
    }

    /// Waits while `clients` heartbeat every second.
    pub fn wait_alive(&mut self, ms: u64, clients: &[&Client]) {
        let end = self.now + ms;
        while self.now < end {
            clients.iter().for_each(|client| _ = self.heartbeat(client));
            self.wait(1_000.min(end - self.now));
        }
    }

    pub fn join(&mut self, client: &Client) -> u64 {
        self.send_join(&client.request())
    }

    pub fn send_join(&mut self, request: &JoinRequest) -> u64 {
        self.tokens += 1;
        self.group.handle_join(self.now, self.tokens, request);
        self.tokens
    }

    /// A join that is answered at once. The client takes the id in the answer.
    pub fn join_now(&mut self, client: &mut Client) -> JoinResponse {
        let token = self.join(client);
        let response = self.join_answer(token).expect("an answer at once").clone();
        client.id = response.member_id.clone();
        response
    }

    pub fn sync(&mut self, client: &Client, assigned: &[Client]) -> u64 {
        let assignments = Vec::from_iter(assigned.iter().map(|each| (&*each.id, each.name.as_bytes())));
        let request = SyncRequest {
            member: client.identity(),
            generation: self.group.generation(),
            assignments: &assignments,
            ..SyncRequest::default()
        };
        self.tokens += 1;
        self.group.handle_sync(self.now, self.tokens, &request);
        self.tokens
    }

    pub fn heartbeat(&mut self, client: &Client) -> ErrorCode {
        self.group.handle_heartbeat(self.now, client.identity(), self.group.generation())
    }

    pub fn leave(&mut self, member: Identity) -> ErrorCode {
        self.group.handle_leave(self.now, &[member], Some("closing"))[0]
    }

    fn drain(&mut self) {
        while let Some(reply) = self.group.poll_reply() {
            let first = match reply {
                Reply::Join { token, response } => self.joins.insert(token, response).is_none(),
                Reply::Sync { token, response } => self.syncs.insert(token, response).is_none(),
            };
            assert!(first, "a token was answered twice");
        }
    }

    pub fn join_answer(&mut self, token: u64) -> Option<&JoinResponse> {
        self.drain();
        self.joins.get(&token)
    }

    pub fn sync_answer(&mut self, token: u64) -> Option<&SyncResponse> {
        self.drain();
        self.syncs.get(&token)
    }

    pub fn names(&self) -> Vec<String> {
        self.group.describe().members.into_iter().map(|member| member.client_id).collect()
    }

    /// Why the latest rebalance started, and the client that started it.
    pub fn blame(&self) -> (Cause, &str) {
        let record = self.group.rebalances().next_back().unwrap();
        (record.cause, &record.client_id)
    }
}
