//! Merges outputs into one tree, as ROCm expects its parts to be.

use super::{Output, manifest::Entry};
use crate::files;
use anyhow::{Result, bail};
use fs_err as fs;
use std::{collections::BTreeMap, path::Path};

/// Fills the new folder `tree` with the named outputs. With `seen_at`, text files that name the
/// prefix they were built for name that path instead.
pub fn merge(outputs: &[(&str, &Output)], tree: &Path, seen_at: Option<&Path>) -> Result<()> {
    let mut merged = BTreeMap::new();
    for (owner, output) in outputs {
        for (name, entry) in &output.manifest.entries {
            let (first_owner, _, first) = merged.entry(name).or_insert((owner, output, entry));
            if *first != entry {
                bail!(
                    "{first_owner} and {owner} both install {name}, and the two differ\n\
                     hint: remove it in one recipe, or install them with separate --prefix"
                );
            }
        }
    }
    fs::create_dir_all(tree)?;
    // A folder's name sorts before the names of all that it holds.
    for (name, (_, output, entry)) in merged {
        let (from, to) = (output.tree.join(name), tree.join(name));
        match (
            entry,
            seen_at.filter(|_| output.manifest.relocate.contains(name)),
        ) {
            (Entry::Folder, _) => fs::create_dir(to)?,
            (Entry::Link(target), _) => fs::os::unix::fs::symlink(target, to)?,
            (_, Some(prefix)) => {
                fs::write(&to, output.relocated(name, prefix)?)?;
                fs::set_permissions(to, fs::metadata(from)?.permissions())?;
            }
            // Not a symbolic link, since `$ORIGIN` would see through it.
            (_, None) if std::fs::hard_link(&from, &to).is_ok() => {}
            (_, None) => {
                if reflink_copy::reflink(&from, &to).is_err() {
                    fs::copy(&from, &to)?;
                }
                files::set_mode(
                    &to,
                    if matches!(entry, Entry::Program(_)) {
                        0o555
                    } else {
                        0o444
                    },
                )?;
                files::set_time_to_epoch(&to)?;
            }
        }
    }
    Ok(())
}
