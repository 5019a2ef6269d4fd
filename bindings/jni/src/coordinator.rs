//! The native methods of `NativeCoordinator`. Each `read_*` and `put_*` here mirrors a class in
//! `io.stickyrack.coordinator`, field by field.
//!
//! Every `address` is a live `State` that no other thread uses: `NativeHandle` sees to both.

use jni::EnvUnowned;
use jni::objects::{JByteArray, JClass, JIntArray, JObject};
use jni::sys::{jboolean, jint, jlong};
use stickyrack_core::coordinator::{
    Config, Coordinator, Description, Identity, JoinRequest, Protocol, RebalanceRecord, Reply, SyncRequest,
};

use crate::boundary::{Result, enter, internal};
use crate::flat::{Flat, Reader};
use crate::handle;

/// The ordinals of `NativeCoordinator.Call`.
const JOIN: jint = 0;
const SYNC: jint = 1;
const HEARTBEAT: jint = 2;
const COMMIT: jint = 3;
const LEAVE: jint = 4;
const DELETE: jint = 5;
const TIMEOUT: jint = 6;
const FAILOVER: jint = 7;
const POLL_REPLIES: jint = 8;
const POLL_TIMEOUT: jint = 9;
const DESCRIBE: jint = 10;
const REBALANCES: jint = 11;
const SNAPSHOT: jint = 12;

struct State {
    group: Coordinator,
    input: Flat,
    /// A call's output, until Java fetches it.
    output: Flat,
}

fn read_identity<'a>(input: &mut Reader<'a>) -> Result<Identity<'a>> {
    Ok(Identity { member_id: input.text()?, instance_id: input.nullable_text()? })
}

fn read_optional_int(input: &mut Reader) -> Result<Option<i32>> {
    let (is_set, value) = (input.int()?, input.int()?);
    Ok((is_set != 0).then_some(value))
}

fn join(group: &mut Coordinator, now_ms: u64, token: u64, input: &mut Reader) -> Result<()> {
    let usual = JoinRequest::default();
    let request = JoinRequest {
        member: read_identity(input)?,
        version: read_optional_int(input)?.map_or(usual.version, |short| short as i16),
        client_id: input.nullable_text()?.unwrap_or(usual.client_id),
        client_host: input.nullable_text()?.unwrap_or(usual.client_host),
        session_timeout_ms: read_optional_int(input)?.unwrap_or(usual.session_timeout_ms),
        rebalance_timeout_ms: read_optional_int(input)?.unwrap_or(usual.rebalance_timeout_ms),
        protocol_type: input.nullable_text()?.unwrap_or(usual.protocol_type),
        reason: input.nullable_text()?,
        protocols: &input.list(|item| Ok(Protocol { name: item.text()?, metadata: item.blob()? }))?,
    };
    group.handle_join(now_ms, token, &request);
    Ok(())
}

fn sync(group: &mut Coordinator, now_ms: u64, token: u64, input: &mut Reader) -> Result<()> {
    let request = SyncRequest {
        member: read_identity(input)?,
        generation: input.int()?,
        protocol_type: input.nullable_text()?,
        protocol_name: input.nullable_text()?,
        assignments: &input.list(|item| Ok((item.text()?, item.blob()?)))?,
    };
    group.handle_sync(now_ms, token, &request);
    Ok(())
}

impl Flat {
    fn put_int(&mut self, value: impl Into<i32>) {
        self.ints.push(value.into());
    }

    /// -1 for none.
    fn put_time(&mut self, time: Option<u64>) {
        self.put_long(time.map_or(-1, |time| time.min(i64::MAX as u64) as i64));
    }

    fn put_bytes(&mut self, blob: &[u8]) {
        self.put_blob(|bytes| bytes.extend_from_slice(blob));
    }

    fn put_nullable_text(&mut self, text: &Option<String>) {
        match text {
            Some(text) => self.put_text(text),
            None => self.put_int(-1),
        }
    }

    fn put_list<T>(&mut self, items: &[T], put: impl Fn(&mut Self, &T)) {
        self.put_count(items.len());
        items.iter().for_each(|item| put(self, item));
    }
}

fn put_reply(output: &mut Flat, reply: &Reply) {
    let (Reply::Join { token, .. } | Reply::Sync { token, .. }) = reply;
    output.put_int(matches!(reply, Reply::Join { .. }));
    output.put_long(*token as i64);
    match reply {
        Reply::Join { response, .. } => {
            output.put_int(response.error.code());
            output.put_nullable_text(&response.protocol_type);
            output.put_nullable_text(&response.protocol_name);
            output.put_int(response.generation);
            output.put_text(&response.leader);
            output.put_int(response.skip_assignment);
            output.put_text(&response.member_id);
            output.put_list(&response.members, |output, member| {
                output.put_text(&member.member_id);
                output.put_nullable_text(&member.instance_id);
                output.put_bytes(&member.metadata);
            });
        }
        Reply::Sync { response, .. } => {
            output.put_int(response.error.code());
            output.put_nullable_text(&response.protocol_type);
            output.put_nullable_text(&response.protocol_name);
            output.put_bytes(&response.assignment);
        }
    }
}

