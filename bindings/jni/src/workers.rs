//! The native methods of `NativeBooks`, which are those of the core's `Books`.
//!
//! Every `address` is a live `State` that no other thread uses: `NativeHandle` sees to both.

use jni::EnvUnowned;
use jni::objects::{JByteArray, JClass, JIntArray, JObject};
use jni::sys::{jboolean, jint, jlong};
use stickyrack_core::workers::{Backlog, Books, HANDOVER_WAIT_MS, Record, Settings};

use crate::boundary::enter;
use crate::flat::{Flat, Reader};
use crate::handle;

struct State {
    books: Books,
    /// A call's input, and then its output until Java fetches it.
    flat: Flat,
}

/// Takes `count {text key, text value}`.
#[unsafe(no_mangle)]
extern "system" fn Java_io_stickyrack_internal_NativeBooks_nativeNew<'local>(
    mut env: EnvUnowned<'local>,
    _class: JClass<'local>,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
) -> jlong {
    enter(&mut env, |env| {
        let mut flat = Flat::default();
        flat.copy_from(env, &ints, &bytes)?;
        let settings = Settings::parse(flat.reader().list(|pair| Ok((pair.text()?, pair.text()?)))?)?;
        Ok(handle::new(State { books: Books::new(settings), flat }))
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeBooks_nativeFree<'local>(
    mut env: EnvUnowned<'local>,
    _class: JClass<'local>,
    address: jlong,
) {
    enter(&mut env, |_| {
        // SAFETY: the cleaner runs this once, after the last use of the address.
        unsafe { handle::free::<State>(address) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_stickyrack_internal_NativeBooks_nativeHandoverWaitMs<'local>(
    _env: EnvUnowned<'local>,
    _class: JClass<'local>,
) -> jlong {
    HANDOVER_WAIT_MS as jlong
}

/// Takes `text topic, partition, long committed, text metadata`.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeBooks_nativeHold<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
) {
    // SAFETY: see the top of this file.
    let State { books, flat } = unsafe { handle::borrow(address) };
    enter(&mut env, |env| {
        flat.copy_from(env, &ints, &bytes)?;
        let mut input = flat.reader();
        books.hold(input.text()?, input.int()?, input.long()?, input.text()?);
        Ok(())
    })
}

/// Takes `text topic, partition, count {long offset, keyHash, size}`, and returns each one's number or -1.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeBooks_nativeAdd<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
    now_ms: jlong,
) -> jlong {
    // SAFETY: see the top of this file.
    let State { books, flat } = unsafe { handle::borrow(address) };
    enter(&mut env, |env| {
        flat.copy_from(env, &ints, &bytes)?;
        let mut input = flat.reader();
        let (partition, mut ids) = ((input.text()?, input.int()?), Vec::new());
        let records = input.list(|it| {
            Ok(Record { offset: it.long()?, key_hash: it.int()? as u64, bytes: it.int()?.max(0) as u32 })
        })?;
        books.add(now_ms as u64, partition, &records, &mut ids)?;
        flat.clear();
        flat.ints.extend(ids.into_iter().map(|id| id.map_or(-1, |id| id as i32)));
        flat.sizes()
    })
}

/// Takes `count {finished}`. Returns `count {start}, count {discard}, count {text topic, partition, isPaused}`,
/// and the time of the next retry as a long, -1 for none.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeBooks_nativeTurn<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
    may_deliver: jboolean,
    now_ms: jlong,
) -> jlong {
    // SAFETY: see the top of this file.
    let State { books, flat } = unsafe { handle::borrow(address) };
    enter(&mut env, |env| {
        flat.copy_from(env, &ints, &bytes)?;
        let finished = flat.reader().list(|it| Ok(it.int()? as u32))?;
        let turn = books.turn(now_ms as u64, &finished, may_deliver)?;
        flat.clear();
        for ids in [&turn.start, &turn.discard] {
            flat.put_count(ids.len());
            flat.ints.extend(ids.iter().map(|&id| id as i32));
        }
        flat.put_count(turn.pause.len());
        for (topic, partition, is_paused) in &turn.pause {
            flat.put_text(topic);
            flat.ints.extend([*partition, (*is_paused).into()]);
        }
        flat.put_long(books.retry_at().map_or(-1, |time| time as i64));
        flat.sizes()
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeBooks_nativeFail<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    id: jint,
    now_ms: jlong,
) -> jboolean {
    // SAFETY: see the top of this file.
    let State { books, .. } = unsafe { handle::borrow(address) };
    enter(&mut env, |_| Ok(books.fail(now_ms as u64, id as u32)?))
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeBooks_nativeAbandon<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    id: jint,
) {
    // SAFETY: see the top of this file.
    let State { books, .. } = unsafe { handle::borrow(address) };
    enter(&mut env, |_| Ok(books.abandon(id as u32)?))
}

/// Takes `text topic, partition`, and returns whether a handler is still running on it. It may be repeated.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeBooks_nativeHalt<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
) -> jboolean {
    // SAFETY: see the top of this file.
    let State { books, flat } = unsafe { handle::borrow(address) };
    enter(&mut env, |env| {
        flat.copy_from(env, &ints, &bytes)?;
        let mut input = flat.reader();
        let (topic, partition) = (input.text()?, input.int()?);
        books.halt(topic, partition);
        Ok(books.is_busy(topic, partition))
    })
}

/// Takes `text topic, partition`.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeBooks_nativeForget<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
) {
    // SAFETY: see the top of this file.
    let State { books, flat } = unsafe { handle::borrow(address) };
    enter(&mut env, |env| {
        flat.copy_from(env, &ints, &bytes)?;
        let mut input = flat.reader();
        books.forget(input.text()?, input.int()?);
        Ok(())
    })
}

/// Takes `count {text topic, partition, long position}`, where -1 is an unknown position, and one that has gone
/// back is a seek. Returns for each `long offset, text metadata`, with -1 where there is nothing new to commit.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeBooks_nativeCommits<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
) -> jlong {
    // SAFETY: see the top of this file.
    let State { books, flat } = unsafe { handle::borrow(address) };
    enter(&mut env, |env| {
        let mut input = Flat::default();
        input.copy_from(env, &ints, &bytes)?;
        flat.clear();
        for (topic, partition, position) in
            input.reader().list(|it: &mut Reader| Ok((it.text()?, it.int()?, it.long()?)))?
        {
            books.seek(topic, partition, position);
            books.read_to(topic, partition, position);
            let (offset, metadata) = books.commit(topic, partition).unwrap_or((-1, ""));
            flat.put_long(offset);
            flat.put_text(metadata);
        }
        flat.sizes()
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeBooks_nativeShortenMetadata<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    refused_len: jint,
) {
    // SAFETY: see the top of this file.
    let State { books, .. } = unsafe { handle::borrow(address) };
    enter(&mut env, |_| {
        books.shorten_metadata(refused_len.max(0) as usize);
        Ok(())
    })
}

/// Returns `long queued, long running, long oldestMs, long failures`.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeBooks_nativeBacklog<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    now_ms: jlong,
) -> jlong {
    // SAFETY: see the top of this file.
    let State { books, flat } = unsafe { handle::borrow(address) };
    enter(&mut env, |_| {
        let Backlog { queued, running, oldest_ms, failures } = books.backlog(now_ms as u64);
        flat.clear();
        [queued, running, oldest_ms, failures].into_iter().for_each(|it| flat.put_long(it as i64));
        flat.sizes()
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeBooks_nativeConcurrency<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
) -> jint {
    // SAFETY: see the top of this file.
    let State { books, .. } = unsafe { handle::borrow(address) };
    enter(&mut env, |_| Ok(books.settings().concurrency as jint))
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeBooks_nativeOutput<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
) {
    // SAFETY: see the top of this file.
    let State { flat, .. } = unsafe { handle::borrow(address) };
    enter(&mut env, |env| flat.copy_to(env, &ints, &bytes))
}
