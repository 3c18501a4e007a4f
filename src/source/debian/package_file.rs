//! How a recipe names a file of a Debian package.

use crate::digest::Digest;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum PackageKind {
    /// The `.orig` archives.
    Source,
    /// A `.deb`.
    Binary,
}

pub struct PackageFile<'a> {
    pub package: &'a str,
    pub kind: PackageKind,
    pub suite: &'a str,
    /// Upstream's version, by which the file is found once its suite has dropped it.
    pub version: &'a str,
    pub sha256: Digest,
}
