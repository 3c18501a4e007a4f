//! Files of Debian packages, on any host.
//!
//! A recipe names a file by its package, its suite and its digest. The file comes from the first of
//! three places that has it: the archive that this machine's apt uses, Debian's own archive, and
//! Debian's snapshot service, which keeps every file that an archive has ever held.

mod apt;
pub mod index;
mod package_file;
mod pool;
mod service;
mod snapshot;

pub use package_file::{PackageFile, PackageKind};

use super::downloads::Downloads;
use crate::{
    diagnostic::{self, Kind, event},
    host::Machine,
    root::Root,
};
use anyhow::{Context, Result, bail};
use apt::Apt;
use pool::Pool;
use std::path::PathBuf;
use url::Url;

/// Where to look for a package whose suite is not named. A released suite keeps its files longest.
pub const SEARCHED_SUITES: [&str; 4] = ["trixie", "forky", "sid", "bookworm"];

pub struct Debian<'a> {
    pub apt: Apt<'a>,
    pool: Pool,
    snapshots: Url,
}

impl<'a> Debian<'a> {
    pub fn new(root: &'a Root, machine: &'a Machine) -> Result<Self> {
        let address = |variable: &str, default: &str| {
            let given = machine.variable(variable).map(|it| it.to_string_lossy());
            Url::parse(given.as_deref().unwrap_or(default))
                .with_context(|| format!("{variable} is not a URL"))
        };
        Ok(Self {
            apt: Apt::new(root, machine),
            pool: Pool::new(address(
                "ROCBUILD_DEBIAN_ARCHIVE",
                "https://ftp.debian.org/debian",
            )?),
            snapshots: address("ROCBUILD_DEBIAN_SNAPSHOTS", "https://snapshot.debian.org")?,
        })
    }

    /// Adds the file to the download cache.
    pub fn download(&self, downloads: &Downloads, file: &PackageFile) -> Result<PathBuf> {
        let from_apt = || downloads.add_with(file.sha256, |to| self.apt.download(file, to));
        let from_pool = || self.pool.download(downloads, file);
        let from_snapshots = || snapshot::download(downloads, &self.snapshots, file);
        let places: [(&str, &dyn Fn() -> Result<PathBuf>); 3] = [
            ("apt", &from_apt),
            ("Debian's archive", &from_pool),
            ("Debian's snapshot service", &from_snapshots),
        ];
        let mut failures = Vec::new();
        for (place, download) in &places[usize::from(!self.apt.is_set_up())..] {
            match download() {
                Ok(path) => {
                    if !failures.is_empty() {
                        let note = diagnostic!("{} came from {place}", file.package);
                        event::note(note.detail(failures.join("\n")));
                    }
                    return Ok(path);
                }
                Err(error) => failures.push(format!("{place}: {}", diagnostic::brief(&error))),
            }
        }
        bail!(
            diagnostic!(
                "no file of {} with sha256 {} was found",
                file.package,
                file.sha256
            )
            .detail(failures.join("\n"))
            .hint("pass a `--mirror` that has the file, or a `--cache` with the build")
            .hint(
                "if the recipe names upstream's file too, install or lock with `--sources upstream`"
            )
            .kind(Kind::Fetch)
        )
    }
}
