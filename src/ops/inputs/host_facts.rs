//! Finds out what the planner must know of this machine.

use crate::{
    config::{Settings, profile::schema::External, project},
    digest::Digest,
    files,
    host::{self, LIBRARY_FOLDERS, Machine, rocm::InstalledRocm},
    ops::state::State,
    plan::Fingerprints,
    toolchain::ToolchainKind,
};
use anyhow::{Result, ensure};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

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
pub fn fingerprints(
    externals: &BTreeMap<String, External>,
    machine: &Machine,
) -> BTreeMap<String, Fingerprints> {
    let present = externals
        .iter()
        .filter(|(_, external)| external.prefix.is_dir());
    present
        .map(|(name, external)| (name.clone(), fingerprint(external, machine)))
        .collect()
}

fn fingerprint(external: &External, machine: &Machine) -> Fingerprints {
    let main_files = programs_and_libraries(&external.prefix);
    let mut headers = header_folders(&external.prefix);
    let mut whole = Vec::new();
    for folder in [&external.prefix].into_iter().chain(&external.paths) {
        if !is_shared(folder, machine) {
            whole.push(folder.clone());
        } else if *folder != external.prefix {
            headers.extend(header_folders(folder));
            whole.extend(
                programs_and_libraries(folder)
                    .into_iter()
                    .filter(|it| it.is_file()),
            );
        }
    }
    Fingerprints {
        other_files: host::fingerprint_other_files(headers, whole, &main_files),
        programs_and_libraries: Digest::of_value(&(
            &external.version,
            host::fingerprint(main_files),
        )),
    }
}

/// Whether the folder holds so much besides an external that not all its files can count.
fn is_shared(folder: &Path, machine: &Machine) -> bool {
    let home = machine.variable("HOME").map(Path::new);
    ["/", "/usr", "/usr/local", "/opt"]
        .map(Path::new)
        .contains(&folder)
        || home.is_some_and(|home| home.starts_with(folder))
        || folder.ends_with(".local")
        || folder.join(project::FILE_NAME).exists()
}

fn programs_and_libraries(prefix: &Path) -> Vec<PathBuf> {
    let folders = ["bin"].into_iter().chain(LIBRARY_FOLDERS);
    folders
        .flat_map(|folder| files::children(&prefix.join(folder)).unwrap_or_default())
        .collect()
}

fn header_folders(prefix: &Path) -> Vec<PathBuf> {
    let mut folders =
        Vec::from(["include", "share/cmake", "share/pkgconfig"].map(|it| prefix.join(it)));
    for folder in LIBRARY_FOLDERS.map(|it| prefix.join(it)) {
        // Some packages keep headers below these, but a whole system's are too many to look through.
        if prefix == Path::new("/usr") {
            folders.extend([folder.join("cmake"), folder.join("pkgconfig")]);
        } else {
            folders.push(folder);
        }
    }
    folders
}
