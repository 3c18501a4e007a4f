//! What the programs and libraries that `--for` names ask of other libraries.

use super::{
    closure::{Ahead, Closure, User},
    object::{Object, family, open},
    opening::{self, Opening},
};
use crate::{
    diagnostic::event,
    elf::{self, symbols},
    files,
    host::{
        Machine,
        loader::{Loader, Search},
    },
    plan::needs::LibraryNeeds,
};
use anyhow::{Context, Result};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    rc::Rc,
};

/// A program or library with every library that it loads, or every ELF file in a folder.
pub struct Consumer {
    /// As the user named it.
    pub path: PathBuf,
    /// Absent for a folder.
    file: Option<Rc<Object>>,
    objects: Vec<Rc<Object>>,
}

impl Consumer {
    pub fn read(path: &Path, machine: &Machine) -> Result<Self> {
        let failed = || format!("cannot tell what {} needs", path.display());
        if !path.is_dir() {
            return Ok(Self::of_file(
                path,
                open(path).with_context(failed)?,
                machine,
            ));
        }
        Ok(Self {
            path: path.to_owned(),
            file: None,
            objects: objects_in(path).with_context(failed)?,
        })
    }

    pub(super) fn of_file(path: &Path, file: Rc<Object>, machine: &Machine) -> Self {
        let search = Search::new(machine, Loader::of_host());
        let closure = Closure::of_user(&user(&file, machine), &Ahead::default(), &search);
        let objects = closure.members.iter().map(|member| member.object.clone());
        Self {
            path: path.to_owned(),
            file: Some(file),
            objects: objects.collect(),
        }
    }

    /// The files that link to `library` or call it by a handle. `library` is a name such as
    /// `librccl`, without `.so`.
    fn callers_of(&self, library: &str) -> impl Iterator<Item = &Rc<Object>> {
        self.objects.iter().filter(move |object| {
            let opens = opening::framework_of(object).is_some_and(|(framework, _)| {
                framework.by_handle && framework.opens.iter().any(|name| name == library)
            });
            opens || object.dynamic.needed.iter().any(|it| family(it) == library)
        })
    }

    pub fn uses(&self, library: &str) -> bool {
        self.callers_of(library).next().is_some()
    }

    /// The files from which the loader starts, on its way to `library`.
    pub(super) fn users_of(&self, library: &str, machine: &Machine) -> Vec<User> {
        match &self.file {
            Some(file) => vec![user(file, machine)],
            None => Vec::from_iter(self.callers_of(library).map(|it| user(it, machine))),
        }
    }

    /// The sonames, each with its major version, by which the consumer needs `library`.
    pub(super) fn sonames_of(&self, library: &str) -> BTreeSet<String> {
        let needed = self.objects.iter().flat_map(|it| &it.dynamic.needed);
        let soname = |name: &String| {
            let (_, version) = self.soname_behind(name).split_once(".so.")?;
            Some(format!("{library}.so.{}", version.split('.').next()?))
        };
        let names = needed.filter(|name| family(name) == library);
        names.filter_map(soname).collect()
    }

    /// `None` if nothing uses the library. Only symbols with one of `prefixes` are listed.
    pub fn needs_of(&self, library: &str, prefixes: &[String]) -> Result<Option<LibraryNeeds>> {
        let mut needs = LibraryNeeds {
            sonames: self.sonames_of(library),
            symbols: BTreeSet::new(),
        };
        for caller in self.callers_of(library).filter(|_| !prefixes.is_empty()) {
            let data = files::map(&caller.path)?;
            for symbol in symbols::read(&data)?.needed {
                let name = String::from_utf8_lossy(symbol.name);
                if prefixes.iter().any(|prefix| name.starts_with(prefix)) {
                    needs.symbols.insert(name.into_owned());
                }
            }
        }
        Ok(self.uses(library).then_some(needs))
    }

