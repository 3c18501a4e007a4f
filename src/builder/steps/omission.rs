//! What a build was asked for and did without. Its provenance keeps that, so that the output is
//! never passed off as a whole one when it is reused.

use crate::{diagnostic::event, files, plan::Package, root::state, store::Record};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// In the build's folder, since a build that is resumed does not prepare its source again.
const FILE: &str = "omissions.json";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Edit {
    /// With its index among the package's patches.
    Patch(usize),
    Substitution(usize),
    /// With its index among the override's flags.
    Flag(usize),
}

#[derive(Serialize, Deserialize)]
pub struct Omission {
    pub edit: Edit,
    pub message: String,
}

#[derive(Default, Serialize, Deserialize)]
struct Noted {
    omissions: Vec<Omission>,
}

pub fn forget(folder: &Path) -> Result<()> {
    files::remove(&folder.join(FILE))
}

/// Those of the build in `folder`.
pub fn noted(folder: &Path) -> Result<Vec<Omission>> {
    let noted: Noted = state::read(&folder.join(FILE))?.unwrap_or_default();
    Ok(noted.omissions)
}

/// Warns of an omission, and notes it for the provenance.
pub fn report(folder: &Path, edit: Edit, message: String) -> Result<()> {
    event::warn(message.as_str());
    let mut omissions = noted(folder)?;
    omissions.retain(|omission| omission.edit != edit);
    omissions.push(Omission { edit, message });
    state::write(&folder.join(FILE), &Noted { omissions })
}

/// Repeats the warnings of a build that is reused. It is refused if building it now would be.
pub fn recall(package: &Package, record: &Record) -> Result<()> {
    let stored = record
        .provenance
        .pointer("/predicate/buildDefinition/internalParameters/leftOut");
    let omissions = stored.map(Vec::<Omission>::deserialize).transpose()?;
    for Omission { edit, message } in omissions.unwrap_or_default() {
        ensure!(
            package.has_other_source() || matches!(edit, Edit::Flag(_)),
            diagnostic!("the recipe of {package} has an edit that does not apply")
                .detail(format!(
                    "an earlier build with the same inputs said: {message}"
                ))
                .hint("update the edit, or limit it with `when`")
        );
        event::warn(message);
    }
    Ok(())
}
