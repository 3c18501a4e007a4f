use crate::builder::shim::{self, ClangTool};
use anyhow::Result;
use std::ffi::OsString;

#[derive(clap::Args)]
pub struct Args {
    /// The tool that clang meant to run
    tool: ClangTool,
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

/// This runs inside a build's sandbox, where there is no root and no configuration.
pub fn run(args: Args) -> Result<()> {
    shim::handle_call(args.tool, &args.arguments, || {
        println!("rocbuild: took a device link from the cache");
    })
}
