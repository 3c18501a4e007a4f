use super::{Session, output};
use crate::{author::lint, event};
use anyhow::{Result, ensure};
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    /// The recipes [default: all recipes and profiles]
    #[arg(value_name = "PKG")]
    names: Vec<String>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let faults = session.with_context(|context| {
        let mut faults = Vec::new();
        let everything = args.names.is_empty();
        let all = context.catalog.names().filter(|_| everything);
        for name in all.chain(args.names.iter().map(String::as_str)) {
            faults.extend(lint::recipe(context, name));
        }
        for name in context.profiles.names().filter(|_| everything) {
            faults.extend(lint::profile(context.profiles, context.catalog, name));
        }
        Ok(faults)
    })?;
    // A broken recipe breaks its heirs and dependents in the same words.
    let mut messages = Vec::new();
    for fault in &faults {
        let message = format!("{fault:#}");
        if !messages.contains(&message) {
            event::error(fault);
            messages.push(message);
        }
    }
    output::either(session, &json!({ "faults": messages }), "")?;
    ensure!(messages.is_empty(), "found {} to mend", messages.len());
    event::status("nothing to mend");
    Ok(())
}
