//! Finds the flags of an override that the configure step did not take.

use super::omission::{self, Edit};
use crate::{builder::workspace::Workspace, config::overrides::with_values};
use anyhow::Result;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

/// CMake lists a variable on each line below this.
const UNUSED_VARIABLES: &str = "Manually-specified variables were not used by the project:";
/// Autoconf lists options after this, with commas.
const UNKNOWN_OPTIONS: &str = "WARNING: unrecognized options:";

/// `log` holds what the configure step printed.
pub fn report_untaken(workspace: &Workspace, log: &Path) -> Result<()> {
    let package = workspace.unit.package();
    if package.overrides.flags.is_empty() {
        return Ok(());
    }
    let said = fs_err::read(log)?;
    let said = String::from_utf8_lossy(&said);
    let cache = std::fs::read(workspace.folder.join("build/CMakeCache.txt")).unwrap_or_default();
    let cache = String::from_utf8_lossy(&cache);
    let cached = BTreeMap::from_iter(cache.lines().filter_map(definition));
    let unused = unused(&said);
    let flags = Vec::from_iter(with_values(&package.overrides.flags).map(<[_]>::concat));
    // Of two values for one name, the later is meant.
    let settings = flags.iter().enumerate().map(|(index, flag)| {
        let variable = flag.strip_prefix("-D").and_then(definition);
        let option = flag.split('=').next().unwrap_or_default();
        let (name, value) = variable.map_or((option, None), |(name, value)| (name, Some(value)));
        (name, (index, value))
    });
    for (name, (index, value)) in BTreeMap::from_iter(settings) {
        let why = match value.zip(cached.get(name)) {
            _ if unused.contains(name) => "its build files do not read it",
            // CMake completes a program's name or a relative path.
            Some((given, kept)) if !is_kept(given, kept) && !kept.starts_with(['/', '\'']) => {
                "its build files set another value"
            }
            _ => continue,
        };
        let message = format!("the flag for {name} has no effect on {package}: {why}");
        omission::report(workspace.folder, Edit::Flag(index), message)?;
    }
    Ok(())
}

/// A project may add to a list of compiler flags.
fn is_kept(given: &str, kept: &str) -> bool {
    let words = |text: &str| BTreeSet::from_iter(text.split([' ', ';']).map(str::to_uppercase));
    words(given).is_subset(&words(kept))
}

/// The name and the value in `NAME=VALUE` or `NAME:TYPE=VALUE`.
fn definition(text: &str) -> Option<(&str, &str)> {
    let (name, value) = text.split_once('=')?;
    Some((name.split(':').next()?, value.trim()))
}

fn unused(said: &str) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    if let Some((_, list)) = said.rsplit_once(UNUSED_VARIABLES) {
        let lines = list.trim_start().lines().map(str::trim);
        names.extend(lines.take_while(|line| !line.is_empty()));
    }
    for (_, list) in said.lines().filter_map(|it| it.split_once(UNKNOWN_OPTIONS)) {
        names.extend(list.split(',').map(str::trim));
    }
    names
}
