//! Asks the host's package manager about the files that it installed.

use crate::{host::child, recipe::Version};
use regex::Regex;
use std::{
    collections::HashMap,
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::LazyLock,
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
            versions.extend(leading_numbers(&text).map(|version| (path.to_path_buf(), version)));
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
        if let Some(version) = table
            .get(name)
            .and_then(|text| leading_numbers(upstream_version(text)))
        {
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

/// A Debian package's version without its epoch, revision and repack suffix: "1:7.0.2+dfsg-3"
/// gives "7.0.2".
pub fn upstream_version(version: &str) -> &str {
    let version = version
        .split_once(':')
        .map_or(version, |(_epoch, rest)| rest);
    let version = version
        .rsplit_once('-')
        .map_or(version, |(rest, _revision)| rest);
    without_repack_suffix(version)
}

/// Debian marks an archive that it has changed with `+dfsg`, `+ds1` and the like.
pub fn without_repack_suffix(version: &str) -> &str {
    static SUFFIX: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[+~.](dfsg|ds|repack).*$").expect("valid"));
    SUFFIX.split(version).next().unwrap_or(version)
}

/// The numbers that a version starts with: "7.2.4~rc1" gives 7.2.4.
fn leading_numbers(text: &str) -> Option<Version> {
    let numbers = text
        .split(|c: char| !c.is_ascii_digit() && c != '.')
        .next()?;
    numbers.trim_end_matches('.').parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_distributions_additions_are_dropped() {
        let version =
            |text| leading_numbers(upstream_version(text)).map(|version| version.to_string());
        assert_eq!(version("1:7.0.2+dfsg-3").as_deref(), Some("7.0.2"));
        assert_eq!(version("7.2.4-1~exp1").as_deref(), Some("7.2.4"));
        assert_eq!(version("file /x is not owned by any package"), None);
    }
}
