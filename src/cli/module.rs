use super::{
    each::{self, Shown},
    options::Prefix,
    output::{Output, path_line},
};
use crate::{
    config::project::{MODULES_FOLDER, Project},
    export::modulefile::Language,
    ops::{self, Context, module::Made},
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
    /// The module's name [default: rocm/ and the environment's name or GPU targets]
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
    let is_narrowed = args.prefix.prefix.is_some() || args.name.is_some();
    let mut out = args.out;
    // Several modulefiles cannot share standard output.
    if !is_narrowed && context.project.as_ref().is_some_and(Project::needs_choice) {
        out.get_or_insert(context.in_project(MODULES_FOLDER));
    }
    let options = ops::module::Options {
        prefix: args.prefix.prefix,
        language: args.format,
        name: args.name,
        out,
    };
    each::environment(context, output, is_narrowed, |context| {
        let report = ops::module::run(context, &options)?;
        let text = match &report.result {
            Made::Text(text) => text.clone(),
            Made::Path(path) => path_line(path),
        };
        Ok(Shown::new(report, text))
    })
}
