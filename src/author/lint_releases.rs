//! Finds mistakes in the files of ROCm's releases.

use crate::{
    diagnostic::suggest,
    recipe::{Catalog, releases},
};
use anyhow::{Error, Result};
use std::collections::{BTreeSet, HashMap};

/// Returns an error if a release file cannot be read. Such a file breaks every recipe, so one error
/// serves for all of them.
pub fn faults(catalog: &Catalog) -> Result<Vec<Error>> {
    let archives = catalog.releases()?.archives();
    let mut named = BTreeSet::new();
    let mut are_all_read = true;
    for name in catalog.names() {
        let Ok(recipe) = catalog.get(name) else {
            are_all_read = false;
            continue;
        };
        let folders = recipe
            .release_source
            .iter()
            .flat_map(|source| source.folder.iter());
        named.extend(folders.map(|folder| releases::split(folder).0.to_owned()));
    }

    let mut faults = Vec::new();
    let mut first_uses = HashMap::new();
    for (version, name, source) in archives {
        let file = source.listed_in.as_ref().expect("set when read");
        if are_all_read && file.path.is_some() && !named.contains(name) {
            let hint = suggest::did_you_mean(name, &named, "name it in a `[[release_source]]`");
            let error = diagnostic!("no recipe takes a source from `{name}`").hint(hint);
            faults.push(file.error_at(&["archives", name], error));
        }
        for digest in source.digests() {
            let other = *first_uses.entry(digest).or_insert(version);
            if other != version {
                let error = diagnostic!("{name} has the same sha256 as in release {other}")
                    .hint("`sha256sum FILE` prints the new archive's own");
                faults.push(file.error_at(&["archives", name, "sha256"], error));
                break;
            }
        }
    }
    Ok(faults)
}
