//! Finds the side files that a library's GPU code has been moved to.

use super::{
    finding::{Finding, Topic},
    fit::may_run,
};
use crate::{
    diagnostic,
    elf::{
        kpack::{self, Reference},
        offload::Bundle,
    },
    files,
    gpu::Target,
    host::Machine,
};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

/// Returns the targets in the side files of `file`, as one bundle, and the side files that hold
/// code.
pub fn read(
    file: &Path,
    reference: &Reference,
    machine: &Machine,
    gpus: &BTreeSet<Target>,
    findings: &mut Vec<Finding>,
) -> (Vec<Bundle>, Vec<PathBuf>) {
    let patterns = search_paths(file, reference, machine);
    let mut report = |detail| {
        let hint = "install the device package that goes with this library, and keep its place relative to it";
        findings.push(Finding::problem(Topic::SideFile, detail).hint(hint));
    };
    let mut targets = Bundle::new();
    let mut holders = Vec::new();
    for path in patterns.iter().flat_map(|pattern| matching(pattern)) {
        match files::map(&path).and_then(|data| reference.targets_in(&data)) {
            Ok(found) if found.is_empty() => {}
            Ok(found) => {
                targets.extend(found);
                holders.push(path);
            }
            Err(error) => report(format!("{}: {}", path.display(), diagnostic::brief(&error))),
        }
    }

    // The search paths are alternatives, so a missing file matters only if a GPU has no code.
    let is_served = |gpu: &Target| targets.iter().any(|id| may_run(id, gpu));
    let mut lacking: Vec<_> = gpus
        .iter()
        .filter(|g| !is_served(g))
        .map(Target::processor)
        .collect();
    if lacking.is_empty() && targets.is_empty() {
        lacking.push(kpack::PLACEHOLDER);
    }
    for processor in lacking {
        for pattern in &patterns {
            let path = pattern
                .display()
                .to_string()
                .replace(kpack::PLACEHOLDER, processor);
            if !Path::new(&path).exists() {
                report(format!("the side file {path} is missing"));
            } else if processor == kpack::PLACEHOLDER {
                report(format!("{path} has no code for it"));
            } else {
                report(format!("{path} has no {processor} code for it"));
            }
        }
        if patterns.is_empty() {
            report("its code is in side files, but it names none".into());
        }
    }
    (vec![targets], holders)
}

/// Where the HIP runtime looks for side files.
fn search_paths(file: &Path, reference: &Reference, machine: &Machine) -> Vec<PathBuf> {
    if let Some(list) = machine.variable("ROCM_KPACK_PATH") {
        return std::env::split_paths(list).collect();
    }
    let mut paths = Vec::new();
    if let Some(list) = machine.variable("ROCM_KPACK_PATH_PREFIX") {
        paths.extend(std::env::split_paths(list));
    }
    paths.extend(reference.paths.iter().map(|path| file.with_file_name(path)));
    paths
}

/// The files that a search path names, for any target.
fn matching(pattern: &Path) -> Vec<PathBuf> {
    let holder = pattern
        .ancestors()
        .find(|path| files::name_of(path).contains(kpack::PLACEHOLDER));
    let mut paths = vec![pattern.to_owned()];
    if let Some(holder) = holder {
        let name = files::name_of(holder);
        let text = pattern.display().to_string();
        let (start, end) = name.split_once(kpack::PLACEHOLDER).unwrap_or_default();
        let expand = |sibling: &PathBuf| {
            let name = files::name_of(sibling);
            let id = name.strip_prefix(start)?.strip_suffix(end)?;
            Some(text.replacen(kpack::PLACEHOLDER, id, 1).into())
        };
        let siblings = holder
            .parent()
            .and_then(|folder| files::children(folder).ok());
        paths = siblings
            .unwrap_or_default()
            .iter()
            .filter_map(expand)
            .collect();
    }
    paths.retain(|path| path.is_file());
    paths
}
