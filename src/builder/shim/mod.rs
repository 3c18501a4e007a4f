//! Stands between clang and its device tools, to run their work in parallel and to cache it.
//!
//! A build finds launchers in place of those tools. Each starts rocbuild itself, inside the sandbox.

mod cache;
mod device_link;
mod driver;
mod launcher;
mod link_key;
mod queue;
mod slots;
mod tool;
mod workers;

pub use cache::ResultCache;
pub use device_link::handle_call;
pub use launcher::install_launchers;
pub use tool::{ClangTool, variable};
