//! What a heartbeat costs in stable groups of several sizes, as JSON rows for ci/bench.
//!
//! Each member heartbeats every 3 s of virtual time in a session of 10 s, in a shuffled order. The
//! figure includes finding the member and the scans for expired sessions. Half of the members are static.

use cpu_time::ThreadTime;
use stickyrack_core::coordinator::{
    Config, Coordinator, ErrorCode, Identity, JoinRequest, Protocol, State, SyncRequest,
};

const SIZES: [usize; 3] = [100, 1_000, 10_000];
const INTERVAL_MS: u64 = 3_000;
/// Longer than a session at every size.
const HEARTBEATS_IN_A_SAMPLE: usize = 200_000;
const SAMPLES: usize = 31;

struct Bench {
    group: Coordinator,
    /// The member ids end to end, in the order of their heartbeats, as if read from a socket.
    ids: String,
    /// The length of each id, and of the instance id that it begins with.
    lengths: Vec<(u8, Option<u8>)>,
    now_ms: u64,
}

impl Bench {
    fn new(size: usize) -> Self {
        let mut group = Coordinator::new(Config::default()).expect("the defaults are valid");
        for number in 0..size {
            let name = format!("consumer-{number:05}");
            let request = JoinRequest {
                version: 3,
                member: Identity { member_id: "", instance_id: number.is_multiple_of(2).then_some(&name) },
                client_id: &name,
                session_timeout_ms: 10_000,
                protocols: &[Protocol { name: "cooperative-sticky", metadata: &[0; 64] }],
                ..JoinRequest::default()
            };
            group.handle_join(0, number as u64, &request);
        }
        let now_ms = 10_000;
        group.handle_timeout(now_ms);
        let mut members = group.describe().members;
        for (token, member) in (0..).zip(&members) {
            let member = Identity { member_id: &member.member_id, instance_id: None };
            group.handle_sync(now_ms, token, &SyncRequest { member, generation: 1, ..Default::default() });
        }
        while group.poll_reply().is_some() {}
        assert_eq!((group.state(), members.len()), (State::Stable, size));
        fastrand::Rng::with_seed(0).shuffle(&mut members);
        let length = |id: &String| id.len() as u8;
        Self {
            group,
            ids: members.iter().map(|member| &*member.member_id).collect(),
            lengths: members
                .iter()
                .map(|m| (length(&m.member_id), m.instance_id.as_ref().map(length)))
                .collect(),
            now_ms,
        }
    }

    /// Nanoseconds of processor time for each heartbeat.
    fn sample(&mut self) -> f64 {
        let size = self.lengths.len();
        let start = ThreadTime::now();
        for _ in 0..HEARTBEATS_IN_A_SAMPLE / size {
            let mut unread = self.ids.as_str();
            for (turn, &(id_length, instance_length)) in (0..).zip(&self.lengths) {
                let member_id;
                (member_id, unread) = unread.split_at(id_length.into());
                let instance_id = instance_length.map(|length| &member_id[..length.into()]);
                let now_ms = self.now_ms + turn * INTERVAL_MS / size as u64;
                let member = Identity { member_id, instance_id };
                assert_eq!(self.group.handle_heartbeat(now_ms, member, 1), ErrorCode::None);
            }
            self.now_ms += INTERVAL_MS;
        }
        start.elapsed().as_nanos() as f64 / HEARTBEATS_IN_A_SAMPLE as f64
    }
}

fn main() {
    let mut benches = SIZES.map(Bench::new);
    // The sizes take turns, so that a busy moment of the machine falls on all of them.
    let samples = Vec::from_iter((0..SAMPLES).map(|_| benches.each_mut().map(Bench::sample)));
    let median = |column: usize| {
        let mut times = Vec::from_iter(samples.iter().map(|row| row[column]));
        times.sort_by(f64::total_cmp);
        times[SAMPLES / 2]
    };
    let rows = SIZES.iter().enumerate().map(|(column, members)| {
        let time = median(column);
        format!(
            r#"{{"members": {members}, "ns_per_heartbeat": {time:.1}, "millions_a_second": {:.1}, "ratio_to_100_members": {:.2}}}"#,
            1_000.0 / time,
            time / median(0),
        )
    });
    println!("[{}]", Vec::from_iter(rows).join(",\n "));
}
