use super::{
    options::{PackagesForConsumer, Prefix},
    output::Output,
};
use crate::{
    builder::slurm::SbatchOption,
    diagnostic::{Diagnostic, Kind},
    gpu::{GpuChoice, Targets},
    ops::{self, Context, install::Executor},
};
use anyhow::{Result, ensure};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: PackagesForConsumer,
    #[command(flatten)]
    prefix: Prefix,
    /// Fail rather than build what no cache has
    #[arg(long)]
    no_build: bool,
    /// Install for this set of GPUs at PREFIX-TARGETS; repeat it for each set
    #[arg(long, value_name = "LIST", value_parser = gpu_set)]
    matrix: Vec<Targets>,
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
    /// Write an HTML chart of packages, phases and memory [default: rocbuild-timings.html]
    #[arg(long, value_name = "FILE", require_equals = true, conflicts_with_all = ["slurm", "matrix"])]
    timings: Option<Option<PathBuf>>,
}

fn gpu_set(text: &str) -> Result<Targets, Diagnostic> {
    match text.parse()? {
        GpuChoice::Named(targets) => Ok(targets),
        GpuChoice::Auto => {
            Err(diagnostic!("a matrix detects no GPUs").hint("name them, such as mi300x"))
        }
    }
}

pub fn run(context: &Context, output: Output, args: Args) -> Result<()> {
    let executor = if args.slurm {
        Executor::Slurm(args.sbatch)
    } else {
        Executor::Local {
            may_build: !args.no_build,
            timings: args
                .timings
                .map(|file| file.unwrap_or("rocbuild-timings.html".into())),
        }
    };
    let options = ops::install::Options {
        request: args.packages.request(context)?,
        prefix: args.prefix.prefix,
        executor,
    };
    if args.matrix.is_empty() {
        return output.report(&ops::install::run(context, &options)?, "");
    }
    // clap cannot see this conflict when --gpu comes before the verb.
    ensure!(
        context.settings().gpu.is_none(),
        diagnostic!("--gpu and --matrix both name targets")
            .kind(Kind::Usage)
            .hint("give each set its own --matrix")
    );
    output.report(&ops::matrix::run(context, &options, &args.matrix)?, "")
}
