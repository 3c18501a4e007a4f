//! The host's own tools: those in /usr, and build tools that were loaded as modules.

use crate::{
    digest::Digest,
    host::{self, Machine, linked_folders},
};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

/// The tools whose replacement can change an output.
const TOOLS: &str = "cc c++ gcc g++ clang clang++ as ld ar cmake ninja make meson autoconf \
    automake pkg-config python3 perl sh";

/// The tools that may come from a module. A compiler may not, since outputs would need its libraries.
const LOADABLE: [&str; 4] = ["cmake", "ninja", "python3", "perl"];

#[derive(Default)]
pub struct HostTools {
    /// The `bin` folders of the modules, which go before the system's.
    module_path: Vec<PathBuf>,
    /// Where the modules' programs find their libraries.
    pub library_path: Vec<PathBuf>,
    /// All that a sandbox must show for the modules' programs to run.
    pub folders: Vec<PathBuf>,
}

impl HostTools {
    /// A tool on the user's PATH is taken if modules are loaded, or if the system has none.
    pub fn find(machine: &Machine) -> Self {
        let machine = &machine.without_own_environments();
        let system = Self::default();
        let has_modules = machine.variable("LOADEDMODULES").is_some();
        let home = machine.variable("HOME").map(Path::new);
        let mut tools = Self::default();
        let mut folders = BTreeSet::new();
        for name in LOADABLE {
            if (has_modules || system.tool(name).is_none())
                && let Some(program) = machine.program(name)
                && let Some(bin) = program.parent()
                && bin.is_absolute()
                && !SYSTEM_PATH.iter().any(|folder| bin == Path::new(folder))
                && let Ok(real) = program.canonicalize()
            {
                tools.module_path.push(bin.to_owned());
                folders.extend([prefix_of(&program, home), prefix_of(&real, home)]);
                folders.extend(linked_folders::through_run_path(&real));
            }
        }
        if !tools.module_path.is_empty()
            && let Some(list) = machine.variable("LD_LIBRARY_PATH")
        {
            let listed = std::env::split_paths(list);
            tools.library_path = listed
                .filter(|path| linked_folders::is_outside_system(path))
                .collect();
        }
        folders.extend(tools.library_path.iter().cloned());
        tools.folders = linked_folders::outermost(folders, Path::new("/usr"));
        tools
    }

    pub fn search_path(&self) -> Vec<PathBuf> {
        let system = SYSTEM_PATH.map(PathBuf::from);
        self.module_path.iter().cloned().chain(system).collect()
    }

    /// Where a build finds a tool.
    pub fn tool(&self, name: &str) -> Option<PathBuf> {
        let mut places = self
            .search_path()
            .into_iter()
            .map(|folder| folder.join(name));
        places.find(|path| path.is_file())
    }

    pub fn fingerprint(&self) -> Digest {
        host::fingerprint(TOOLS.split_whitespace().filter_map(|name| self.tool(name)))
    }
}

/// The folder above `bin`, unless that would show a build the whole disk or home.
fn prefix_of(program: &Path, home: Option<&Path>) -> PathBuf {
    let bin = program.parent().unwrap_or(program);
    match bin.parent() {
        Some(prefix) if prefix.parent().is_some() && Some(prefix) != home => prefix.to_owned(),
        _ => bin.to_owned(),
    }
}