fn put_description(output: &mut Flat, group: &Description) {
    output.put_text(group.state.name());
    output.put_int(group.generation);
    output.put_nullable_text(&group.protocol_type);
    output.put_nullable_text(&group.protocol_name);
    output.put_nullable_text(&group.leader);
    output.put_list(&group.members, |output, member| {
        output.put_text(&member.member_id);
        output.put_nullable_text(&member.instance_id);
        output.put_text(&member.client_id);
        output.put_text(&member.client_host);
        output.put_bytes(&member.metadata);
        output.put_bytes(&member.assignment);
        output.put_int(member.awaited);
    });
}

fn put_record(output: &mut Flat, record: &&RebalanceRecord) {
    output.put_int(record.generation);
    output.put_text(record.cause.name());
    output.put_text(&record.member_id);
    output.put_nullable_text(&record.instance_id);
    output.put_text(&record.client_id);
    output.put_nullable_text(&record.reason);
    output.put_time(Some(record.started_ms));
    output.put_time(record.ended_ms);
    output.put_list(&record.absent, |output, id| output.put_text(id));
}

impl State {
    fn run(&mut self, call: jint, now_ms: u64, token: u64) -> Result<()> {
        let (group, input, output) = (&mut self.group, &mut self.input.reader(), &mut self.output);
        match call {
            JOIN => join(group, now_ms, token, input)?,
            SYNC => sync(group, now_ms, token, input)?,
            HEARTBEAT => {
                output.put_int(group.handle_heartbeat(now_ms, read_identity(input)?, input.int()?).code())
            }
            COMMIT => {
                let (member, generation, transactional) = (read_identity(input)?, input.int()?, input.int()?);
                output.put_int(group.handle_commit(now_ms, member, generation, transactional != 0).code());
            }
            LEAVE => {
                let codes = group.handle_leave(now_ms, &input.list(read_identity)?, input.nullable_text()?);
                output.put_list(&codes, |output, error| output.put_int(error.code()));
            }
            DELETE => output.put_int(group.handle_delete(now_ms).code()),
            TIMEOUT => group.handle_timeout(now_ms),
            FAILOVER => group.handle_failover(now_ms),
            POLL_REPLIES => {
                output.put_list(&Vec::from_iter(std::iter::from_fn(|| group.poll_reply())), put_reply)
            }
            POLL_TIMEOUT => output.put_time(group.poll_timeout()),
            DESCRIBE => put_description(output, &group.describe()),
            REBALANCES => output.put_list(&Vec::from_iter(group.rebalances()), put_record),
            SNAPSHOT => output.put_bytes(&group.snapshot()),
            _ => return Err(internal(format!("the coordinator has no call {call}"))),
        }
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_stickyrack_internal_NativeCoordinator_nativeNew<'local>(
    mut env: EnvUnowned<'local>,
    _class: JClass<'local>,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
    is_snapshot: jboolean,
) -> jlong {
    enter(&mut env, |env| {
        let mut flat = Flat::default();
        flat.copy_from(env, &ints, &bytes)?;
        let mut input = flat.reader();
        let group = if is_snapshot {
            Coordinator::restore(input.blob()?)?
        } else {
            Coordinator::new(Config::parse(input.list(|pair| Ok((pair.text()?, pair.text()?)))?)?)?
        };
        Ok(handle::new(State { group, input: Flat::default(), output: Flat::default() }))
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeCoordinator_nativeFree<'local>(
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
unsafe extern "system" fn Java_io_stickyrack_internal_NativeCoordinator_nativeCall<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    call: jint,
    now_ms: jlong,
    token: jlong,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
) -> jlong {
    // SAFETY: see the top of this file.
    let state: &mut State = unsafe { handle::borrow(address) };
    enter(&mut env, |env| {
        state.input.copy_from(env, &ints, &bytes)?;
        state.output.clear();
        state.run(call, now_ms as u64, token as u64)?;
        state.output.sizes()
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_stickyrack_internal_NativeCoordinator_nativeOutput<'local>(
    mut env: EnvUnowned<'local>,
    _this: JObject<'local>,
    address: jlong,
    ints: JIntArray<'local>,
    bytes: JByteArray<'local>,
) {
    // SAFETY: see the top of this file.
    let state: &mut State = unsafe { handle::borrow(address) };
    enter(&mut env, |env| state.output.copy_to(env, &ints, &bytes))
}
