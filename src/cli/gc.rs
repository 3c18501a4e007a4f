use super::output::Output;
use crate::ops::{self, State};
use anyhow::Result;
use indicatif::HumanBytes;
use std::{num::NonZeroUsize, path::PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// First delete all but N generations of each environment; the current one always stays
    #[arg(long, value_name = "N")]
    keep: Option<NonZeroUsize>,
    /// Also delete downloads, toolchains, logs, compile caches and `develop` folders
    #[arg(long)]
    caches: bool,
    /// Stop keeping outputs for an environment that is out of reach for good; repeatable
    #[arg(long, value_name = "PREFIX")]
    forget: Vec<PathBuf>,
    /// Only say what would be deleted
    #[arg(long)]
    dry_run: bool,
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    let options = ops::gc::Options {
        keep: args.keep.map(usize::from),
        caches: args.caches,
        forget: args.forget,
        dry_run: args.dry_run,
    };
    let report = ops::gc::run(state, &options)?;
    let text = format!(
        "{} {} outputs and {} generations, {} in all\n",
        if args.dry_run {
            "would delete"
        } else {
            "deleted"
        },
        report.outputs,
        report.generations,
        HumanBytes(report.bytes)
    );
    output.report(&report, &text)
}
