//! What the programs and libraries that `--for` names ask of other libraries.

use super::{
    closure::Closure,
    object::{Object, family, open},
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
use std::{path::Path, rc::Rc};

/// A program or library with every library that it loads, or every ELF file in a folder.
pub struct Consumer {
    objects: Vec<Rc<Object>>,
}

impl Consumer {
    pub fn read(path: &Path, machine: &Machine) -> Result<Self> {
        let failed = || format!("cannot tell what {} needs", path.display());
        if path.is_dir() {
            let objects = objects_in(path).with_context(failed)?;
            return Ok(Self { objects });
        }
        let search = Search::new(machine, Loader::of_host());
        let closure = Closure::of(open(path).with_context(failed)?, &search);
        let objects = closure.members.iter().map(|member| member.object.clone());
        Ok(Self {
            objects: objects.collect(),
        })
    }

    /// The files that link to `library`, which is a name such as `librccl`, without `.so`.
    pub(super) fn users_of(&self, library: &str) -> Vec<&Rc<Object>> {
        let links = |object: &&Rc<Object>| {
            let mut needed = object.dynamic.needed.iter();
            needed.any(|name| family(name) == library)
        };
        self.objects.iter().filter(links).collect()
    }

    /// `None` if nothing links to the library. Only symbols with one of `prefixes` are listed.
    pub fn needs_of(&self, library: &str, prefixes: &[String]) -> Result<Option<LibraryNeeds>> {
        let users = self.users_of(library);
        if users.is_empty() {
            return Ok(None);
        }
        let mut needs = LibraryNeeds::default();
        for user in users {
            for name in &user.dynamic.needed {
                if family(name) == library
                    && let Some((_, version)) = self.soname_behind(name).split_once(".so.")
                {
                    let major = version.split('.').next().unwrap_or(version);
                    needs.sonames.insert(format!("{library}.so.{major}"));
                }
            }
            let data = files::map(&user.path)?;
            for symbol in symbols::read(&data)?.needed {
                let name = String::from_utf8_lossy(symbol.name);
                if prefixes.iter().any(|prefix| name.starts_with(prefix)) {
                    needs.symbols.insert(name.into_owned());
                }
            }
        }
        Ok(Some(needs))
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

/// A folder such as a virtual environment may hold anything, so a bad file only gets a warning.
fn objects_in(folder: &Path) -> Result<Vec<Rc<Object>>> {
    let folder = fs_err::canonicalize(folder)?;
    let mut objects = Vec::new();
    for (relative, _) in files::walk(&folder)? {
        let path = folder.join(relative);
        if !path.is_file() {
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
