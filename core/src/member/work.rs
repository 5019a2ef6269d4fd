//! The member with ordered workers. The driver reads as ever, but what it has read is only *queued*: the
//! [`Books`] say what is finished, and a handover waits for the handlers after the driver's own drain.

use std::sync::Arc;

use super::holdings::{Fate, Stage, key};
use super::machine::Phase;
use super::{AutoCommit, Command, Level, Member, Position};
use crate::workers::{Books, COMPANY_WAIT_MS, HANDOVER_WAIT_MS, Record, Settings, Turn};
use crate::{Error, Result};

/// For a client that has no interval, or whose auto-commit is off.
const COMMIT_MS: u32 = 1_000;

pub(super) struct Work {
    pub books: Books,
    is_turn_asked: bool,
    /// Some partition waits for its handlers.
    is_awaited: bool,
}

pub(super) fn refuse_transactions() -> Error {
    Error::option("workers cannot be used with transactions, since they commit the offsets themselves")
}

impl Member {
    fn work(&mut self) -> Result<&mut Work> {
        self.life.work.as_mut().ok_or_else(|| Error::input("the member has no workers"))
    }

    pub(super) fn begin_work(&mut self, settings: Settings) -> Result<()> {
        let life = &mut self.life;
        if matches!(life.phase, Phase::Ended) {
            return Err(Error::input("workers need a consumer that is running"));
        } else if life.work.is_some() {
            return Err(Error::input("this consumer has workers already"));
        } else if life.round.is_transactional {
            return Err(refuse_transactions());
        }
        if !matches!(life.config.auto_commit, AutoCommit::Every(_)) {
            life.config.auto_commit = AutoCommit::Every(COMMIT_MS);
        }
        let mut books = Books::new(settings);
        for holding in life.holdings.all.iter().filter(|it| it.stage >= Stage::Held) {
            let (topic, partition) = key(&holding.at);
            let (committed, metadata) = &holding.found;
            books.hold(topic, partition, *committed, metadata.as_deref().unwrap_or_default());
            books.read_to(topic, partition, holding.at.offset);
            if holding.stage > Stage::Reading {
                books.halt(topic, partition);
            }
        }
        life.work = Some(Work { books, is_turn_asked: false, is_awaited: false });
        Ok(())
    }

    /// [`Books::add`], for records that the driver has just delivered and still counts as in hand.
    pub fn add_records(
        &mut self,
        now_ms: u64,
        partition: (&str, i32),
        records: &[Record],
        ids: &mut Vec<Option<u32>>,
    ) -> Result<()> {
        let now = self.tick(now_ms);
        self.work()?.books.add(now, partition, records, ids)
    }

    /// [`Books::seek`].
    pub fn seek_records(&mut self, now_ms: u64, (topic, number): (&str, i32), offset: i64) -> Result<()> {
        self.tick(now_ms);
        self.work()?.books.seek(topic, number, offset);
        self.advance();
        Ok(())
    }

    /// [`Books::turn`]. Take one after adding records, when handlers have returned, and at [`Command::Turn`].
    pub fn turn(&mut self, now_ms: u64, finished: &[u32]) -> Result<&Turn> {
        let now = self.tick(now_ms);
        let may_deliver = now < self.deliver_until();
        let work = self.work()?;
        work.is_turn_asked = false;
        work.books.turn(now, finished, may_deliver)?;
        if work.is_awaited {
            self.advance();
        }
        Ok(self.work()?.books.last_turn())
    }

    /// [`Books::fail`].
    pub fn fail_record(&mut self, now_ms: u64, id: u32) -> Result<bool> {
        let now = self.tick(now_ms);
        let is_seen_to = self.work()?.books.fail(now, id)?;
        self.advance();
        Ok(is_seen_to)
    }

    /// [`Books::abandon`]. The member stops, once the other handlers have returned.
    pub fn abandon_record(&mut self, now_ms: u64, id: u32) -> Result<()> {
        self.work()?.books.abandon(id)?;
        self.handle(now_ms, super::Event::Stop)
    }

