use super::output::{self, Output, path_line};
use crate::{
    ops::{self, State},
    plan::request::Spec,
};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The package
    #[arg(value_name = "PKG[@VERSION]")]
    package: Spec,
    /// Print the log's path instead
    #[arg(long)]
    path: bool,
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    let options = ops::log::Options {
        package: args.package,
        path_only: args.path,
    };
    let report = ops::log::run(state, &options)?;
    match &report.text {
        Some(text) if !output.is_json => output::stream(text.open()?),
        Some(_) => output::stream_json(&report),
        None => output.report(&report, &path_line(&report.path)),
    }
}
