//! The one place where errors and panics become Java exceptions.

use std::any::Any;

use jni::errors::ErrorPolicy;
use jni::objects::{JString, JThrowable};
use jni::{Env, EnvUnowned, JValue, jni_sig, jni_str};
use stickyrack_core::{Error, ErrorKind, bridge};

/// Why a native method failed.
pub struct Failure(Error);

pub type Result<T> = std::result::Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<jni::errors::Error> for Failure {
    fn from(error: jni::errors::Error) -> Self {
        internal(format!("a JNI call failed: {error}"))
    }
}

/// A failure that only a bug in the bridge, or the JVM's own trouble, can cause.
pub fn internal(message: impl Into<String>) -> Failure {
    Failure(Error::new(ErrorKind::Internal, message.into()))
}

/// Runs the body of a native method. If it fails or panics, Java gets a `StickyrackException`.
pub fn enter<'local, T: Default + 'local>(
    env: &mut EnvUnowned<'local>,
    body: impl FnOnce(&mut Env<'local>) -> Result<T>,
) -> T {
    env.with_env(|env| bridge::guard(|| body(env).map_err(|Failure(error)| error)).map_err(Failure))
        .resolve::<Throw>()
}

struct Throw;

impl<T: Default> ErrorPolicy<T, Failure> for Throw {
    type Captures<'local: 'method, 'method> = ();

    fn on_error<'local: 'method, 'method>(
        env: &mut Env<'local>,
        (): &mut (),
        failure: Failure,
    ) -> jni::errors::Result<T> {
        throw(env, &failure.0)?;
        Ok(T::default())
    }

    fn on_panic<'local: 'method, 'method>(
        env: &mut Env<'local>,
        (): &mut (),
        _payload: Box<dyn Any + Send>,
    ) -> jni::errors::Result<T> {
        throw(env, &internal("the JNI bridge panicked").0)?;
        Ok(T::default())
    }
}

fn throw(env: &mut Env, error: &Error) -> jni::errors::Result<()> {
    // The JVM's own exception, such as an OutOfMemoryError, says more.
    if env.exception_check() {
        return Ok(());
    }
    // FindClass asks the loader of the class whose native method is running.
    let class = env.find_class(jni_str!("io/stickyrack/StickyrackException"))?;
    let message = JString::from_str(env, error.to_string())?;
    let exception = env.new_object(
        &class,
        jni_sig!("(ILjava/lang/String;)V"),
        &[JValue::Int(error.kind() as i32), JValue::Object(&message)],
    )?;
    let exception = env.cast_local::<JThrowable>(exception)?;
    match env.throw(exception) {
        Err(jni::errors::Error::JavaException) => Ok(()),
        other => other,
    }
}
