//! One command of a build.

use super::phase::Phase;
use crate::build_system::shell_command;
use std::fmt;

pub struct Step {
    pub phase: Phase,
    pub command: Vec<String>,
}

impl Step {
    /// A script that stops at the first command that fails.
    pub fn shell(phase: Phase, script: String) -> Self {
        let command = shell_command(&script);
        Self { phase, command }
    }
}

impl fmt::Display for Step {
    /// The command, quoted for a shell.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let quoter = shlex::Quoter::new().allow_nul(true);
        let words = self.command.iter().map(String::as_str);
        f.write_str(&quoter.join(words).unwrap_or_default())
    }
}
