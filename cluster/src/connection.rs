//! Requests and replies on one connection.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Instant;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{
    ApiVersionsRequest, ApiVersionsResponse, FindCoordinatorRequest, RequestHeader, ResponseHeader,
};
use kafka_protocol::protocol::{Encodable, HeaderVersion, StrBytes};

use crate::decode::decode;
use crate::stream::{self, Stream};
use crate::{Address, Error, ErrorKind, Request, Result, lock};

/// No reply is longer before the login has ended.
const LONGEST_GREETING: usize = 1 << 20;
/// A reply's buffer grows by this much, so that a length alone reserves nothing.
const READ_STEP: usize = 1 << 16;

/// Share it between threads: one may send while another waits for a reply. A failed read or write, or a
/// missed deadline, shuts it.
pub struct Connection {
    address: Address,
    stream: Stream,
    client_id: StrBytes,
    versions: BTreeMap<i16, RangeInclusive<i16>>,
    longest_reply: usize,
    expires: Option<Instant>,
    is_admitted: bool,
    /// The last correlation id that was sent. Its lock is the turn to write.
    sent: Mutex<i32>,
    /// The last that was answered. Its lock is the turn to read.
    answered: Mutex<i32>,
}

/// A request that has been sent. If it is dropped, its reply is skipped.
pub struct Pending<R> {
    correlation_id: i32,
    version: i16,
    request: PhantomData<fn() -> R>,
}

impl Connection {
    /// Asks for the broker's versions.
    pub(crate) fn greet(
        address: Address,
        stream: Stream,
        client_id: &str,
        deadline: Instant,
    ) -> Result<Self> {
        let mut connection = Self {
            address,
            stream,
            client_id: client_id.to_owned().into(),
            versions: BTreeMap::new(),
            longest_reply: LONGEST_GREETING,
            expires: None,
            is_admitted: false,
            sent: Mutex::new(0),
            answered: Mutex::new(0),
        };
        // Every broker answers version 0.
        let pending = connection.send(&ApiVersionsRequest::default(), 0, deadline)?;
        let ApiVersionsResponse { api_keys, .. } = connection.receive(pending, deadline)?;
        connection.versions =
            api_keys.iter().map(|it| (it.api_key, it.min_version..=it.max_version)).collect();
        Ok(connection)
    }

    pub(crate) fn admit(&mut self, longest_reply: usize, expires: Option<Instant>) {
        (self.longest_reply, self.expires, self.is_admitted) = (longest_reply, expires, true);
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    /// False once it is shut, or its login is about to lapse: a broker hangs up on the first request after
    /// that. Send on a new connection then. Replies that are still due arrive on this one.
    pub fn is_usable(&self) -> bool {
        !self.stream.shutter.is_shut() && self.expires.is_none_or(|it| Instant::now() < it)
    }

    /// Ends every call on it, on any thread.
    pub fn shut(&self) {
        self.stream.shutter.shut();
    }

    /// The newest of `wanted` that the broker has.
    pub fn version<R: Request>(&self, wanted: RangeInclusive<i16>) -> Result<i16> {
        let ours = (*wanted.start()).max(R::VERSIONS.min)..=(*wanted.end()).min(R::VERSIONS.max);
        let theirs = self.versions.get(&(R::KEY as i16));
        ours.rev().find(|version| theirs.is_some_and(|it| it.contains(version))).ok_or_else(|| {
            let message = format!("the broker has no {:?} of versions {wanted:?}", R::KEY);
            Error::refused(ResponseError::UnsupportedVersion, message).at(&self.address)
        })
    }

    /// Sends without waiting for earlier replies.
    pub fn send<R: Request>(&self, request: &R, version: i16, deadline: Instant) -> Result<Pending<R>> {
        let mut sent = lock(&self.sent);
        let correlation_id = sent.wrapping_add(1);
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY as i16)
            .with_request_api_version(version)
            .with_correlation_id(correlation_id)
            .with_client_id(Some(self.client_id.clone()));
        let mut frame = vec![0; 4];
        let encoded = header.encode(&mut frame, R::header_version(version));
        encoded.and_then(|()| request.encode(&mut frame, version)).map_err(|error| {
            let message = format!("{:?} version {version} cannot carry this request: {error}", R::KEY);
            Error::refused(ResponseError::UnsupportedVersion, message).at(&self.address)
        })?;
        let length = frame.len() as u32 - 4;
        frame[..4].copy_from_slice(&length.to_be_bytes());
        self.stream.write(&frame, deadline).map_err(|error| self.fail(error))?;
        *sent = correlation_id;
        Ok(Pending { correlation_id, version, request: PhantomData })
    }

