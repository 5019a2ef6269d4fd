//! The native methods of `NativeAssignor`, where the layout of each input and output is written.
//!
//! Every `address` is a live `State` that no other thread uses: `NativeHandle` sees to both.

use jni::objects::{JByteArray, JClass, JIntArray, JObject};
use jni::sys::{jboolean, jdouble, jint, jlong};
use jni::{Env, EnvUnowned};
use stickyrack_core::{Assignor, Limit, Options, file, wire};

use crate::boundary::{Failure, Result, enter, internal};
use crate::flat::{self, Flat, Reader};
use crate::handle;

/// The ordinals of `NativeAssignor.Output`.
const OUTPUT_ASSIGNMENT: jint = 0;
const OUTPUT_TARGET: jint = 1;

pub struct State {
    pub assignor: Assignor,
    /// A call's input, and then its output until Java fetches it.
    pub flat: Flat,
}

/// `host` stands unless the options name another.
fn read_options(env: &Env, ints: &JIntArray, bytes: &JByteArray, host: &str) -> Result<Options> {
    let mut flat = Flat::default();
    flat.copy_from(env, ints, bytes)?;
    let pairs = flat.reader().list(|pair| Ok((pair.text()?, pair.text()?)))?;
    Ok(Options::parse([("host", host)].into_iter().chain(pairs))?)
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeAssignJson<'local>(
    mut env: EnvUnowned<'local>,
    _class: JClass<'local>,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
    group_file: JByteArray<'local>,
) -> JByteArray<'local> {
    enter(&mut env, |env| {
        let options = read_options(env, &ints, &bytes, "")?;
        let result = file::assign_json(flat::text(&env.convert_byte_array(&group_file)?)?, &options)?;
        Ok(env.byte_array_from_slice(result.as_bytes())?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeCheckSize<'local>(
    mut env: EnvUnowned<'local>,
    _class: JClass<'local>,
    members: jint,
    subscriptions: jlong,
    partitions: jlong,
) {
    enter(&mut env, |_| {
        Limit::MEMBERS.check(members as usize)?;
        Limit::SUBSCRIPTIONS.check(subscriptions as usize)?;
        Ok(Limit::PARTITIONS.check(partitions as usize)?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeNew<'local>(
    mut env: EnvUnowned<'local>,
    _class: JClass<'local>,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
    stateless: jboolean,
) -> jlong {
    enter(&mut env, |env| {
        // Java's own way to the host name asks the name service, which can block or fail.
        let options = read_options(env, &ints, &bytes, &gethostname::gethostname().to_string_lossy())?;
        let assignor = if stateless { Assignor::stateless(options) } else { Assignor::new(options) };
        Ok(handle::new(State { assignor, flat: Flat::default() }))
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeFree<'local>(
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
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeAssign<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
    form: jint,
    now_ms: jlong,
) -> jlong {
    // SAFETY: see the top of this file.
    let State { assignor, flat } = unsafe { handle::borrow(address) };
    enter(&mut env, |env| {
        flat.copy_from(env, &ints, &bytes)?;
        assignor.begin().read_flat(&flat.ints, &flat.bytes)?;
        let rebalance = assignor.assign(now_ms as u64)?;
        flat.clear();
        match form {
            OUTPUT_ASSIGNMENT => rebalance.write_flat(&mut flat.ints, &mut flat.bytes),
            OUTPUT_TARGET => rebalance.write_flat_target(&mut flat.ints, &mut flat.bytes),
            _ => {
                for member in 0..rebalance.member_count() {
                    flat.put_blob(|bytes| rebalance.write_assignment(member, bytes));
                }
            }
        }
        flat.sizes()
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeReport<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    elapsed_ms: jdouble,
) -> jlong {
    // SAFETY: see the top of this file.
    let State { assignor, flat } = unsafe { handle::borrow(address) };
    enter(&mut env, |_| {
        let report = assignor.report(elapsed_ms).ok_or_else(nothing_assigned)?;
        flat.clear();
        flat.ints.push(report.has_warnings.into());
        flat.put_text(&report.line);
        flat.sizes()
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeGroupFile<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
) -> JByteArray<'local> {
    // SAFETY: see the top of this file.
    let State { assignor, .. } = unsafe { handle::borrow(address) };
    enter(&mut env, |env| {
        let text = assignor.last().ok_or_else(nothing_assigned)?.group_file();
        Ok(env.byte_array_from_slice(text.as_bytes())?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeSubscribedTopics<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
) -> jlong {
    // SAFETY: see the top of this file.
    let State { flat, .. } = unsafe { handle::borrow(address) };
    enter(&mut env, |env| {
        let mut input = Flat::default();
        input.copy_from(env, &ints, &bytes)?;
        let topics = wire::subscribed_topics(input.reader().list(Reader::blob)?);
        flat.clear();
        flat.put_count(topics.len());
        for topic in topics {
            flat.put_text(topic);
        }
        flat.sizes()
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeSubscription<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
) -> JByteArray<'local> {
    // SAFETY: see the top of this file.
    let State { assignor, flat } = unsafe { handle::borrow(address) };
    enter(&mut env, |env| {
        flat.copy_from(env, &ints, &bytes)?;
        let mut input = flat.reader();
        let topics = input.list(Reader::text)?;
        let rack = input.nullable_text()?;
        let mut subscription = Vec::new();
        assignor.write_subscription(topics, rack, input.partitions()?, &mut subscription)?;
        Ok(env.byte_array_from_slice(&subscription)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeUserData<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    eager: jboolean,
) -> JByteArray<'local> {
    // SAFETY: see the top of this file.
    let State { assignor, flat } = unsafe { handle::borrow(address) };
    enter(&mut env, |env| {
        flat.clear();
        assignor.write_user_data(eager, &mut flat.bytes);
        Ok(env.byte_array_from_slice(&flat.bytes)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeOnAssignment<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    generation: jint,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
    now_ms: jlong,
) {
    // SAFETY: see the top of this file.
    let State { assignor, flat } = unsafe { handle::borrow(address) };
    enter(&mut env, |env| {
        flat.copy_from(env, &ints, &bytes)?;
        let mut input = flat.reader();
        let partitions = input.partitions()?;
        assignor.on_assignment(generation, partitions, input.nullable_blob()?, now_ms as u64);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeOnAssignmentBytes<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    generation: jint,
    assignment: JByteArray<'local>,
    now_ms: jlong,
) -> jlong {
    // SAFETY: see the top of this file.
    let State { assignor, flat } = unsafe { handle::borrow(address) };
    enter(&mut env, |env| {
        let assignment = env.convert_byte_array(&assignment)?;
        assignor.on_assignment_bytes(generation, &assignment, now_ms as u64)?;
        let partitions = wire::read_assignment(&assignment)?.partitions;
        flat.clear();
        flat.put_count(partitions.len());
        for (topic, partition) in partitions {
            flat.put_text(topic);
            flat.ints.push(partition);
        }
        flat.sizes()
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeMustRejoin<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
) -> jboolean {
    // SAFETY: see the top of this file.
    let State { assignor, .. } = unsafe { handle::borrow(address) };
    enter(&mut env, |_| Ok(assignor.must_rejoin()))
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeRoundTwoFollows<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
) -> jboolean {
    // SAFETY: see the top of this file.
    let State { assignor, .. } = unsafe { handle::borrow(address) };
    enter(&mut env, |_| Ok(assignor.round_two_follows()))
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeStats<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    now_ms: jlong,
) -> jlong {
    // SAFETY: see the top of this file.
    let State { assignor, flat } = unsafe { handle::borrow(address) };
    enter(&mut env, |_| {
        let stats = assignor.stats(now_ms as u64);
        flat.clear();
        flat.put_count(stats.len());
        for (name, value) in stats {
            flat.put_text(name);
            flat.put_double(value);
        }
        flat.sizes()
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeBufferBytes<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
) -> jlong {
    // SAFETY: see the top of this file.
    let State { assignor, flat } = unsafe { handle::borrow(address) };
    enter(&mut env, |_| Ok((assignor.buffer_bytes() + flat.capacity_in_bytes()) as jlong))
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeAssignor_nativeOutput<'local>(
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

fn nothing_assigned() -> Failure {
    internal("no group has been assigned")
}
