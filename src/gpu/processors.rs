//! Looks up GPU processors, their features and their products in `processors.toml`.

use serde::Deserialize;
use std::{fmt, sync::LazyLock};

/// A mode of a processor that a target id may turn on or off.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Feature {
    Sramecc,
    Xnack,
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Sramecc => "sramecc",
            Self::Xnack => "xnack",
        })
    }
}

#[derive(Deserialize)]
struct Table {
    processors: Vec<Row>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    name: String,
    #[serde(default)]
    features: Vec<Feature>,
    #[serde(default)]
    integrated: bool,
    #[serde(default)]
    members: Vec<String>,
    runs: Option<String>,
    #[serde(default)]
    products: Vec<String>,
}

fn rows() -> impl Iterator<Item = &'static Row> {
    static TABLE: LazyLock<Table> = LazyLock::new(|| {
        toml::from_str(include_str!("processors.toml")).expect("the built-in table is valid")
    });
    TABLE.processors.iter()
}

fn row(processor: &str) -> Option<&'static Row> {
    rows().find(|row| row.name == processor)
}

/// Every processor and product name.
pub fn names() -> impl Iterator<Item = &'static str> {
    let processors = rows().map(|row| &row.name);
    let products = rows().flat_map(|row| &row.products);
    processors.chain(products).map(String::as_str)
}

/// The processor that has this name, or a product of this name as the table spells it.
pub fn find(name: &str) -> Option<&'static str> {
    let row = rows().find(|row| row.name == name || row.products.iter().any(|own| own == name))?;
    Some(&row.name)
}

/// The processor whose code this one can run in place of its own.
pub fn runs_code_of(processor: &str) -> Option<&'static str> {
    row(processor)?.runs.as_deref()
}

/// The members of a generic target, or else the processor itself.
pub fn members(processor: &'static str) -> Vec<&'static str> {
    match row(processor) {
        Some(row) if !row.members.is_empty() => row.members.iter().map(String::as_str).collect(),
        _ => vec![processor],
    }
}

pub fn has_feature(processor: &str, feature: Feature) -> bool {
    row(processor).is_some_and(|row| row.features.contains(&feature))
}

pub fn is_integrated(processor: &str) -> bool {
    row(processor).is_some_and(|row| row.integrated)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn the_table_is_consistent() {
        let mut seen = HashSet::new();
        for name in names() {
            assert!(seen.insert(name), "{name} is listed twice");
            assert!(find(name).is_some(), "{name} cannot be looked up");
        }
        for member in rows().flat_map(|row| row.members.iter().chain(&row.runs)) {
            assert!(row(member).is_some(), "{member} is no processor");
        }
    }
}
