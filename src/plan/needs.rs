//! What a program that is to load the packages asks of their libraries.

use crate::{
    recipe::{Recipe, Version, schema::Api},
    text::listed,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Needs {
    /// What `--for` named.
    pub consumer: PathBuf,
    /// By the library's file name, without `.so` and a version.
    pub libraries: BTreeMap<String, LibraryNeeds>,
    /// The names of all libraries that the consumer needs, and does not find on this machine.
    pub not_found: BTreeSet<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LibraryNeeds {
    /// Only those with a version.
    pub sonames: BTreeSet<String>,
    pub symbols: BTreeSet<String>,
}

impl Needs {
    /// A phrase that names what a version lacks, if it lacks anything.
    pub fn unmet_by(&self, recipe: &Recipe, version: &Version) -> Option<String> {
        let api = recipe.api.as_ref()?;
        let lacking = self.libraries.get(&api.library)?.lacking(api, version);
        if lacking.is_empty() {
            return None;
        }
        let consumer = self.consumer.display();
        Some(format!("lacks {}, which {consumer} needs", listed(lacking)))
    }
}

impl LibraryNeeds {
    fn lacking(&self, api: &Api, version: &Version) -> Vec<&String> {
        let mut offered = BTreeSet::new();
        for part in &api.has {
            if part
                .versions
                .as_ref()
                .is_none_or(|range| range.accepts(version))
            {
                offered.extend(part.soname.iter().chain(&part.symbols));
            }
        }
        let needed = self.sonames.iter().chain(&self.symbols);
        needed.filter(|name| !offered.contains(name)).collect()
    }
}
