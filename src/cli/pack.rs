use super::{Session, options::Prefix, output};
use crate::{
    event,
    pack::{Format, Packing},
    store::Store,
};
use anyhow::Result;
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// What to make
    #[arg(long, default_value = "tar")]
    format: Format,
    /// Keep the compiler, headers, static libraries and CMake files
    #[arg(long)]
    dev: bool,
    /// Where the tree is meant to be; a tarball can be moved elsewhere too
    #[arg(long, value_name = "DIR", default_value = "/opt/rocm")]
    at: PathBuf,
    #[command(flatten)]
    prefix: Prefix,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let root = session.root()?;
    let generation = args.prefix.environment(session)?.open()?.generation;
    let _lock = root.begin_work()?;
    for (name, _) in generation
        .packages
        .iter()
        .filter(|(_, member)| member.output.is_none())
    {
        event::note(format!("{name} is an external, and is not packed"));
    }
    let packing = Packing {
        format: args.format,
        dev: args.dev,
        at: &args.at,
        out: &args.out,
    };
    packing.pack(generation, Store { root }, &session.machine)?;
    let shown = args.out.display().to_string();
    output::either(session, &json!({ "path": shown }), format!("{shown}\n"))
}
