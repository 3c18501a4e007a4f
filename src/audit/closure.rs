//! The libraries that glibc's loader would load with a file, in its order.

use super::object::Object;
use crate::{
    diagnostic, elf, files,
    host::{Machine, loader::Loader},
};
use anyhow::{Result, ensure};
use regex::{Captures, Regex};
use serde::{Serialize, Serializer};
use std::{
    fmt,
    path::{Path, PathBuf},
    rc::Rc,
    sync::LazyLock,
};

/// The rule by which a library was found.
#[derive(Clone, Copy, PartialEq)]
pub enum Via {
    /// The file that the closure is of.
    Named,
    Preload,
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
    pub fn is_hosts(self) -> bool {
        matches!(self, Self::Cache | Self::Default | Self::Interpreter)
    }
}

impl fmt::Display for Via {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Named => "name",
            Self::Preload => "LD_PRELOAD",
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

/// The loader, and the variables that steer it.
#[derive(Clone)]
pub struct Search<'a> {
    pub loader: &'a Loader,
    pub library_path: String,
    pub preload: String,
}

impl<'a> Search<'a> {
    pub fn new(machine: &Machine, loader: &'a Loader) -> Self {
        let text = |name| {
            machine
                .variable(name)
                .map(|value| value.to_string_lossy().into_owned())
        };
        let [library_path, preload] =
            ["LD_LIBRARY_PATH", "LD_PRELOAD"].map(|name| text(name).unwrap_or_default());
        Self {
            loader,
            library_path,
            preload,
        }
    }

    fn expand(&self, text: &str, origin: &Path) -> PathBuf {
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
    fn folders(&self, list: &str, separators: &[char], origin: &Path) -> Vec<PathBuf> {
        let entries = list.split(separators).filter(|_| !list.is_empty());
        entries.map(|entry| self.expand(entry, origin)).collect()
    }

    fn run_path(&self, object: &Object, inherited: bool) -> Vec<PathBuf> {
        let path = object
            .dynamic
            .run_path
            .iter()
            .filter(|path| path.inherited == inherited);
        path.flat_map(|path| self.folders(&path.text, &[':'], object.folder()))
            .collect()
    }
}

pub struct Member {
    pub object: Rc<Object>,
    /// The names that it was asked for by.
    pub names: Vec<String>,
    pub via: Via,
    /// The member that first needed it.
    pub parent: Option<usize>,
}

pub struct Failure {
    pub name: String,
    /// Absent for a preload, which the loader goes on without.
    pub needed_by: Option<PathBuf>,
    /// Why the file that was found is of no use; absent if none was.
    pub cause: Option<String>,
}

pub struct Closure {
    pub root: Rc<Object>,
    /// In the order in which symbols are looked up.
    pub members: Vec<Member>,
    pub failures: Vec<Failure>,
}

impl Closure {
    /// A library is taken to be opened by a program that has no run path, as Python opens one.
    pub fn of(root: Rc<Object>, search: &Search) -> Self {
        let mut closure = Self {
            root: root.clone(),
            members: Vec::new(),
            failures: Vec::new(),
        };
        if root.machine.is_none() {
            return closure;
        }
        let name = root.path.display().to_string();
        let program = root
            .interpreter
            .as_ref()
            .map(|_| closure.add(root.clone(), &name, Via::Named, None));
        let preloads = format!("{} {}", search.preload, search.loader.preload);
        for name in preloads
            .split([' ', ':', '\t', '\n'])
            .filter(|name| !name.is_empty())
        {
            closure.load(name, program, true, search);
        }
        let done = closure.follow(0, search);
        closure.add(root, &name, Via::Named, None);
        closure.follow(done, search);
        closure
    }

    pub fn holds(&self, object: &Object) -> bool {
        self.members
            .iter()
            .any(|member| member.object.identity == object.identity)
    }

    /// The member that answers to a name with no search.
    pub fn named(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| {
            member
                .names
                .iter()
                .chain(&member.object.dynamic.soname)
                .any(|known| known == name)
        })
    }

