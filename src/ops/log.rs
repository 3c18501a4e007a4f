//! Finds a package's latest build log.

use super::context::Context;
use crate::{builder::log, plan::request::Spec};
use anyhow::{Result, bail, ensure};
use serde::Serialize;
use std::path::PathBuf;

pub struct Options {
    pub package: Spec,
    /// Whether to leave the log unread.
    pub path_only: bool,
}

#[derive(Serialize)]
pub struct Report {
    pub path: PathBuf,
    pub text: Option<String>,
}

pub fn run(context: &Context, options: &Options) -> Result<Report> {
    let Spec { name, version } = &options.package;
    let Some(path) = log::latest(context.root()?, name, version.as_ref())? else {
        let catalog = context.catalog()?;
        ensure!(catalog.has(name), catalog.unknown(name));
        bail!(
            diagnostic!("this root has no such log of {name}")
                .hint(format!("`rocbuild install {name}` builds it"))
        );
    };
    let mut text = None;
    if !options.path_only {
        text = Some(String::from_utf8_lossy(&fs_err::read(&path)?).into_owned());
    }
    Ok(Report { path, text })
}
