//! Sequences of calls through the C entry points, with valid or null pointers to any content.
//! No call may fail inside the library, and no partition may be given to two members.

#![no_main]

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::null;

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use libfuzzer_sys::fuzz_target;
use stickyrack::stickyrack_status::{STICKYRACK_INTERNAL, STICKYRACK_OK};
use stickyrack::*;
use stickyrack_core::{Locality, Spread, Strategy};

/// Most names come from a small set, so that they meet.
#[derive(Arbitrary, Debug)]
enum Name {
    A,
    B,
    C,
    D,
    Null,
    Any(CString),
}

impl Name {
    fn pointer(&self) -> *const c_char {
        match self {
            Self::A => c"a".as_ptr(),
            Self::B => c"b".as_ptr(),
            Self::C => c"c".as_ptr(),
            Self::D => c"\u{e9}".as_ptr(),
            Self::Null => null(),
            Self::Any(text) => text.as_ptr(),
        }
    }
}

#[derive(Arbitrary, Debug)]
enum Setting {
    Strategy(u8),
    Locality(u8),
    Spread(u8),
    Weight(u16),
    Any(CString, CString),
}

impl Setting {
    fn pair(&self) -> (CString, CString) {
        fn pick(values: &[impl ToString], index: u8) -> String {
            values[usize::from(index) % values.len()].to_string()
        }
        let (key, value) = match *self {
            Self::Strategy(index) => (c"strategy", pick(&Strategy::ALL, index)),
            Self::Locality(index) => (c"locality", pick(&Locality::ALL, index)),
            Self::Spread(index) => (c"spread", pick(&Spread::ALL, index)),
            Self::Weight(weight) => (c"weight", weight.to_string()),
            Self::Any(ref key, ref value) => return (key.clone(), value.clone()),
        };
        (key.into(), CString::new(value).unwrap())
    }
}

/// Raw bytes, or what an earlier call wrote.
#[derive(Arbitrary, Debug)]
enum Bytes {
    Earlier(u8),
    Raw(Vec<u8>),
}

impl Bytes {
    fn among<'a>(&'a self, earlier: &'a [Vec<u8>]) -> &'a [u8] {
        match self {
            Self::Earlier(index) => {
                earlier.get(usize::from(*index) % earlier.len().max(1)).map_or(&[], |it| it)
            }
            Self::Raw(bytes) => bytes,
        }
    }
}

type Topics = Vec<(Name, Result<Vec<Vec<Name>>, u8>)>;
type Members = Vec<(Name, Name, Bytes)>;

#[derive(Arbitrary, Debug)]
enum Call {
    New(Vec<Setting>),
    Free,
    Subscribe { topics: Vec<Name>, rack: Name, owned: Vec<(Name, i8)> },
    Lead { topics: Topics, members: Members, now_ms: u64 },
    Accept { generation: i32, assignment: Bytes, now_ms: u64 },
    Describe { elapsed_ms: f64, now_ms: u64 },
    Assign { group: Option<Vec<u8>>, options: Vec<Setting> },
}

type Given = Vec<(CString, i32)>;

unsafe extern "C" fn note_partition(given: *mut c_void, topic: *const c_char, partition: i32) {
    // SAFETY: the context is a `Given`, and the library passes a C string.
    unsafe { (*given.cast::<Given>()).push((CStr::from_ptr(topic).into(), partition)) }
}

unsafe extern "C" fn read_name(_: *mut c_void, name: *const c_char) {
    // SAFETY: the library passes a C string.
    unsafe { CStr::from_ptr(name) }.to_str().unwrap();
}

unsafe extern "C" fn read_stat(context: *mut c_void, name: *const c_char, _: f64) {
    // SAFETY: the same.
    unsafe { read_name(context, name) }
}

#[derive(Default)]
struct Buffer(stickyrack_buffer);

impl Buffer {
    fn bytes(&self) -> Vec<u8> {
        // SAFETY: called after a success, which wrote `len` bytes.
        unsafe { std::slice::from_raw_parts(self.0.data, self.0.len) }.to_vec()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: only the library has written to it.
        unsafe { stickyrack_buffer_free(&mut self.0) }
    }
}

fn succeeds(status: stickyrack_status) -> bool {
    assert_ne!(status, STICKYRACK_INTERNAL);
    status == STICKYRACK_OK
}

fn with_options(settings: &[Setting], call: impl FnOnce(&[stickyrack_option]) -> stickyrack_status) {
    let pairs: Vec<_> = settings.iter().map(Setting::pair).collect();
    let options = pairs.iter().map(|it| stickyrack_option { key: it.0.as_ptr(), value: it.1.as_ptr() });
    succeeds(call(&options.collect::<Vec<_>>()));
}

fn pointers(names: &[Name]) -> Vec<*const c_char> {
    names.iter().map(Name::pointer).collect()
}

#[derive(Default)]
struct Caller {
    assignor: stickyrack_assignor,
    subscriptions: Vec<Vec<u8>>,
    assignments: Vec<Vec<u8>>,
    group_file: Vec<u8>,
    out: Buffer,
    error: Buffer,
}

