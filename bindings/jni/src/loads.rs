//! The native methods of `NativeAssignor` that measure loads.
//!
//! Every `address` is a live `State` that no other thread uses: `NativeHandle` sees to both.

use jni::EnvUnowned;
use jni::objects::{JByteArray, JIntArray, JObject};
use jni::sys::{jboolean, jlong};

use crate::assignor::State;
use crate::boundary::enter;
use crate::handle;

/// -1 for never.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeMeasureAt<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
) -> jlong {
    // SAFETY: see the top of this file.
    let State { assignor, .. } = unsafe { handle::borrow(address) };
    enter(&mut env, |_| Ok(assignor.measure_at().map_or(-1, |time| time as jlong)))
}

/// Returns `count {text topic, partition}`.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeBeginToMeasure<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    now_ms: jlong,
) -> jlong {
    // SAFETY: see the top of this file.
    let State { assignor, flat } = unsafe { handle::borrow(address) };
    enter(&mut env, |_| {
        let partitions = Vec::from_iter(assignor.begin_to_measure(now_ms as u64));
        flat.clear();
        flat.put_count(partitions.len());
        for (topic, partition) in partitions {
            flat.put_text(topic);
            flat.ints.push(partition);
        }
        flat.sizes()
    })
}

/// Takes `count {text topic, partition, long end}`, and returns whether to rejoin.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeOnEnds<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
    leads: jboolean,
    now_ms: jlong,
) -> jboolean {
    // SAFETY: see the top of this file.
    let State { assignor, flat } = unsafe { handle::borrow(address) };
    enter(&mut env, |env| {
        flat.copy_from(env, &ints, &bytes)?;
        let ends = flat.reader().list(|end| Ok((end.text()?, end.int()?, end.long()?)))?;
        Ok(assignor.on_ends(ends.into_iter(), leads, now_ms as u64))
    })
}
