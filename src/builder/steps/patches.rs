//! Applies patches with GNU patch, in a sandbox that can change only the source.

use crate::{
    builder::workspace::Workspace,
    diagnostic::{Diagnostic, Kind, event},
    plan::package::Patch,
};
use anyhow::{Error, Result, ensure};
use fs_err as fs;

/// `--force` asks no question, and never takes a patch for a reversed one.
const COMMAND: &str = "patch -p1 --fuzz=0 --force --no-backup-if-mismatch --reject-file=- --input";

/// The status that a shell gives for a program that it cannot find.
const NOT_FOUND: i32 = 127;

const QUOTED_LINES: usize = 10;

/// Returns what GNU patch said, if it refused. The source may then be half patched.
pub fn apply(workspace: &Workspace, patch: &Patch) -> Result<Option<String>> {
    let file = workspace.folder.join("patch");
    fs::write(
        &file,
        patch
            .text
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&patch.text),
    )?;
    let layout = &workspace.setup.layout;
    let mut sandbox = workspace.source_sandbox()?;
    let mut command: Vec<_> = COMMAND.split(' ').map(String::from).collect();
    command.push(sandbox.show(&file, &layout.top.join("patch")));
    let ended = sandbox
        .command(&layout.source, &command)?
        .stderr_to_stdout()
        .stdout_capture()
        .run()?;
    ensure!(
        ended.status.code() != Some(NOT_FOUND),
        diagnostic!("{} needs GNU patch, which this host lacks", patch.name)
            .hint("install the `patch` package, or use the pinned toolchain")
    );
    if ended.status.success() {
        warn_of_omissions(patch);
        return Ok(None);
    }
    let said = String::from_utf8_lossy(&ended.stdout);
    let lines: Vec<_> = said.lines().collect();
    Ok(Some(
        lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n"),
    ))
}

/// GNU patch passes over these without a word.
fn warn_of_omissions(patch: &Patch) {
    if patch.text.is_empty() {
        event::warn(format!("patch {} is empty", patch.name));
    }
    for line in String::from_utf8_lossy(&patch.text).lines() {
        if line.starts_with("Binary files ") && line.ends_with(" differ") {
            event::warn(format!(
                "patch {} lacks one of its changes, and says only: {line}",
                patch.name
            ));
        }
    }
}

pub fn refusal(patch: &Patch, said: &str) -> Error {
    let failure = Diagnostic::new(format!("patch {} does not apply:", patch.name)).detail(said);
    match &patch.place {
        Some(place) => place.error(
            "file",
            failure.hint("refresh it against this version, or limit it with `when`"),
        ),
        None => {
            let hint =
                "it is applied with `patch -p1` and no fuzz, at the top of the package's source";
            failure.kind(Kind::BuildFailed).hint(hint).into()
        }
    }
}
