//! Merges the two sides of a lock that has git's conflict markers.
//!
//! The sides are merged value by value, where git went line by line. A value that both sides changed
//! is not always a real conflict: it may be a digest, or a choice that the project's file makes anyway.
//! So there are two results, in one of which our side wins such values, and in the other theirs. `lock`
//! renews both, and the conflict is resolved if they come out the same.

use super::file::LockFile;
use crate::{
    document::{Document, conflict},
    files,
    host::child,
};
use anyhow::Result;
use std::{collections::BTreeSet, path::Path, sync::Arc};
use toml::{Table, Value};

/// The numbers of git's index stages during a merge.
const BASE: u8 = 1;
const OURS: u8 = 2;
const THEIRS: u8 = 3;

/// A merged lock, with the text that its errors point into.
type Side = (LockFile, Arc<Document>);

impl LockFile {
    /// The lock where our side wins, and the one where theirs does. Neither has recipes. Absent if
    /// the file has no conflict whose sides can be read.
    pub fn merge_sides(path: &Path) -> Result<Option<[Side; 2]>> {
        let document = Self::document(path)?;
        let Some(sides) = conflict::sides(&document.text) else {
            return Ok(None);
        };
        // What git merged by itself need not fit both sides, and then only the index has them whole.
        let marked = sides.ours.parse().ok().zip(sides.theirs.parse().ok());
        let Some((ours, theirs)) = marked.or_else(|| staged(path, OURS).zip(staged(path, THEIRS)))
        else {
            return Ok(None);
        };
        let base = staged(path, BASE).or_else(|| sides.base?.parse().ok());
        let merged = |winner: &Table, loser: &Table| -> Result<_> {
            let mut table = merge_tables(&[], base.as_ref(), winner, loser);
            // Renewing takes today's recipes, and a mixture of two need not be valid.
            table.remove("recipes");
            let label = format!("{} (merged)", document.label);
            let merged = Document::new(label, Some(path.into()), &toml::to_string(&table)?);
            Ok((Self::parse_at(&merged, path)?, merged))
        };
        Ok(Some([merged(&ours, &theirs)?, merged(&theirs, &ours)?]))
    }
}

/// Absent unless git is in the middle of merging the file.
fn staged(path: &Path, stage: u8) -> Option<Table> {
    let object = format!(":{stage}:./{}", files::name_of(path));
    let command = child::command("git", ["cat-file", "blob", &object]);
    let command = command.dir(std::path::absolute(path).ok()?.parent()?);
    child::output("git", &command).ok()?.parse().ok()
}

/// With no `base`, a key that only one side has counts as added there.
fn merge_tables(path: &[&str], base: Option<&Table>, winner: &Table, loser: &Table) -> Table {
    let mut merged = Table::new();
    for key in BTreeSet::from_iter(winner.keys().chain(loser.keys())) {
        let path = [path, &[key.as_str()]].concat();
        let base = base.and_then(|base| base.get(key));
        let value = merge(&path, base, winner.get(key), loser.get(key));
        merged.extend(value.map(|value| (key.clone(), value)));
    }
    merged
}

fn merge(
    path: &[&str],
    base: Option<&Value>,
    winner: Option<&Value>,
    loser: Option<&Value>,
) -> Option<Value> {
    match (path, winner, loser) {
        _ if winner == base => loser.cloned(),
        _ if loser == base => winner.cloned(),
        // One side's patch may not suit the other's commit, so a package's override stays whole.
        (["overrides", _], _, _) => winner.cloned(),
        (["requested"], Some(Value::Array(winner)), Some(Value::Array(loser))) => {
            let base = base.and_then(Value::as_array);
            let is_new = |name: &Value| base.is_none_or(|base| !base.contains(name));
            let kept = winner.iter().filter(|it| loser.contains(it) || is_new(it));
            let added = loser.iter().filter(|it| !winner.contains(it) && is_new(it));
            Some(Value::Array(kept.chain(added).cloned().collect()))
        }
        (_, Some(Value::Table(winner)), Some(Value::Table(loser))) => {
            let base = base.and_then(Value::as_table);
            Some(merge_tables(path, base, winner, loser).into())
        }
        _ => winner.cloned(),
    }
}
