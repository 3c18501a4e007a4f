//! The time, memory and disk that a package's build is expected to take.

use crate::{
    diagnostic::{Hint, event, rocbuild},
    digest::Digest,
    host::memory::Limit,
    plan::{Package, package::Usage},
    root::{Area, Root, state},
};
use anyhow::{Result, bail};
use indicatif::HumanBytes;
use std::path::PathBuf;

/// What was measured last in this root, or else the recipe's hints.
pub fn expected(root: &Root, package: &Package) -> Usage {
    // A damaged measurement is as good as none, and the next build replaces it.
    state::read(&path(root, package))
        .ok()
        .flatten()
        .unwrap_or(package.resources.usage)
}

/// `measured` has a time only if it is of a whole build. Any other attempt may have missed the
/// largest process, so it can only raise the sizes.
pub fn learn(root: &Root, package: &Package, measured: Usage) -> Result<()> {
    let known = expected(root, package);
    let is_whole = measured.seconds.is_some();
    let size = |old: u64, new: u64| {
        if is_whole && new > 0 {
            new
        } else {
            old.max(new)
        }
    };
    let usage = Usage {
        seconds: measured.seconds.or(known.seconds),
        job_bytes: size(known.job_bytes, measured.job_bytes),
        link_bytes: size(known.link_bytes, measured.link_bytes),
    };
    state::write(&path(root, package), &usage)
}

fn path(root: &Root, package: &Package) -> PathBuf {
    let variant = Digest::of_value(&(&package.options, &package.gpu_targets));
    let name = format!("{}-{}.json", package.version, variant.short());
    root.area(Area::Usage).join(&package.name).join(name)
}

/// How many of `wanted` processes of this size fit. The answer is at least one.
pub fn fitting(wanted: usize, bytes: u64, limit: Option<&Limit>) -> usize {
    let room = limit.and_then(|limit| limit.bytes.checked_div(bytes));
    room.map_or(wanted, |room| wanted.min(room as usize)).max(1)
}

/// Fails if the recipe says that one process cannot fit in memory. A measurement that says so gives
/// only a warning, since the package's steps may have changed since it was taken.
pub fn ensure_room(root: &Root, package: &Package, limit: &Limit) -> Result<()> {
    let shortage = |usage: Usage| {
        let sizes = [("link", usage.link_bytes), ("compile", usage.job_bytes)];
        let (what, bytes) = sizes.into_iter().find(|(_, bytes)| *bytes > limit.bytes)?;
        let (needed, limit, by) = (HumanBytes(bytes), HumanBytes(limit.bytes), limit.set_by);
        Some(format!(
            "a single {what} of {package} needs {needed} of memory, and {by} allows {limit}"
        ))
    };
    if let Some(message) = shortage(package.resources.usage) {
        let mut error = diagnostic!("{message}").hint(
            "fewer jobs would not help; build it with more memory, and share it through a cache",
        );
        error
            .hints
            .extend(package.resources.remedy.iter().map(Hint::from));
        bail!(error);
    }
    if let Some(message) = shortage(expected(root, package)) {
        event::warn(format!("going by its last build, {message}"));
    }
    Ok(())
}

pub fn ensure_disk(root: &Root, package: &Package) -> Result<()> {
    let system = rustix::fs::statvfs(root.path())?;
    let free = system.f_bavail.saturating_mul(system.f_frsize);
    // Some network file systems state no size at all.
    if system.f_blocks == 0 || free >= package.resources.disk_bytes {
        return Ok(());
    }
    let (needed, free) = (HumanBytes(package.resources.disk_bytes), HumanBytes(free));
    let mut error =
        diagnostic!("{package} needs {needed} of disk to build, and the root has {free} free")
            .hint(Hint::run(
                "run {}, or name a larger disk with --root",
                rocbuild("gc"),
            ));
    error
        .hints
        .extend(package.resources.remedy.iter().map(Hint::from));
    bail!(error)
}
