//! Reads a package's name and version from the name of its archive.

use crate::source::{debian::index::without_repack_suffix, http};
use regex::Regex;

const DEBIAN_FILE: &str =
    r"^([^_]+)_(\d[^_]*?)(?:\.orig(?:-[\w-]+)?\.tar\.\w+|(?:-[^_-]+)?_\w+\.deb)$";
const UPSTREAM_FILE: &str =
    r"^(?:(.*?)[-_])?v?(\d+(?:\.\d+)*(?:[a-z]+\d*)?)(?:\.orig)?\.(?:tar(?:\.\w+)?|t[gbx]z2?|zip)$";

/// A forge names an archive after its tag alone, so for such a URL the package's name comes from
/// the repository.
pub fn guess(url: &str) -> Option<(String, String)> {
    let path = url.split(['?', '#']).next()?;
    let file = http::file_name(url).replace("%2B", "+").replace("%7E", "~");
    if let Some(found) = Regex::new(DEBIAN_FILE).expect("valid").captures(&file) {
        return Some((
            found[1].to_lowercase(),
            without_repack_suffix(&found[2]).to_owned(),
        ));
    }
    let found = Regex::new(UPSTREAM_FILE).expect("valid").captures(&file)?;
    let name_in_file = found.get(1).map_or("", |name| name.as_str());
    let repository = http::forge_repository(path).filter(|_| !path.starts_with("file:"));
    Some((
        repository.unwrap_or(name_in_file).to_lowercase(),
        found[2].to_owned(),
    ))
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_and_versions_are_read_from_urls() {
        for (path, name, version) in [
            (
                "dl/osu-micro-benchmarks-7.5.1.tar.gz",
                "osu-micro-benchmarks",
                "7.5.1",
            ),
            (
                "ROCm/rocPRIM/archive/refs/tags/rocm-6.4.1.tar.gz",
                "rocprim",
                "6.4.1",
            ),
            ("google/glog/archive/v0.7.1.zip?raw=1", "glog", "0.7.1"),
            ("group/tool/-/archive/2.0/tool-2.0.tar.bz2", "tool", "2.0"),
            ("hipify_7.0.2%2Bdfsg.orig.tar.xz", "hipify", "7.0.2"),
            ("pool/fmtlib_11.1.1+ds1.orig.tar.xz", "fmtlib", "11.1.1"),
            (
                "rdma-core_57.0~rc1.orig-docs.tar.gz",
                "rdma-core",
                "57.0~rc1",
            ),
            (
                "libamdhip64-dev_6.4.3-5_amd64.deb",
                "libamdhip64-dev",
                "6.4.3",
            ),
            ("hdf5_1.14rc2.tgz", "hdf5", "1.14rc2"),
        ] {
            let url = format!("https://example.org/{path}");
            assert_eq!(super::guess(&url), Some((name.into(), version.into())));
        }
    }
}
