//! Rehashes the store and the environments, and repairs them if asked to.

use super::{context::Context, repair};
use crate::{
    diagnostic::{Diagnostic, Kind},
    environment::verify::{self, Damage},
};
use anyhow::{Result, ensure};
use serde::Serialize;

pub struct Options {
    pub repair: bool,
}

#[derive(Serialize)]
pub struct Report {
    /// What is still damaged.
    pub damage: Vec<Damage>,
    #[serde(rename = "mended")]
    pub repaired: usize,
    #[serde(skip)]
    tried_to_repair: bool,
}

impl Report {
    pub fn failure(&self) -> Option<Diagnostic> {
        if self.damage.is_empty() {
            return None;
        }
        let hint = if self.tried_to_repair {
            "install those packages again, then run `rocbuild gc --keep 1`"
        } else {
            "`rocbuild verify --repair` repairs them"
        };
        Some(
            diagnostic!("damaged trees: {}", self.damage.len())
                .kind(Kind::CheckFailed)
                .hint(hint),
        )
    }
}

pub fn run(context: &Context, options: &Options) -> Result<Report> {
    let store = context.store()?;
    ensure!(
        store.root.exists(),
        diagnostic!("{} is not a root", store.root.path().display()).hint("name yours with --root")
    );
    let reading = store.root.begin_reading();
    let mut damage = verify::inspect(store)?;
    drop(reading);
    let mut found = damage.len();
    if options.repair && found > 0 {
        let _alone = store.root.lock_alone()?;
        // Another repair may have come first.
        damage = verify::inspect(store)?;
        found = damage.len();
        damage = repair::run(context, &damage)?;
    }
    Ok(Report {
        repaired: found.saturating_sub(damage.len()),
        damage,
        tried_to_repair: options.repair,
    })
}