impl Caller {
    fn call(&mut self, call: &Call) {
        let (assignor, out, error) = (self.assignor, &raw mut self.out.0, &raw mut self.error.0);
        let mut flag = false;
        // SAFETY: every pointer is null or valid for the call, with its true length.
        unsafe {
            match call {
                Call::Free => stickyrack_assignor_free(assignor),
                Call::New(settings) => {
                    stickyrack_assignor_free(assignor);
                    let place = &raw mut self.assignor;
                    with_options(settings, |it| stickyrack_assignor_new(it.as_ptr(), it.len(), place, error));
                }
                Call::Subscribe { topics, rack, owned } => {
                    let topics = pointers(topics);
                    let owned = owned
                        .iter()
                        .map(|it| stickyrack_partition { topic: it.0.pointer(), partition: it.1.into() });
                    let owned: Vec<_> = owned.collect();
                    if succeeds(stickyrack_assignor_subscription(
                        assignor,
                        topics.as_ptr(),
                        topics.len(),
                        rack.pointer(),
                        owned.as_ptr(),
                        owned.len(),
                        out,
                        error,
                    )) {
                        self.subscriptions.push(self.out.bytes());
                    }
                }
                Call::Lead { topics, members, now_ms } => self.lead(topics, members, *now_ms),
                Call::Accept { generation, assignment, now_ms } => {
                    let bytes = assignment.among(&self.assignments);
                    partitions_in(bytes);
                    succeeds(stickyrack_assignor_on_assignment(
                        assignor,
                        *generation,
                        bytes.as_ptr(),
                        bytes.len(),
                        *now_ms,
                        &mut flag,
                        error,
                    ));
                }
                Call::Describe { elapsed_ms, now_ms } => {
                    succeeds(stickyrack_assignor_report(assignor, *elapsed_ms, out, &mut flag, error));
                    succeeds(stickyrack_assignor_stats(
                        assignor,
                        *now_ms,
                        Some(read_stat),
                        out.cast(),
                        error,
                    ));
                    if succeeds(stickyrack_assignor_group_file(assignor, out, error)) {
                        self.group_file = self.out.bytes();
                    }
                }
                Call::Assign { group, options } => {
                    let group = group.as_ref().unwrap_or(&self.group_file);
                    let text = group.as_ptr().cast();
                    with_options(options, |it| {
                        stickyrack_assign(text, group.len(), it.as_ptr(), it.len(), out, error)
                    });
                }
            }
        }
    }

    fn lead(&mut self, topics: &Topics, members: &Members, now_ms: u64) {
        let racks: Vec<Vec<_>> =
            topics.iter().map(|it| it.1.iter().flatten().map(|it| pointers(it)).collect()).collect();
        let replicas = |racks: &Vec<_>| stickyrack_replicas { racks: racks.as_ptr(), count: racks.len() };
        let replicas: Vec<Vec<_>> = racks.iter().map(|topic| topic.iter().map(replicas).collect()).collect();
        let topics = topics.iter().zip(&replicas).map(|((name, layout), replicas)| {
            let (partition_count, replicas) = match layout {
                Ok(_) => (replicas.len(), replicas.as_ptr()),
                Err(count) => (usize::from(*count), null()),
            };
            stickyrack_topic { name: name.pointer(), partition_count, replicas }
        });
        let members = members.iter().map(|(id, instance_id, bytes)| {
            let bytes = bytes.among(&self.subscriptions);
            stickyrack_member {
                id: id.pointer(),
                instance_id: instance_id.pointer(),
                subscription: bytes.as_ptr(),
                subscription_len: bytes.len(),
            }
        });
        let (topics, members): (Vec<_>, Vec<_>) = (topics.collect(), members.collect());
        let mut results: Vec<_> = members.iter().map(|_| stickyrack_buffer::default()).collect();
        let (first, count, error) = (members.as_ptr(), members.len(), &raw mut self.error.0);
        // SAFETY: every pointer is null or valid for the call, with its true length.
        let status = unsafe {
            succeeds(stickyrack_subscribed_topics(first, count, Some(read_name), error.cast(), error));
            let results = results.as_mut_ptr();
            stickyrack_assignor_assign(
                self.assignor,
                topics.as_ptr(),
                topics.len(),
                first,
                count,
                now_ms,
                results,
                error,
            )
        };
        if succeeds(status) {
            self.assignments = results.into_iter().map(|it| Buffer(it).bytes()).collect();
            let mut seen = BTreeSet::new();
            let mut given = self.assignments.iter().flat_map(|it| partitions_in(it).expect("our own bytes"));
            assert!(given.all(|partition| seen.insert(partition)));
        }
    }
}

fn partitions_in(bytes: &[u8]) -> Option<Given> {
    let mut given = Given::new();
    let (context, no_error) = ((&raw mut given).cast(), std::ptr::null_mut());
    // SAFETY: the visitor gets the context that it expects.
    let status = unsafe {
        stickyrack_read_assignment(bytes.as_ptr(), bytes.len(), Some(note_partition), context, no_error)
    };
    succeeds(status).then_some(given)
}

fuzz_target!(|calls: Vec<Call>| {
    let mut caller = Caller::default();
    caller.call(&Call::New(Vec::new()));
    calls.iter().for_each(|call| caller.call(call));
    caller.call(&Call::Free);
});
