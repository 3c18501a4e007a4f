//! The compile cache: it runs clang's HIP compiles and device links in parallel, and keeps their
//! results. `--plain-clang` turns all of it off.
//!
//! For a HIP source, clang's driver runs its jobs one after another: a compile for each GPU target,
//! perhaps a link for each, the bundler, and the host's compile. rocbuild takes those jobs over
//! unchanged, so the output has the same bytes:
//!
//! 1. The driver starts a launcher in place of each job (`launcher`). It finds the launchers for its
//!    linker and bundler on `COMPILER_PATH`; a preloaded `posix_spawn` redirects its compiles
//!    (`steps/preload/clang_jobs.c`). A launcher runs `rocbuild clang-tool` inside the sandbox.
//! 2. If only a later job of the same driver reads a job's output, the job is put in that driver's
//!    queue, and the driver is told at once that the job succeeded (`call`, `queue`).
//! 3. The first job that cannot wait runs the queued jobs in parallel (`batch`), within the build's
//!    jobs and memory (`workers`, `slots`). If a queued job fails, this job fails in its place.
//! 4. Each compile and link is first looked up by a digest of the tool, its options and all that it
//!    reads (`options`, `compile_key`). The entry's checksum is checked before it is used (`cache`).
//!
//! Only what is understood is cached. A job with an option that `known_options` lacks runs in clang's
//! own order, and a result is not kept if its job has opened a file that the key lacks (`reads`).

mod batch;
mod cache;
mod call;
mod compile;
mod compile_key;
mod context;
mod depfile;
mod driver;
mod job;
mod known_options;
mod launcher;
mod link;
mod options;
mod queue;
mod reads;
mod slots;
mod tally;
mod tool;
mod tool_digest;
mod workers;

pub use cache::ResultCache;
pub use call::handle_call;
pub use context::variable;
pub use launcher::install_launchers;
pub use tally::Counts;
pub use tool::ClangTool;
