//! Notices when the host's files change.

use crate::digest::Digest;
use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// A digest that changes when any of these files is replaced. It reads none of them.
pub fn fingerprint(paths: impl IntoIterator<Item = PathBuf>) -> Digest {
    let describe = |path: PathBuf| {
        let real = path.canonicalize().ok()?;
        let metadata = real.metadata().ok().filter(|metadata| metadata.is_file())?;
        let text = |path: &Path| path.display().to_string();
        Some((
            text(&path),
            text(&real),
            metadata.len(),
            metadata.mtime(),
            metadata.mtime_nsec(),
        ))
    };
    Digest::of_value(&paths.into_iter().filter_map(describe).collect::<Vec<_>>())
}

/// The fingerprint of the files below `tops` that only a compiler reads. Absent if there are none.
pub fn fingerprint_headers(tops: impl IntoIterator<Item = PathBuf>) -> Option<Digest> {
    let mut described = Vec::new();
    for top in tops {
        for entry in walkdir::WalkDir::new(top)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .flatten()
        {
            if is_for_compiling(entry.path())
                && let Ok(metadata) = entry.path().metadata()
                && metadata.is_file()
            {
                described.push((
                    entry.path().display().to_string(),
                    metadata.len(),
                    metadata.mtime(),
                    metadata.mtime_nsec(),
                ));
            }
        }
    }
    (!described.is_empty()).then(|| Digest::of_value(&described))
}

fn is_for_compiling(path: &Path) -> bool {
    const ENDS: [&str; 7] = ["h", "hh", "hpp", "inc", "mod", "cmake", "pc"];
    path.iter().any(|part| part == "include")
        || path
            .extension()
            .is_some_and(|end| ENDS.iter().any(|known| end == *known))
}