    /// Loads what members need, breadth first, and returns how many there then are.
    fn follow(&mut self, mut next: usize, search: &Search) -> usize {
        while let Some(object) = self.members.get(next).map(|member| member.object.clone()) {
            for name in &object.dynamic.needed {
                self.load(name, Some(next), false, search);
            }
            next += 1;
        }
        next
    }

    fn load(&mut self, name: &str, parent: Option<usize>, is_preload: bool, search: &Search) {
        if self.named(name).is_some() {
            return;
        }
        let mut cause = None;
        for (path, via) in self.candidates(name, parent, search) {
            match self.open(&path) {
                Ok(None) => continue,
                Ok(Some(object)) => {
                    self.add(
                        object,
                        name,
                        if is_preload { Via::Preload } else { via },
                        parent,
                    );
                    return;
                }
                Err(error) => {
                    cause = Some(format!("{}: {}", path.display(), diagnostic::brief(&error)))
                }
            }
            break;
        }
        let needed_by = parent
            .filter(|_| !is_preload)
            .map(|at| self.members[at].object.path.clone());
        self.failures.push(Failure {
            name: name.into(),
            needed_by,
            cause,
        });
    }

    /// A file is loaded once, by however many names it is reached.
    fn add(&mut self, object: Rc<Object>, name: &str, via: Via, parent: Option<usize>) -> usize {
        let known = self
            .members
            .iter()
            .position(|m| m.object.identity == object.identity);
        let index = known.unwrap_or_else(|| {
            self.members.push(Member {
                object,
                names: Vec::new(),
                via,
                parent,
            });
            self.members.len() - 1
        });
        self.members[index].names.push(name.into());
        index
    }

    /// The loader passes over a file for another kind of CPU, but stops at one that is not ELF.
    fn open(&self, path: &Path) -> Result<Option<Rc<Object>>> {
        ensure!(!path.is_dir(), "it is a folder");
        let Some(data) = path.is_file().then(|| files::map(path).ok()).flatten() else {
            return Ok(None);
        };
        ensure!(
            data.starts_with(b"\x7fELF") && data.len() >= 64,
            "it is not an ELF file"
        );
        (elf::machine(&data) == self.root.machine)
            .then(|| Object::read(path, &data))
            .transpose()
    }

    fn candidates(
        &self,
        name: &str,
        parent: Option<usize>,
        search: &Search,
    ) -> Vec<(PathBuf, Via)> {
        let asker = parent.map(|index| &*self.members[index].object);
        if name.contains('/') {
            return vec![(
                search.expand(name, asker.unwrap_or(&self.root).folder()),
                Via::Path,
            )];
        }
        if let Some(path) = self
            .root
            .interpreter
            .as_ref()
            .filter(|path| path.ends_with(name))
        {
            return vec![(path.clone(), Via::Interpreter)];
        }
        let run_path = asker.and_then(|object| object.dynamic.run_path.as_ref());
        // A RUNPATH turns off the RPATHs of all the files above, too.
        let first = parent.filter(|_| run_path.is_none_or(|path| path.inherited));
        let above = std::iter::successors(first, |index| self.members[*index].parent);
        let rpath = above.flat_map(|index| search.run_path(&self.members[index].object, true));
        let runpath = asker
            .map(|object| search.run_path(object, false))
            .unwrap_or_default();
        let library_path = search.folders(&search.library_path, &[':', ';'], self.root.folder());

        let loader = search.loader;
        let within = |folders: Vec<PathBuf>, via| -> Vec<_> {
            let paths = folders
                .iter()
                .flat_map(|folder| loader.paths_in(folder, name));
            paths.map(|path| (path, via)).collect()
        };
        let mut system = Vec::from_iter(loader.cached(name).map(|path| (path, Via::Cache)));
        system.extend(within(loader.default_folders.clone(), Via::Default));
        if asker.is_some_and(|object| object.dynamic.shuns_default_folders) {
            system.retain(|(path, _)| !loader.default_folders.iter().any(|f| path.starts_with(f)));
        }
        [
            within(rpath.collect(), Via::Rpath),
            within(library_path, Via::LibraryPath),
            within(runpath, Via::Runpath),
            system,
        ]
        .concat()
    }
}
