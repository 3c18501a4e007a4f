//! Leaves headers and the like out of a pack that is only for running programs.

use crate::{
    environment::generation::Generation,
    files, recipe,
    store::{Output, manifest::Entry},
};
use anyhow::Result;
use std::path::Path;

/// What only a compiler reads, in each prefix of the tree.
const FOR_COMPILING: &str = "{include,lib/cmake,lib/pkgconfig,share/pkgconfig,lib/*.a}";

/// Takes those files, and links to them, out of the manifests. The store is not changed.
pub fn exclude(generation: &Generation, outputs: &mut [(&str, Output)]) -> Result<()> {
    let glob = recipe::glob(FOR_COMPILING)?;
    let mut prefixes = vec![""];
    for member in generation.packages.values() {
        prefixes.extend(member.exports.prefixes.iter().map(String::as_str));
    }
    let is_for_compiling = |path: &Path| {
        let mut relative = prefixes
            .iter()
            .filter_map(|prefix| path.strip_prefix(prefix).ok());
        relative.any(|path| path.ancestors().any(|path| glob.is_match(path)))
    };
    for (_, output) in outputs {
        let manifest = &mut output.manifest;
        manifest.entries.retain(|name, entry| {
            let path = Path::new(name);
            if let Entry::Link(target) = entry
                && is_for_compiling(&files::normalize(&path.with_file_name(target)))
            {
                return false;
            }
            !is_for_compiling(path)
        });
        manifest
            .relocate
            .retain(|name| !is_for_compiling(Path::new(name)));
    }
    Ok(())
}
