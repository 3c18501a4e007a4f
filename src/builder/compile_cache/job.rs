//! One command of a clang driver, or one run of a pure tool.

use super::{context::variable, tool::ClangTool};
use crate::host::child;
use anyhow::{Context, Error, Result, bail};
use rustix::process::Signal;
use std::{
    ffi::{OsStr, OsString},
    fmt,
    os::unix::{
        ffi::OsStrExt,
        process::{CommandExt, ExitStatusExt},
    },
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Output},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
}

/// A job has ended with this status, and has said why itself.
#[derive(Debug)]
pub struct JobFailed(pub u8);

impl fmt::Display for JobFailed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a job ended with status {}", self.0)
    }
}

impl std::error::Error for JobFailed {}

impl Job {
    /// The first word is the program.
    pub fn from_words(words: &[impl AsRef<OsStr>]) -> Option<Self> {
        let (program, arguments) = words.split_first()?;
        Some(Self {
            program: program.into(),
            arguments: arguments.iter().map(OsString::from).collect(),
        })
    }

    pub fn is_compile(&self) -> bool {
        self.arguments.first().is_some_and(|first| first == "-cc1")
    }

    pub fn is_bundler(&self) -> bool {
        self.program.ends_with(ClangTool::Bundler.name())
    }

    pub fn has(&self, option: &str) -> bool {
        self.arguments.iter().any(|argument| argument == option)
    }

    /// The argument after the last `option`.
    pub fn value_of(&self, option: &str) -> Option<&OsStr> {
        let pair = self.arguments.windows(2).rfind(|pair| pair[0] == option)?;
        Some(&pair[1])
    }

    pub fn output(&self) -> Option<&Path> {
        self.value_of("-o").map(Path::new)
    }

    pub fn reads_output_of(&self, other: &Self) -> bool {
        other.output().is_some_and(|output| {
            let output = output.as_os_str().as_bytes();
            let mut arguments = self.arguments.iter();
            arguments.any(|argument| argument.as_bytes().ends_with(output))
        })
    }

    /// Runs the job, and keeps what it prints from mixing with other jobs' messages.
    pub fn capture(&self, variables: &[(&str, &OsStr)]) -> Result<Output> {
        let command = child::command(&self.program, &self.arguments).unchecked();
        // What the job starts is a part of it, and goes to no launcher.
        let mut command = command.env_remove(variable::LAUNCHERS);
        for (name, value) in variables {
            command = command.env(name, value);
        }
        let finished = command.stdout_capture().stderr_capture().run();
        finished.with_context(|| format!("cannot run {}", self.program.display()))
    }

    pub fn ensure_success(&self, status: ExitStatus) -> Result<()> {
        let name = self.program.display();
        if status.signal() == Some(Signal::KILL.as_raw()) {
            // Shells print "Killed" too, and the diagnosis takes that word for a lack of memory.
            bail!("{name}: Killed");
        }
        match status.code() {
            Some(0) => Ok(()),
            Some(code) => bail!(JobFailed(code as u8)),
            None => bail!("{name} failed ({status})"),
        }
    }

    /// Replaces this process with the job. Returns only if the job cannot be started.
    pub fn replace_process(&self, preload: &OsStr) -> Error {
        let error = Command::new(&self.program)
            .args(&self.arguments)
            .env("LD_PRELOAD", preload)
            .env_remove(variable::PURE_TOOLS)
            .exec();
        Error::new(error).context(format!("cannot run {}", self.program.display()))
    }
}
