//! Rehashes the store and the environments, and repairs them if asked to.

use super::{repair, state::State};
use crate::{
    diagnostic::{Diagnostic, Hint, Kind, rocbuild},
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
            Hint::run(
                "install those packages again, then run {}",
                rocbuild("gc").flag("keep", 1),
            )
        } else {
            Hint::run("{} repairs them", rocbuild("verify").switch("repair"))
        };
        Some(
            diagnostic!("damaged trees: {}", self.damage.len())
                .kind(Kind::CheckFailed)
                .hint(hint),
        )
    }
}

pub fn run(state: &State, options: &Options) -> Result<Report> {
    let store = state.store()?;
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
        damage = repair::run(state, &damage)?;
    }
    Ok(Report {
        repaired: found.saturating_sub(damage.len()),
        damage,
        tried_to_repair: options.repair,
    })
}
