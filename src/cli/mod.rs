//! The command line: one file a verb.

mod audit;
mod bump;
mod cache;
mod completions;
mod confine;
mod develop;
mod doctor;
mod env;
mod export;
mod fetch;
mod gc;
mod graph;
mod install;
mod lint;
mod list;
mod lock;
mod log;
mod man;
mod matrix;
mod mirror;
mod module;
mod new;
mod options;
mod output;
mod pack;
mod path;
mod plan;
mod provenance;
mod reproduce;
mod rollback;
mod run;
mod sbom;
mod schema;
mod session;
mod shell;
mod show;
mod slurm_job;
mod terminal;
mod uninstall;
mod values;
mod verify;

use crate::event;
use anyhow::Result;
use clap::{Args, FromArgMatches, Subcommand};
use options::Globals;
use session::Session;
use std::process::ExitCode;

#[derive(Subcommand)]
enum Verb {
    /// Build what is missing, and put packages and their run dependencies in an environment
    Install(install::Args),
    /// Say what `install` would do, and why
    Plan(plan::Args),
    /// Download and verify the sources and the toolchain that a plan needs
    Fetch(fetch::Args),
    /// Take packages out of an environment
    Uninstall(uninstall::Args),
    /// Switch an environment to an earlier generation
    Rollback(rollback::Args),
    /// Delete what no environment needs
    Gc(gc::Args),
    /// Print shell commands that put an environment to use
    Env(env::Args),
    /// Run a command with an environment's variables
    Run(run::Args),
    /// Print or write a modulefile that puts an environment to use
    Module(module::Args),
    /// Write rpm, EasyBuild or Guix recipes for a package and what it needs
    Export(export::Args),
    /// Print the store folder that holds a package's files
    Path(path::Args),
    /// List recipes, profiles, installed packages or generations
    List(list::Args),
    /// Describe a package as it would be built
    Show(show::Args),
    /// Draw the dependency graph
    Graph(graph::Args),
    /// Print a package's latest build log
    Log(log::Args),
    /// Check this machine's GPUs, memory, sandbox and tools
    Doctor,
    /// Write the plan's versions, options and digests to rocbuild.lock
    Lock(lock::Args),
    /// Build packages again in other surroundings, and compare the bytes
    Reproduce(reproduce::Args),
    /// Make a signing key, or push to a binary cache
    #[command(subcommand)]
    Cache(cache::Args),
    /// Gather all that a plan downloads
    #[command(subcommand)]
    Mirror(mirror::Args),
    /// Pack an environment as a tarball or an OCI image
    Pack(pack::Args),
    /// Print a bill of materials as SPDX JSON
    Sbom(sbom::Args),
    /// Print how a package's output was made
    Provenance(provenance::Args),
    /// Rehash the store and the environments
    Verify(verify::Args),
    /// Say whether a ROCm library or program will work here, without running it
    Audit(audit::Args),
    /// Look for mistakes in recipes and profiles
    Lint(lint::Args),
    /// Start a recipe from the URL of a source archive
    New(new::Args),
    /// Add a version to a recipe, with its digests
    Bump(bump::Args),
    /// Open a shell in a package's build sandbox
    Shell(shell::Args),
    /// Build a local checkout incrementally, and put it in an environment
    Develop(develop::Args),
    /// Print the JSON Schema of recipes or profiles, for editors
    Schema(schema::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Print the manual page
    Man(man::Args),
    /// Build one package of a plan that `install --slurm` submitted
    #[command(hide = true)]
    SlurmJob(slurm_job::Args),
    /// Run one step of a build on a host without namespaces
    #[command(hide = true)]
    Confine(confine::Args),
}

impl Verb {
    fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Install(args) => install::run(session, args),
            Self::Plan(args) => plan::run(session, args),
            Self::Fetch(args) => fetch::run(session, args),
            Self::Uninstall(args) => uninstall::run(session, args),
            Self::Rollback(args) => rollback::run(session, args),
            Self::Gc(args) => gc::run(session, args),
            Self::Env(args) => env::run(session, args),
            Self::Run(args) => run::run(session, args),
            Self::Module(args) => module::run(session, args),
            Self::Export(args) => export::run(session, args),
            Self::Path(args) => path::run(session, args),
            Self::List(args) => list::run(session, args),
            Self::Show(args) => show::run(session, args),
            Self::Graph(args) => graph::run(session, args),
            Self::Log(args) => log::run(session, args),
            Self::Doctor => doctor::run(session),
            Self::Lock(args) => lock::run(session, args),
            Self::Reproduce(args) => reproduce::run(session, args),
            Self::Cache(args) => cache::run(session, args),
            Self::Mirror(args) => mirror::run(session, args),
            Self::Pack(args) => pack::run(session, args),
            Self::Sbom(args) => sbom::run(session, args),
            Self::Provenance(args) => provenance::run(session, args),
            Self::Verify(args) => verify::run(session, args),
            Self::Audit(args) => audit::run(session, args),
            Self::Lint(args) => lint::run(session, args),
            Self::New(args) => new::run(session, args),
            Self::Bump(args) => bump::run(session, args),
            Self::Shell(args) => shell::run(session, args),
            Self::Develop(args) => develop::run(session, args),
            Self::Schema(args) => schema::run(args),
            Self::Completions(args) => completions::run(args),
            Self::Man(args) => man::run(args),
            Self::SlurmJob(args) => slurm_job::run(session, args),
            Self::Confine(args) => confine::run(args),
        }
    }
}

/// Each level gets its own copy of the global options: with clap's `global`, a repeatable one
/// given after the verb would drop those given before it.
fn command() -> clap::Command {
    fn with_globals(command: clap::Command) -> clap::Command {
        Globals::augment_args(command).mut_subcommands(with_globals)
    }
    with_globals(Verb::augment_subcommands(clap::Command::new("rocbuild")))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .version(env!("CARGO_PKG_VERSION"))
        .after_help("Exit status: 0 done, 1 failed, 2 bad usage. Data goes to stdout, progress and errors to stderr.")
        .args_override_self(true)
        .subcommand_required(true)
        .arg_required_else_help(true)
}

fn parse() -> Result<(Globals, Verb), clap::Error> {
    let matches = command().try_get_matches()?;
    let (mut globals, mut level) = (Globals::from_arg_matches(&matches)?, &matches);
    while let Some((_, next)) = level.subcommand() {
        (globals, level) = (globals.then(Globals::from_arg_matches(next)?), next);
    }
    let verb = Verb::from_arg_matches(&matches)?;
    globals.locked |= globals.lock_file.is_some() && !matches!(verb, Verb::Lock(_));
    Ok((globals, verb))
}

/// Runs the `rocbuild` command with the process's arguments.
pub fn main() -> ExitCode {
    event::set_reporter(terminal::Terminal::default());
    let (globals, verb) = parse().unwrap_or_else(|error| error.exit());
    match verb.run(&Session::new(globals)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => match error.downcast_ref() {
            Some(Exit(code)) => ExitCode::from(*code),
            None => {
                event::error(&error);
                ExitCode::FAILURE
            }
        },
    }
}

/// Ends the process with this status and no message.
#[derive(Debug)]
struct Exit(u8);

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "exit status {}", self.0)
    }
}
