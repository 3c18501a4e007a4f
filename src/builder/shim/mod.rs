//! Stands between clang and the jobs that it runs for HIP, to run them in parallel and to cache them.
//!
//! Clang finds launchers in place of its tools, and a preloaded library sends its compiles to
//! another. Each starts rocbuild itself, inside the sandbox.

mod batch;
mod cache;
mod call;
mod compile;
mod compile_key;
mod depfile;
mod driver;
mod job;
mod launcher;
mod link;
mod link_key;
mod queue;
mod settings;
mod slots;
mod tally;
mod tool;
mod tool_digest;
mod workers;

pub use cache::ResultCache;
pub use call::handle_call;
pub use launcher::install_launchers;
pub use settings::variable;
pub use tally::Counts;
pub use tool::ClangTool;