    /// Takes the driver's progress as how far it has read, and the books' as what is finished.
    pub(super) fn note_work(&mut self, read: &[Position<&str>]) {
        let Some(Work { books, .. }) = &mut self.life.work else { return };
        read.iter().for_each(|it| books.read_to(it.topic, it.partition, it.offset));
        for holding in self.life.holdings.all.iter_mut().filter(|it| it.stage <= Stage::Committing) {
            let at = &mut holding.at;
            if let Some((offset, metadata)) = books.commit(&at.topic, at.partition)
                && (offset, metadata) != (at.offset, at.metadata.as_deref().unwrap_or_default())
            {
                (at.offset, at.leader_epoch) = (offset, -1);
                at.metadata = Some(metadata).filter(|it| !it.is_empty()).map(Arc::from);
                holding.is_dirty = true;
            }
        }
    }

    /// The stage that follows the driver's drain.
    pub(super) fn stage_after_drain(&self) -> Stage {
        if self.life.work.is_some() {
            Stage::Finishing { until: self.now + COMPANY_WAIT_MS }
        } else {
            Stage::Committing
        }
    }

    pub(super) fn await_handlers(&mut self) {
        // The group waits for an eager member only so long, and a handler must not cost it its place.
        let limit = self.life.config.rebalance();
        let wait = if self.is_eager() { limit - limit / 10 } else { limit.max(HANDOVER_WAIT_MS) };
        let Some(work) = &mut self.life.work else { return };
        work.is_awaited = false;
        let (mut has_any_ended, mut stuck) = (false, None);
        for holding in &mut self.life.holdings.all {
            if let Stage::Finishing { until } = holding.stage
                && until <= self.now
            {
                holding.stage = Stage::Lagging { until: until + wait.saturating_sub(COMPANY_WAIT_MS) };
            }
            let (Stage::Finishing { until } | Stage::Lagging { until }) = holding.stage else { continue };
            let (topic, partition) = key(&holding.at);
            let is_busy = holding.fate != Fate::Lost && work.books.is_busy(topic, partition);
            if is_busy && self.now < until {
                (work.is_awaited, self.wake_at) = (true, self.wake_at.min(until));
                continue;
            }
            stuck = is_busy.then(|| holding.at.clone()).or(stuck);
            (holding.stage, has_any_ended) = (Stage::Committing, true);
        }
        if has_any_ended {
            self.note_work(&[]);
        }
        if let Some(Position { topic, partition, .. }) = stuck {
            let line = format!(
                "a handler is stuck on {topic:?} partition {partition}, which is handed over with that record \
                 unfinished"
            );
            self.log(Level::Warning, line);
        }
    }

    pub(super) fn ask_for_turn(&mut self) {
        let may_deliver = self.now < self.deliver_until();
        let Some(work) = &mut self.life.work else { return };
        let retry_at = work.books.retry_at();
        if work.books.is_turn_due(self.now, may_deliver) && !std::mem::replace(&mut work.is_turn_asked, true)
        {
            self.emit(Command::Turn);
        }
        if let Some(time) = retry_at {
            self.is_due(time);
        }
    }

    pub(super) fn with_books(&mut self, partitions: &[Position], act: impl Fn(&mut Books, &str, i32)) {
        if let Some(work) = &mut self.life.work {
            partitions.iter().for_each(|it| act(&mut work.books, &it.topic, it.partition));
        }
    }

    /// A broker may allow less metadata than its default. The offset alone always fits.
    pub(super) fn note_refused_metadata(&mut self, partition: (&str, i32)) {
        let sent = self.life.commits.sent_metadata(partition);
        if let Some((work, len)) = self.life.work.as_mut().zip(sent.map(str::len)) {
            work.books.shorten_metadata(len);
            self.note_work(&[]);
            if let Some(holding) = self.life.holdings.find(partition) {
                holding.is_dirty = true;
            }
        }
    }
}
