//! Native objects that a Java `NativeHandle` owns through their address.

use jni::sys::jlong;

/// Moves `value` to the heap, until `free` gets the address back.
pub fn new<T: Send>(value: T) -> jlong {
    Box::into_raw(Box::new(value)).expose_provenance() as jlong
}

/// # Safety
/// `address` comes from `new::<T>`, is not freed, and nothing else uses it while the result lives.
pub unsafe fn borrow<'a, T>(address: jlong) -> &'a mut T {
    // SAFETY: the caller's promise.
    unsafe { &mut *std::ptr::with_exposed_provenance_mut(address as usize) }
}

/// # Safety
/// As for `borrow`, and `address` is never used again.
pub unsafe fn free<T>(address: jlong) {
    // SAFETY: the caller's promise.
    drop(unsafe { Box::<T>::from_raw(std::ptr::with_exposed_provenance_mut(address as usize)) });
}
