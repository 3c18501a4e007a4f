//! Each package's last failed build, kept for `shell`.

use crate::{
    files,
    plan::Package,
    root::{Area, Root, lock::Lock},
};
use anyhow::Result;
use std::path::{Path, PathBuf};

fn folder(root: &Root, package: &Package) -> PathBuf {
    root.area(Area::Failed).join(&package.name)
}

fn lock_path(root: &Root, package: &Package) -> PathBuf {
    root.area(Area::Locks)
        .join(format!("failed-{}", package.name))
}

/// The kept build's folder, which stays as it is until the lock is dropped.
pub fn visit(root: &Root, package: &Package) -> Result<(PathBuf, Lock)> {
    Ok((
        folder(root, package),
        Lock::shared(&lock_path(root, package), "another build")?,
    ))
}

/// Deletes the kept build and moves `new` to its place, unless someone is visiting it.
pub fn replace(root: &Root, package: &Package, new: Option<&Path>) -> Result<()> {
    let kept = folder(root, package);
    if (new.is_some() || kept.exists())
        && let Some(_alone) = Lock::try_exclusive(&lock_path(root, package))?
    {
        files::remove(&kept)?;
        files::create_parent(&kept)?;
        if let Some(new) = new {
            fs_err::rename(new, &kept)?;
        }
    }
    Ok(())
}
