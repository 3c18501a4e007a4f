use super::{
    each::{self, Reports},
    options::Prefix,
    output::Output,
    request::PackagesForConsumer,
};
use crate::{
    builder::slurm::SbatchOption,
    diagnostic::{Diagnostic, Kind},
    gpu::{GpuChoice, Targets},
    ops::{self, State, install::Executor},
};
use anyhow::{Result, ensure};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: PackagesForConsumer,
    #[command(flatten)]
    prefix: Prefix,
    #[command(flatten)]
    building: Building,
    /// Install for this set of GPUs at PREFIX-TARGETS; repeat it for each set
    #[arg(long, value_name = "LIST", value_parser = gpu_set)]
    matrix: Vec<Targets>,
    /// Write an HTML chart of packages, phases and memory [default: rocbuild-timings.html]
    #[arg(long, value_name = "FILE", require_equals = true, conflicts_with_all = ["slurm", "matrix"])]
    timings: Option<Option<PathBuf>>,
}

#[derive(clap::Args)]
pub struct Building {
    /// Fail rather than build what no cache has
    #[arg(long)]
    no_build: bool,
    /// Build each package in a Slurm job with -j CPUs, or up to 8; run it again to reattach
    #[arg(long, conflicts_with = "no_build")]
    slurm: bool,
    /// Pass an option to sbatch, as in --sbatch=--time=2:00:00; repeatable
    #[arg(
        long,
        value_name = "OPTION",
        requires = "slurm",
        allow_hyphen_values = true
    )]
    sbatch: Vec<SbatchOption>,
}

impl Building {
    pub fn executor(&self, timings: Option<PathBuf>) -> Executor {
        if self.slurm {
            return Executor::Slurm(self.sbatch.clone());
        }
        Executor::Local {
            may_build: !self.no_build,
            timings,
        }
    }
}

fn gpu_set(text: &str) -> Result<Targets, Diagnostic> {
    match text.parse()? {
        GpuChoice::Named(targets) => Ok(targets),
        GpuChoice::Auto => {
            Err(diagnostic!("a matrix detects no GPUs").hint("name them, such as mi300x"))
        }
    }
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    let is_matrix = !args.matrix.is_empty();
    // clap cannot see this conflict when --gpu comes before the verb.
    ensure!(
        !is_matrix || state.settings.gpu.is_none(),
        diagnostic!("--gpu and --matrix both name targets")
            .kind(Kind::Usage)
            .hint("give each set its own --matrix")
    );
    let timings = args
        .timings
        .map(|file| file.unwrap_or("rocbuild-timings.html".into()));
    let options = ops::install::Options {
        asked: args.packages.asked(),
        prefix: args.prefix.prefix,
        matrix: args.matrix,
        executor: args.building.executor(timings),
    };
    let is_narrowed = is_matrix || !options.asked.packages.is_empty() || options.prefix.is_some();
    let states = each::states(state, is_narrowed)?;
    let environments = ops::install::run(&states, &options)?;
    match is_matrix {
        true => output.report(&Reports { environments }, ""),
        false => each::show(output, &states, environments, None),
    }
}
