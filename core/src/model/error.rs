//! The one error type, and the kinds that each binding turns into its host's typed errors.

/// What went wrong. The numbers and names cross every binding and never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// An unknown option or value, or one that the strategy cannot honour.
    InvalidOption = 1,
    /// A group, a file or bytes that cannot be read.
    InvalidInput = 2,
    /// More members, partitions or subscriptions than stickyrack accepts.
    LimitExceeded = 3,
    /// A handle that was already closed.
    Closed = 4,
    /// A fault in stickyrack itself.
    Internal = 5,
}

impl ErrorKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::InvalidOption => "invalid_option",
            Self::InvalidInput => "invalid_input",
            Self::LimitExceeded => "limit_exceeded",
            Self::Closed => "closed",
            Self::Internal => "internal",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn option(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidOption, message)
    }

    /// The same error, saying where in the input it arose.
    pub(crate) fn at(self, place: impl std::fmt::Display) -> Self {
        Self::new(self.kind, format!("{place}: {}", self.message))
    }
}

pub type Result<T> = std::result::Result<T, Error>;
