//! Whether a process would get an environment's libraries, or other copies of them.
//!
//! Activation puts the *public* libraries first on `LD_LIBRARY_PATH`, where only `LD_PRELOAD` and a
//! program's RPATH go before them. The *private* libraries are those that only a RUNPATH leads to:
//! the environment's copies of system libraries, and those of externals. They stay off that list,
//! since all programs would get them, and so any folder on the list can hide them.

use super::activation::{is_shared_library, public_libraries};
use crate::{
    diagnostic::Diagnostic,
    elf::{self, dynamic},
    files,
    host::loader::{RunPaths, Search, Via},
    text::listed,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// The folders that have no programs or libraries, and many files.
const DATA_FOLDERS: [&str; 2] = ["include", "share"];
const MOST_NAMED: usize = 4;

pub struct Libraries {
    prefix: PathBuf,
    public: Vec<PathBuf>,
    private: BTreeSet<PathBuf>,
}

impl Libraries {
    pub fn of(prefix: &Path, search: &Search) -> Self {
        let public = public_libraries(prefix);
        let mut private = BTreeSet::new();
        let mut pending = binaries(prefix);
        let mut seen = BTreeSet::from_iter(pending.clone());
        while let Some(file) = pending.pop() {
            for (library, is_rpath) in found_through_run_path(&file, search) {
                let name = library.file_name();
                if !is_rpath && public.iter().all(|other| other.file_name() != name) {
                    private.insert(library.clone());
                }
                if seen.insert(library.clone()) {
                    pending.push(library);
                }
            }
        }
        Self {
            prefix: prefix.to_owned(),
            public,
            private,
        }
    }

    /// The libraries under the names that programs link to: the public ones, then the private ones.
    pub fn linked(&self) -> impl Iterator<Item = &PathBuf> {
        let is_soname = |path: &&PathBuf| {
            let soname = read(path).and_then(|it| it.soname);
            soname.is_none_or(|soname| soname == files::name_of(path))
        };
        self.public.iter().filter(is_soname).chain(&self.private)
    }

    /// A warning for each folder or preloaded file that takes the place of some of the libraries.
    /// `program` is the one that is about to run, if that is known.
    pub fn hidden(&self, search: &Search, program: Option<&Path>) -> Vec<Diagnostic> {
        let program = program.map(files::resolve).unwrap_or_default();
        let origin = program.parent().unwrap_or(Path::new("."));
        let preloaded = preloaded(search, origin);
        let of_program = RunPaths {
            rpath: rpath(&program, search),
            ..RunPaths::default()
        };
        // A library that has a RUNPATH does not use the program's RPATH.
        let none = RunPaths::default();
        let public = self.public.iter().map(|path| (path, &of_program));
        let private = self.private.iter().map(|path| (path, &none));
        let own = self.public.iter().chain(&self.private);
        let own = BTreeSet::from_iter(own.filter_map(|path| identity(path)));

        let mut hiders = BTreeMap::<_, BTreeSet<_>>::new();
        for (library, run_paths) in public.chain(private) {
            let name = files::name_of(library);
            let by_preload = preloaded.get(&name).map(|it| (it.clone(), Via::Preload));
            let searched = search.candidates(&name, origin, run_paths).into_iter();
            let mut candidates = by_preload.into_iter().chain(searched);
            let Some((path, via)) = candidates.find(|(path, _)| is_loadable(path)) else {
                continue;
            };
            if via.is_from_host() || identity(&path).is_some_and(|it| own.contains(&it)) {
                continue;
            }
            let folder = listed_folder(&path);
            let hider = match via {
                Via::Preload => format!("{}, in LD_PRELOAD,", path.display()),
                Via::Rpath => format!(
                    "{}, in the RPATH of {},",
                    folder.display(),
                    program.display()
                ),
                _ => format!("{}, on LD_LIBRARY_PATH,", folder.display()),
            };
            hiders.entry((hider, remedy(via))).or_default().insert(name);
        }
        let warning = |((hider, remedy), names): ((String, &str), BTreeSet<String>)| {
            let mut shown = listed(names.iter().take(MOST_NAMED));
            if names.len() > MOST_NAMED {
                shown += &format!(" and {} more", names.len() - MOST_NAMED);
            }
            let prefix = self.prefix.display();
            diagnostic!("{hider} hides libraries that {prefix} should load: {shown}").hint(remedy)
        };
        hiders.into_iter().map(warning).collect()
    }
}

/// An empty entry of a search path is the current folder.
fn listed_folder(library: &Path) -> &Path {
    let folder = library.parent().filter(|it| !it.as_os_str().is_empty());
    folder.unwrap_or(Path::new("."))
}

fn remedy(via: Via) -> &'static str {
    match via {
        Via::Preload => "take it out of LD_PRELOAD",
        Via::Rpath => "`run --for PROGRAM` preloads the environment's libraries",
        _ => "take it off LD_LIBRARY_PATH, or unload the module that put it there",
    }
}

