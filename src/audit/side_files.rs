//! Finds the side files that a library's GPU code has been moved to.

use super::{Finding, device::may_run};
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

/// The code in the side files of `file`, as one bundle, and the side files that have any.
pub fn read(
    file: &Path,
    reference: &Reference,
    machine: &Machine,
    gpus: &BTreeSet<Target>,
    findings: &mut Vec<Finding>,
) -> (Vec<Bundle>, Vec<PathBuf>) {
    let listed_in = |name| {
        machine
            .variable(name)
            .map(|v| Vec::from_iter(std::env::split_paths(v)))
    };
    let patterns = listed_in("ROCM_KPACK_PATH").unwrap_or_else(|| {
        let own = reference.paths.iter().map(|path| file.with_file_name(path));
        listed_in("ROCM_KPACK_PATH_PREFIX")
            .into_iter()
            .flatten()
            .chain(own)
            .collect()
    });
    let mut report = |detail| {
        let hint = "install the device package that goes with this library, and keep its place relative to it";
        findings.push(Finding::problem("side-file", detail).hint(hint));
    };
    let (mut targets, mut holders) = (Bundle::new(), Vec::new());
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

    // Each path is one place to look, so an absent file matters only when code is lacking.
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
            report(match Path::new(&path).exists() {
                true if processor == kpack::PLACEHOLDER => format!("{path} has no code for it"),
                true => format!("{path} has no {processor} code for it"),
                false => format!("the side file {path} is missing"),
            });
        }
        if patterns.is_empty() {
            report("its code is in side files, but it names none".into());
        }
    }
    (vec![targets], holders)
}

/// The files that a search path names, for any target.
fn matching(pattern: &Path) -> Vec<PathBuf> {
    let holder = pattern
        .ancestors()
        .find(|path| files::name_of(path).contains(kpack::PLACEHOLDER));
    let mut paths = vec![pattern.to_owned()];
    if let Some(holder) = holder {
        let (name, text) = (files::name_of(holder), pattern.display().to_string());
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
