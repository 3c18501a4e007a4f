//! The libraries that glibc's loader would load with a file, in its order.

use super::{
    object::{Object, family},
    opening::Opening,
};
use crate::{
    diagnostic, elf, files,
    host::loader::{RunPaths, Search, Via},
};
use anyhow::{Result, ensure};
use std::{
    path::{Path, PathBuf},
    rc::Rc,
};

pub struct Member {
    pub object: Rc<Object>,
    /// The names under which this library was requested.
    pub names: Vec<String>,
    pub via: Via,
    /// The index of the member that first needed this library.
    pub parent: Option<usize>,
}

pub struct LoadFailure {
    pub name: String,
    /// Absent for a preload. The loader continues if a preload is missing.
    pub needed_by: Option<PathBuf>,
    /// Why the file that was found cannot be loaded. Absent if no file was found.
    pub cause: Option<String>,
}

/// Why a library is loaded.
#[derive(Clone, Copy, PartialEq)]
enum Reason {
    Needed,
    /// It is loaded before the root, and counts as found in this way.
    Ahead(Via),
    /// The framework's Python code opens it.
    Opened,
}

/// A file that uses a library, with what its framework opens first.
pub struct User {
    pub object: Rc<Object>,
    pub opening: Opening,
}

/// What rocbuild has a process load before its framework.
#[derive(Default)]
pub struct Ahead {
    pub files: Vec<PathBuf>,
    pub aliases: Vec<Alias>,
}

/// A name or a path that the loader is to answer with the loaded library whose soname is `target`.
#[derive(PartialEq)]
pub struct Alias {
    pub name: String,
    pub target: String,
}

impl Ahead {
    pub fn add_alias(&mut self, alias: Alias) {
        if alias.name != alias.target && !self.aliases.contains(&alias) {
            self.aliases.push(alias);
        }
    }
}

pub struct Closure {
    pub root: Rc<Object>,
    /// In the order in which symbols are looked up.
    pub members: Vec<Member>,
    pub failures: Vec<LoadFailure>,
    opening: Opening,
}

impl Closure {
    /// If `root` is a library, this assumes that a program with no run path opens it, as Python
    /// does.
    pub fn of(root: Rc<Object>, search: &Search) -> Self {
        let user = User {
            object: root,
            opening: Opening::default(),
        };
        Self::of_user(&user, &Ahead::default(), search)
    }

    pub fn of_user(user: &User, ahead: &Ahead, search: &Search) -> Self {
        let root = user.object.clone();
        let mut closure = Self {
            opening: user.opening.clone(),
            root: root.clone(),
            members: Vec::new(),
            failures: Vec::new(),
        };
        if root.machine.is_none() {
            return closure;
        }
        let name = root.path.display().to_string();
        let mut program = None;
        if root.interpreter.is_some() {
            program = Some(closure.add(root.clone(), &name, Via::Named, None));
        }
        let preloads = format!("{} {}", search.preload, search.loader.preload);
        for name in preloads
            .split([' ', ':', '\t', '\n'])
            .filter(|name| !name.is_empty())
        {
            closure.load(name, program, Reason::Ahead(Via::Preload), search);
        }
        for file in &ahead.files {
            let name = file.to_string_lossy();
            closure.load(&name, program, Reason::Ahead(Via::Wheel), search);
        }
        for alias in &ahead.aliases {
            closure.add_alias(&alias.name, &alias.target);
        }
        let mut done = closure.follow(0, search);
        for name in &user.opening.names {
            closure.load(name, None, Reason::Opened, search);
            done = closure.follow(done, search);
        }
        closure.add(root, &name, Via::Named, None);
        closure.follow(done, search);
        closure
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.members.iter().map(|member| &*member.object)
    }

    pub fn holds(&self, object: &Object) -> bool {
        self.members
            .iter()
            .any(|member| member.object.identity == object.identity)
    }

    /// The loaded copies of a library. The root's calls go to the first copy.
    pub fn copies_of(&self, wanted: &str) -> Vec<&Member> {
        let is_copy = |member: &&Member| {
            member.object.family() == wanted
                || member.names.iter().any(|name| family(name) == wanted)
        };
        let mut copies = Vec::from_iter(self.members.iter().filter(is_copy));
        if self.opening.by_handle {
            let opened = self.opening.names.iter().filter_map(|it| self.named(it));
            let opened = Vec::from_iter(opened.map(|member| member.object.identity));
            copies.sort_by_key(|copy| !opened.contains(&copy.object.identity));
        }
        copies
    }

    /// The attempts to load a library of this family that failed.
    pub fn failures_of(&self, wanted: &str) -> Vec<&LoadFailure> {
        self.failures
            .iter()
            .filter(|failure| family(&failure.name) == wanted)
            .collect()
    }