    /// The libraries that the consumer needs, and that neither it nor this machine has. In a folder,
    /// only the known frameworks and the users of `libraries` count, since other packages have
    /// optional parts that never load.
    pub fn not_found(&self, libraries: &[&String], machine: &Machine) -> BTreeSet<String> {
        let search = Search::new(machine, Loader::of_host());
        let mut roots = Vec::from_iter(&self.file);
        if roots.is_empty() {
            let objects = self.objects.iter();
            roots.extend(objects.filter(|it| opening::framework_of(it).is_some()));
            // An SDK has optional parts too, which nothing that a framework loads leads to.
            let callers = libraries.iter().flat_map(|it| self.callers_of(it));
            roots.extend(callers.filter(|it| !opening::is_opened_for_others(it, machine)));
        }
        let (mut seen, mut names) = (BTreeSet::new(), BTreeSet::new());
        for root in roots {
            if !seen.contains(&root.identity) {
                let closure = Closure::of_user(&user(root, machine), &Ahead::default(), &search);
                seen.extend(closure.objects().map(|object| object.identity));
                let needed = closure.failures.iter().filter(|it| it.needed_by.is_some());
                names.extend(needed.map(|failure| failure.name.clone()));
            }
        }
        // Python loads many of a folder's libraries before the files that need them.
        for object in &self.objects {
            names.remove(&files::name_of(&object.path));
            names.retain(|name| object.dynamic.soname.as_ref() != Some(name));
        }
        names
    }

    /// The ways in which Python may spell the path of one of the consumer's files: with links
    /// resolved or not, and through the `lib64` link of a virtual environment.
    pub(super) fn spellings(&self, path: &Path) -> BTreeSet<String> {
        let mut paths = vec![path.to_owned()];
        if let (Ok(real), Ok(given)) = (self.path.canonicalize(), std::path::absolute(&self.path))
            && let Ok(relative) = path.strip_prefix(real)
        {
            paths.push(files::normalize(&given).join(relative));
        }
        let spell = |path: PathBuf| {
            let text = path.display().to_string();
            [text.replacen("/lib/python", "/lib64/python", 1), text]
        };
        let texts = paths.into_iter().flat_map(spell);
        texts.filter(|text| Path::new(text).exists()).collect()
    }

    /// The soname of the consumer's own file called `name`, or else `name`. PyTorch links to its
    /// bundled libraries by unversioned names such as `librccl.so`, so only the bundled file's
    /// soname shows which version PyTorch needs.
    fn soname_behind<'a>(&'a self, name: &'a str) -> &'a str {
        let mut objects = self.objects.iter();
        let copy = objects.find(|object| files::name_of(&object.path) == name);
        copy.and_then(|copy| copy.dynamic.soname.as_deref())
            .unwrap_or(name)
    }
}

fn user(object: &Rc<Object>, machine: &Machine) -> User {
    User {
        object: object.clone(),
        opening: Opening::before(object, machine),
    }
}

/// A folder such as a virtual environment may hold anything, so a bad file only gets a warning.
fn objects_in(folder: &Path) -> Result<Vec<Rc<Object>>> {
    let folder = fs_err::canonicalize(folder)?;
    let mut objects = Vec::new();
    for (relative, _) in files::walk(&folder)? {
        let path = folder.join(relative);
        // What rocbuild has installed here is no part of what the frameworks need.
        let mut above = path.ancestors().take_while(|it| *it != folder);
        if !path.is_file() || above.any(opening::is_wheel) {
            continue;
        }
        match object_at(&path) {
            Ok(object) => objects.extend(object),
            Err(error) => event::warn(format!("{} is skipped: {error:#}", path.display())),
        }
    }
    Ok(objects)
}

fn object_at(path: &Path) -> Result<Option<Rc<Object>>> {
    let data = files::map(path)?;
    if elf::machine(&data).is_none() {
        return Ok(None);
    }
    Object::read(path, &data).map(Some)
}
