use super::{
    each::{self, Shown},
    output::{Output, path_line},
};
use crate::{
    config::project::MODULES_FOLDER,
    export::modulefile::Language,
    ops::{self, State, module::Made},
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
    /// The environment's path, or PREFIX@N for a module that stays at generation N [default: environments/default in the root]
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
}

fn name(text: &str) -> Result<String, &'static str> {
    if !text.split('/').all(recipe::is_name) {
        return Err("expected a name such as rocm/mi250x");
    }
    Ok(text.to_owned())
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    let is_narrowed = args.prefix.is_some() || args.name.is_some();
    let mut out = args.out;
    // Several modulefiles cannot share standard output.
    if !is_narrowed && state.needs_choice() {
        out.get_or_insert(state.in_project(MODULES_FOLDER));
    }
    let options = ops::module::Options {
        prefix: args.prefix,
        language: args.format,
        name: args.name,
        out,
    };
    each::environment(state, output, is_narrowed, |state| {
        let report = ops::module::run(state, &options)?;
        let text = match &report.result {
            Made::Text(text) => text.clone(),
            Made::Path(path) => path_line(path),
        };
        Ok(Shown::new(report, text))
    })
}
