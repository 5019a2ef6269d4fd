//! One lane's connection, from its first request until the member hangs up. One thread dials and writes,
//! and another reads, so a request never waits for an earlier one's reply before it is sent.

use std::sync::{Arc, mpsc};

use stickyrack_cluster::{Connection, Shutter};
use stickyrack_core::member::{Request, Ticket};

use crate::replies::Awaited;
use crate::spawn;
use crate::state::Shared;

/// Dropping it ends both threads.
pub(crate) struct Line {
    requests: mpsc::Sender<(Ticket, Request)>,
    shutter: Shutter,
}

impl Line {
    pub fn open(shared: &Arc<Shared>) -> Result<Self, String> {
        let (requests, to_send) = mpsc::channel();
        let (sent, to_receive) = mpsc::channel::<(Ticket, Awaited)>();
        let line = Self { requests, shutter: Shutter::default() };

        let reader = shared.clone();
        spawn("stickyrack-read", move || {
            for (ticket, awaited) in to_receive {
                let reply = awaited();
                reply.iter().for_each(|reply| reader.directory.note(reply));
                reader.answer(ticket, reply);
            }
        })?;
        let (writer, shutter) = (shared.clone(), line.shutter.clone());
        spawn("stickyrack-write", move || {
            let mut kept: Option<Arc<Connection>> = None;
            for (ticket, request) in to_send.into_iter().take_while(|_| !shutter.is_shut()) {
                let connection = match kept.take().filter(|it| it.is_usable()) {
                    Some(connection) => Ok(connection),
                    None => writer.directory.dial_coordinator(&writer.sender.group, &shutter).map(Arc::new),
                };
                match connection.and_then(|it| writer.sender.send(kept.insert(it), request)) {
                    Ok(awaited) => drop(sent.send((ticket, awaited))),
                    Err(error) => writer.answer(ticket, Err(error)),
                }
            }
        })?;
        Ok(line)
    }

    pub fn send(&self, ticket: Ticket, request: Request) -> Result<(), String> {
        self.requests.send((ticket, request)).map_err(|_| "the connection's thread has ended".into())
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.shutter.shut();
    }
}
