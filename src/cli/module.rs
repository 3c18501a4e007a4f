use super::{Session, options::Prefix, output};
use crate::{
    export::modulefile::{self, Language},
    files, recipe,
};
use anyhow::Result;
use serde_json::json;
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
    let valid = text.split('/').all(recipe::is_name);
    valid
        .then(|| text.to_owned())
        .ok_or("expected a name such as rocm/mi250x")
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let environment = args.prefix.environment(session)?;
    let generation = environment.open()?.generation;
    let name = args
        .name
        .unwrap_or_else(|| modulefile::default_name(&generation));
    let text = modulefile::render(args.format, &name, &generation, &environment.prefix);
    let Some(folder) = args.out else {
        return output::either(session, &json!({ "name": name, "text": text }), &text);
    };
    let path = folder.join(format!("{name}{}", args.format.extension()));
    files::write_atomically(&path, text)?;
    let path = path.display().to_string();
    output::either(
        session,
        &json!({ "name": name, "path": path }),
        format!("{path}\n"),
    )
}
