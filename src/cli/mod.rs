//! The command line: one file a verb, with its arguments and how its report is shown. Only this
//! folder knows clap or prints.

mod audit;
mod bump;
mod cache;
mod clang_tool;
mod completions;
mod confine;
mod develop;
mod diff;
mod doctor;
mod each;
mod env;
mod export;
mod fetch;
mod gc;
mod graph;
mod help;
mod install;
mod invocation;
mod lint;
mod list;
mod lock;
mod log;
mod man;
mod mirror;
mod module;
mod new;
mod options;
mod output;
mod pack;
mod path;
mod plan;
mod provenance;
mod relevance;
mod reproduce;
mod request;
mod rollback;
mod run;
mod sbom;
mod schema;
mod second_build;
mod shell;
mod show;
mod slurm_job;
mod sync;
mod terminal;
mod test;
mod uninstall;
mod values;
mod verify;

use crate::{
    config::Settings,
    diagnostic::{Diagnostic, Kind, event},
    gpu::GpuChoice,
    ops::{Inputs, State},
    text::secrets,
};
use anyhow::Result;
use clap::{Args, FromArgMatches, Subcommand};
use invocation::Invocation;
use options::Globals;
use output::{Exit, Output};
use std::process::ExitCode;

#[derive(Subcommand)]
enum Verb {
    /// Build what is missing, and put packages and their run dependencies in an environment
    Install(install::Args),
    /// Make the project's environments hold exactly what rocbuild.toml and its locks say
    Sync(sync::Args),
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
    /// List recipes, profiles, installed packages, generations or environments
    List(list::Args),
    /// Describe a package as it would be built, or print its recipe
    Show(show::Args),
    /// Say what differs between two locks, environments or generations
    Diff(diff::Args),
    /// Draw the dependency graph
    Graph(graph::Args),
    /// Print a package's latest build log
    Log(log::Args),
    /// Check this machine's GPUs, memory, sandbox, tools and network
    Doctor(doctor::Args),
    /// Run the installed packages' tests on this machine's GPUs
    Test(test::Args),
    /// Write the plan's versions, options and recipes to rocbuild.lock, or renew it
    Lock(lock::Args),
    /// Build packages again in other surroundings, and compare the bytes
    Reproduce(reproduce::Args),
    /// Make a signing key, or push to or prune a binary cache
    #[command(subcommand)]
    Cache(cache::Args),
    /// Gather all that a plan downloads
    #[command(subcommand)]
    Mirror(mirror::Args),
    /// Pack an environment as a tarball, an OCI image or a wheel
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
    /// Start a recipe from an archive, a checkout or a Debian source package
    New(new::Args),
    /// Add a version to a recipe, with its digests
    Bump(bump::Args),
    /// Open a shell in a package's build sandbox
    Shell(shell::Args),
    /// Build a local checkout incrementally, and put it in an environment
    Develop(develop::Args),
    /// Print the JSON Schema of recipes, profiles, projects or releases, for editors
    Schema(schema::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Print the manual page
    Man(man::Args),
    /// Build one package of a plan that `install --slurm` submitted
    #[command(hide = true)]
    SlurmJob(slurm_job::Args),
    /// Build packages in the second root of `reproduce`
    #[command(hide = true)]
    SecondBuild(second_build::Args),
    /// Run one step of a build on a host without namespaces
    #[command(hide = true)]
    Confine(confine::Args),
    /// Answer clang's call of a device tool, inside a build
    #[command(hide = true)]
    ClangTool(clang_tool::Args),
}

impl Verb {
    fn run(self, settings: Settings, output: &Output) -> Result<()> {
        let state = || State::open(settings.clone());
        match self {
            Self::Install(args) => install::run(&state()?, output, args),
            Self::Sync(args) => sync::run(&state()?, output, args),
            Self::Diff(args) => diff::run(&state()?, output, args),
            Self::Plan(args) => plan::run(&state()?, output, args),
            Self::Fetch(args) => fetch::run(&state()?, output, args),
            Self::Uninstall(args) => uninstall::run(&state()?, output, args),
            Self::Rollback(args) => rollback::run(&state()?, output, args),
            Self::Gc(args) => gc::run(&state()?, output, args),
            Self::Env(args) => env::run(&state()?, output, args),
            Self::Run(args) => run::run(&state()?, args),
            Self::Module(args) => module::run(&state()?, output, args),
            Self::Export(args) => export::run(&Inputs::open(&state()?)?, output, args),
            Self::Path(args) => path::run(&Inputs::open(&state()?)?, output, args),
            Self::List(args) => list::run(&state()?, output, args),
            Self::Show(args) => show::run(&state()?, output, args),
            Self::Graph(args) => graph::run(&Inputs::open(&state()?)?, output, args),
            Self::Log(args) => log::run(&state()?, output, args),
            Self::Lock(args) => lock::run(&state()?, output, args),
            Self::Reproduce(args) => reproduce::run(&Inputs::open(&state()?)?, output, args),
            Self::Cache(args) => cache::run(&state()?, output, args),
            Self::Mirror(args) => mirror::run(&state()?, output, args),
            Self::Pack(args) => pack::run(&state()?, output, args),
            Self::Sbom(args) => sbom::run(&state()?, args),
            Self::Provenance(args) => provenance::run(&Inputs::open(&state()?)?, args),
            Self::Verify(args) => verify::run(&state()?, output, args),
            Self::Audit(args) => audit::run(&Inputs::open(&state()?)?, output, args),
            Self::Lint(args) => lint::run(&Inputs::open(&state()?)?, output, args),
            Self::New(args) => new::run(&state()?, output, args),
            Self::Bump(args) => bump::run(&state()?, output, args),
            Self::Shell(args) => shell::run(&Inputs::open(&state()?)?, args),
            Self::Develop(args) => develop::run(&Inputs::open(&state()?)?, output, args),
            Self::Test(args) => test::run(&state()?, output, args),
            Self::Doctor(args) => doctor::run(&Inputs::open(&state()?)?, output, args),
            Self::Schema(args) => schema::run(args),
            Self::Completions(args) => completions::run(&settings, args, command()),
            Self::Man(args) => man::run(args, command()),
            Self::SlurmJob(args) => slurm_job::run(settings, args),
            Self::SecondBuild(args) => second_build::run(args),
            Self::Confine(args) => confine::run(args),
            Self::ClangTool(args) => clang_tool::run(args),
        }
    }
}

/// Each level gets its own copy of the global options: with clap's `global`, a repeatable one
/// given after the verb would drop those given before it.
fn with_globals(command: clap::Command) -> clap::Command {
    relevance::hide_others(Globals::augment_args(command)).mut_subcommands(with_globals)
}

/// All of it, for whatever looks at the options of every verb.
fn command() -> clap::Command {
    command_with(with_globals)
}

/// `complete` gives a verb its global options.
fn command_with(complete: fn(clap::Command) -> clap::Command) -> clap::Command {
    let verbs = Verb::augment_subcommands(clap::Command::new("rocbuild"));
    let top = Globals::augment_args(verbs.mut_subcommands(complete))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .version(env!("CARGO_PKG_VERSION"))
        .after_help("Exit status: 0 done, 1 failed, 2 bad usage.\nData goes to stdout, and progress and errors to stderr.")
        .args_override_self(true)
        .subcommand_required(true)
        .arg_required_else_help(true);
    help::arranged(top)
}

struct CommandLine {
    verb: Verb,
    settings: Settings,
    output: Output,
    gpu_flags: Vec<GpuChoice>,
}

fn parse() -> Result<CommandLine, clap::Error> {
    // Only the verb that is given pays for its copy.
    let matches = command_with(|verb| verb.defer(with_globals)).try_get_matches()?;
    let verb = Verb::from_arg_matches(&matches)?;
    let mut settings = Settings::default();
    let mut output = Output {
        is_json: false,
        invocation: Invocation::new(command, Some(&matches)),
    };
    let mut gpu_flags = Vec::new();
    let mut level = Some(&matches);
    while let Some(matches) = level {
        let globals = Globals::from_arg_matches(matches)?;
        output.is_json |= globals.json;
        gpu_flags.extend(globals.gpu.clone());
        settings = settings.overlay(globals.into());
        level = matches.subcommand().map(|(_, matches)| matches);
    }
    // `lock` writes the file that is named; for every other verb, to name one is to use it.
    if settings.lock_file.is_some() && !matches!(verb, Verb::Lock(_)) {
        settings.locked = true;
    }
    Ok(CommandLine {
        verb,
        settings,
        output,
        gpu_flags,
    })
}

/// Prints help, the version or a usage error, and exits.
fn exit_for_usage(error: &clap::Error) -> ! {
    if error.use_stderr() {
        // The arguments could not be parsed, so `--json` is looked for as a plain word.
        let mut arguments = std::env::args_os().take_while(|argument| argument != "--");
        let output = Output {
            is_json: arguments.any(|argument| argument == "--json"),
            invocation: Invocation::new(command, None),
        };
        let text = error.to_string();
        let message = text.strip_prefix("error: ").unwrap_or(&text);
        let first_paragraph = message.split("\n\n").next().unwrap_or(message);
        output.json_error(
            &(),
            &Diagnostic::from_text(first_paragraph).kind(Kind::Usage),
        );
        // Clap quotes the argument that it refuses.
        if secrets::may_hold_credentials(&text) {
            eprint!("{}", secrets::without_passwords(&text));
            std::process::exit(error.exit_code());
        }
    }
    error.exit()
}

/// Runs the `rocbuild` command with the process's arguments.
pub fn main() -> ExitCode {
    let CommandLine {
        verb,
        settings,
        output,
        gpu_flags,
    } = parse().unwrap_or_else(|error| exit_for_usage(&error));
    event::set_reporter(terminal::Terminal::new(output.invocation.clone()));
    options::warn_of_dropped_gpus(&gpu_flags);
    let Err(error) = verb.run(settings, &output) else {
        return ExitCode::SUCCESS;
    };
    let Exit(status) = match error.downcast() {
        Ok(exit) => exit,
        Err(error) => output.error(Diagnostic::of(&error)),
    };
    ExitCode::from(status)
}
