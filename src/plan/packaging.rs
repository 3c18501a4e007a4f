//! A package's `[packaging]` table, resolved for one ecosystem. It is part of no key.

use crate::recipe::Template;
use std::collections::BTreeMap;

/// The keys that take conditions or placeholders. Exporters read the others from the recipe.
#[derive(Default)]
pub struct Packaging {
    pub name: Option<String>,
    pub provided: Vec<String>,
    pub folders: BTreeMap<String, String>,
    pub build: Vec<String>,
    pub run: Vec<String>,
    pub without: Vec<String>,
    pub flags: Vec<Template>,
    pub vars: BTreeMap<String, Template>,
    pub license_files: Vec<String>,
    pub files: Vec<String>,
    pub devel_files: Vec<String>,
    pub versionsuffix: String,
}
