//! Makes a modulefile for an environment.

use super::{faulty, state::State};
use crate::{
    diagnostic::event,
    export::modulefile::{self, Language},
    files,
};
use anyhow::Result;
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
    let (environment, generation) = faulty::open_environment(state, options.prefix.as_deref())?;
    let of_environment = state
        .environment_name()
        .filter(|_| options.prefix.is_none());
    let given = options
        .name
        .clone()
        .or(of_environment.map(|name| format!("rocm/{name}")));
    let versioned_name = given
        .is_none()
        .then(|| modulefile::versioned_name(&generation));
    let name = given.unwrap_or_else(|| modulefile::default_name(&generation));
    let text = modulefile::render(options.language, &name, &generation, &environment.prefix);
    let Some(folder) = &options.out else {
        return Ok(Report {
            name,
            versioned_name,
            result: Made::Text(text),
        });
    };
    let path_of = |name: &str| folder.join(format!("{name}{}", options.language.extension()));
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
                .hint("delete it; two releases need a --prefix each"),
            );
        }
    }
    Ok(())
}
