//! How GNU patch is run, and what its refusal means.

use crate::{
    diagnostic::{Diagnose, Diagnostic, Kind},
    plan::package::Patch,
};
use anyhow::{Error, Result};
use std::{path::Path, process::Output};

/// `--force` asks no question, and never takes a patch for a reversed one.
pub const COMMAND: &str = "patch -p1 --fuzz=0 --force --no-backup-if-mismatch --reject-file=-";

/// As for a build with the host toolchain, the caller's own `PATH` plays no part.
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

const QUOTED_LINES: usize = 10;

/// Without a byte-order mark, behind which GNU patch would not see the first line.
pub fn text(patch: &Patch) -> &[u8] {
    let rest = patch.text.strip_prefix("\u{feff}".as_bytes());
    rest.unwrap_or(&patch.text)
}

/// Runs the host's GNU patch in `folder`, as a packager's tool will. Returns what it said, if it
/// refused.
pub fn apply_on_host(patch: &Patch, folder: &Path) -> Result<Option<String>> {
    let (program, arguments) = COMMAND.split_once(' ').expect("it has arguments");
    let ended = duct::cmd(program, arguments.split(' '))
        .full_env([("PATH", SYSTEM_PATH)])
        .dir(folder)
        .stdin_bytes(text(patch))
        .stderr_to_stdout()
        .stdout_capture()
        .unchecked()
        .run();
    let ended = ended.map_err(Error::from).or_diagnose(|| {
        diagnostic!("cannot run GNU patch for {}", patch.name).hint("install the `patch` package")
    })?;
    Ok(complaint(&ended))
}

/// The end of what GNU patch said, if it refused.
pub fn complaint(ended: &Output) -> Option<String> {
    let said = String::from_utf8_lossy(&ended.stdout);
    let lines: Vec<_> = said.lines().collect();
    let end = &lines[lines.len().saturating_sub(QUOTED_LINES)..];
    (!ended.status.success()).then(|| end.join("\n"))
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
