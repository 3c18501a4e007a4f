//! Merges outputs into one tree, as ROCm expects its parts to be.

use super::{manifest::Entry, output::Output};
use crate::files;
use anyhow::{Result, bail};
use fs_err as fs;
use std::{collections::BTreeMap, path::Path};

/// Fills the new folder `tree` with the named outputs. With `seen_at`, text files that name the
/// prefix they were built for name that path instead.
pub fn merge(outputs: &[(&str, &Output)], tree: &Path, seen_at: Option<&Path>) -> Result<()> {
    let merged = collect_entries(outputs)?;
    fs::create_dir_all(tree)?;
    // A folder's name sorts before the names of all that it holds.
    for (name, Provider { output, entry, .. }) in merged {
        let from = output.tree.join(name);
        let to = tree.join(name);
        match entry {
            Entry::Folder => fs::create_dir(to)?,
            Entry::Link(target) => fs::os::unix::fs::symlink(target, to)?,
            Entry::File(_) | Entry::Program(_) => {
                if let Some(prefix) = seen_at
                    && output.manifest.relocate.contains(name)
                {
                    fs::write(&to, output.relocated(name, prefix)?)?;
                    fs::set_permissions(to, fs::metadata(from)?.permissions())?;
                } else {
                    link_or_copy(&from, &to, entry)?;
                }
            }
        }
    }
    Ok(())
}

/// The first output that has an entry.
struct Provider<'a> {
    package: &'a str,
    output: &'a Output,
    entry: &'a Entry,
}

/// Every entry by its name. Two outputs may have the same name only if the entries are equal.
fn collect_entries<'a>(
    outputs: &[(&'a str, &'a Output)],
) -> Result<BTreeMap<&'a str, Provider<'a>>> {
    let mut merged = BTreeMap::new();
    for &(package, output) in outputs {
        for (name, entry) in &output.manifest.entries {
            let first = merged.entry(name.as_str()).or_insert(Provider {
                package,
                output,
                entry,
            });
            if first.entry != entry {
                bail!(
                    diagnostic!(
                        "{} and {package} both install {name}, and the two differ",
                        first.package
                    )
                    .hint("remove it in one recipe, or install them with separate --prefix")
                );
            }
        }
    }
    Ok(merged)
}

/// Never makes a symbolic link, since the loader would resolve `$ORIGIN` to the store.
fn link_or_copy(from: &Path, to: &Path, entry: &Entry) -> Result<()> {
    if files::link_or_copy(from, to)? {
        return Ok(());
    }
    let mode = match entry {
        Entry::Program(_) => 0o555,
        _ => 0o444,
    };
    files::set_mode(to, mode)?;
    files::set_time_to_epoch(to)
}
