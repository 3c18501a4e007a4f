//! Git commits, whole or one folder at a time. The download cache keeps each as an archive of its
//! tree, and as a pack of its objects: git checks a pack against the commit's id, so a mirror need
//! not be trusted.

mod cache;
pub(super) mod command;
mod reference;
mod snapshot;

pub use cache::{add_held, archive, open, pack_path, store, tree_hash};
pub use reference::resolve_commit;
pub use snapshot::{SUBMODULE_MODE, Snapshot};
