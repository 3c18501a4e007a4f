use super::{Session, output};
use crate::{
    environment::{generation::Generation, verify},
    event,
    store::Store,
};
use anyhow::{Result, bail, ensure};
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    /// Mend what is damaged, from the store, a --cache or source
    #[arg(long)]
    repair: bool,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let store = Store {
        root: session.root()?,
    };
    ensure!(
        store.root.exists(),
        "{} is not a root\nhint: name yours with --root",
        store.root.path().display()
    );
    let mut damage = verify::inspect(store)?;
    let mut mended = 0;
    if args.repair && !damage.is_empty() {
        // A mistyped option must show before anything is deleted.
        session.builder()?;
        let _lock = store.root.begin_work()?;
        for found in &damage {
            event::status(format!(
                "mending {}: {}",
                found.path.display(),
                found.problems.join(", ")
            ));
        }
        verify::discard(store, &damage)?;
        for stored in verify::generations(store.root)? {
            let repair = || -> Result<()> {
                let generation = stored.read()?;
                let lost = generation.lost_members(store);
                if !lost.is_empty() {
                    restore(session, &generation, &lost)?;
                }
                if stored.is_damaged(&damage) {
                    stored.refill(store)?;
                }
                Ok(())
            };
            if let Err(error) = repair() {
                event::error(&error.context(format!("cannot mend {stored}")));
            }
        }
        let left = verify::inspect(store)?;
        mended = damage.len().saturating_sub(left.len());
        damage = left;
    }
    let lines = damage.iter().flat_map(|found| {
        found
            .problems
            .iter()
            .map(|problem| format!("{}: {problem}\n", found.path.display()))
    });
    output::either(
        session,
        &json!({ "damage": damage, "mended": mended }),
        lines.collect::<String>(),
    )?;
    let hint = if args.repair {
        "install those packages again, then run `rocbuild gc --keep 1`"
    } else {
        "`rocbuild verify --repair` mends them"
    };
    ensure!(
        damage.is_empty(),
        "damaged trees: {}\nhint: {hint}",
        damage.len()
    );
    event::status("the store and all environments are intact");
    Ok(())
}

/// Plans again as each install did, by the lock that it left in the generation.
fn restore(session: &Session, generation: &Generation, lost: &[&str]) -> Result<()> {
    let store = Store {
        root: session.root()?,
    };
    let redo = |text: &String| {
        let (session, request) = session.under_lock(text)?;
        let plan = session.plan(&request)?;
        let is_lost = |index: &usize| lost.contains(&plan.nodes[*index].package.name.as_str());
        session
            .builder()?
            .realize(&plan, plan.installed().into_iter().filter(is_lost))
    };
    // One install's lock may have drifted while another's still brings all back.
    let faults: Vec<_> = generation
        .locks
        .values()
        .filter_map(|text| redo(text).err())
        .collect();
    lost.iter().try_for_each(|name| {
        if generation.packages[*name]
            .output
            .is_some_and(|output| store.has(output))
        {
            return Ok(());
        }
        faults.iter().for_each(event::error);
        bail!("{name} cannot be made again with the same bytes")
    })
}
