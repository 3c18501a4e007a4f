use super::{Session, options::Packages, output};
use crate::{event, files};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: Packages,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let lock = session.lock_of(&session.plan(&args.packages.request())?)?;
    let path = session.options.lock_path();
    if session.options.locked {
        event::status(format!("{} holds", path.display()));
    } else {
        files::write_atomically(&std::path::absolute(path)?, lock.text()?)?;
        event::status(format!("wrote {}", path.display()));
    }
    output::either(session, &lock, "")
}
