//! Writes a plan to the lock file, or under `--locked` only checks it.

use super::context::Context;
use crate::{event, files, plan::Request};
use anyhow::Result;

pub use crate::config::lock::LockFile as Report;

pub fn run(context: &Context, request: &Request) -> Result<Report> {
    let lock = context.plan(request)?.lock_file(&context.config)?;
    let path = context.settings().lock_path();
    if context.settings().locked {
        event::status(format!("{} holds", path.display()));
    } else {
        files::write_atomically(&std::path::absolute(path)?, lock.text()?)?;
        event::status(format!("wrote {}", path.display()));
    }
    Ok(lock)
}
