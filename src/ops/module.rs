//! Makes a modulefile for an environment.

use super::{faulty, state::State};
use crate::{
    diagnostic::event,
    environment::{frozen::split_generation, libraries::Libraries},
    export::modulefile::{self, Language, Modulefile},
    files,
    host::loader::{Loader, Search},
};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::path::{Path, PathBuf};

pub struct Options {
    pub prefix: Option<PathBuf>,
    pub language: Language,
    pub name: Option<String>,
    /// A folder of MODULEPATH to write the file under.
    pub out: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Report {
    pub name: String,
    /// With `--out` and no name given, the file is written under this one too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub versioned_name: Option<String>,
    #[serde(flatten)]
    pub result: Made,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Made {
    Text(String),
    Path(PathBuf),
}

pub fn run(state: &State, options: &Options) -> Result<Report> {
    let (prefix, number) = match &options.prefix {
        Some(path) => split_generation(path),
        None => (None, None),
    };
    let of_environment = state.environment_name().filter(|_| prefix.is_none());
    let mut environment = state.environment(prefix.as_deref())?;
    if let Some(number) = number {
        environment = environment.freeze(number, state.store()?)?;
    }
    let (environment, generation) = faulty::open_environment(state, Some(&environment.prefix))?;
    let of_environment = of_environment.map(|name| format!("rocm/{name}"));
    let (name, versioned_name) = match (&options.name, generation.frozen_from, of_environment) {
        (Some(name), ..) => (name.clone(), None),
        (None, Some(number), name) => {
            let name = name.unwrap_or_else(|| modulefile::versioned_name(&generation));
            (format!("{name}-gen{number}"), None)
        }
        (None, None, Some(name)) => (name, None),
        (None, None, None) => (
            modulefile::default_name(&generation),
            Some(modulefile::versioned_name(&generation)),
        ),
    };
    let search = Search::new(&state.machine, Loader::of_host());
    let text = Modulefile {
        language: options.language,
        name: &name,
        generation: &generation,
        prefix: &environment.prefix,
        libraries: &Libraries::of(&environment.prefix, &search),
    }
    .render();
    let Some(folder) = &options.out else {
        return Ok(Report {
            name,
            versioned_name,
            result: Made::Text(text),
        });
    };
    let path_of = |name: &str| folder.join(format!("{name}{}", options.language.extension()));
    for name in versioned_name.iter().chain([&name]) {
        ensure_no_generation_moves(&path_of(name), &text)?;
    }
    files::write_atomically(&path_of(&name), &text)?;
    if let Some(versioned) = &versioned_name {
        files::write_atomically(&path_of(versioned), &text)?;
        warn_of_outdated(
            &path_of(versioned),
            &text,
            &options
                .language
                .escape(&environment.prefix.join("bin").to_string_lossy()),
        )?;
        event::status(format!(
            "{name} now means {versioned}, which keeps its own name too"
        ));
    }
    Ok(Report {
        result: Made::Path(path_of(&name)),
        name,
        versioned_name,
    })
}

fn ensure_no_generation_moves(path: &Path, text: &str) -> Result<()> {
    let old = std::fs::read_to_string(path).unwrap_or_default();
    if let Some(prefix) = modulefile::frozen_prefix(&old) {
        ensure!(
            modulefile::frozen_prefix(text) == Some(prefix),
            diagnostic!(
                "{} is the module of {prefix}, and never moves",
                path.display()
            )
            .hint("give this module another --name, or delete that file")
        );
    }
    Ok(())
}

/// A prefix holds one release at a time, so an older module for it now loads this one.
fn warn_of_outdated(written: &Path, text: &str, programs: &str) -> Result<()> {
    for path in files::children(written.parent().unwrap_or(written))? {
        let is_outdated = |other: String| other != text && other.contains(&format!("\"{programs}"));
        let is_lua = |path: &Path| path.extension().is_some_and(|end| end == "lua");
        if is_lua(&path) == is_lua(written) && std::fs::read_to_string(&path).is_ok_and(is_outdated)
        {
            event::warn(
                diagnostic!(
                    "{} leads to the same prefix, and describes what that no longer holds",
                    path.display()
                )
                .hint("delete it; two releases need a --prefix each, or modules of their generations: --prefix PREFIX@N"),
            );
        }
    }
    Ok(())
}
