//! A partition and its offset, in both directions.

use stickyrack_core::Error;
use stickyrack_core::member::Position;

use crate::stickyrack_span;

/// A partition, with the offset of the next record to read where that matters.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct stickyrack_position {
    pub topic: stickyrack_span,
    pub partition: i32,
    /// -1 for none.
    pub offset: i64,
    /// -1 for none.
    pub leader_epoch: i32,
    /// Null but in the application's own commits.
    pub metadata: stickyrack_span,
}

impl stickyrack_position {
    pub(super) fn of(position: &Position) -> Self {
        Self {
            topic: stickyrack_span::of(&*position.topic),
            partition: position.partition,
            offset: position.offset,
            leader_epoch: position.leader_epoch,
            metadata: stickyrack_span::nullable(&position.metadata),
        }
    }

    pub(super) unsafe fn read<'a>(&self) -> Result<Position<&'a str>, Error> {
        // SAFETY: the header's conventions.
        unsafe {
            Ok(Position {
                topic: self.topic.text("a position's topic")?,
                partition: self.partition,
                offset: self.offset,
                leader_epoch: self.leader_epoch,
                metadata: self.metadata.nullable_text("a position's metadata")?,
            })
        }
    }
}