/// Whether the program has an RPATH, which the loader searches before `LD_LIBRARY_PATH`.
pub fn has_rpath(program: &Path) -> bool {
    read(program).is_some_and(|it| it.run_path.is_some_and(|path| path.inherited))
}

fn rpath(program: &Path, search: &Search) -> Vec<PathBuf> {
    let run_path = read(program).and_then(|it| it.run_path);
    match (run_path.filter(|it| it.inherited), program.parent()) {
        (Some(run_path), Some(origin)) => search.folders(&run_path.text, &[':'], origin),
        _ => Vec::new(),
    }
}

/// The preloaded files by their sonames. An entry with no slash is searched for like any library.
fn preloaded(search: &Search, origin: &Path) -> BTreeMap<String, PathBuf> {
    let lists = [&search.preload, &search.loader.preload];
    let entries = lists.into_iter().flat_map(|it| it.split([':', ' ', '\n']));
    let mut by_soname = BTreeMap::new();
    for entry in entries.filter(|entry| entry.contains('/')) {
        let path = search.expand(entry, origin);
        if let Some(soname) = read(&path).and_then(|it| it.soname) {
            by_soname.entry(soname).or_insert(path);
        }
    }
    by_soname
}

/// Each library that the file needs and its run path leads to, and whether that is an RPATH.
fn found_through_run_path(file: &Path, search: &Search) -> Vec<(PathBuf, bool)> {
    let dynamic = read(file).unwrap_or_default();
    let (Some(run_path), Some(origin)) = (dynamic.run_path, file.parent()) else {
        return Vec::new();
    };
    let folders = search.folders(&run_path.text, &[':'], origin);
    let find = |name: &String| {
        let mut paths = folders.iter().map(|it| files::normalize(&it.join(name)));
        Some((paths.find(|path| path.is_file())?, run_path.inherited))
    };
    dynamic.needed.iter().filter_map(find).collect()
}

/// The files of the tree that may be programs or libraries.
fn binaries(prefix: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(prefix).into_iter();
    let is_data = |path: &Path| DATA_FOLDERS.iter().any(|name| path.ends_with(name));
    let is_program = |path: &Path| path.metadata().is_ok_and(|it| it.mode() & 0o100 != 0);
    entries
        .filter_entry(|entry| entry.depth() == 0 || !is_data(entry.path()))
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| entry.path().to_owned())
        .filter(|path| is_shared_library(path) || is_program(path))
        .collect()
}

fn read(path: &Path) -> Option<dynamic::Dynamic> {
    dynamic::read(&files::map(path).ok()?).ok()?
}

/// The loader passes over a 32-bit library.
fn is_loadable(path: &Path) -> bool {
    path.is_file() && files::map(path).is_ok_and(|data| elf::machine(&data).is_some())
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|it| (it.dev(), it.ino()))
}
