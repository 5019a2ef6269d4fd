//! Objects live here and the caller holds only a number, so a stale handle cannot dangle.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use stickyrack_core::{Error, ErrorKind};

/// Shared by all tables and never reused, so a number means one object for good. Zero is no object.
static NEXT_ID: AtomicU64 = AtomicU64::new(1);

/// The live objects of one type.
pub(crate) struct Handles<T> {
    noun: &'static str,
    live: RwLock<BTreeMap<u64, Arc<Mutex<T>>>>,
}

impl<T> Handles<T> {
    pub(crate) const fn new(noun: &'static str) -> Self {
        Self { noun, live: RwLock::new(BTreeMap::new()) }
    }

    pub(crate) fn insert(&self, object: T) -> u64 {
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let mut live = self.live.write().unwrap_or_else(PoisonError::into_inner);
        live.insert(id, Arc::new(Mutex::new(object)));
        id
    }

    /// Runs `work` with the object locked. The table is not locked meanwhile, so other handles
    /// go on, and an object that is removed meanwhile lives until `work` ends.
    pub(crate) fn with<R>(&self, id: u64, work: impl FnOnce(&mut T) -> Result<R, Error>) -> Result<R, Error> {
        let noun = self.noun;
        let live = self.live.read().unwrap_or_else(PoisonError::into_inner);
        let object = live.get(&id).cloned();
        drop(live);
        let object = object.ok_or_else(|| Error::new(ErrorKind::Closed, format!("the {noun} is closed")))?;
        let mut object = object.lock().map_err(|_| {
            Error::new(
                ErrorKind::Internal,
                format!("an earlier call failed inside this {noun}; free it and make another"),
            )
        })?;
        work(&mut object)
    }

    pub(crate) fn remove(&self, id: u64) {
        let mut live = self.live.write().unwrap_or_else(PoisonError::into_inner);
        let object = live.remove(&id);
        // An emptied map keeps a node, which the host's leak checker would report.
        if live.is_empty() {
            *live = BTreeMap::new();
        }
        drop(live);
        drop(object);
    }
}
