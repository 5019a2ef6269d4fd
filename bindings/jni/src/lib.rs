//! The native methods of `io.stickyrack.internal`. They convert, and decide nothing.

mod assignor;
mod boundary;
mod coordinator;
mod flat;
mod handle;
mod loads;
mod member;
mod metrics;
mod workers;

use jni::EnvUnowned;
use jni::objects::{JClass, JString};
use stickyrack_core::bridge;

use crate::boundary::enter;

#[unsafe(no_mangle)]
extern "system" fn Java_io_stickyrack_internal_NativeLibrary_version<'local>(
    mut env: EnvUnowned<'local>,
    _class: JClass<'local>,
) -> JString<'local> {
    enter(&mut env, |env| Ok(JString::from_str(env, stickyrack_core::VERSION)?))
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_stickyrack_internal_NativeLibrary_forcePanic<'local>(
    mut env: EnvUnowned<'local>,
    _class: JClass<'local>,
) {
    enter::<()>(&mut env, |_| bridge::force_panic())
}
