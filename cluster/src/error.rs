//! Why a connection could not be set up, made or used.

use std::fmt::{self, Display};

use kafka_protocol::ResponseError;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A setting is wrong, or cannot be honoured.
    Settings,
    /// No answer from a broker or a token's source, or one that is not Kafka's. It may pass.
    Network,
    /// One side did not accept the other's certificate, or they share no cipher.
    Tls,
    /// Kafka's error code: for a refused login, for a request that the broker has no version of, or
    /// for a coordinator that it would not name.
    Refused(i16),
}

/// The message names the cause, and holds no secret. Parts of it may be a broker's own words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn settings(message: impl Display) -> Self {
        Self::new(ErrorKind::Settings, message)
    }

    pub(crate) fn network(message: impl Display) -> Self {
        Self::new(ErrorKind::Network, message)
    }

    pub(crate) fn refused(error: ResponseError, message: impl Display) -> Self {
        Self::new(ErrorKind::Refused(error.code()), message)
    }

    pub(crate) fn at(self, place: impl Display) -> Self {
        Self::new(self.kind, format_args!("{place}: {self}"))
    }

    /// Adds a likely cause to a failure that does not name its own.
    pub(crate) fn hint(self, hint: &str) -> Self {
        if self.kind == ErrorKind::Network { Self::network(format_args!("{self} ({hint})")) } else { self }
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
