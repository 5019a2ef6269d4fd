//! The version, options and the plain `assign`.

use std::ffi::c_char;

use stickyrack_core::{Error, Options, file};

use crate::status::call;
use crate::{input, stickyrack_buffer, stickyrack_status};

/// One setting and its value, as text. An assignor's are `strategy`, `locality`, `spread`,
/// `balance`, `costs`, `load_window_ms`, `weight` and `host`; docs/options.md explains them.
#[repr(C)]
pub struct stickyrack_option {
    pub key: *const c_char,
    pub value: *const c_char,
}

pub(crate) unsafe fn read_options(options: *const stickyrack_option, count: usize) -> Result<Options, Error> {
    // SAFETY: the header's conventions.
    Options::parse(unsafe { read_pairs(options, count) }?)
}

/// A live member runs on this machine, unless its options name another host.
pub(crate) unsafe fn read_member_options(
    options: *const stickyrack_option,
    count: usize,
) -> Result<Options, Error> {
    let host = gethostname::gethostname();
    let host = host.to_string_lossy();
    // SAFETY: the header's conventions.
    Options::parse([("host", &*host)].into_iter().chain(unsafe { read_pairs(options, count) }?))
}

pub(crate) unsafe fn read_pairs<'a>(
    options: *const stickyrack_option,
    count: usize,
) -> Result<Vec<(&'a str, &'a str)>, Error> {
    let mut pairs = Vec::new();
    // SAFETY: the header's conventions.
    unsafe {
        for option in input::array(options, count, "options")? {
            pairs.push((
                input::text(option.key, "an option's key")?,
                input::text(option.value, "an option's value")?,
            ));
        }
    }
    Ok(pairs)
}

/// The library's version, such as "0.1.0". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn stickyrack_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Assigns one group. `group` is a group file's JSON text, and `result` gets what
/// `stickyrack assign --json` prints.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_assign(
    group: *const c_char,
    group_len: usize,
    options: *const stickyrack_option,
    option_count: usize,
    result: *mut stickyrack_buffer,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let result = input::output(result, "result")?;
            let options = read_options(options, option_count)?;
            let group = input::array(group.cast(), group_len, "group")?;
            let json = file::assign_json(input::utf8(group, "group")?, &options)?;
            result.set(json.as_bytes());
            Ok(())
        })
    }
}