    /// Replies come in the order of their requests, and must be taken in that order.
    pub fn receive<R: Request>(&self, pending: Pending<R>, deadline: Instant) -> Result<R::Response> {
        let Pending { correlation_id, version, .. } = pending;
        let mut frame = self.read_up_to(correlation_id, deadline).map_err(|error| {
            // A port that wants a login answers the greeting, and hangs up on the next request.
            let may_want_login = correlation_id == 2 && self.is_admitted && error == stream::closed();
            let hint = "does this port want a SASL login? See security.protocol";
            self.fail(if may_want_login { error.hint(hint) } else { error })
        })?;
        let header = decode::<ResponseHeader>(&mut frame, R::Response::header_version(version));
        header.and_then(|_| decode(&mut frame, version)).map_err(|error| {
            self.fail(Error::network(format_args!("the reply to {:?} is malformed: {error}", R::KEY)))
        })
    }

    /// One request, built for the newest version of `wanted` that the broker has, and its reply.
    pub fn call<R: Request>(
        &self,
        wanted: RangeInclusive<i16>,
        build: impl FnOnce(i16) -> R,
        deadline: Instant,
    ) -> Result<R::Response> {
        let version = self.version::<R>(wanted)?;
        self.receive(self.send(&build(version), version, deadline)?, deadline)
    }

    /// Many requests in one round trip.
    pub fn pipeline<R: Request>(
        &self,
        requests: &[R],
        version: i16,
        deadline: Instant,
    ) -> Result<Vec<R::Response>> {
        // A broker stops reading while its replies are not read, so one thread cannot do both.
        thread::scope(|scope| {
            let (sender, sent) = mpsc::channel();
            let send = move || {
                let _ = requests.iter().try_for_each(|it| sender.send(self.send(it, version, deadline)));
            };
            thread::Builder::new().spawn_scoped(scope, send).map_err(Error::network)?;
            sent.into_iter().map(|pending| self.receive(pending?, deadline)).collect()
        })
    }

    /// Asks this broker where a group's coordinator is.
    pub fn find_coordinator(&self, group: &str, deadline: Instant) -> Result<Address> {
        let request = FindCoordinatorRequest::default().with_key(group.to_owned().into());
        let reply = self.call(0..=3, |_| request, deadline)?;
        match ResponseError::try_from_code(reply.error_code) {
            None => Ok(Address::new(&reply.host, reply.port)),
            Some(error) => Err(Error::refused(error, format_args!("no coordinator for {group:?}: {error}"))),
        }
    }

    fn read_up_to(&self, correlation_id: i32, deadline: Instant) -> Result<Bytes> {
        let mut answered = lock(&self.answered);
        if correlation_id.wrapping_sub(*answered) <= 0 {
            return Err(Error::network("a reply was asked for after a later one"));
        }
        loop {
            let frame = self.read_frame(deadline)?;
            *answered = answered.wrapping_add(1);
            if !frame.starts_with(&answered.to_be_bytes()) {
                return Err(Error::network("the reply is not Kafka's, or answers another request"));
            }
            if *answered == correlation_id {
                return Ok(frame.into());
            }
        }
    }

    fn read_frame(&self, deadline: Instant) -> Result<Vec<u8>> {
        let mut prefix = [0; 4];
        self.stream.read_exact(&mut prefix, deadline)?;
        let (length, longest) = (u32::from_be_bytes(prefix) as usize, self.longest_reply);
        if length > longest {
            return Err(match &prefix {
                [0x15 | 0x16, 3, ..] => {
                    Error::new(ErrorKind::Tls, "it speaks TLS: set security.protocol to SSL or SASL_SSL")
                }
                b"HTTP" => Error::network("it speaks HTTP, and is no Kafka broker"),
                _ => Error::network(format_args!("a reply of {length} bytes is over the limit of {longest}")),
            });
        }
        let mut frame = Vec::new();
        while frame.len() < length {
            let start = frame.len();
            frame.resize(length.min(start + READ_STEP), 0);
            self.stream.read_exact(&mut frame[start..], deadline)?;
        }
        Ok(frame)
    }

    fn fail(&self, error: Error) -> Error {
        self.shut();
        error.at(&self.address)
    }
}
