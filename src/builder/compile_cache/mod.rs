//! The compile cache: it keeps the results of clang's compiles, device links and small bundles, and of
//! a recipe's pure tools. It also runs the passes over a HIP source in parallel. `--plain-clang` turns
//! all of it off.
//!
//! rocbuild takes the jobs of clang's driver over unchanged, so the output has the same bytes:
//!
//! 1. A launcher starts in place of each job (`launcher`), and runs `rocbuild clang-tool` inside the
//!    sandbox. The driver finds the launchers for its device linker and bundler on `COMPILER_PATH`. A
//!    preloaded library redirects its compiles, and the pure tools (`steps/preload/`).
//! 2. For a HIP source the driver has several jobs: a compile for each GPU target, perhaps a link for
//!    each, the bundler, and the host's compile. If only a later job reads a job's output, the job is
//!    put in that driver's queue, and the driver is told at once that it succeeded (`call`, `queue`).
//! 3. The first job that cannot wait runs the queued jobs in parallel (`batch`), within the build's
//!    jobs and memory (`workers`, `slots`). If a queued job fails, this job fails in its place.
//!
//! Every kind of job is keyed in the same two steps (`cached_job`). Its *command* is a digest of the
//! program and its arguments. While the job runs, a library lists each path that it looks at, found
//! or not (`watch`). That list, its *inputs*, is kept under the command, and the result is kept under
//! a digest of what is at those paths (`inputs`). A later job with the same command looks at the paths
//! again, and so needs no preprocessor. A new header that hides an old one is noticed, since its path
//! is listed as one where nothing was.
//!
//! Only what is understood is cached. A job with an option that `known_options` lacks runs in clang's
//! own order, and no result is kept of a job that did what a list of paths cannot tell.

mod batch;
mod bundle;
mod cache;
mod cached_job;
mod call;
mod compile;
mod configure_check;
mod context;
mod driver;
mod file_digest;
mod inputs;
mod job;
mod known_options;
mod launcher;
mod options;
mod pure_tool;
mod queue;
pub mod shared;
mod slots;
mod tally;
mod tool;
mod watch;
mod workers;

pub use cache::ResultCache;
pub use call::handle_call;
pub use context::variable;
pub use job::JobFailed;
pub use launcher::install_launchers;
pub use tally::Counts;
pub use tool::ClangTool;
