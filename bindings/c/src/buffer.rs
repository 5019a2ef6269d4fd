//! The one way that bytes and text reach the caller.

use std::mem::{self, ManuallyDrop};
use std::ptr;

/// Bytes or text that the library wrote and the caller owns. Start it as `{0}`, pass it to any
/// number of calls, each of which replaces its content and reuses its memory, and end it with
/// `stickyrack_buffer_free`. Do not write to its fields.
#[repr(C)]
#[derive(Debug)]
pub struct stickyrack_buffer {
    /// `len` bytes and then a zero, so text is a C string. NULL until something is written.
    pub data: *mut u8,
    pub len: usize,
    pub capacity: usize,
}

impl Default for stickyrack_buffer {
    fn default() -> Self {
        Self { data: ptr::null_mut(), len: 0, capacity: 0 }
    }
}

impl stickyrack_buffer {
    pub(crate) fn set(&mut self, content: &[u8]) {
        self.fill(|bytes| bytes.extend_from_slice(content));
    }

    /// Replaces the content with what `write` appends to an empty vector.
    pub(crate) fn fill(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = self.take();
        write(&mut bytes);
        bytes.push(0);
        let mut bytes = ManuallyDrop::new(bytes);
        *self = Self { data: bytes.as_mut_ptr(), len: bytes.len() - 1, capacity: bytes.capacity() };
    }

    /// Takes the memory and leaves `{0}`, so that a panic cannot leave a dangling pointer.
    fn take(&mut self) -> Vec<u8> {
        let Self { data, capacity, .. } = mem::take(self);
        if data.is_null() {
            return Vec::new();
        }
        // SAFETY: only `fill` writes these fields, from a vector that it then forgets.
        unsafe { Vec::from_raw_parts(data, 0, capacity) }
    }
}

/// Frees a buffer's memory and resets it to `{0}`. NULL, or a second call, does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_buffer_free(buffer: *mut stickyrack_buffer) {
    // SAFETY: the caller passes null or a buffer of its own.
    if let Some(buffer) = unsafe { buffer.as_mut() } {
        drop(buffer.take());
    }
}
