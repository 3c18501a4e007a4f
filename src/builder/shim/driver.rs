//! The clang process that called a tool.

use super::tool::ClangTool;
use crate::{files, host::Machine};
use anyhow::{Context, Result};
use fs_err as fs;
use std::path::{Path, PathBuf};

pub struct Driver {
    /// Its number and the time of its start, since each step's sandbox gives out the same numbers.
    pub identity: String,
    program: PathBuf,
    arguments: Vec<String>,
}

impl Driver {
    pub fn parent() -> Result<Self> {
        let process_id = std::os::unix::process::parent_id();
        let command_line = fs::read(format!("/proc/{process_id}/cmdline"))?;
        let command_line = String::from_utf8_lossy(&command_line);
        let status = fs::read(format!("/proc/{process_id}/stat"))?;
        let status = String::from_utf8_lossy(&status);
        // The 22nd field. The second is a name in brackets, which may hold spaces.
        let after_name = status.rsplit(") ").next().unwrap_or_default();
        let start = after_name.split(' ').nth(19).unwrap_or_default();
        Ok(Self {
            identity: format!("{process_id}-{start}"),
            program: fs::read_link(format!("/proc/{process_id}/exe"))?,
            arguments: command_line.split('\0').map(String::from).collect(),
        })
    }

    /// Whether it links relocatable device code, and will pass the results to the bundler.
    pub fn bundles_device_links(&self) -> bool {
        const NO_BUNDLE: [&str; 3] = [
            "--cuda-device-only",
            "--offload-device-only",
            "--no-gpu-bundle-output",
        ];
        let has = |flag: &str| self.arguments.iter().any(|argument| argument == flag);
        has("--hip-link") && has("-fgpu-rdc") && !NO_BUNDLE.into_iter().any(has)
    }

    /// Whether it chose this name itself, for a file that only a later job of its own reads.
    pub fn is_temporary(&self, path: &Path) -> bool {
        let name = files::name_of(path);
        let names_it = |argument: &String| match argument.strip_prefix('@') {
            Some(list) => fs::read_to_string(list).map_or(true, |text| text.contains(&name)),
            None => argument.contains(&name),
        };
        // It makes each such file before it runs any job.
        let is_reserved = path
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() == 0);
        is_reserved
            && path.starts_with(std::env::temp_dir())
            && !self.arguments.iter().any(names_it)
    }

    /// The tool that it would have run. Clang looks beside itself, then on PATH.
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
