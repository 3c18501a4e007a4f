use super::{
    options::Prefix,
    output::{Output, path_line},
};
use crate::{
    diagnostic::Kind,
    ops::{self, State},
    pack::{Format, ImageName, ImageOptions, Packing},
};
use anyhow::{Result, ensure};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The file to write, or the folder for a wheel
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// What to make
    #[arg(long, default_value = "tar")]
    format: Format,
    /// Pack only this package, without the runtime under it; repeatable
    #[arg(long, value_name = "PKG")]
    only: Vec<String>,
    /// Keep the compiler, headers, static libraries and CMake files
    #[arg(long)]
    dev: bool,
    /// Where the tree is meant to be; a tarball can be moved elsewhere too
    #[arg(long, value_name = "DIR", default_value = "/opt/rocm")]
    at: PathBuf,
    /// The image's name [default: rocm:latest]
    #[arg(long, value_name = "NAME:TAG")]
    tag: Option<ImageName>,
    /// Add a label to the image; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// Build on the image in this archive, in place of copying the host's libraries
    #[arg(long, value_name = "FILE")]
    base: Option<PathBuf>,
    #[command(flatten)]
    prefix: Prefix,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.into(), value.into())),
        _ => Err("expected KEY=VALUE"),
    }
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    ensure!(
        matches!(args.format, Format::Oci)
            || (args.tag.is_none() && args.label.is_empty() && args.base.is_none()),
        diagnostic!("--tag, --label and --base are for images")
            .kind(Kind::Usage)
            .hint("add `--format oci`")
    );
    if let Format::Wheel = args.format {
        ensure!(
            !args.only.is_empty(),
            diagnostic!(
                "a wheel runs on the framework's runtime, so it holds only what --only names"
            )
            .kind(Kind::Usage)
            .hint("add `--only rccl`")
        );
        ensure!(
            !args.out.is_file() && args.out.extension().is_none_or(|end| end != "whl"),
            diagnostic!(
                "--out must be a folder, since installers read a wheel's version from its name"
            )
            .kind(Kind::Usage)
            .hint("write `--out dist`")
        );
    }
    let packing = Packing {
        only: &args.only,
        image: ImageOptions {
            name: args.tag.unwrap_or_default(),
            labels: args.label.into_iter().collect(),
            base: args.base,
        },
        format: args.format,
        dev: args.dev,
        at: &args.at,
        out: &args.out,
    };
    let report = ops::pack::run(state, args.prefix.path(), &packing)?;
    output.report(&report, &path_line(&report.path))
}
