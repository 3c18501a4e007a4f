use super::{Session, output};
use crate::environment::gc::{self, Policy};
use anyhow::Result;
use indicatif::HumanBytes;
use std::num::NonZeroUsize;

#[derive(clap::Args)]
pub struct Args {
    /// First delete all but N generations of each environment; the current one always stays
    #[arg(long, value_name = "N")]
    keep: Option<NonZeroUsize>,
    /// Also delete downloads, toolchains, logs and `develop` folders
    #[arg(long)]
    caches: bool,
    /// Only say what would be deleted
    #[arg(long)]
    dry_run: bool,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let policy = Policy {
        keep: args.keep.map(usize::from),
        caches: args.caches,
        dry_run: args.dry_run,
    };
    let collected = gc::collect(session.root()?, &policy)?;
    let text = format!(
        "{} {} outputs and {} generations, {} in all\n",
        if args.dry_run {
            "would delete"
        } else {
            "deleted"
        },
        collected.outputs,
        collected.generations,
        HumanBytes(collected.bytes)
    );
    output::either(session, &collected, text)
}
