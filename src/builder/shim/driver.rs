//! The clang process that called a tool.

use super::tool::ClangTool;
use crate::host::Machine;
use anyhow::{Context, Result};
use fs_err as fs;
use std::path::PathBuf;

pub struct Driver {
    pub process_id: u32,
    program: PathBuf,
    arguments: Vec<String>,
}

impl Driver {
    pub fn parent() -> Result<Self> {
        let process_id = std::os::unix::process::parent_id();
        let command_line = fs::read(format!("/proc/{process_id}/cmdline"))?;
        let command_line = String::from_utf8_lossy(&command_line);
        Ok(Self {
            process_id,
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
                process_id: 1,
                program: "/bin/clang".into(),
                arguments: arguments.split(' ').map(String::from).collect(),
            };
            assert_eq!(driver.bundles_device_links(), expected, "{arguments}");
        }
    }
}
