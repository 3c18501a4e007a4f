//! The user's own options for sbatch.

use crate::diagnostic::Diagnostic;
use std::str::FromStr;

/// With any of these, rocbuild could not order the jobs, find them again or show their logs.
const RESERVED: &str = "array chdir clusters dependency error help job-name kill-on-invalid-dep \
    output parsable quiet test-only usage version wait wrap";

/// `--NAME` or `--NAME=VALUE`.
#[derive(Clone)]
pub struct SbatchOption(pub(super) String);

impl SbatchOption {
    fn name(&self) -> Option<&str> {
        self.0
            .strip_prefix("--")?
            .split('=')
            .next()
            .filter(|name| !name.is_empty())
    }

    pub(super) fn partitions(&self) -> Option<&str> {
        let (_, value) = self.0.split_once('=')?;
        "partition".starts_with(self.name()?).then_some(value)
    }

    /// sbatch takes only one of these.
    pub(super) fn sets_memory(&self) -> bool {
        matches!(self.name(), Some("mem" | "mem-per-cpu" | "mem-per-gpu"))
    }
}

impl FromStr for SbatchOption {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let option = Self(text.into());
        let name = option
            .name()
            .filter(|name| !name.contains(char::is_whitespace));
        let name = name.ok_or("expected one long option of sbatch, such as --time=2:00:00")?;
        // sbatch accepts the start of a name.
        if let Some(reserved) = RESERVED
            .split_whitespace()
            .find(|full| full.starts_with(name))
        {
            return Err(
                diagnostic!("rocbuild could not follow jobs with sbatch's --{reserved}")
                    .hint("leave it out"),
            );
        }
        if "cpus-per-task".starts_with(name) {
            return Err(diagnostic!("the build would not know its CPUs").hint("set them with -j"));
        }
        Ok(option)
    }
}
