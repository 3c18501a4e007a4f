//! Recognises what rocbuild's own environments and modules add to a shell.

use crate::files;
use std::path::Path;

/// The generations of the prefix `NAME` are in the folder `.NAME.rocbuild` beside it.
pub const HOME_SUFFIX: &str = ".rocbuild";

/// A list to which each of rocbuild's modules adds its name.
pub const OWN_MODULES: &str = "ROCBUILD_MODULES";

/// rocbuild's modules keep a variable's earlier value under this prefix and the variable's name.
pub const EARLIER: &str = "ROCBUILD_EARLIER_";

/// Whether the path leads into a generation, by any links.
pub fn is_in_generation(path: &Path) -> bool {
    files::resolve(path).ancestors().any(|tree| {
        let home = files::name_of(tree.parent().unwrap_or(tree));
        let is_home = home.starts_with('.') && home.ends_with(HOME_SUFFIX);
        is_home && files::name_of(tree).parse::<u32>().is_ok()
    })
}
