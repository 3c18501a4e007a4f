//! The clang process that called a tool.

use super::{options::is_plain_file, tool::ClangTool};
use crate::{files, host::Machine};
use anyhow::{Context, Result};
use fs_err as fs;
use std::path::{Path, PathBuf};

pub struct Driver {
    /// The process id and its start time. The id alone repeats, since each step has a new sandbox.
    pub identity: String,
    program: PathBuf,
    /// With the content of response files. `None` if one of those cannot be read.
    pub arguments: Option<Vec<String>>,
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
            arguments: expanded(command_line.split('\0').map(String::from), 0),
        })
    }

    /// Whether the driver links relocatable device code, and will pass `output` to the bundler.
    pub fn bundles_device_link(&self, output: &Path) -> bool {
        const NO_BUNDLE: [&str; 3] = [
            "--cuda-device-only",
            "--offload-device-only",
            "--no-gpu-bundle-output",
        ];
        let has = |flag: &str| self.arguments.iter().flatten().any(|it| it == flag);
        has("--hip-link")
            && has("-fgpu-rdc")
            && !NO_BUNDLE.into_iter().any(has)
            && self.chose_the_name(output)
    }

    /// Whether `path` is one of the driver's temporary files, which only its own later jobs read.
    pub fn is_temporary(&self, path: &Path) -> bool {
        // The driver creates each temporary file, empty, before it runs any job.
        let is_reserved = path
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() == 0);
        is_reserved && self.chose_the_name(path)
    }

    /// Whether the driver made `path` up, and its caller did not ask for that file.
    fn chose_the_name(&self, path: &Path) -> bool {
        let name = files::name_of(path);
        let lacks_it = |arguments: &Vec<String>| !arguments.iter().any(|it| it.contains(&name));
        path.starts_with(std::env::temp_dir()) && self.arguments.as_ref().is_some_and(lacks_it)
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

/// Puts the words of each `@FILE` in its place.
fn expanded(arguments: impl IntoIterator<Item = String>, depth: usize) -> Option<Vec<String>> {
    const DEEPEST: usize = 8;
    let mut words = Vec::new();
    for argument in arguments {
        match argument.strip_prefix('@').map(Path::new) {
            None => words.push(argument),
            // A pipe has given its content to the driver.
            Some(file) if depth == DEEPEST || !is_plain_file(file) => return None,
            Some(file) => {
                let text = fs::read_to_string(file).ok()?.replace('\r', " ");
                words.extend(expanded(shlex::split(&text)?, depth + 1)?);
            }
        }
    }
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_links_that_reach_the_bundler_may_wait_for_it() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("rdc"), "'-fgpu-rdc'\r\n").unwrap();
        fs::write(folder.path().join("device"), "a.o --cuda-device-only").unwrap();
        let output = std::env::temp_dir().join("a-gfx90a.out");
        for (arguments, expected) in [
            ("clang --hip-link @%/rdc", true),
            ("clang --hip-link -fgpu-rdc @%/device", false),
            ("clang --hip-link -fgpu-rdc @%/missing", false),
            ("clang --hip-link -fgpu-rdc -o a-gfx90a.out", false),
            ("clang --hip-link -fgpu-rdc a.o", true),
            ("clang --hip-link a.o", false),
            ("clang -fgpu-rdc -c a.hip", false),
            ("clang --hip-link -fgpu-rdc-like", false),
            ("clang --hip-link -fgpu-rdc --cuda-device-only", false),
            ("clang --hip-link -fgpu-rdc --offload-device-only", false),
            ("clang --hip-link -fgpu-rdc --no-gpu-bundle-output", false),
        ] {
            let line = arguments.replace('%', folder.path().to_str().unwrap());
            let driver = Driver {
                identity: "1".into(),
                program: "/bin/clang".into(),
                arguments: expanded(line.split(' ').map(String::from), 0),
            };
            assert_eq!(driver.bundles_device_link(&output), expected, "{arguments}");
        }
    }
}
