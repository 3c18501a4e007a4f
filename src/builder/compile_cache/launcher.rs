//! Scripts that have the names of clang's tools, and start rocbuild in their place.
//!
//! The pinned sandbox hides the host's libraries and has an older glibc. So the scripts come with
//! copies of rocbuild, its loader and its libraries, which an upgrade cannot change either.

use super::{context::variable::PRELOAD, tool::ClangTool};
use crate::{elf, files, host::loader};
use anyhow::{Context, Result};
use fs_err as fs;
use std::path::Path;

/// This path leads to the running binary even if an upgrade has replaced its file.
const RUNNING_BINARY: &str = "/proc/self/exe";

/// Fills `folder`, which then works at any path. The jobs of clang preload
/// `allocator`, and no other process of the build does.
pub fn install_launchers(folder: &Path, allocator: Option<&Path>) -> Result<()> {
    files::remove(folder)?;
    let start = copy_program(Path::new(RUNNING_BINARY), &folder.join("runtime"))
        .context("cannot copy rocbuild into the build's sandbox")?;
    if let Some(library) = allocator {
        // Not in `runtime`, where the allocator's run path would find the host's libraries.
        fs::copy(library, folder.join("allocator.so"))?;
    }
    for tool in ClangTool::ALL {
        let name = tool.name();
        // A library that the recipe preloads comes first, so that the recipe's own allocator would win.
        let preload = match allocator.is_some() && tool != ClangTool::Pure {
            true => "$LD_PRELOAD ${0%/*}/allocator.so",
            false => "$LD_PRELOAD",
        };
        // With `exec`, rocbuild is clang's child, which is how it finds its driver.
        let script = format!(
            "#!/bin/sh\nruntime=${{0%/*}}/runtime\nexport {PRELOAD}=\"{preload}\"\nunset LD_PRELOAD\n\
             exec {start} clang-tool {name} -- \"$@\"\n"
        );
        fs::write(folder.join(name), script)?;
        files::set_mode(&folder.join(name), 0o755)?;
    }
    Ok(())
}

/// Copies `program` and all that it loads. Returns shell words that start the copy in `$runtime`.
fn copy_program(program: &Path, runtime: &Path) -> Result<&'static str> {
    fs::create_dir_all(runtime)?;
    fs::copy(program, runtime.join("rocbuild"))?;
    let Some(interpreter) = elf::interpreter(&files::map(program)?) else {
        return Ok(r#""$runtime/rocbuild""#);
    };
    // Under its own name, which starts with "ld", the process would be measured as a linker.
    fs::copy(interpreter, runtime.join("rocbuild-loader"))?;
    for library in loader::trace(program)? {
        // A name with a slash is the loader's, or that of a preloaded library.
        if !library.name.contains('/') {
            fs::copy(&library.path, runtime.join(&library.name))?;
        }
    }
    Ok(r#""$runtime/rocbuild-loader" --library-path "$runtime" "$runtime/rocbuild""#)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copied_program_runs_on_the_copied_libraries() {
        let folder = tempfile::tempdir().unwrap();
        let runtime = folder.path().join("with space");
        let start = copy_program(Path::new("/bin/cat"), &runtime).unwrap();
        let script = format!("exec {start} /proc/self/maps");
        let shell = duct::cmd!("/bin/sh", "-c", script).full_env([("runtime", &runtime)]);
        let maps = shell.read().unwrap();
        let paths = maps.lines().filter_map(|line| line.get(line.find('/')?..));
        let paths: Vec<&Path> = paths.map(Path::new).collect();
        assert!(paths.contains(&&*runtime.join("libc.so.6")), "{maps}");
        assert!(
            paths.iter().all(|path| path.starts_with(&runtime)),
            "{maps}"
        );
    }
}
