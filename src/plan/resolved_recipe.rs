//! A resolved package in the syntax of a recipe, for a lock to carry. Its version, sources, options
//! and dependencies are left out, since the lock lists those anyway.

use super::package::{Hints, Package, Pattern, Substitution};
use crate::recipe::Recipe;
use anyhow::Result;
use serde::Serialize;
use toml::{Table, Value};

pub fn table(package: &Package, recipe: &Recipe) -> Result<Table> {
    let about = &recipe.package;
    let mut head = Table::new();
    set(&mut head, "name", &package.name)?;
    for (key, text) in [
        ("summary", &about.summary),
        ("license", &about.license),
        ("homepage", &about.homepage),
    ] {
        if let Some(text) = text {
            set(&mut head, key, text)?;
        }
    }

    let mut build = Table::try_from(&package.steps)?;
    let flags = &package.steps.flags;
    set(
        &mut build,
        "flags",
        &flags[..flags.len() - package.overrides.flags.len()],
    )?;
    let mut export = Table::try_from(&package.exports)?;
    set(&mut export, "files", &recipe.export.files)?;
    let mut check = Table::try_from(&package.checks)?;
    // The profile or the toolchain states this one.
    check.remove("max_glibcxx");

    let mut patches = Vec::new();
    for patch in package.patches.iter().filter(|patch| patch.place.is_some()) {
        patches.push(Table::from_iter([(
            "file".to_owned(),
            patch.name.as_str().into(),
        )]));
    }
    let substitutions = package.substitutions.iter().map(substitution);
    let resources = Some(resources(&package.hints)).filter(|table| !table.is_empty());

    let mut whole = Table::new();
    for (key, mut section) in [
        ("package", head),
        ("build", build),
        ("export", export),
        ("check", check),
    ] {
        drop_empty(&mut section);
        set(&mut whole, key, section)?;
    }
    set(&mut whole, "patch", patches)?;
    set(
        &mut whole,
        "substitute",
        substitutions.collect::<Result<Vec<_>>>()?,
    )?;
    set(&mut whole, "resources", Vec::from_iter(resources))?;
    drop_empty(&mut whole);
    if package.gpu_targets.is_some() {
        set(&mut whole, "gpu", Table::new())?;
    }
    Ok(whole)
}

fn set(table: &mut Table, key: &str, value: impl Serialize) -> Result<()> {
    table.insert(key.to_owned(), Value::try_from(value)?);
    Ok(())
}

fn drop_empty(table: &mut Table) {
    table.retain(|_, value| match value {
        Value::Array(items) => !items.is_empty(),
        Value::Table(entries) => !entries.is_empty(),
        _ => true,
    });
}

fn substitution(entry: &Substitution) -> Result<Table> {
    let mut table = Table::new();
    set(&mut table, "files", &entry.files)?;
    match &entry.pattern {
        Pattern::Literal(text) => set(&mut table, "find", text)?,
        Pattern::Regex(text) => set(&mut table, "regex", text)?,
    }
    set(&mut table, "replace", &entry.replace)?;
    Ok(table)
}

/// The sizes that keep a build from running out of memory or disk.
fn resources(hints: &Hints) -> Table {
    let sizes = [
        ("job_mib", hints.usage.job_bytes),
        ("link_mib", hints.usage.link_bytes),
        ("disk_mib", hints.disk_bytes),
    ];
    let known = sizes.into_iter().filter(|(_, bytes)| *bytes > 0);
    known
        .map(|(key, bytes)| (key.to_owned(), Value::Integer((bytes >> 20) as i64)))
        .collect()
}
