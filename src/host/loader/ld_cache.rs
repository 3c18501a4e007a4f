//! The libraries that `ldconfig` has listed in `ld.so.cache`.

use crate::host::child;
use std::path::PathBuf;

#[derive(Clone)]
pub struct CachedLibrary {
    pub soname: String,
    /// The level of CPU that the library needs, if it lies in `glibc-hwcaps`.
    pub level: Option<String>,
    pub path: PathBuf,
}

/// A host without `ldconfig` has no cache.
pub fn read() -> Vec<CachedLibrary> {
    let listing = child::output("ldconfig", &child::command("/sbin/ldconfig", ["-p"]));
    listing
        .unwrap_or_default()
        .lines()
        .filter_map(parse)
        .collect()
}

/// Each line is `SONAME (ABI) => PATH`, and the ABI of a 32-bit library has no "64".
fn parse(line: &str) -> Option<CachedLibrary> {
    let (soname, rest) = line.trim().split_once(" (")?;
    let (abi, path) = rest.split_once(") => ")?;
    if !abi.contains("64") {
        return None;
    }
    Some(CachedLibrary {
        soname: soname.into(),
        level: abi.split('"').nth(1).map(String::from),
        path: path.into(),
    })
}
