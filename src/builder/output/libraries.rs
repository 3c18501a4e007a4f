//! Where an output's libraries may come from.

use crate::{
    builder::sandbox::{layout::Layout, prefixes},
    files,
    host::LIBRARY_FOLDERS,
    plan::Package,
};
use std::path::{Path, PathBuf};

/// What every Linux host with glibc has.
const SYSTEM: &str = "ld-linux-x86-64.so.2 ld-linux-aarch64.so.1 libc.so.6 libm.so.6 libmvec.so.1 \
    libdl.so.2 libpthread.so.0 librt.so.1 libutil.so.1 libresolv.so.2 libanl.so.1 libgcc_s.so.1 libstdc++.so.6";

/// The libraries in reach of one output once it is installed.
pub struct Libraries<'a> {
    pub layout: &'a Layout,
    /// The real folders of the output and of the packages that it may load.
    pub trees: Vec<&'a Path>,
    /// The package itself and the packages that it may load.
    pub packages: Vec<&'a Package>,
    /// With the host's toolchain, an output may load any library of the host.
    pub host_toolchain: bool,
}

impl Libraries<'_> {
    /// The folders that a run path names, for a file at `name` in the prefix.
    pub fn expand(&self, name: &Path, run_path: &str) -> Vec<PathBuf> {
        let origin = self
            .layout
            .prefix
            .join(name.parent().unwrap_or(Path::new("")));
        let origin = origin.display().to_string();
        let expand = |entry: &str| {
            entry
                .replace("${ORIGIN}", &origin)
                .replace("$ORIGIN", &origin)
        };
        let entries = run_path
            .split(':')
            .map(|entry| PathBuf::from(expand(entry)));
        entries
            .filter(|path| path.is_absolute())
            .map(|path| files::normalize(&path))
            .collect()
    }

    /// Whether a run path may name this folder outside the prefix.
    pub fn is_external(&self, folder: &Path) -> bool {
        let externals = self
            .packages
            .iter()
            .filter_map(|package| package.external.as_ref());
        externals
            .flat_map(|external| external.folders())
            .any(|top| folder.starts_with(top))
            || self.host_toolchain && folder.starts_with("/usr")
    }

    pub fn is_in(&self, folder: &Path, soname: &str) -> bool {
        match folder.strip_prefix(&self.layout.prefix) {
            Ok(inner) => self
                .trees
                .iter()
                .any(|tree| tree.join(inner).join(soname).symlink_metadata().is_ok()),
            Err(_) => self.is_external(folder) && folder.join(soname).exists(),
        }
    }

    /// The folders where the packages' libraries usually are.
    pub fn usual_folders(&self) -> Vec<PathBuf> {
        let mut folders = prefixes::library_folders(
            self.layout,
            &prefixes::of(self.layout, self.packages.iter().copied()),
        );
        folders.push(self.layout.prefix.join("lib64"));
        folders
    }

    /// Whether the library may be left to the host's loader.
    pub fn comes_from_host(&self, soname: &str) -> bool {
        let declared = self.packages.iter().flat_map(|package| {
            let of_external = package
                .external
                .iter()
                .flat_map(|external| &external.libraries);
            of_external.chain(&package.checks.host_libraries)
        });
        let on_host = || {
            let tops = ["/", "/usr", "/usr/local"].map(Path::new);
            tops.iter().any(|top| {
                LIBRARY_FOLDERS
                    .iter()
                    .any(|f| top.join(f).join(soname).exists())
            })
        };
        SYSTEM
            .split_whitespace()
            .chain(declared.map(String::as_str))
            .any(|name| name == soname)
            || self.host_toolchain && on_host()
    }
}
