//! Text and bytes that carry their length.

use std::ffi::c_char;
use std::ptr;

use stickyrack_core::Error;

use crate::input;

/// Borrowed text or bytes with no zero at the end, so it can point into a request as it arrived.
/// `{0}` is null where Kafka allows null, and otherwise empty.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct stickyrack_span {
    pub data: *const c_char,
    pub len: usize,
}

impl Default for stickyrack_span {
    fn default() -> Self {
        Self { data: ptr::null(), len: 0 }
    }
}

impl stickyrack_span {
    // Inlined into `nullable`, its test also runs on an absent text's length, which valgrind reports.
    #[inline(never)]
    pub(crate) fn of(content: &(impl AsRef<[u8]> + ?Sized)) -> Self {
        let bytes = content.as_ref();
        // Rust's pointer to nothing is not one that C may pass on.
        let data = if bytes.is_empty() { c"".as_ptr() } else { bytes.as_ptr().cast() };
        Self { data, len: bytes.len() }
    }

    pub(crate) fn nullable(text: &Option<impl AsRef<str>>) -> Self {
        text.as_ref().map_or(Self::default(), |text| Self::of(text.as_ref()))
    }

    pub(crate) unsafe fn bytes<'a>(self, name: &str) -> Result<&'a [u8], Error> {
        // SAFETY: the header's conventions.
        unsafe { input::array(self.data.cast(), self.len, name) }
    }

    pub(crate) unsafe fn text<'a>(self, name: &str) -> Result<&'a str, Error> {
        // SAFETY: the header's conventions.
        input::utf8(unsafe { self.bytes(name) }?, name)
    }

    pub(crate) unsafe fn nullable_text<'a>(self, name: &str) -> Result<Option<&'a str>, Error> {
        // SAFETY: the header's conventions.
        let text = unsafe { self.text(name) }?;
        Ok((!self.data.is_null()).then_some(text))
    }
}
