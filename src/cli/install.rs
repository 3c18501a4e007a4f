use super::{
    each::{self, Shown},
    options::Prefix,
    output::Output,
    request::PackagesForConsumer,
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

pub fn run(context: &Context, output: Output, args: Args) -> Result<()> {
    let timings = args
        .timings
        .clone()
        .map(|file| file.unwrap_or("rocbuild-timings.html".into()));
    let options = |context: &Context| -> Result<_> {
        Ok(ops::install::Options {
            request: args.packages.request(context)?,
            prefix: args.prefix.prefix.clone(),
            executor: args.building.executor(timings.clone()),
            is_exact: false,
        })
    };
    if args.matrix.is_empty() {
        let is_narrowed = args.packages.are_named() || args.prefix.prefix.is_some();
        if !is_narrowed {
            each::check_plans(context, |context| args.packages.request(context))?;
        }
        return each::environment(context, output, is_narrowed, |context| {
            Ok(Shown::new(
                ops::install::run(context, &options(context)?)?,
                "",
            ))
        });
    }
    // clap cannot see this conflict when --gpu comes before the verb.
    ensure!(
        context.settings().gpu.is_none(),
        diagnostic!("--gpu and --matrix both name targets")
            .kind(Kind::Usage)
            .hint("give each set its own --matrix")
    );
    output.report(
        &ops::matrix::run(context, &options(context)?, &args.matrix)?,
        "",
    )
}
