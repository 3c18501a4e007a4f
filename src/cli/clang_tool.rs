use super::output::Exit;
use crate::builder::compile_cache::{self, ClangTool, JobFailed};
use anyhow::Result;
use std::{
    ffi::OsString,
    io::{self, Write},
};

#[derive(clap::Args)]
pub struct Args {
    /// The tool that clang meant to run
    tool: ClangTool,
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

/// This runs inside a build's sandbox, where there is no root and no configuration.
pub fn run(args: Args) -> Result<()> {
    compile_cache::handle_call(args.tool, &args.arguments, relay).map_err(|error| {
        match error.downcast() {
            Ok(JobFailed(status)) => Exit(status).into(),
            Err(error) => error,
        }
    })
}

fn relay(output: &[u8], errors: &[u8]) -> io::Result<()> {
    io::stdout().write_all(output)?;
    io::stdout().flush()?;
    io::stderr().write_all(errors)
}
