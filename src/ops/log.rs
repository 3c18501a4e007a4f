//! Finds a package's latest build log.

use super::state::State;
use crate::{
    builder::log,
    diagnostic::{Hint, rocbuild},
    plan::request::Spec,
    text,
};
use anyhow::{Result, bail, ensure};
use serde::{Serialize, Serializer, ser::Error};
use std::{
    fmt,
    io::{BufRead, BufReader, Read},
    path::PathBuf,
};

const PIECE: u64 = 1 << 20;

pub struct Options {
    pub package: Spec,
    /// Whether to leave the log unread.
    pub path_only: bool,
}

#[derive(Serialize)]
pub struct Report {
    pub path: PathBuf,
    pub text: Option<LogText>,
}

/// A log's text, which is read only while it is written out, since it may be very long.
pub struct LogText(PathBuf);

impl LogText {
    pub fn open(&self) -> Result<fs_err::File> {
        Ok(fs_err::File::open(&self.0)?)
    }
}

impl Serialize for LogText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let file = self.open().map_err(S::Error::custom)?;
        serializer.collect_str(&fmt::from_fn(|f| {
            let mut reader = BufReader::new(&file);
            let mut piece = Vec::new();
            // Serde cannot take an error from here, so one ends the text.
            while reader
                .by_ref()
                .take(PIECE)
                .read_until(b'\n', &mut piece)
                .is_ok_and(|count| count > 0)
            {
                f.write_str(&text::without_passwords(&String::from_utf8_lossy(&piece)))?;
                piece.clear();
            }
            Ok(())
        }))
    }
}

pub fn run(state: &State, options: &Options) -> Result<Report> {
    let Spec { name, version } = &options.package;
    let Some(path) = log::latest(state.root()?, name, version.as_ref())? else {
        let catalog = state.catalog()?;
        ensure!(catalog.has(name), catalog.unknown(name));
        // Installing it again would build nothing.
        let has_no_log = log::latest(state.root()?, name, None)?.is_none();
        ensure!(
            !has_no_log || state.store()?.history(name)?.is_none(),
            diagnostic!(
                "this root has no log of {name}: it came from a cache, or `gc` deleted the log"
            )
            .hint(Hint::run(
                "{} says how it was built",
                rocbuild("provenance").argument(name)
            ))
        );
        bail!(
            diagnostic!("this root has no such log of {name}").hint(Hint::run(
                "{} builds it",
                rocbuild("install").argument(name)
            ))
        );
    };
    let text = (!options.path_only).then(|| LogText(path.clone()));
    Ok(Report { path, text })
}
