//! The user's changes to a package that an install would undo.

use super::{generation::Generation, origins::Origins};
use crate::{
    config::overrides::Override,
    diagnostic::Diagnostic,
    plan::{Package, Plan},
    recipe::Value,
    text::listed,
};
use anyhow::Result;
use std::collections::BTreeMap;

/// A warning for each member that the plan replaces without the member's overrides or options.
pub fn warnings(plan: &Plan, generation: &Generation) -> Result<Vec<Diagnostic>> {
    let origins = Origins::of(generation)?;
    let mut warnings = Vec::new();
    for package in plan.installed().into_iter().map(|id| plan.package(id)) {
        let Some((lock, locked)) = origins.get(&package.name) else {
            continue;
        };
        let old = lock.overrides.get(&package.name).cloned();
        let mut dropped = overrides(old.unwrap_or_default(), &package.overrides).describe();
        // Another version has other defaults, which would look like options that the user had set.
        if locked.version == package.version {
            dropped.extend(options(&locked.options, package));
        }
        if !dropped.is_empty() {
            let name = &package.name;
            warnings.push(
                diagnostic!(
                    "the installed {name} has {}, which this install drops",
                    listed(dropped)
                )
                .hint("to keep a change, give it to each install, or put it in a rocbuild.toml"),
            );
        }
    }
    Ok(warnings)
}

/// Another commit or folder, or a new text of a patch, takes the place of the old one on purpose.
fn overrides(mut old: Override, new: &Override) -> Override {
    old.flags.retain(|flag| !new.flags.contains(flag));
    old.patches.retain(|patch| {
        let mut kept = new.patches.iter();
        kept.all(|other| other.name != patch.name && other.text != patch.text)
    });
    if !new.replaces_source() {
        return old;
    }
    Override {
        flags: old.flags,
        patches: old.patches,
        ..Override::default()
    }
}

/// The options that go back to their defaults.
fn options(old: &BTreeMap<String, Value>, package: &Package) -> Vec<String> {
    let is_reset = |(name, value): &(&String, &Value)| {
        let new = package.bindings.options.get(*name);
        new.is_some_and(|new| new.set_by.is_none() && new.value != **value)
    };
    let reset = old.iter().filter(is_reset);
    reset
        .map(|(name, value)| format!("option {name}={value}"))
        .collect()
}
