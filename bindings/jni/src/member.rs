//! The native methods of `NativeMember`: the member's decisions that Kafka's own consumer can follow.

use jni::EnvUnowned;
use jni::objects::{JByteArray, JClass, JIntArray};
use jni::sys::{jboolean, jint, jlong};
use stickyrack_core::member::audit::{self, Coverage};
use stickyrack_core::member::{self, Description, Peer};

use crate::boundary::{Result, enter};
use crate::flat::{Flat, Reader};

/// Reads `isStable, count {text memberId, text? instanceId, blob subscription, blob assignment}`.
fn read_description(input: &mut Reader) -> Result<Description> {
    let is_stable = input.int()? != 0;
    let members = input.list(|peer| {
        Ok(Peer {
            member_id: peer.text()?.into(),
            instance_id: peer.nullable_text()?.map(Into::into),
            subscription: peer.blob()?.into(),
            assignment: peer.blob()?.into(),
        })
    })?;
    Ok(Description { is_stable, members })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_stickyrack_internal_NativeMember_nativeDefaultHeartbeatMs<'local>(
    mut env: EnvUnowned<'local>,
    _class: JClass<'local>,
    session_ms: jint,
) -> jint {
    enter(&mut env, |_| Ok(member::default_heartbeat_ms(session_ms.max(0) as u32) as jint))
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_stickyrack_internal_NativeMember_nativeNextBeatMs<'local>(
    mut env: EnvUnowned<'local>,
    _class: JClass<'local>,
    since_sync_ms: jlong,
    interval_ms: jint,
    round_two_follows: jboolean,
) -> jlong {
    let (since_sync_ms, interval_ms) = (since_sync_ms.max(0) as u64, interval_ms.max(0) as u64);
    enter(&mut env, |_| Ok(member::next_beat_ms(since_sync_ms, interval_ms, round_two_follows) as jlong))
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_stickyrack_internal_NativeMember_nativeHasChanged<'local>(
    mut env: EnvUnowned<'local>,
    _class: JClass<'local>,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
) -> jboolean {
    enter(&mut env, |env| {
        let mut flat = Flat::default();
        flat.copy_from(env, &ints, &bytes)?;
        let mut input = flat.reader();
        let group = read_description(&mut input)?;
        Ok(audit::has_changed(&group, input.text()?, input.blob()?))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_stickyrack_internal_NativeMember_nativeCoverage<'local>(
    mut env: EnvUnowned<'local>,
    _class: JClass<'local>,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
) -> jint {
    enter(&mut env, |env| {
        let mut flat = Flat::default();
        flat.copy_from(env, &ints, &bytes)?;
        let mut input = flat.reader();
        let group = read_description(&mut input)?;
        let member_id = input.text()?;
        let topics = input.list(|topic| Ok((topic.text()?, topic.int()?.max(0) as usize)))?;
        // The ordinals of `NativeMember.Coverage`.
        Ok(match audit::coverage(&group, member_id, topics) {
            Coverage::Whole => 0,
            Coverage::Pending => 1,
            Coverage::Orphaned => 2,
        })
    })
}
