//! Modulefiles for Lmod and Environment Modules.

mod language;
mod names;

pub use language::Language;
pub use names::{default_name, versioned_name};

use crate::{
    environment::{
        activation::{Activation, LIBRARY_PATH, default_of},
        generation::Generation,
        libraries::Libraries,
    },
    host::own_environments::{EARLIER, OWN_MODULES},
};
use std::path::{Path, PathBuf};

/// Lmod keeps entries that have a priority in front of those that later modules add.
const LIBRARY_PRIORITY: u32 = 10;

/// The start of the comment that marks the module of one generation.
const FROZEN: &str = "This module never moves from";

pub struct Modulefile<'a> {
    pub language: Language,
    pub name: &'a str,
    pub generation: &'a Generation,
    pub prefix: &'a Path,
    pub libraries: &'a Libraries,
}

/// If the text is the module of one generation, that generation's quoted prefix.
pub fn frozen_prefix(text: &str) -> Option<&str> {
    let (_, rest) = text.split_once(FROZEN)?;
    Some(rest.lines().next()?.trim())
}

impl Modulefile<'_> {
    pub fn render(&self) -> String {
        let activation = self.generation.activation(self.prefix, self.prefix);
        let parts = [
            self.header(),
            self.variables(&activation),
            self.search_paths(&activation),
            self.warning_of_hidden_libraries(&activation),
        ];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n")
    }

    fn header(&self) -> String {
        let about = self.language.quote(&self.generation.summary());
        // The module conflicts with its own group, since the paths of two loaded versions would mix.
        let name = self.name;
        let group = name.rsplit_once('/').map_or(name, |(group, _)| group);
        let (mut text, comment) = match self.language {
            Language::Lua => (
                format!(
                    "help({about})\nwhatis({about})\nappend_path(\"{OWN_MODULES}\", myModuleFullName())\n"
                ),
                "--",
            ),
            Language::Tcl => (
                format!(
                    "#%Module1.0\nproc ModulesHelp {{}} {{\n    puts stderr {about}\n}}\nmodule-whatis {about}\n\
                     conflict {group}\nappend-path {OWN_MODULES} [module-info name]\n\n{}\n{}",
                    include_str!("pushenv.tcl"),
                    include_str!("lmod.tcl")
                ),
                "#",
            ),
        };
        if self.generation.frozen_from.is_some() {
            let prefix = self.language.quote(&self.prefix.to_string_lossy());
            text += &format!("\n{comment} {FROZEN} {prefix}\n");
        }
        text
    }

    /// Runs once the search paths are set. Modules does not move a folder that is on a list already,
    /// so even the environment's `lib` may stay behind another folder.
    fn warning_of_hidden_libraries(&self, activation: &Activation) -> String {
        let quoted = |path: &PathBuf| self.language.quote(&path.to_string_lossy());
        let paths = Vec::from_iter(self.libraries.linked().map(quoted));
        if paths.is_empty() {
            return String::new();
        }
        let added = activation.paths.get(LIBRARY_PATH).map(|it| it.join(":"));
        match self.language {
            Language::Lua => format!(
                "local libraries = {{\n  {},\n}}\n{}",
                paths.join(",\n  "),
                include_str!("hidden.lua")
            ),
            Language::Tcl => format!(
                "set libraries [list \\\n    {}]\nset added {}\n{}",
                paths.join(" \\\n    "),
                self.language.quote(&added.unwrap_or_default()),
                include_str!("hidden.tcl")
            ),
        }
    }

    /// With `setenv`, unloading would unset a variable that the user had set before.
    fn variables(&self, activation: &Activation) -> String {
        let mut text = String::new();
        // `--rocm auto` must find the same ROCm with this module loaded.
        if activation.vars.contains_key("ROCM_PATH") {
            text += &match self.language {
                Language::Lua => format!(
                    "if os.getenv(\"ROCM_PATH\") then setenv(\"{EARLIER}ROCM_PATH\", os.getenv(\"ROCM_PATH\")) end\n"
                ),
                Language::Tcl => format!(
                    "if {{[info exists ::env(ROCM_PATH)]}} {{setenv {EARLIER}ROCM_PATH $::env(ROCM_PATH)}}\n"
                ),
            };
        }
        for (name, value) in &activation.vars {
            let value = self.language.quote(value);
            text += &match self.language {
                Language::Lua => format!("pushenv(\"{name}\", {value})\n"),
                Language::Tcl => format!("push {name} {value}\n"),
            };
        }
        text
    }

    fn search_paths(&self, activation: &Activation) -> String {
        let mut text = String::new();
        for (name, entries) in &activation.paths {
            // A shell that loads modules always has a PATH.
            if let Some(default) = default_of(name).filter(|_| name != "PATH") {
                text += &self.keep_default(name, default);
            }
            let entries = self.language.quote(&entries.join(":"));
            text += &match self.language {
                Language::Lua if name == LIBRARY_PATH => {
                    format!(
                        "prepend_path{{\"{name}\", {entries}, priority = {LIBRARY_PRIORITY}}}\n"
                    )
                }
                language => language.set(name, &entries, true),
            };
        }
        text
    }

    /// Gives an unset list its default. A mark tells the unloading that the default was added.
    fn keep_default(&self, name: &str, default: &str) -> String {
        let mark = format!("ROCBUILD_DEFAULT_{name}");
        let default = self.language.quote(default);
        match self.language {
            Language::Lua => format!(
                "if not os.getenv(\"{name}\") or os.getenv(\"{mark}\") then\n  \
                 append_path(\"{name}\", {default})\n  pushenv(\"{mark}\", \"1\")\nend\n"
            ),
            Language::Tcl => format!(
                "if {{![info exists ::env({name})] || [info exists ::env({mark})]}} {{\n    \
                 append-path {name} {default}\n    push {mark} 1\n}}\n"
            ),
        }
    }
}
