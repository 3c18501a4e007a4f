use super::output;
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// Write it to this folder instead, with a page for each verb
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(args: Args, command: clap::Command) -> Result<()> {
    let command = command.disable_help_subcommand(true);
    if let Some(folder) = args.out {
        fs_err::create_dir_all(&folder)?;
        return Ok(clap_mangen::generate_to(command, folder)?);
    }
    let mut page = Vec::new();
    clap_mangen::Man::new(command).render(&mut page)?;
    output::bytes(page)
}
