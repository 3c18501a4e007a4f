//! What this machine has.

pub mod child;
mod fingerprint;
pub mod gpu;
pub mod linked_folders;
pub mod loader;
mod machine;
pub mod memory;
pub mod network;
pub mod own_environments;
pub mod packages;
pub mod processes;
pub mod rocm;
pub mod threads;

pub use fingerprint::{fingerprint, fingerprint_other_files};
pub use machine::Machine;
pub use memory::MEMORY_PER_JOB;

/// Where a prefix may keep its libraries.
pub const LIBRARY_FOLDERS: [&str; 3] = ["lib", "lib64", "lib/x86_64-linux-gnu"];
