//! The member's handle, and the memory that keeps heartbeats and commits from allocating.

use stickyrack_core::Error;
use stickyrack_core::member::{Event, Member, Position};

use super::position::stickyrack_position;
use crate::assign::read_member_options;
use crate::handles::Handles;
use crate::status::call;
use crate::{input, stickyrack_buffer, stickyrack_option, stickyrack_status};

static MEMBERSHIPS: Handles<Membership> = Handles::new("membership");

/// One consumer's membership of a group, as a state machine: session, joins, handovers and commits.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct stickyrack_membership {
    pub id: u64,
}

/// The lists hold borrowed text during one call, and only their capacity between calls.
pub(super) struct Membership {
    pub member: Member,
    pub positions_in: Vec<Position<&'static str>>,
    pub results_in: Vec<(Position<&'static str>, i16)>,
    pub positions_out: Vec<stickyrack_position>,
}

// SAFETY: the only pointers are in `positions_out`, which is empty whenever it is stored here.
unsafe impl Send for Membership {}

impl stickyrack_membership {
    pub(super) fn with<T>(self, work: impl FnOnce(&mut Membership) -> Result<T, Error>) -> Result<T, Error> {
        MEMBERSHIPS.with(self.id, work)
    }

    pub(super) fn handle(self, now_ms: u64, event: Event) -> Result<(), Error> {
        self.with(|it| it.member.handle(now_ms, event))
    }
}

/// Converts the caller's `items` in `list`, shows them to `work`, and leaves `list` empty.
pub(super) fn lend<T>(
    list: &mut Vec<T>,
    mut items: impl Iterator<Item = Result<T, Error>>,
    work: impl FnOnce(&[T]) -> Result<(), Error>,
) -> Result<(), Error> {
    let result = items.try_for_each(|item| item.map(|item| list.push(item))).and_then(|()| work(list));
    list.clear();
    result
}

/// Makes a membership, with the assignor's options. Keep one for each consumer, for as long as the
/// consumer lives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_new(
    options: *const stickyrack_option,
    option_count: usize,
    membership: *mut stickyrack_membership,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let membership = input::place(membership, "membership")?;
            let id = MEMBERSHIPS.insert(Membership {
                member: Member::new(read_member_options(options, option_count)?),
                positions_in: Vec::new(),
                results_in: Vec::new(),
                positions_out: Vec::new(),
            });
            membership.write(stickyrack_membership { id });
            Ok(())
        })
    }
}

/// Frees a membership, and tells the group nothing: stop it first. A second call does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn stickyrack_membership_free(membership: stickyrack_membership) {
    MEMBERSHIPS.remove(membership.id);
}

/// Panics while it holds a membership. For the tests; not in the header.
///
/// cbindgen:ignore
#[doc(hidden)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_private_membership_panic(
    membership: stickyrack_membership,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe { call(error, || membership.with(|_| stickyrack_core::bridge::force_panic())) }
}
