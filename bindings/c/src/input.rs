//! Checked views of the caller's pointers. `name` is the parameter's name, for the message.
//!
//! Each function needs its pointer to be null or valid for as long as the view is used.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::{slice, str};

use stickyrack_core::{Error, ErrorKind};

pub(crate) fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

fn null(name: &str) -> Error {
    invalid(format!("{name} is a null pointer"))
}

fn check_array<T>(items: *const T, count: usize, name: &str) -> Result<(), Error> {
    if items.is_null() {
        return Err(null(name));
    }
    // Most often a negative number that was converted to size_t.
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(invalid(format!("{name} cannot hold {count} elements")));
    }
    Ok(())
}

/// An array, which may be null if it is empty.
pub(crate) unsafe fn array<'a, T>(items: *const T, count: usize, name: &str) -> Result<&'a [T], Error> {
    if count == 0 {
        return Ok(&[]);
    }
    check_array(items, count, name)?;
    // SAFETY: not null, of a possible size, and valid by this module's contract.
    Ok(unsafe { slice::from_raw_parts(items, count) })
}

pub(crate) unsafe fn one<'a, T>(item: *const T, name: &str) -> Result<&'a T, Error> {
    // SAFETY: null or valid by this module's contract.
    unsafe { item.as_ref() }.ok_or_else(|| null(name))
}

/// An array of results, which may be null if it is empty.
pub(crate) unsafe fn outputs<'a, T>(items: *mut T, count: usize, name: &str) -> Result<&'a mut [T], Error> {
    if count == 0 {
        return Ok(&mut []);
    }
    check_array(items, count, name)?;
    // SAFETY: not null, of a possible size, and valid by this module's contract.
    Ok(unsafe { slice::from_raw_parts_mut(items, count) })
}

/// The place for a plain result, which the caller need not have initialised.
pub(crate) unsafe fn place<'a, T>(place: *mut T, name: &str) -> Result<&'a mut MaybeUninit<T>, Error> {
    // SAFETY: the same contract.
    unsafe { output(place.cast(), name) }
}

/// A buffer for a result. Take it before doing any work, so that a null one changes nothing.
pub(crate) unsafe fn output<'a, T>(place: *mut T, name: &str) -> Result<&'a mut T, Error> {
    // SAFETY: null or valid by this module's contract.
    unsafe { place.as_mut() }.ok_or_else(|| null(name))
}

pub(crate) fn utf8<'a>(bytes: &'a [u8], name: &str) -> Result<&'a str, Error> {
    str::from_utf8(bytes).map_err(|cause| invalid(format!("{name} is not UTF-8: {cause}")))
}

pub(crate) unsafe fn optional_text<'a>(text: *const c_char, name: &str) -> Result<Option<&'a str>, Error> {
    if text.is_null() {
        return Ok(None);
    }
    // SAFETY: not null, and a C string by this module's contract.
    utf8(unsafe { CStr::from_ptr(text) }.to_bytes(), name).map(Some)
}

pub(crate) unsafe fn text<'a>(text: *const c_char, name: &str) -> Result<&'a str, Error> {
    // SAFETY: the same contract.
    unsafe { optional_text(text, name) }?.ok_or_else(|| null(name))
}
