//! A package's `[packaging]` table, resolved for one ecosystem. It is part of no key.

use super::{
    resolve::{active, variables},
    scope::Scope,
};
use crate::{
    document::shorthand::Entry,
    recipe::{
        self, Template,
        packaging::{Ecosystem, Names},
        schema::Files,
    },
};
use anyhow::Result;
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

pub fn resolve(scope: &Scope) -> Result<Packaging> {
    let Some(ecosystem) = scope.chooser.request.ecosystem else {
        return Ok(Packaging::default());
    };
    let table = &scope.recipe.packaging;
    let mut packaging = Packaging {
        vars: variables(scope, &table.vars)?,
        ..Default::default()
    };
    let Some(common) = table.common(ecosystem) else {
        return Ok(packaging);
    };
    if let Some(name) = common.name.as_ref().filter(|name| !recipe::is_name(name)) {
        let message = "bad package name\nhint: use letters, digits and - _ . +";
        return Err(scope.recipe.error_on(name, message));
    }
    let names = |entries: &[Entry<Names>]| -> Result<Vec<String>> {
        let entries = active(scope, entries, |entry| &entry.when)?;
        Ok(entries
            .iter()
            .flat_map(|entry| entry.names.to_vec())
            .collect())
    };
    let files = |entries: &[Entry<Files>]| -> Result<Vec<String>> {
        let entries = active(scope, entries, |entry| &entry.when)?;
        Ok(entries
            .iter()
            .flat_map(|entry| entry.files.to_vec())
            .collect())
    };
    packaging.name = common.name.clone();
    packaging.provided = names(common.provided)?;
    packaging.folders = common.folders.clone();
    packaging.build = names(common.build)?;
    packaging.run = names(common.run)?;
    packaging.without = names(common.without)?;
    for entry in active(scope, common.flags, |entry| &entry.when)? {
        for flag in entry.flags.iter() {
            packaging.flags.push(scope.bind(flag)?);
        }
    }
    if let (Ecosystem::Rpm, Some(rpm)) = (ecosystem, &table.rpm) {
        packaging.license_files = files(&rpm.license_files)?;
        packaging.files = files(&rpm.files)?;
        packaging.devel_files = files(&rpm.devel_files)?;
    }
    if let Some(suffix) = table
        .easybuild
        .as_ref()
        .and_then(|table| table.versionsuffix.as_ref())
    {
        packaging.versionsuffix = scope.bind(suffix)?.to_string();
    }
    Ok(packaging)
}
