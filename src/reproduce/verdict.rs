//! Whether two builds of one package gave the same files.

use super::explain;
use crate::{
    digest::key::{InputKey, OutputId},
    files,
    root::Area,
    store::{
        self, Store,
        manifest::{self, Change, Difference},
    },
};
use anyhow::{Context, Result};
use serde::Serialize;
use std::path::{Path, PathBuf};

#[derive(Serialize)]
pub struct Verdict {
    pub name: String,
    pub version: String,
    pub first: OutputId,
    pub second: OutputId,
    pub differences: Vec<ExplainedDifference>,
    /// The two trees, if they differ. The second stays until `gc`.
    pub trees: Option<[PathBuf; 2]>,
}

#[derive(Serialize)]
pub struct ExplainedDifference {
    #[serde(flatten)]
    pub difference: Difference,
    pub details: Vec<String>,
}

impl Verdict {
    pub fn of(key: InputKey, first_store: Store, second_store: Store) -> Result<Self> {
        let changed = "the recipes changed between the two builds";
        let record = first_store.find(key)?.context(changed)?;
        let second_id = second_store.find(key)?.context(changed)?.output;
        let first = first_store.intact(record.output)?;
        let second = second_store.output(second_id)?;

        let mut differences = Vec::new();
        for difference in manifest::differences(&first.manifest.entries, &second.manifest.entries) {
            let details = details(&difference, &first.tree, &second.tree)?;
            differences.push(ExplainedDifference {
                difference,
                details,
            });
        }
        let mut trees = None;
        if !differences.is_empty() {
            let kept = first_store
                .root
                .area(Area::Failed)
                .join(".second")
                .join(&record.name);
            files::remove(&kept)?;
            store::merge(&[(&record.name, &second)], &kept, None)?;
            trees = Some([first.tree, kept]);
        }
        Ok(Self {
            name: record.name,
            version: record.version,
            first: record.output,
            second: second_id,
            differences,
            trees,
        })
    }
}

/// Only a plain file that both trees have can be explained.
fn details(difference: &Difference, first_tree: &Path, second_tree: &Path) -> Result<Vec<String>> {
    let first = first_tree.join(&difference.path);
    let second = second_tree.join(&difference.path);
    let is_plain = |path: &Path| path.is_file() && !path.is_symlink();
    if difference.change != Change::Changed || !is_plain(&first) || !is_plain(&second) {
        return Ok(Vec::new());
    }
    Ok(explain::details(
        &files::map(&first)?,
        &files::map(&second)?,
    ))
}
