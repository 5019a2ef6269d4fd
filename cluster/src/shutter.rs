//! Ending another thread's I/O.

use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use crate::{Error, Result, lock};

/// How soon a wait that has no socket yet notices that it was shut.
const GLANCE: Duration = Duration::from_millis(20);

/// Shuts every connection that was made with it or a clone, or is still being made. It stays shut.
#[derive(Clone, Default)]
pub struct Shutter(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    is_shut: bool,
    sockets: Vec<Weak<TcpStream>>,
    children: Vec<Weak<Mutex<State>>>,
    /// Keeps the way from every ancestor open.
    _parent: Option<Shutter>,
}

impl Shutter {
    pub fn shut(&self) {
        let mut state = lock(&self.0);
        state.is_shut = true;
        for socket in state.sockets.drain(..).filter_map(|it| it.upgrade()) {
            let _ = socket.shutdown(Shutdown::Both);
        }
        state.children.drain(..).filter_map(|it| it.upgrade()).for_each(|child| Self(child).shut());
    }

    pub fn is_shut(&self) -> bool {
        lock(&self.0).is_shut
    }

    /// One that is shut with this one, and can be shut alone.
    pub(crate) fn child(&self) -> Self {
        let mut state = lock(&self.0);
        let child = State { is_shut: state.is_shut, _parent: Some(self.clone()), ..State::default() };
        let child = Arc::new(Mutex::new(child));
        state.children.retain(|it| it.strong_count() > 0);
        state.children.push(Arc::downgrade(&child));
        Self(child)
    }

    pub(crate) fn guard(&self, socket: &Arc<TcpStream>) {
        lock(&self.0).sockets.push(Arc::downgrade(socket));
    }

    /// The time left, or the reason to stop.
    pub(crate) fn remaining(&self, deadline: Instant) -> Result<Duration> {
        match deadline.saturating_duration_since(Instant::now()) {
            _ if self.is_shut() => Err(Error::network("the connection was shut")),
            Duration::ZERO => Err(Error::network("no answer in time")),
            left => Ok(left),
        }
    }

    pub(crate) fn wait<T>(&self, results: &Receiver<Result<T>>, deadline: Instant) -> Result<Result<T>> {
        loop {
            match results.recv_timeout(self.remaining(deadline)?.min(GLANCE)) {
                Ok(result) => return Ok(result),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(Error::network("a thread ended early")),
            }
        }
    }

    /// Waits for a call that cannot be interrupted, such as a DNS lookup, and leaves it behind if need be.
    pub(crate) fn detach<T: Send + 'static>(
        &self,
        deadline: Instant,
        call: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, results) = mpsc::channel();
        spawn(sender, call);
        self.wait(&results, deadline)?
    }
}

/// Sends the call's result, or the reason why it could have no thread.
pub(crate) fn spawn<T: Send + 'static>(
    results: Sender<Result<T>>,
    call: impl FnOnce() -> Result<T> + Send + 'static,
) {
    let sender = results.clone();
    if let Err(error) =
        thread::Builder::new().name("stickyrack-dial".into()).spawn(move || drop(sender.send(call())))
    {
        let _ = results.send(Err(Error::network(format_args!("cannot start a thread: {error}"))));
    }
}

/// How long an attempt has to itself before the next one starts beside it.
const HEAD_START: Duration = Duration::from_millis(250);

/// The first attempt to succeed. The others are shut. If all fail, the most telling error is returned.
pub(crate) fn race<T: Send + 'static>(
    attempts: impl IntoIterator<Item = impl FnOnce(Shutter) -> Result<T> + Send + 'static>,
    shutter: &Shutter,
    deadline: Instant,
) -> Result<T> {
    let (sender, results) = mpsc::channel();
    let (mut attempts, mut sender) = (attempts.into_iter().peekable(), Some(sender));
    let (mut started, mut errors) = (Vec::new(), Vec::new());
    loop {
        if let (Some(attempt), Some(sender)) = (attempts.next(), sender.clone()) {
            let (index, own) = (started.len(), shutter.child());
            started.push(own.clone());
            spawn(sender, move || Ok((index, attempt(own)?)));
        }
        let is_last = attempts.peek().is_none();
        sender.take_if(|_| is_last);
        // Attempts keep the deadline themselves, and their errors say more than a timeout here would.
        let until = if is_last { deadline + HEAD_START } else { Instant::now() + HEAD_START };
        match shutter.wait(&results, until) {
            Ok(Ok((winner, value))) => {
                started.swap_remove(winner);
                started.iter().for_each(Shutter::shut);
                return Ok(value);
            }
            Ok(Err(error)) => errors.push(error),
            Err(_) if !is_last && shutter.remaining(deadline).is_ok() => {}
            Err(error) => {
                started.iter().for_each(Shutter::shut);
                let telling = errors.into_iter().min_by_key(|it| it.kind() == crate::ErrorKind::Network);
                return Err(telling.unwrap_or(error));
            }
        }
    }
}
