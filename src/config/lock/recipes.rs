//! Makes whole recipes of what a lock holds.

use super::{LockFile, LockedPackage};
use crate::{document::Document, recipe::Catalog};
use anyhow::Result;
use toml::{Table, Value};

impl LockFile {
    /// `current`, with this lock's recipes in place of those of their names.
    pub fn catalog(&self, current: &Catalog, label: &str) -> Result<Catalog> {
        let mut catalog = current.clone();
        for (name, package) in &self.packages {
            let Some(rest) = self.recipes.get(name) else {
                continue;
            };
            let text = toml::to_string(&whole_recipe(package, rest.clone()))?;
            let document = Document::new(format!("the recipe of {name} in {label}"), None, &text);
            let patches = self.patches.get(name).into_iter().flatten();
            catalog.carry(
                name,
                document,
                patches.map(|patch| patch.text.clone()).collect(),
            )?;
        }
        Ok(catalog)
    }
}

fn table<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let entries = entries.into_iter();
    Value::Table(
        entries
            .map(|(key, value)| (key.to_owned(), value))
            .collect(),
    )
}

fn whole_recipe(package: &LockedPackage, mut recipe: Table) -> Table {
    let sources = package
        .sources
        .iter()
        .map(|locked| source(locked, package.pin.as_deref()));
    let release = table([("sources", Value::Array(sources.collect()))]);
    recipe.insert(
        "versions".into(),
        table([(package.version.as_str(), release)]),
    );

    let options = package.options.iter().map(|(name, value)| {
        let default = Value::try_from(value).expect("an option's value is plain");
        (name.as_str(), table([("default", default)]))
    });
    recipe.insert("options".into(), table(options));

    let depends = ["build", "dev", "run"].map(|wanted| {
        let of_kind = package.depends().filter(|(_, kind)| *kind == wanted);
        (
            wanted,
            Value::Array(of_kind.map(|(name, _)| name.into()).collect()),
        )
    });
    recipe.insert("depends".into(), table(depends));
    recipe
}

/// A locked source as a recipe writes it. A key that is missing is left for validation to name.
fn source(locked: &Table, pin: Option<&str>) -> Value {
    let text = |key| locked.get(key).and_then(Value::as_str);
    let renamed = |(old, new): (&str, &'static str)| Some((new, locked.get(old)?.clone()));
    let kept = |key: &'static str| renamed((key, key));
    let mut entries = vec![kept("from"), kept("into")];
    match text("kind") {
        Some("debian") => {
            let is_binary = locked.get("binary") == Some(&Value::Boolean(true));
            let package = renamed(("package", if is_binary { "binary" } else { "source" }));
            let file = [package, kept("suite"), kept("sha256")];
            entries.push(Some(("debian", table(file.into_iter().flatten()))));
        }
        // The lock's pin gives the commit again.
        Some("commit") if text("commit") == pin => {
            entries.extend([
                renamed(("url", "git")),
                renamed(("commit", "branch")),
                kept("tree_sha256"),
            ]);
        }
        Some("commit") => {
            entries.extend([renamed(("url", "git")), kept("commit"), kept("tree_sha256")])
        }
        // The lock's override takes this one's place.
        Some("folder") => entries.extend([Some(("url", "file:///".into())), kept("sha256")]),
        _ => entries.extend([kept("url"), kept("sha256")]),
    }
    table(entries.into_iter().flatten())
}
