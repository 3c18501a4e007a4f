//! Where the host's dynamic loader finds a library.

use super::{LIBRARY_FOLDERS, Machine};
use crate::child;
use std::path::{Path, PathBuf};

/// Looks as `dlopen` does: in `LD_LIBRARY_PATH`, the loader's cache, then the default folders.
pub fn find(machine: &Machine, soname: &str) -> Option<PathBuf> {
    let named = machine.variable("LD_LIBRARY_PATH").into_iter().flat_map(std::env::split_paths);
    let defaults =
        ["/", "/usr"].into_iter().flat_map(|top| LIBRARY_FOLDERS.map(|f| Path::new(top).join(f)));
    let first = |folders: &mut dyn Iterator<Item = PathBuf>| {
        folders.map(|folder| folder.join(soname)).find(|path| path.is_file())
    };
    first(&mut { named }).or_else(|| cached(soname)).or_else(|| first(&mut { defaults }))
}

fn cached(soname: &str) -> Option<PathBuf> {
    let listing = child::output("ldconfig", &child::command("/sbin/ldconfig", ["-p"])).ok()?;
    // Each line is `SONAME (ABI) => PATH`, and the ABI of a 32-bit library has no "64".
    listing.lines().find_map(|line| {
        let (abi, path) =
            line.trim().strip_prefix(soname)?.strip_prefix(" (")?.split_once(") => ")?;
        abi.contains("64").then(|| path.into())
    })
}
