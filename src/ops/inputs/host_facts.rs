//! Finds out what the planner must know of this machine.

use crate::{
    config::{Settings, profile::schema::External},
    digest::Digest,
    files,
    host::{self, LIBRARY_FOLDERS, rocm::InstalledRocm},
    ops::state::State,
    plan::Fingerprints,
    toolchain::ToolchainKind,
};
use anyhow::{Result, ensure};
use std::{collections::BTreeMap, path::Path};

pub fn installed_rocm(state: &State, settings: &Settings) -> Result<Option<InstalledRocm>> {
    let Some(path) = &settings.rocm else {
        return Ok(None);
    };
    ensure!(
        settings.toolchain != Some(ToolchainKind::Pinned),
        diagnostic!("an installed ROCm works with the host's tools")
            .hint("leave out `--toolchain pinned`")
    );
    Ok(Some(match path.to_str() {
        Some("auto") => InstalledRocm::find(&state.machine, state.catalog()?)?,
        _ => InstalledRocm::at(path, state.catalog()?)?,
    }))
}

/// An external whose folder is missing has no entry.
pub fn fingerprints(externals: &BTreeMap<String, External>) -> BTreeMap<String, Fingerprints> {
    let present = externals
        .iter()
        .filter(|(_, external)| external.prefix.is_dir());
    present
        .map(|(name, external)| (name.clone(), fingerprint(external)))
        .collect()
}

fn fingerprint(external: &External) -> Fingerprints {
    let mut contents = Vec::new();
    for folder in ["bin"].into_iter().chain(LIBRARY_FOLDERS) {
        contents.extend(files::children(&external.prefix.join(folder)).unwrap_or_default());
    }
    let mut for_compiling = vec![
        "include".to_owned(),
        "share/cmake".into(),
        "share/pkgconfig".into(),
    ];
    for folder in LIBRARY_FOLDERS {
        // Some packages keep headers below these, but a whole system's are too many to look through.
        if external.prefix == Path::new("/usr") {
            for_compiling.extend([format!("{folder}/cmake"), format!("{folder}/pkgconfig")]);
        } else {
            for_compiling.push(folder.into());
        }
    }
    Fingerprints {
        programs_and_libraries: Digest::of_value(&(&external.version, host::fingerprint(contents))),
        headers: host::fingerprint_headers(
            for_compiling
                .iter()
                .map(|folder| external.prefix.join(folder)),
        ),
    }
}
