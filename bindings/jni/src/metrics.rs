//! The native methods of `NativeAssignor` that feed and read a member's metrics.
//!
//! Every `address` is a live `State` that no other thread uses: `NativeHandle` sees to both.

use jni::EnvUnowned;
use jni::objects::{JByteArray, JIntArray, JObject};
use jni::sys::{jint, jlong};
use stickyrack_core::workers::Backlog;
use stickyrack_core::{Cause, Nearness};

use crate::assignor::State;
use crate::boundary::{enter, internal};
use crate::flat::Reader;
use crate::handle;

/// Takes `text label`, and returns `text reason`.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeOnJoin<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
    now_ms: jlong,
) -> jlong {
    // SAFETY: see the top of this file.
    let State { assignor, flat } = unsafe { handle::borrow(address) };
    enter(&mut env, |env| {
        flat.copy_from(env, &ints, &bytes)?;
        let cause = Cause::of_label(flat.reader().text()?).ok_or_else(|| internal("no such cause"))?;
        assignor.on_join(cause, now_ms as u64);
        flat.clear();
        flat.put_text(cause.reason());
        flat.sizes()
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeOnLost<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    partitions: jint,
) {
    // SAFETY: see the top of this file.
    let State { assignor, .. } = unsafe { handle::borrow(address) };
    enter(&mut env, |_| {
        assignor.on_lost(partitions.max(0) as usize);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeOnCommitFailure<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
) {
    // SAFETY: see the top of this file.
    let State { assignor, .. } = unsafe { handle::borrow(address) };
    enter(&mut env, |_| {
        assignor.on_commit_failure();
        Ok(())
    })
}

/// Takes `text? rack, count {count {text? rack}}`, the replicas of each held partition, and then the
/// four longs of `NativeBooks.nativeBacklog`. Returns
/// `count {text name, text help, text cause, high, low}`, where a sample without a cause has "".
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeMetrics<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
    now_ms: jlong,
) -> jlong {
    // SAFETY: see the top of this file.
    let State { assignor, flat } = unsafe { handle::borrow(address) };
    enter(&mut env, |env| {
        flat.copy_from(env, &ints, &bytes)?;
        let mut input = flat.reader();
        let rack = input.nullable_text()?;
        let held = input.list(|replicas| Ok(Nearness::of(rack, replicas.list(Reader::nullable_text)?)))?;
        let mut next = || input.long().map(|it| it as u64);
        let backlog = Backlog { queued: next()?, running: next()?, oldest_ms: next()?, failures: next()? };
        let samples = assignor.metrics(now_ms as u64, held, backlog);
        flat.clear();
        flat.put_count(samples.len());
        for sample in samples {
            flat.put_text(sample.name);
            flat.put_text(sample.help);
            flat.put_text(sample.cause.unwrap_or_default());
            flat.put_double(sample.value);
        }
        flat.sizes()
    })
}
