//! Makes a modulefile for an environment.

use super::context::Context;
use crate::{
    export::modulefile::{self, Language},
    files,
};
use anyhow::Result;
use serde::Serialize;
use std::path::PathBuf;

pub struct Options {
    pub prefix: Option<PathBuf>,
    pub language: Language,
    pub name: Option<String>,
    /// A folder of MODULEPATH to write the file under.
    pub out: Option<PathBuf>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Report {
    Text { name: String, text: String },
    Written { name: String, path: PathBuf },
}

pub fn run(context: &Context, options: Options) -> Result<Report> {
    let environment = context.environment(options.prefix.as_deref())?;
    let generation = environment.open()?.generation;
    let name = options
        .name
        .unwrap_or_else(|| modulefile::default_name(&generation));
    let text = modulefile::render(options.language, &name, &generation, &environment.prefix);
    let Some(folder) = options.out else {
        return Ok(Report::Text { name, text });
    };
    let path = folder.join(format!("{name}{}", options.language.extension()));
    files::write_atomically(&path, text)?;
    Ok(Report::Written { name, path })
}
