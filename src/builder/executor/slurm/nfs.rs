//! Working on a root that other machines change.

use crate::root::{Area, Root};

/// NFS remembers for a while that a file was missing; opening its folder makes it ask again.
pub fn see_other_nodes_work(root: &Root) {
    for area in [Area::Records, Area::Store, Area::Downloads, Area::Slurm] {
        let _ = std::fs::File::open(root.area(area));
    }
}
