//! Our side.

use stickyrack_core::coordinator::{Coordinator, Identity, JoinRequest, Protocol, Reply, State, SyncRequest};

use crate::request::{Answer, Member, Request, Sender};

fn identity(sender: &Sender) -> Identity<'_> {
    Identity { member_id: &sender.id.model, instance_id: sender.instance_id.as_deref() }
}

/// Lets time pass, makes the request if there is one, and returns every answer with its token.
pub fn step(model: &mut Coordinator, now: u64, request: Option<(u64, &Request)>) -> Vec<(u64, Answer)> {
    model.handle_timeout(now);
    let mut answers = Vec::new();
    if let Some((token, request)) = request {
        answers.extend(handle(model, now, token, request).map(|answer| (token, answer)));
    }
    answers.extend(std::iter::from_fn(|| model.poll_reply()).map(convert));
    answers
}

fn handle(model: &mut Coordinator, now: u64, token: u64, request: &Request) -> Option<Answer> {
    let codes = match request {
        Request::Join(join) => {
            let protocols = join.protocols.iter().map(|(name, metadata)| Protocol { name, metadata });
            let request = JoinRequest {
                version: join.version,
                member: identity(&join.sender),
                client_id: &join.client_id,
                session_timeout_ms: join.session_ms,
                rebalance_timeout_ms: join.rebalance_ms,
                protocol_type: join.protocol_type,
                protocols: &Vec::from_iter(protocols),
                ..JoinRequest::default()
            };
            model.handle_join(now, token, &request);
            return None;
        }
        Request::Sync(sync) => {
            let assignments = sync.assignments.iter().map(|(id, bytes)| (&*id.model, &**bytes));
            let request = SyncRequest {
                member: identity(&sync.sender),
                generation: sync.generation,
                protocol_type: sync.protocol_type,
                protocol_name: sync.protocol_name,
                assignments: &Vec::from_iter(assignments),
            };
            model.handle_sync(now, token, &request);
            return None;
        }
        Request::Heartbeat(sender, generation) => {
            vec![model.handle_heartbeat(now, identity(sender), *generation)]
        }
        Request::Commit(sender, generation) => {
            vec![model.handle_commit(now, identity(sender), *generation, false)]
        }
        Request::Leave(senders) => {
            model.handle_leave(now, &Vec::from_iter(senders.iter().map(identity)), None)
        }
        Request::Delete => vec![model.handle_delete(now)],
    };
    Some(Answer::errors(codes.iter().map(|error| error.code())))
}

fn convert(reply: Reply) -> (u64, Answer) {
    match reply {
        Reply::Join { token, response } => {
            let members = response.members.into_iter().map(|member| Member {
                id: member.member_id,
                instance_id: member.instance_id,
                metadata: member.metadata,
                ..Member::default()
            });
            let answer = Answer {
                generation: response.generation,
                protocol_type: response.protocol_type.unwrap_or_default(),
                protocol_name: response.protocol_name.unwrap_or_default(),
                member_id: response.member_id,
                leader: response.leader,
                skip_assignment: response.skip_assignment,
                members: members.collect(),
                ..Answer::errors([response.error.code()])
            };
            (token, answer)
        }
        Reply::Sync { token, response } => {
            let answer = Answer {
                protocol_type: response.protocol_type.unwrap_or_default(),
                protocol_name: response.protocol_name.unwrap_or_default(),
                assignment: response.assignment,
                ..Answer::errors([response.error.code()])
            };
            (token, answer)
        }
    }
}

pub fn describe(model: &Coordinator) -> Answer {
    let group = model.describe();
    let members = group.members.into_iter().map(|member| Member {
        id: member.member_id,
        instance_id: member.instance_id,
        metadata: member.metadata,
        assignment: member.assignment,
    });
    // DescribeGroups shows the protocol only in a stable group, and nothing of a dead one.
    Answer {
        state: group.state.name().into(),
        protocol_type: group.protocol_type.filter(|_| group.state != State::Dead).unwrap_or_default(),
        protocol_name: group.protocol_name.filter(|_| group.state == State::Stable).unwrap_or_default(),
        members: members.collect(),
        ..Answer::default()
    }
}
