//! The clang process that called a tool.

use super::tool::ClangTool;
use crate::{files, host::Machine};
use anyhow::{Context, Result};
use fs_err as fs;
use std::path::{Path, PathBuf};

pub struct Driver {
    /// The process id and its start time. The id alone repeats, since each step has a new sandbox.
    pub identity: String,
    program: PathBuf,
    arguments: Vec<String>,
}

impl Driver {
    pub fn parent() -> Result<Self> {
        let process_id = std::os::unix::process::parent_id();
        let process = procfs::process::Process::new(process_id as i32)?;
        // procfs's own reader fails on an argument that is not UTF-8.
        let command_line = fs::read(format!("/proc/{process_id}/cmdline"))?;
        let command_line = String::from_utf8_lossy(&command_line);
        Ok(Self {
            identity: format!("{process_id}-{}", process.stat()?.starttime),
            program: process.exe()?,
            arguments: command_line.split('\0').map(String::from).collect(),
        })
    }

    /// Whether the driver links relocatable device code, and will pass the results to the bundler.
    pub fn bundles_device_links(&self) -> bool {
        const NO_BUNDLE: [&str; 3] = [
            "--cuda-device-only",
            "--offload-device-only",
            "--no-gpu-bundle-output",
        ];
        let has = |flag: &str| self.arguments.iter().any(|argument| argument == flag);
        has("--hip-link") && has("-fgpu-rdc") && !NO_BUNDLE.into_iter().any(has)
    }

    /// Whether `path` is one of the driver's temporary files, which only its own later jobs read.
    pub fn is_temporary(&self, path: &Path) -> bool {
        let name = files::name_of(path);
        let names_it = |argument: &String| match argument.strip_prefix('@') {
            Some(list) => fs::read_to_string(list).map_or(true, |text| text.contains(&name)),
            None => argument.contains(&name),
        };
        // The driver creates each temporary file, empty, before it runs any job.
        let is_reserved = path
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() == 0);
        is_reserved
            && path.starts_with(std::env::temp_dir())
            && !self.arguments.iter().any(names_it)
    }

    /// The tool that the driver would have run. Clang looks beside itself, then on PATH.
    pub fn real_tool(&self, tool: ClangTool, machine: &Machine) -> Result<PathBuf> {
        let name = tool.name();
        let beside = which::which(self.program.with_file_name(name)).ok();
        beside.or_else(|| machine.program(name)).with_context(|| {
            format!(
                "{name} is neither beside {} nor on PATH",
                self.program.display()
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_links_that_reach_the_bundler_may_wait_for_it() {
        for (arguments, expected) in [
            ("clang --hip-link -fgpu-rdc a.o", true),
            ("clang --hip-link a.o", false),
            ("clang -fgpu-rdc -c a.hip", false),
            ("clang --hip-link -fgpu-rdc-like", false),
            ("clang --hip-link -fgpu-rdc --cuda-device-only", false),
            ("clang --hip-link -fgpu-rdc --offload-device-only", false),
            ("clang --hip-link -fgpu-rdc --no-gpu-bundle-output", false),
        ] {
            let driver = Driver {
                identity: "1".into(),
                program: "/bin/clang".into(),
                arguments: arguments.split(' ').map(String::from).collect(),
            };
            assert_eq!(driver.bundles_device_links(), expected, "{arguments}");
        }
    }
}
