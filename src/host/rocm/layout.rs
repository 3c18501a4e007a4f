//! The files of an installed ROCm: finding them, and reading its version from them.

use crate::{
    files,
    host::LIBRARY_FOLDERS,
    recipe::{self, Version},
};
use regex::Regex;
use std::path::{Path, PathBuf};

pub const VERSION_FILE: &str = ".info/version";
pub const VERSION_HEADER: &str = "include/hip/hip_version.h";

/// ROCm's number, which AMD's own builds state and distributions do not.
pub fn stated_version(top: &Path) -> Option<Version> {
    capture(&top.join(VERSION_FILE), r"(\d+(?:\.\d+)+)")?
        .parse()
        .ok()
}

/// HIP's own major and minor numbers. They were ROCm's until ROCm 10, whose HIP is still a 7.
pub fn hip_version(top: &Path) -> Option<Version> {
    let header = top.join(VERSION_HEADER);
    let part = |name| capture(&header, &format!(r"define\s+HIP_VERSION_{name}\s+(\d+)"));
    format!("{}.{}", part("MAJOR")?, part("MINOR")?)
        .parse()
        .ok()
}

/// A number that tells one installed ROCm from another, and orders them.
pub fn read_version(top: &Path) -> Option<Version> {
    stated_version(top).or_else(|| hip_version(top))
}

fn capture(file: &Path, pattern: &str) -> Option<String> {
    let text = std::fs::read_to_string(file).ok()?;
    Some(Regex::new(pattern).expect("valid").captures(&text)?[1].to_owned())
}

/// The ROCms in `top` that a glob matches, the newest first.
pub fn newest_first(top: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut found = expand(top, &[pattern]);
    found.sort_by_key(|path| std::cmp::Reverse(read_version(path)));
    found
}

/// AMD's packages put each release in a `core-X.Y` of `top`, and fill `top` with links into one of
/// them. That one is taken, or else `core`, or else the newest. Absent if `top` is a release itself.
pub fn nested_release(top: &Path) -> Option<PathBuf> {
    if stated_version(top).is_some() {
        return None;
    }
    let mut nested = newest_first(top, "core-*");
    nested.insert(0, top.join("core"));
    nested.retain(|path| read_version(path).is_some());
    let header = |prefix: &Path| prefix.join(VERSION_HEADER).canonicalize().ok();
    let linked = header(top).and_then(|own| {
        let is_linked = |path: &&PathBuf| header(path).as_ref() == Some(&own);
        nested.iter().find(is_linked)
    });
    linked.or(nested.first()).cloned()
}

/// The existing paths under `top` that the globs match; `lib/` stands for every library folder.
pub fn expand(top: &Path, patterns: &[impl AsRef<str>]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for pattern in patterns.iter().map(AsRef::as_ref) {
        if let Some(rest) = pattern.strip_prefix("lib/") {
            for folder in LIBRARY_FOLDERS {
                paths.extend(matching_paths(top, &format!("{folder}/{rest}")));
            }
        } else {
            paths.extend(matching_paths(top, pattern));
        }
    }
    paths
}

fn matching_paths(top: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut paths = vec![top.to_owned()];
    for part in pattern.split('/') {
        paths = paths
            .iter()
            .flat_map(|folder| matching_children(folder, part))
            .collect();
    }
    paths.retain(|path| path.exists());
    paths
}

fn matching_children(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    if !pattern.contains(['*', '?', '[', '{']) {
        return vec![folder.join(pattern)];
    }
    let (Ok(glob), Ok(mut children)) = (recipe::glob(pattern), files::children(folder)) else {
        return Vec::new();
    };
    children.retain(|child| glob.is_match(files::name_of(child)));
    children
}
