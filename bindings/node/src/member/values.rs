//! What events and commands share. N-API would turn 1.9 into 1, so numbers arrive as they are in
//! JavaScript and are checked here.

use napi::bindgen_prelude::{BigInt, Either, Null};
use napi_derive::napi;
use stickyrack_core::member::{Identity, Position};
use stickyrack_core::{Error, ErrorKind, Result};

pub type Nullable<T> = Either<T, Null>;

pub fn present<T>(value: &Nullable<T>) -> Option<&T> {
    match value {
        Either::A(value) => Some(value),
        Either::B(Null) => None,
    }
}

pub fn whole<T: TryFrom<i64>>(value: f64, name: &str) -> Result<T> {
    let number = (value.fract() == 0.0).then(|| T::try_from(value as i64).ok()).flatten();
    number.ok_or_else(|| Error::new(ErrorKind::InvalidInput, format!("{value} is not a valid {name}")))
}

/// The clients take fractions and `Infinity` as times.
pub fn millis(value: f64, name: &str) -> Result<u32> {
    if value >= 0.0 {
        return Ok(value.ceil() as u32);
    }
    Err(Error::new(ErrorKind::InvalidOption, format!("the {name} must be 0 ms or more, not {value}")))
}

pub fn offset(value: &BigInt) -> Result<i64> {
    match value.get_i64() {
        (offset, true) => Ok(offset),
        _ => Err(Error::new(ErrorKind::InvalidInput, "an offset must fit in 64 bits")),
    }
}

#[napi(object)]
pub struct RawIdentity {
    pub member_id: String,
    pub generation: i32,
}

impl From<&Identity> for RawIdentity {
    fn from(identity: &Identity) -> Self {
        Self { member_id: identity.member_id.to_string(), generation: identity.generation }
    }
}

#[napi(object)]
pub struct RawPosition {
    pub topic: String,
    pub partition: f64,
    pub offset: BigInt,
    pub leader_epoch: Option<f64>,
    pub metadata: Option<Nullable<String>>,
    /// Only in replies.
    pub code: Option<f64>,
}

impl RawPosition {
    pub fn read(&self) -> Result<Position<&str>> {
        Ok(Position {
            topic: &self.topic,
            partition: whole(self.partition, "partition")?,
            offset: offset(&self.offset)?,
            leader_epoch: whole(self.leader_epoch.unwrap_or(-1.0), "leader epoch")?,
            metadata: self.metadata.as_ref().and_then(present).map(String::as_str),
        })
    }
}

impl From<&Position> for RawPosition {
    fn from(position: &Position) -> Self {
        Self {
            topic: position.topic.to_string(),
            partition: position.partition.into(),
            offset: position.offset.into(),
            leader_epoch: Some(position.leader_epoch.into()),
            metadata: position.metadata.as_deref().map(|text| Either::A(text.to_owned())),
            code: None,
        }
    }
}
