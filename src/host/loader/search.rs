//! The places in which glibc's loader looks for a library, in its order.

use super::setup::Loader;
use crate::host::Machine;
use regex::{Captures, Regex};
use serde::{Serialize, Serializer};
use std::{
    fmt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

/// The library that `dlopen` finds for a program with no run path. Copies that are tuned for this
/// CPU are left out, so the answer holds on other machines with the same files.
pub fn find(machine: &Machine, soname: &str) -> Option<PathBuf> {
    let loader = Loader::of_host().on_oldest_cpu();
    let search = Search::new(machine, &loader);
    let candidates = search.candidates(soname, Path::new("."), &RunPaths::default());
    candidates
        .into_iter()
        .map(|(path, _)| path)
        .find(|path| path.is_file())
}

/// The folders in which `find` can find a library, in the order of the search.
pub fn folders(machine: &Machine) -> Vec<PathBuf> {
    let loader = Loader::of_host();
    let search = Search::new(machine, loader);
    let mut folders = search.folders(&search.library_path, &[':', ';'], Path::new("."));
    let cached = loader
        .cache
        .iter()
        .filter_map(|library| library.path.parent());
    for folder in cached.chain(loader.default_folders.iter().map(PathBuf::as_path)) {
        if !folders.iter().any(|known| known == folder) {
            folders.push(folder.to_owned());
        }
    }
    folders
}

/// The rule by which a library was found.
#[derive(Clone, Copy, PartialEq)]
pub enum Via {
    /// The file that the search starts from.
    Named,
    Preload,
    /// A wheel that `pack` made loads it before the framework.
    Wheel,
    /// The framework's Python code opens it.
    Opened,
    /// A dependency that has a slash in its name.
    Path,
    Rpath,
    LibraryPath,
    Runpath,
    Cache,
    Default,
    Interpreter,
}

impl Via {
    /// Whether another machine would supply its own copy.
    pub fn is_from_host(self) -> bool {
        matches!(self, Self::Cache | Self::Default | Self::Interpreter)
    }
}

impl fmt::Display for Via {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Named => "name",
            Self::Preload => "LD_PRELOAD",
            Self::Wheel => "rocbuild's wheel",
            Self::Opened => "opened by path",
            Self::Path => "path",
            Self::Rpath => "RPATH",
            Self::LibraryPath => "LD_LIBRARY_PATH",
            Self::Runpath => "RUNPATH",
            Self::Cache => "ld.so.cache",
            Self::Default => "default folder",
            Self::Interpreter => "interpreter",
        })
    }
}

impl Serialize for Via {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The folders that the files which load a library add to the search for that library.
#[derive(Default)]
pub struct RunPaths {
    pub rpath: Vec<PathBuf>,
    pub runpath: Vec<PathBuf>,
    pub skips_default_folders: bool,
}

/// The loader, and the variables that steer it.
#[derive(Clone)]
pub struct Search<'a> {
    pub loader: &'a Loader,
    pub library_path: String,
    pub preload: String,
}

impl<'a> Search<'a> {
    pub fn new(machine: &Machine, loader: &'a Loader) -> Self {
        let text = |name| match machine.variable(name) {
            Some(value) => value.to_string_lossy().into_owned(),
            None => String::new(),
        };
        Self {
            loader,
            library_path: text("LD_LIBRARY_PATH"),
            preload: text("LD_PRELOAD"),
        }
    }

    /// The paths to try for a library. `origin` is the folder of the program.
    pub fn candidates(
        &self,
        name: &str,
        origin: &Path,
        run_paths: &RunPaths,
    ) -> Vec<(PathBuf, Via)> {
        let library_path = self.folders(&self.library_path, &[':', ';'], origin);
        let default_folders = &self.loader.default_folders;
        let mut candidates = self.within(&run_paths.rpath, name, Via::Rpath);
        candidates.extend(self.within(&library_path, name, Via::LibraryPath));
        candidates.extend(self.within(&run_paths.runpath, name, Via::Runpath));
        if let Some(path) = self.loader.cached(name) {
            let is_default = default_folders
                .iter()
                .any(|folder| path.starts_with(folder));
            if !(is_default && run_paths.skips_default_folders) {
                candidates.push((path, Via::Cache));
            }
        }
        if !run_paths.skips_default_folders {
            candidates.extend(self.within(default_folders, name, Via::Default));
        }
        candidates
    }

    fn within(&self, folders: &[PathBuf], name: &str, via: Via) -> Vec<(PathBuf, Via)> {
        let paths = folders
            .iter()
            .flat_map(|folder| self.loader.paths_in(folder, name));
        paths.map(|path| (path, via)).collect()
    }

    /// Replaces `$ORIGIN`, `$LIB` and `$PLATFORM`.
    pub fn expand(&self, text: &str, origin: &Path) -> PathBuf {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\$(?:\{(ORIGIN|LIB|PLATFORM)\}|(ORIGIN|LIB|PLATFORM)(?-u:\b))")
                .expect("valid")
        });
        let value = |token: &Captures| match token.extract() {
            (_, ["ORIGIN"]) => origin.display().to_string(),
            (_, ["LIB"]) => self.loader.lib.clone(),
            _ => self.loader.platform.clone(),
        };
        TOKEN.replace_all(text, value).into_owned().into()
    }

    /// An empty entry means the current folder, but an empty list means none.
    pub fn folders(&self, list: &str, separators: &[char], origin: &Path) -> Vec<PathBuf> {
        if list.is_empty() {
            return Vec::new();
        }
        list.split(separators)
            .map(|entry| self.expand(entry, origin))
            .collect()
    }
}
