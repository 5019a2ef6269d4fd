//! The FILE argument of `assign` and `simulate`.

use std::fmt::Display;
use std::path::PathBuf;
use std::{fs, io};

#[derive(clap::Args)]
pub struct Input {
    /// A JSON file, or - for standard input
    file: PathBuf,
}

impl Input {
    fn is_stdin(&self) -> bool {
        self.file.as_os_str() == "-"
    }

    pub fn name(&self) -> String {
        if self.is_stdin() { "standard input".into() } else { self.file.display().to_string() }
    }

    pub fn read(&self) -> Result<String, String> {
        let text =
            if self.is_stdin() { io::read_to_string(io::stdin()) } else { fs::read_to_string(&self.file) };
        text.map_err(|error| self.blame(error))
    }

    /// The message for a fault in this file.
    pub fn blame(&self, fault: impl Display) -> String {
        format!("{}: {fault}", self.name())
    }
}
