//! Where the host's dynamic loader finds a library.

use super::{LIBRARY_FOLDERS, Machine};
use crate::{child, elf, files};
use std::path::{Path, PathBuf};

/// Looks as `dlopen` does: in `LD_LIBRARY_PATH`, the loader's cache, then the default folders.
pub fn find(machine: &Machine, soname: &str) -> Option<PathBuf> {
    let named = machine
        .variable("LD_LIBRARY_PATH")
        .into_iter()
        .flat_map(std::env::split_paths);
    let first = |folders: &mut dyn Iterator<Item = PathBuf>| {
        folders
            .map(|folder| folder.join(soname))
            .find(|path| path.is_file())
    };
    let cached = || {
        cache()
            .into_iter()
            .find(|entry| entry.soname == soname)
            .map(|entry| entry.path)
    };
    first(&mut { named })
        .or_else(cached)
        .or_else(|| first(&mut usual_folders()))
}

fn usual_folders() -> impl Iterator<Item = PathBuf> {
    ["/", "/usr"]
        .into_iter()
        .flat_map(|top| LIBRARY_FOLDERS.map(|f| Path::new(top).join(f)))
}

struct CacheEntry {
    soname: String,
    /// The level of CPU that it needs, if it lies in `glibc-hwcaps`.
    level: Option<String>,
    path: PathBuf,
}

fn cache() -> Vec<CacheEntry> {
    let listing = child::output("ldconfig", &child::command("/sbin/ldconfig", ["-p"]));
    // Each line is `SONAME (ABI) => PATH`, and the ABI of a 32-bit library has no "64".
    let entry = |line: &str| {
        let (soname, rest) = line.trim().split_once(" (")?;
        let (abi, path) = rest
            .split_once(") => ")
            .filter(|(abi, _)| abi.contains("64"))?;
        let level = abi.split('"').nth(1).map(String::from);
        Some(CacheEntry {
            soname: soname.into(),
            level,
            path: path.into(),
        })
    };
    listing
        .unwrap_or_default()
        .lines()
        .filter_map(entry)
        .collect()
}

/// Which are tuned for this CPU differs between releases of glibc, so the loader is watched at work.
fn subfolders() -> Vec<PathBuf> {
    const FOLDER: &str = "/proc/none";
    let shell = child::command("/bin/sh", ["-c", ":"]).stderr_to_stdout();
    let trace = shell
        .full_env([("LD_DEBUG", "libs"), ("LD_LIBRARY_PATH", FOLDER)])
        .read();
    let trace = trace.unwrap_or_default();
    let searched = trace
        .lines()
        .find(|line| line.contains(FOLDER))
        .unwrap_or_default();
    let tuned = searched
        .split(['=', ':', '\t'])
        .filter_map(|path| path.strip_prefix(FOLDER)?.strip_prefix('/'));
    tuned.chain([""]).map(PathBuf::from).collect()
}

/// What the host's loader was built with, and the files that configure it.
pub struct Loader {
    pub path: Option<PathBuf>,
    pub default_folders: Vec<PathBuf>,
    /// The text of `/etc/ld.so.preload`.
    pub preload: String,
    /// What `$LIB` and `$PLATFORM` stand for.
    pub lib: String,
    pub platform: String,
    /// The subfolders of `glibc-hwcaps` that this CPU can use, best first.
    levels: Vec<String>,
    /// What is tried below each folder, in order; the last is empty.
    subfolders: Vec<PathBuf>,
    cache: Vec<CacheEntry>,
}

impl Loader {
    /// Asks the loader of `/bin/sh`. Before glibc 2.33 it does not answer, and defaults stand in.
    pub fn of_host() -> Self {
        let path = files::map(Path::new("/bin/sh"))
            .ok()
            .and_then(|data| elf::interpreter(&data));
        let ask = |path| child::output("ld.so", &child::command(path, ["--list-diagnostics"])).ok();
        let answer = path.as_ref().and_then(ask).unwrap_or_default();
        let settings = answer.lines().filter_map(|line| line.split_once('='));
        let settings = settings.map(|(key, value)| (key, value.trim_matches('"')));
        let value = |wanted| {
            settings
                .clone()
                .find(|(key, _)| *key == wanted)
                .map(|(_, v)| v)
        };

        let named = settings
            .clone()
            .filter(|(key, _)| key.starts_with("path.system_dirs["));
        let mut default_folders: Vec<_> = named.map(|(_, folder)| PathBuf::from(folder)).collect();
        if default_folders.is_empty() {
            default_folders.extend(usual_folders());
        }
        let active = value("dl_hwcaps_subdirs_active")
            .unwrap_or_default()
            .trim_start_matches("0x");
        let active = u64::from_str_radix(active, 16).unwrap_or(0);
        let levels = value("dl_hwcaps_subdirs")
            .unwrap_or_default()
            .split(':')
            .zip(0..u64::BITS);
        Self {
            default_folders,
            preload: std::fs::read_to_string("/etc/ld.so.preload").unwrap_or_default(),
            lib: value("dl_dst_lib").unwrap_or("lib64").into(),
            platform: value("dl_platform")
                .unwrap_or(std::env::consts::ARCH)
                .into(),
            levels: levels
                .filter(|(_, bit)| active >> bit & 1 == 1)
                .map(|(l, _)| l.into())
                .collect(),
            subfolders: subfolders(),
            cache: cache(),
            path,
        }
    }

    /// The paths that are tried for a library in one folder, in order.
    pub fn paths_in(&self, folder: &Path, name: &str) -> Vec<PathBuf> {
        self.subfolders
            .iter()
            .map(|inner| folder.join(inner).join(name))
            .collect()
    }

    pub fn cached(&self, name: &str) -> Option<PathBuf> {
        let mut levels = self.levels.iter().map(Some).chain([None]);
        let entry = levels.find_map(|level| {
            self.cache
                .iter()
                .find(|entry| entry.soname == name && entry.level.as_ref() == level)
        });
        entry.map(|entry| entry.path.clone())
    }
}
