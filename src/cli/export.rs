use super::{
    output::{Output, path_line},
    request::Packages,
};
use crate::{
    diagnostic::Diagnostic,
    digest::Digest,
    ops::{self, Inputs},
    recipe::{self, packaging::Ecosystem},
};
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// What to write
    format: Ecosystem,
    #[command(flatten)]
    packages: Packages,
    /// The folder to write into
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Write only the named packages, and take the rest from the ecosystem's own ROCm
    #[arg(long)]
    only: bool,
    /// Put the verified source archives beside the files, to build without a network
    #[arg(long, conflicts_with = "checksum")]
    with_sources: bool,
    /// Give the digest of a git commit's archive, which EasyBuild needs; repeatable
    #[arg(long, value_name = "COMMIT=SHA256", value_parser = checksum)]
    checksum: Vec<(String, Digest)>,
}

fn checksum(text: &str) -> Result<(String, Digest), Diagnostic> {
    match text.split_once('=') {
        Some((commit, digest)) if recipe::is_commit(commit) => {
            Ok((commit.to_lowercase(), digest.parse()?))
        }
        _ => Err("expected COMMIT=SHA256, with a full commit id".into()),
    }
}

pub fn run(inputs: &Inputs, output: &Output, args: Args) -> Result<()> {
    let options = ops::export::Options {
        request: inputs.request(&args.packages.asked())?,
        ecosystem: args.format,
        out: args.out,
        only: args.only,
        with_sources: args.with_sources,
        checksums: args.checksum.into_iter().collect(),
    };
    let report = ops::export::run(inputs, options)?;
    let text: String = report.files.iter().map(|path| path_line(path)).collect();
    output.report(&report, &text)
}
