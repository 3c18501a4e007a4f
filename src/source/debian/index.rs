//! What Debian's indexes and file names say about a package's files.

use crate::{digest::Digest, host::packages, source::http};
use std::fmt;

pub use packages::without_repack_suffix;

/// An `.orig` archive or a `.deb`.
#[derive(Clone)]
pub struct IndexedFile {
    pub name: String,
    /// Where it is, from the top of the archive.
    pub path: String,
    pub sha256: Digest,
    /// Debian's version of the package, such as `1:7.0.2+dfsg-1`.
    pub package_version: String,
    pub homepage: Option<String>,
}

impl IndexedFile {
    pub fn upstream_version(&self) -> &str {
        packages::upstream_version(&self.package_version)
    }

    /// Whether it is a further archive of a source package, as in `a_1.0.orig-docs.tar.gz`.
    pub fn is_component(&self) -> bool {
        self.name.contains(".orig-")
    }
}

impl fmt::Display for IndexedFile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, sha256 {}", self.name, self.sha256)
    }
}

/// Whether a file of a source package is one of upstream's archives.
pub fn is_upstream_archive(name: &str) -> bool {
    name.contains(".tar") && !name.contains(".debian.tar") && !name.ends_with(".asc")
}

/// The files in records of a `Sources` or `Packages` index, without Debian's own additions.
pub fn parse(records: &str) -> Vec<IndexedFile> {
    let mut files = Vec::new();
    for record in records.split("\n\n") {
        let field = |name: &str| {
            let mut lines = record.lines();
            lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
        };
        let mut entries = Vec::new();
        if let (Some(digest), Some(path)) = (field("SHA256"), field("Filename")) {
            entries.push((digest, path.to_owned()));
        }
        // Of the lists of `DIGEST SIZE NAME`, only that of SHA-256 has digests that parse.
        for line in record.lines().filter(|line| line.starts_with(' ')) {
            if let [digest, _size, name] = line.split_whitespace().collect::<Vec<_>>()[..]
                && is_upstream_archive(name)
                && let Some(folder) = field("Directory")
            {
                entries.push((digest, format!("{folder}/{name}")));
            }
        }
        for (digest, path) in entries {
            if let (Ok(sha256), Some(version)) = (digest.parse(), field("Version")) {
                files.push(IndexedFile {
                    name: http::file_name(&path).to_owned(),
                    path,
                    sha256,
                    package_version: version.to_owned(),
                    homepage: field("Homepage").map(String::from),
                });
            }
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_upstreams_archives_are_listed_with_upstreams_version() {
        let [a, b] = ["a", "b"].map(|digit| digit.repeat(64));
        let records = format!(
            "Package: x\nVersion: 1:7.0-rc1+dfsg-2\nDirectory: pool/x\nFiles:\n {} 1 x_7.orig.tar.xz\nChecksums-Sha256:\n \
             {a} 1 x_7.orig.tar.xz\n {b} 1 x_7.orig.tar.xz.asc\n {b} 1 x_7-2.debian.tar.xz\n {b} 1 x_7-2.dsc\n\n\
             Package: y\nVersion: 2.0\nFilename: pool/y_2.0_all.deb\nSHA256: {b}\n",
            "c".repeat(32)
        );
        let files = parse(&records);
        let paths = Vec::from_iter(files.iter().map(|file| &*file.path));
        assert_eq!(paths, ["pool/x/x_7.orig.tar.xz", "pool/y_2.0_all.deb"]);
        let listed: Vec<_> = files
            .iter()
            .map(|file| (file.to_string(), file.upstream_version()))
            .collect();
        assert_eq!(
            listed,
            [
                (format!("x_7.orig.tar.xz, sha256 {a}"), "7.0-rc1"),
                (format!("y_2.0_all.deb, sha256 {b}"), "2.0")
            ]
        );
    }
}
