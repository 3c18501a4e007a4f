//! Asks the host's package manager about the files that it installed.

use crate::{child, recipe::Version};
use std::{
    collections::HashMap,
    ffi::OsStr,
    path::{Path, PathBuf},
};

/// The upstream version of the package that owns each file. A file that none owns is left out.
pub fn owners_versions(paths: &[&Path]) -> HashMap<PathBuf, Version> {
    let mut versions = of_dpkg(paths);
    if versions.is_empty() {
        for path in paths {
            let text = query(
                "rpm",
                &["--query", "--queryformat=%{VERSION}\n", "--file"],
                &[path],
            );
            versions.extend(upstream_version(&text).map(|version| (path.to_path_buf(), version)));
        }
    }
    versions
}

fn of_dpkg(paths: &[&Path]) -> HashMap<PathBuf, Version> {
    let mut versions = HashMap::new();
    // One search for all, since each reads the list of every package's files.
    let owners = query("dpkg-query", &["--search"], paths);
    let owners: Vec<_> = owners
        .lines()
        .filter_map(|line| line.split_once(": "))
        .collect();
    let names: Vec<_> = owners.iter().map(|(name, _)| *name).collect();
    let format = "--showformat=${binary:Package} ${Version}\n";
    let table = query("dpkg-query", &["--show", format], &names);
    let table: HashMap<_, _> = table
        .lines()
        .filter_map(|line| line.split_once(' '))
        .collect();
    for (name, path) in owners {
        if let Some(version) = table.get(name).and_then(|text| upstream_version(text)) {
            versions.insert(path.into(), version);
        }
    }
    versions
}

/// What the program prints, which is nothing if it is missing. It fails if any subject is unknown.
fn query(program: &str, options: &[&str], subjects: &[impl AsRef<OsStr>]) -> String {
    if subjects.is_empty() {
        return String::new();
    }
    let options = options.iter().map(OsStr::new);
    let arguments: Vec<_> = options.chain(subjects.iter().map(AsRef::as_ref)).collect();
    let command = child::command(program, arguments).stderr_null().unchecked();
    command.read().unwrap_or_default()
}

/// "1:7.0.2+dfsg-3" gives 7.0.2.
fn upstream_version(text: &str) -> Option<Version> {
    let is_number = |letter: char| letter.is_ascii_digit() || letter == '.';
    let text = match text.split_once(':') {
        Some((epoch, rest)) if epoch.chars().all(is_number) => rest,
        _ => text,
    };
    let numbers = text.split(|letter| !is_number(letter)).next()?;
    numbers.trim_end_matches('.').parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_distributions_additions_are_dropped() {
        let version = |text| upstream_version(text).map(|version| version.to_string());
        assert_eq!(version("1:7.0.2+dfsg-3").as_deref(), Some("7.0.2"));
        assert_eq!(version("7.2.4-1~exp1").as_deref(), Some("7.2.4"));
        assert_eq!(version("file /x is not owned by any package"), None);
    }
}
