//! The variables that put an environment to use.

use super::generation::Generation;
use crate::{
    build_system::PYTHON_FOLDER,
    files,
    recipe::{Template, template::Part},
};
use serde::Serialize;
use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

pub const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

/// The folders whose libraries any program may open by name. Libraries in other folders are private
/// to the packages whose run paths lead there.
const PUBLIC_FOLDERS: [&str; 2] = ["lib", "lib64"];

#[derive(Default, Serialize)]
pub struct Activation {
    pub vars: BTreeMap<String, String>,
    /// Entries to put in front of colon-separated lists.
    pub paths: BTreeMap<String, Vec<String>>,
}

/// What programs search when this list is not set. Setting the list turns that default off, so the
/// default has to follow the new entries. An empty entry stands for a program's own default.
pub fn default_of(list: &str) -> Option<&'static str> {
    match list {
        "PATH" => Some("/usr/local/bin:/usr/bin:/bin"),
        "MANPATH" | "INFOPATH" | "TERMINFO_DIRS" | "TEXINPUTS" => Some(""),
        "XDG_DATA_DIRS" => Some("/usr/local/share:/usr/share"),
        "XDG_CONFIG_DIRS" => Some("/etc/xdg"),
        _ => None,
    }
}

impl Activation {
    fn add_path(&mut self, variable: &str, entry: String) {
        let list = self.paths.entry(variable.to_owned()).or_default();
        if !list.contains(&entry) {
            list.push(entry);
        }
    }

    /// For a program that must keep its own copies of the environment's libraries.
    pub fn leave_out_libraries(&mut self, prefix: &Path) {
        if let Some(entries) = self.paths.get_mut(LIBRARY_PATH) {
            let public = PUBLIC_FOLDERS.map(|folder| prefix.join(folder));
            entries.retain(|entry| !public.contains(&PathBuf::from(entry)));
        }
        self.paths.retain(|_, entries| !entries.is_empty());
    }

    /// The variables that change, with their new values. `earlier` gives a variable's old value.
    pub fn values(&self, earlier: impl Fn(&str) -> Option<OsString>) -> BTreeMap<String, OsString> {
        let mut values = BTreeMap::new();
        for (name, value) in &self.vars {
            values.insert(name.clone(), OsString::from(value));
        }
        for (name, front) in &self.paths {
            let mut entries = Vec::from_iter(front.iter().map(OsString::from));
            let rest = values.remove(name).or_else(|| earlier(name));
            entries.extend(rest.or(default_of(name).map(OsString::from)));
            values.insert(name.clone(), entries.join(OsStr::new(":")));
        }
        values
    }
}

pub(super) fn is_shared_library(path: &Path) -> bool {
    let name = files::name_of(path);
    (name.ends_with(".so") || name.contains(".so.")) && path.is_file()
}

/// The libraries of a tree that activation lets programs open by name.
pub(super) fn public_libraries(tree: &Path) -> Vec<PathBuf> {
    let children = |folder| files::children(&tree.join(folder)).unwrap_or_default();
    let paths = PUBLIC_FOLDERS.into_iter().flat_map(children);
    paths.filter(|path| is_shared_library(path)).collect()
}

impl Generation {
    /// The variables for using this generation. Their values name `prefix`, and `tree` is where the
    /// generation's files can be read now.
    pub fn activation(&self, prefix: &Path, tree: &Path) -> Activation {
        let text = |path: &Path| path.display().to_string();
        let mut activation = Activation::default();
        activation.add_path("PATH", text(&prefix.join("bin")));
        activation.add_path("CMAKE_PREFIX_PATH", text(prefix));
        for (name, folder) in [
            ("PKG_CONFIG_PATH", "lib/pkgconfig"),
            ("PKG_CONFIG_PATH", "share/pkgconfig"),
            ("PYTHONPATH", PYTHON_FOLDER),
            ("PATH", &format!("{PYTHON_FOLDER}/bin")),
        ] {
            if tree.join(folder).is_dir() {
                activation.add_path(name, text(&prefix.join(folder)));
            }
        }
        // The loader searches this list before a RUNPATH, so another ROCm on the list would
        // otherwise take the place of the environment's libraries, even in its own programs.
        let libraries = public_libraries(tree);
        for folder in PUBLIC_FOLDERS {
            if libraries.iter().any(|it| it.starts_with(tree.join(folder))) {
                activation.add_path(LIBRARY_PATH, text(&prefix.join(folder)));
            }
        }
        let render = |value: &Template| value.render(|_: &Part| text(prefix));
        for member in self.packages.values() {
            for (name, value) in &member.exports.paths {
                activation.add_path(name, render(value));
            }
            for (name, value) in &member.exports.vars {
                activation.vars.insert(name.clone(), render(value));
            }
        }
        activation
    }
}
