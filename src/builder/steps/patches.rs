//! Applies patches with GNU patch, in a sandbox that can change only the source.

use crate::{
    builder::workspace::Workspace,
    diagnostic::event,
    plan::package::Patch,
    source::patch::{COMMAND, complaint, text},
};
use anyhow::{Result, ensure};
use fs_err as fs;

/// The status that a shell gives for a program that it cannot find.
const NOT_FOUND: i32 = 127;

/// Returns what GNU patch said, if it refused. The source may then be half patched.
pub fn apply(workspace: &Workspace, patch: &Patch) -> Result<Option<String>> {
    let file = workspace.folder.join("patch");
    fs::write(&file, text(patch))?;
    let layout = &workspace.setup.layout;
    let mut sandbox = workspace.source_sandbox()?;
    let mut command: Vec<_> = COMMAND.split(' ').map(String::from).collect();
    command.push("--input".into());
    command.push(sandbox.show(&file, &layout.top.join("patch")));
    let ended = sandbox
        .command(&layout.source, &command)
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
    }
    Ok(complaint(&ended))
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
