//! Runs the built command from the root of the checkout.

// Each test file uses its own share of this.
#![allow(dead_code)]

use std::io::Write;
use std::process::{Command, Output, Stdio};

use serde_json::Value;

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
pub const STICKYRACK: &str = env!("CARGO_BIN_EXE_stickyrack");

pub struct Run(pub Output);

pub fn read(path: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/{path}")).unwrap()
}

/// `args` is split at spaces.
pub fn run(args: &str, input: impl AsRef<[u8]>) -> Run {
    feed(Command::new(STICKYRACK).args(args.split(' ')), input.as_ref())
}

pub fn feed(command: &mut Command, input: &[u8]) -> Run {
    let command = command.current_dir(ROOT).stdin(Stdio::piped());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // It may refuse its arguments and end without reading.
    let _ = child.stdin.take().unwrap().write_all(input);
    Run(child.wait_with_output().unwrap())
}

impl Run {
    pub fn stderr(&self) -> &str {
        str::from_utf8(&self.0.stderr).unwrap()
    }

    #[track_caller]
    pub fn text(&self) -> &str {
        assert!(self.0.status.success(), "{}", self.stderr());
        str::from_utf8(&self.0.stdout).unwrap()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.text()).unwrap()
    }

    #[track_caller]
    pub fn is_refused(&self, words: &str) {
        assert_eq!(self.0.status.code(), Some(2), "{}", self.stderr());
        assert!(self.stderr().contains(words), "{words:?} is not in {:?}", self.stderr());
        assert!(self.0.stdout.is_empty());
    }
}
