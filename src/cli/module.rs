use super::{
    options::Prefix,
    output::{Output, path_line},
};
use crate::{
    export::modulefile::Language,
    ops::{self, Context},
    recipe,
};
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The modulefile's language
    #[arg(long, default_value = "lua")]
    format: Language,
    /// Write the file under this folder of MODULEPATH, and print its path
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The module's name [default: rocm/ and the environment's GPU targets]
    #[arg(long, value_name = "NAME/VERSION", value_parser = name)]
    name: Option<String>,
    #[command(flatten)]
    prefix: Prefix,
}

fn name(text: &str) -> Result<String, &'static str> {
    if !text.split('/').all(recipe::is_name) {
        return Err("expected a name such as rocm/mi250x");
    }
    Ok(text.to_owned())
}

pub fn run(context: &Context, output: Output, args: Args) -> Result<()> {
    let options = ops::module::Options {
        prefix: args.prefix.prefix,
        language: args.format,
        name: args.name,
        out: args.out,
    };
    let report = ops::module::run(context, options)?;
    match &report {
        ops::module::Report::Text { text, .. } => output.report(&report, text),
        ops::module::Report::Written { path, .. } => output.report(&report, &path_line(path)),
    }
}
