//! What the description of a build system holds.

/// A program and its arguments.
pub type Argv = Vec<String>;

pub struct BuildSystem {
    /// The programs that the system needs, by their names in the `[tools]` of each ecosystem's file.
    pub tools: &'static [&'static str],
    /// The programs that can run the compilers, best first.
    pub runners: &'static [Runner],
    /// The system's name for an optimised build.
    pub build_type: Option<&'static str>,
    /// Flags that every build gets, here and in exports.
    pub default_flags: &'static [&'static str],
    /// Flags that keep the system from finding the host's packages, where no sandbox hides them.
    pub(super) ignore_host_flags: &'static [&'static str],
    /// Flags that are each followed by the GPU targets, joined with `;`.
    pub gpu_target_flags: &'static [&'static str],
    /// A script that runs before the configure step.
    pub bootstrap: Option<&'static str>,
    /// A pattern for the names of installed files that no package should keep.
    pub unwanted_files: Option<&'static str>,
    /// Whether the system builds in a folder apart from the source.
    pub builds_out_of_tree: bool,
    /// Whether the installed files may hold machine code.
    pub makes_machine_code: bool,
    /// The system's own commands. `commands` adds the commands for `bootstrap` and `unwanted_files`.
    pub(super) own_commands: fn(&Self, &Invocation) -> Commands,
}

/// The program that runs a build's compilers.
#[derive(Clone, Copy, PartialEq)]
pub enum Runner {
    Ninja,
    Make,
}

/// The folders and choices of one build.
pub struct Invocation {
    /// The folder with the build files, in which the commands start.
    pub project: String,
    pub build: String,
    pub prefix: String,
    /// `DESTDIR`: the prefix is installed below it.
    pub destination: String,
    pub runner: Option<Runner>,
    /// Absent when a jobserver hands out the jobs.
    pub jobs: Option<usize>,
    /// Joined with `;`. Absent for a package without device code.
    pub gpu_targets: Option<String>,
    /// Whether the host's packages are visible, though the build must not use them.
    pub must_ignore_host: bool,
    /// Whether to name the flags that the project does not read. A recipe has many for other versions.
    pub names_unused_flags: bool,
    /// The recipe's `flags`.
    pub flags: Vec<String>,
    /// The recipe's `script`.
    pub scripts: Vec<String>,
}

#[derive(Default)]
pub struct Commands {
    pub configure: Vec<Argv>,
    pub build: Vec<Argv>,
    pub install: Vec<Argv>,
}

impl BuildSystem {
    pub fn commands(&self, invocation: &Invocation) -> Commands {
        let mut commands = (self.own_commands)(self, invocation);
        if let Some(script) = self.bootstrap {
            commands.configure.insert(0, shell_command(script));
        }
        if let Some(script) = self.cleanup_script("\"$DESTDIR\"") {
            commands.install.push(shell_command(&script));
        }
        commands
    }

    /// The script that deletes `unwanted_files` below `folder`, which is a shell word.
    pub fn cleanup_script(&self, folder: &str) -> Option<String> {
        let pattern = self.unwanted_files?;
        Some(format!("find {folder} -name '{pattern}' -delete"))
    }

    /// Ninja gives way to another runner where it is missing.
    pub fn runner(&self, has_ninja: impl FnOnce() -> bool) -> Option<Runner> {
        match self.runners {
            [Runner::Ninja, fallback, ..] if !has_ninja() => Some(*fallback),
            runners => runners.first().copied(),
        }
    }

    /// The recipe's flags come last, so that they override the others.
    pub(super) fn flags(&self, invocation: &Invocation) -> Vec<String> {
        let mut flags = argv(self.default_flags);
        if invocation.must_ignore_host {
            flags.extend(argv(self.ignore_host_flags));
        }
        if let Some(targets) = &invocation.gpu_targets {
            for flag in self.gpu_target_flags {
                flags.push(format!("{flag}{targets}"));
            }
        }
        flags.extend_from_slice(&invocation.flags);
        flags
    }
}

pub(super) fn argv(words: &[&str]) -> Argv {
    words.iter().map(|word| word.to_string()).collect()
}

/// Runs a script in a shell that stops at the first failure.
pub fn shell_command(script: &str) -> Argv {
    argv(&["sh", "-e", "-c", script])
}
