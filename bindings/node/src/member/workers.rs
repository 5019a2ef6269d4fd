//! The calls of ordered workers.

use napi::bindgen_prelude::{BigInt, BigInt64Array, Uint32Array};
use napi_derive::napi;
use stickyrack_core::workers::{Record, Settings};
use stickyrack_core::{Error, ErrorKind};

use super::RawGroupMember;
use super::values::{offset, whole};
use crate::{Result, guard};

#[napi(object, object_from_js = false)]
pub struct RawPause {
    pub topic: String,
    pub partition: i32,
    pub is_paused: bool,
}

/// Most turns only start records, so the other lists are left out when they are empty.
#[napi(object, object_from_js = false)]
pub struct RawTurn {
    pub start: Vec<u32>,
    pub discard: Option<Vec<u32>>,
    pub pause: Option<Vec<RawPause>>,
}

/// Refuses bad settings before a consumer is started with them.
#[napi(catch_unwind)]
pub fn check_workers(settings: Vec<(String, String)>) -> Result<()> {
    guard(|| Settings::parse(settings.iter().map(|(key, value)| (&**key, &**value))).map(drop))
}

#[napi]
impl RawGroupMember {
    /// Returns each record's number, or -1 for one that is not to be kept.
    #[napi(catch_unwind)]
    pub fn add_records(
        &mut self,
        now_ms: f64,
        topic: String,
        partition: f64,
        offsets: BigInt64Array,
        key_hashes: Uint32Array,
        sizes: Uint32Array,
    ) -> Result<Vec<i32>> {
        guard(|| {
            if key_hashes.len() != offsets.len() || sizes.len() != offsets.len() {
                return Err(Error::new(ErrorKind::InvalidInput, "the records' arrays differ in length"));
            }
            let records = offsets.iter().zip(&*key_hashes).zip(&*sizes);
            let records =
                records.map(|((&offset, &hash), &bytes)| Record { offset, key_hash: hash.into(), bytes });
            let (partition, mut ids) = ((&*topic, whole(partition, "partition")?), Vec::new());
            self.member.add_records(now_ms as u64, partition, &Vec::from_iter(records), &mut ids)?;
            Ok(ids.into_iter().map(|id| id.map_or(-1, |id| id as i32)).collect())
        })
    }

    #[napi(catch_unwind)]
    pub fn seek_records(&mut self, now_ms: f64, topic: String, partition: f64, to: BigInt) -> Result<()> {
        let now = now_ms as u64;
        guard(|| self.member.seek_records(now, (&topic, whole(partition, "partition")?), offset(&to)?))
    }

    #[napi(catch_unwind)]
    pub fn turn(&mut self, now_ms: f64, finished: Vec<u32>) -> Result<RawTurn> {
        guard(|| {
            let turn = self.member.turn(now_ms as u64, &finished)?;
            let pause = turn.pause.iter().map(|&(ref topic, partition, is_paused)| RawPause {
                topic: topic.to_string(),
                partition,
                is_paused,
            });
            Ok(RawTurn {
                start: turn.start.clone(),
                discard: (!turn.discard.is_empty()).then(|| turn.discard.clone()),
                pause: (!turn.pause.is_empty()).then(|| pause.collect()),
            })
        })
    }

    #[napi(catch_unwind)]
    pub fn fail_record(&mut self, now_ms: f64, id: u32) -> Result<bool> {
        guard(|| self.member.fail_record(now_ms as u64, id))
    }

    #[napi(catch_unwind)]
    pub fn abandon_record(&mut self, now_ms: f64, id: u32) -> Result<()> {
        guard(|| self.member.abandon_record(now_ms as u64, id))
    }
}