    /// The loaded library that has this name or soname. The loader reuses it without a search.
    pub fn named(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| {
            member
                .names
                .iter()
                .chain(&member.object.dynamic.soname)
                .any(|known| known == name)
        })
    }

    /// Loads the dependencies of the members from index `next` on, breadth first. Returns the new
    /// number of members.
    fn follow(&mut self, mut next: usize, search: &Search) -> usize {
        while let Some(object) = self.members.get(next).map(|member| member.object.clone()) {
            for name in &object.dynamic.needed {
                self.load(name, Some(next), Reason::Needed, search);
            }
            next += 1;
        }
        next
    }

    fn load(&mut self, name: &str, parent: Option<usize>, reason: Reason, search: &Search) {
        if self.named(name).is_some() {
            return;
        }
        let mut cause = None;
        for (path, via) in self.candidates(name, parent, search) {
            match self.open(&path) {
                Ok(None) => {}
                Ok(Some(object)) => {
                    if let Some(alias) = object.dynamic.soname.as_ref().filter(|_| object.is_alias)
                        && self.add_alias(alias, &object.dynamic.needed[0])
                    {
                        return;
                    }
                    let via = match reason {
                        Reason::Needed => via,
                        Reason::Opened if via == Via::Path => Via::Opened,
                        Reason::Opened => via,
                        Reason::Ahead(via) => via,
                    };
                    self.add(object, name, via, parent);
                    return;
                }
                Err(error) => {
                    cause = Some(format!("{}: {}", path.display(), diagnostic::brief(&error)));
                    break;
                }
            }
        }
        let needed_by = match reason {
            Reason::Needed => parent.map(|index| self.members[index].object.path.clone()),
            Reason::Opened => Some(self.root.path.clone()),
            Reason::Ahead(_) => None,
        };
        self.failures.push(LoadFailure {
            name: name.into(),
            needed_by,
            cause,
        });
    }

    /// Gives the loaded library `target` another name. Returns whether there is such a library.
    fn add_alias(&mut self, name: &str, target: &str) -> bool {
        let identity = self.named(target).map(|member| member.object.identity);
        let mut members = self.members.iter_mut();
        let member = members.find(|member| Some(member.object.identity) == identity);
        member.map(|it| it.names.push(name.into())).is_some()
    }

    /// Adds a member. A file is loaded only once, even if several names lead to it.
    fn add(&mut self, object: Rc<Object>, name: &str, via: Via, parent: Option<usize>) -> usize {
        for (index, member) in self.members.iter_mut().enumerate() {
            if member.object.identity == object.identity {
                member.names.push(name.into());
                return index;
            }
        }
        self.members.push(Member {
            object,
            names: vec![name.into()],
            via,
            parent,
        });
        self.members.len() - 1
    }

    /// The loader skips a file for another kind of CPU, but fails on a file that is not ELF.
    fn open(&self, path: &Path) -> Result<Option<Rc<Object>>> {
        ensure!(!path.is_dir(), "it is a folder");
        if !path.is_file() {
            return Ok(None);
        }
        let Ok(data) = files::map(path) else {
            return Ok(None);
        };
        ensure!(
            data.starts_with(b"\x7fELF") && data.len() >= 64,
            "it is not an ELF file"
        );
        if elf::machine(&data) != self.root.machine {
            return Ok(None);
        }
        Object::read(path, &data).map(Some)
    }

    fn candidates(
        &self,
        name: &str,
        parent: Option<usize>,
        search: &Search,
    ) -> Vec<(PathBuf, Via)> {
        if name.contains('/') {
            let user = parent.map_or(&self.root, |index| &self.members[index].object);
            return vec![(search.expand(name, user.folder()), Via::Path)];
        }
        if let Some(path) = &self.root.interpreter
            && path.ends_with(name)
        {
            return vec![(path.clone(), Via::Interpreter)];
        }
        let run_paths = parent.map(|index| self.run_paths(index, search));
        let mut candidates =
            search.candidates(name, self.root.folder(), &run_paths.unwrap_or_default());
        let folders = self.opening.folders.iter();
        let own = folders.filter(|it| {
            it.ancestors()
                .any(|it| Some(it) == self.opening.site.as_deref())
        });
        candidates.extend(own.map(|folder| (folder.join(name), Via::Opened)));
        candidates
    }

    /// The run paths in which the loader looks for the dependencies of member `index`.
    fn run_paths(&self, index: usize, search: &Search) -> RunPaths {
        let user = &self.members[index].object;
        let mut paths = RunPaths {
            skips_default_folders: user.dynamic.skips_default_folders,
            ..RunPaths::default()
        };
        if let Some(own) = &user.dynamic.run_path
            && !own.inherited
        {
            // A file with a RUNPATH also ignores the RPATHs of all the files that loaded it.
            paths.runpath = search.folders(&own.text, &[':'], user.folder());
            return paths;
        }
        let mut next = Some(index);
        while let Some(index) = next {
            let Member { object, parent, .. } = &self.members[index];
            if let Some(rpath) = &object.dynamic.run_path
                && rpath.inherited
            {
                paths
                    .rpath
                    .extend(search.folders(&rpath.text, &[':'], object.folder()));
            }
            next = *parent;
        }
        paths
    }
}
