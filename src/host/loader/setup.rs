//! What the host's loader was built with, and the files that configure it.

use super::ld_cache::{self, CachedLibrary};
use crate::{
    elf, files,
    host::{LIBRARY_FOLDERS, child},
};
use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

#[derive(Clone)]
pub struct Loader {
    pub path: Option<PathBuf>,
    pub default_folders: Vec<PathBuf>,
    /// The text of `/etc/ld.so.preload`.
    pub preload: String,
    /// What `$LIB` stands for.
    pub lib: String,
    /// What `$PLATFORM` stands for.
    pub platform: String,
    /// The subfolders of `glibc-hwcaps` that this CPU can use, best first.
    levels: Vec<String>,
    /// What is tried below each folder before the folder itself, in order.
    tuned_subfolders: Vec<PathBuf>,
    pub(super) cache: Vec<CachedLibrary>,
}

impl Loader {
    /// The loader of `/bin/sh`. Asking it takes three processes, so that is done once.
    pub fn of_host() -> &'static Self {
        static HOST: LazyLock<Loader> = LazyLock::new(Loader::detect);
        &HOST
    }

    fn detect() -> Self {
        let shell = files::map(Path::new("/bin/sh")).ok();
        let path = shell.and_then(|data| elf::interpreter(&data));
        let values = path.as_deref().map(BuiltInValues::of).unwrap_or_default();
        Self {
            path,
            default_folders: values.default_folders(),
            preload: std::fs::read_to_string("/etc/ld.so.preload").unwrap_or_default(),
            lib: values.get("dl_dst_lib").unwrap_or("lib64").into(),
            platform: values
                .get("dl_platform")
                .unwrap_or(std::env::consts::ARCH)
                .into(),
            levels: values.usable_levels(),
            tuned_subfolders: tuned_subfolders(),
            cache: ld_cache::read(),
        }
    }

    /// The same loader on a CPU that can use no tuned copy of a library.
    pub(super) fn on_oldest_cpu(&self) -> Self {
        Self {
            levels: Vec::new(),
            tuned_subfolders: Vec::new(),
            ..self.clone()
        }
    }

    /// The paths that are tried for a library in one folder, in order.
    pub(super) fn paths_in(&self, folder: &Path, name: &str) -> Vec<PathBuf> {
        let tuned = self.tuned_subfolders.iter();
        let mut paths: Vec<_> = tuned.map(|inner| folder.join(inner).join(name)).collect();
        paths.push(folder.join(name));
        paths
    }

    pub(super) fn cached(&self, name: &str) -> Option<PathBuf> {
        let copy_for = |level: Option<&String>| {
            let mut entries = self.cache.iter();
            entries.find(|entry| entry.soname == name && entry.level.as_ref() == level)
        };
        let tuned = self.levels.iter().find_map(|level| copy_for(Some(level)));
        Some(tuned.or_else(|| copy_for(None))?.path.clone())
    }
}

/// What `ld.so --list-diagnostics` prints. Before glibc 2.33 that is nothing.
#[derive(Default)]
struct BuiltInValues(Vec<(String, String)>);

impl BuiltInValues {
    fn of(loader: &Path) -> Self {
        let listing = child::output("ld.so", &child::command(loader, ["--list-diagnostics"]));
        let mut values = Vec::new();
        for line in listing.unwrap_or_default().lines() {
            if let Some((key, value)) = line.split_once('=') {
                values.push((key.to_owned(), value.trim_matches('"').to_owned()));
            }
        }
        Self(values)
    }

    fn get(&self, wanted: &str) -> Option<&str> {
        let (_, value) = self.0.iter().find(|(key, _)| key == wanted)?;
        Some(value)
    }

    fn default_folders(&self) -> Vec<PathBuf> {
        let named = self
            .0
            .iter()
            .filter(|(key, _)| key.starts_with("path.system_dirs["));
        let mut folders: Vec<PathBuf> = named.map(|(_, folder)| folder.into()).collect();
        if folders.is_empty() {
            for top in ["/", "/usr"] {
                folders.extend(LIBRARY_FOLDERS.map(|folder| Path::new(top).join(folder)));
            }
        }
        folders
    }

    fn usable_levels(&self) -> Vec<String> {
        let names = self.get("dl_hwcaps_subdirs").unwrap_or_default();
        let mask = self.get("dl_hwcaps_subdirs_active").unwrap_or_default();
        let mask = u64::from_str_radix(mask.trim_start_matches("0x"), 16).unwrap_or(0);
        let mut levels = Vec::new();
        for (name, bit) in names.split(':').zip(0..u64::BITS) {
            if mask & (1 << bit) != 0 {
                levels.push(name.to_owned());
            }
        }
        levels
    }
}

/// The subfolders differ between releases of glibc, so they are read from the loader's log of a search.
fn tuned_subfolders() -> Vec<PathBuf> {
    const FOLDER: &str = "/proc/none";
    let shell = child::command("/bin/sh", ["-c", ":"]).stderr_to_stdout();
    let shell = shell.full_env([("LD_DEBUG", "libs"), ("LD_LIBRARY_PATH", FOLDER)]);
    let log = shell.read().unwrap_or_default();
    let searched = log
        .lines()
        .find(|line| line.contains(FOLDER))
        .unwrap_or_default();
    searched
        .split(['=', ':', '\t'])
        .filter_map(|path| path.strip_prefix(FOLDER)?.strip_prefix('/'))
        .map(PathBuf::from)
        .collect()
}
