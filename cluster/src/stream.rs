//! Bytes to and from a broker, in the clear or through TLS. One thread may write while another reads.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rustls::ClientConnection;

use crate::shutter::race;
use crate::{Address, Error, Result, Shutter, lock, tls};

/// Small enough that rustls can always take it whole.
const TLS_CHUNK: usize = 4096;

pub(crate) struct Stream {
    socket: Arc<TcpStream>,
    /// Never held while the socket blocks.
    tls: Option<Mutex<ClientConnection>>,
    pub shutter: Shutter,
}

impl Stream {
    pub fn open(
        address: &Address,
        is_allowed: fn(&SocketAddr) -> bool,
        shutter: &Shutter,
        deadline: Instant,
    ) -> Result<Self> {
        let name = (address.host.clone(), address.port);
        let found = shutter.detach(deadline, move || name.to_socket_addrs().map_err(Error::network))?;
        let found: Vec<_> = found.filter(is_allowed).collect();
        if found.is_empty() {
            return Err(Error::network("the host has no address of the family in broker.address.family"));
        }
        let dial = |ip| {
            move |shutter: Shutter| {
                TcpStream::connect_timeout(&ip, shutter.remaining(deadline)?).map_err(Error::network)
            }
        };
        let socket = Arc::new(race(found.into_iter().map(dial), shutter, deadline)?);
        socket.set_nodelay(true).map_err(Error::network)?;
        let shutter = shutter.child();
        shutter.guard(&socket);
        Ok(Self { socket, tls: None, shutter })
    }

    pub fn secure(&mut self, session: ClientConnection, deadline: Instant) -> Result<()> {
        self.tls = Some(Mutex::new(session));
        while let Some(session) = self.tls.as_ref().filter(|it| lock(it).is_handshaking()) {
            self.write(&[], deadline)?;
            if let Err(error) = self.feed(session, deadline) {
                // The alert tells the broker's log why.
                let _ = self.write(&[], deadline);
                return Err(error);
            }
        }
        self.write(&[], deadline)
    }

    /// One thread at a time.
    pub fn write(&self, bytes: &[u8], deadline: Instant) -> Result<()> {
        let mut sealed = Vec::new();
        let mut rest = bytes;
        if let Some(session) = &self.tls {
            let mut session = lock(session);
            session.set_buffer_limit(None);
            session.writer().write_all(bytes).map_err(Error::network)?;
            while session.wants_write() {
                session.write_tls(&mut sealed).map_err(Error::network)?;
            }
            rest = &sealed;
        }
        while !rest.is_empty() {
            let written = self.block(deadline, |mut socket, left| {
                socket.set_write_timeout(left)?;
                socket.write(rest)
            })?;
            rest = &rest[written..];
        }
        Ok(())
    }

    /// One thread at a time.
    pub fn read_exact(&self, mut buffer: &mut [u8], deadline: Instant) -> Result<()> {
        while !buffer.is_empty() {
            let count = self.read(buffer, deadline)?;
            buffer = &mut buffer[count..];
        }
        Ok(())
    }

    fn read(&self, buffer: &mut [u8], deadline: Instant) -> Result<usize> {
        let Some(session) = &self.tls else { return self.read_socket(buffer, deadline) };
        loop {
            let result = lock(session).reader().read(buffer);
            match result {
                Ok(0) => return Err(closed()),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.feed(session, deadline)?,
                result => return result.map_err(Error::network),
            }
        }
    }

    fn feed(&self, session: &Mutex<ClientConnection>, deadline: Instant) -> Result<()> {
        let mut buffer = [0; TLS_CHUNK];
        let count = self.read_socket(&mut buffer, deadline)?;
        let (mut session, mut rest) = (lock(session), &buffer[..count]);
        while !rest.is_empty() && session.read_tls(&mut rest).map_err(Error::network)? > 0 {}
        session.process_new_packets().map(drop).map_err(tls::explain)
    }

    fn read_socket(&self, buffer: &mut [u8], deadline: Instant) -> Result<usize> {
        self.block(deadline, |mut socket, left| {
            socket.set_read_timeout(left)?;
            socket.read(buffer)
        })
    }

    /// Repeats `call` until it moves at least a byte.
    fn block(
        &self,
        deadline: Instant,
        mut call: impl FnMut(&TcpStream, Option<std::time::Duration>) -> io::Result<usize>,
    ) -> Result<usize> {
        use io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
        loop {
            match call(&self.socket, Some(self.shutter.remaining(deadline)?)) {
                Ok(count @ 1..) => return Ok(count),
                Err(error) if matches!(error.kind(), Interrupted | TimedOut | WouldBlock) => {}
                _ if self.shutter.is_shut() => {}
                Ok(_) => return Err(closed()),
                Err(error) => return Err(Error::network(error)),
            }
        }
    }
}

pub(crate) fn closed() -> Error {
    Error::network("the other end closed the connection")
}
