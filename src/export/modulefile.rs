//! Modulefiles for Lmod and Environment Modules.

use crate::environment::generation::Generation;
use std::path::Path;

#[derive(Clone, Copy)]
pub enum Language {
    /// For Lmod
    Lua,
    /// For Environment Modules
    Tcl,
}

impl Language {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Lua => ".lua",
            Self::Tcl => "",
        }
    }

    /// Text for between double quotes.
    pub fn escape(self, text: &str) -> String {
        let escaped = |c: char| match (c, self) {
            ('"' | '\\', _) | ('$' | '[' | ']' | '{' | '}', Self::Tcl) => format!("\\{c}"),
            ('\n' | '\r', _) => c.escape_default().to_string(),
            _ => c.into(),
        };
        text.chars().map(escaped).collect()
    }

    fn quote(self, text: &str) -> String {
        format!("\"{}\"", self.escape(text))
    }

    /// A line that sets a variable to the expression `value`, or puts that in front of it.
    pub fn set(self, name: &str, value: &str, is_path: bool) -> String {
        match (self, is_path) {
            (Self::Lua, false) => format!("setenv(\"{name}\", {value})\n"),
            (Self::Lua, true) => format!("prepend_path(\"{name}\", {value})\n"),
            (Self::Tcl, false) => format!("setenv {name} {value}\n"),
            (Self::Tcl, true) => format!("prepend-path {name} {value}\n"),
        }
    }
}

/// One version for each GPU type. Module tools give `:` and `+` meanings of their own.
pub fn default_name(generation: &Generation) -> String {
    let plain = |target: &str| {
        let features = target.split(':').map(|part| match part.strip_suffix('-') {
            Some(feature) => format!("no{feature}"),
            None => part.trim_end_matches('+').to_owned(),
        });
        features.collect::<Vec<_>>().join("_")
    };
    let version = generation
        .gpu_targets()
        .into_iter()
        .map(plain)
        .collect::<Vec<_>>()
        .join("-");
    format!("rocm/{}", if version.is_empty() { "any" } else { &version })
}

/// `default_name` with the requested packages' versions, which tells two releases apart.
pub fn versioned_name(generation: &Generation) -> String {
    const MOST_NAMED: usize = 3;
    let mut name = default_name(generation);
    let members = generation.packages.iter();
    let requested = members.filter(|(package, _)| generation.requested.contains(*package));
    for (package, member) in requested.take(MOST_NAMED) {
        name += &format!("-{package}-{}", member.version).replace('+', "_");
    }
    name
}

pub fn render(language: Language, name: &str, generation: &Generation, prefix: &Path) -> String {
    let about = language.quote(&generation.summary());
    // The module conflicts with its own group, since the paths of two loaded versions would mix.
    let group = name.rsplit_once('/').map_or(name, |(group, _)| group);
    let mut text = match language {
        Language::Lua => format!("help({about})\nwhatis({about})\n\n"),
        Language::Tcl => format!(
            "#%Module1.0\nproc ModulesHelp {{}} {{\n    puts stderr {about}\n}}\nmodule-whatis {about}\nconflict {group}\n\n"
        ),
    };
    let activation = generation.activation(prefix, prefix);
    for (name, value) in &activation.vars {
        text += &language.set(name, &language.quote(value), false);
    }
    for (name, entries) in &activation.paths {
        text += &language.set(name, &language.quote(&entries.join(":")), true);
    }
    text
}
