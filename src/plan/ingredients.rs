//! A package's own share of its keys, in parts, so that a rebuild can be explained.

use super::package::{Package, Patch};
use crate::{config::lock::LockedToolchain, digest::Digest, recipe::schema::System, text::diff};
use serde::Serialize;
use std::collections::BTreeMap;

/// Raise this when a change to the sandbox, a build system or the fix-ups can change outputs.
const BUILD_RULES: &str = "1";

#[derive(Clone, Copy, PartialEq)]
pub enum Ingredient {
    Name,
    Version,
    ExternalFiles,
    ExternalOtherFiles,
    Sources,
    Patches,
    Substitutions,
    EditRules,
    Steps,
    Toolchain,
    BuildRules,
    GpuTargets,
}

impl Ingredient {
    /// These are hashed into every key and lock, so they must never change. `plan` shows them too.
    fn stored_name(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Version => "version",
            Self::ExternalFiles => "installed files",
            Self::ExternalOtherFiles => "installed headers",
            Self::Sources => "sources",
            Self::Patches => "patches",
            Self::Substitutions => "substitutions",
            Self::EditRules => "rules for edits",
            Self::Steps => "build steps",
            Self::Toolchain => "toolchain",
            Self::BuildRules => "build rules",
            Self::GpuTargets => "GPU targets",
        }
    }
}

#[derive(Clone, Default, Serialize)]
pub struct Ingredients(BTreeMap<&'static str, String>);

impl Ingredients {
    pub fn of(package: &Package, toolchain: &LockedToolchain) -> Self {
        let mut parts = Self::default();
        parts.set(Ingredient::Name, &package.name);
        parts.set(Ingredient::Version, &package.version);
        if let Some(external) = &package.external {
            parts.set(Ingredient::ExternalFiles, Digest::of_value(external));
            if let Some(fingerprint) = external.other_files {
                parts.set(Ingredient::ExternalOtherFiles, fingerprint);
            }
            return parts;
        }
        let sources: Vec<_> = package
            .sources
            .iter()
            .map(|source| (source.location.identity(), &source.from, &source.into))
            .collect();
        let steps = (&package.steps, &package.checks.foreign);
        parts.set(Ingredient::Sources, Digest::of_value(&sources));
        parts.set_patches(&package.patches);
        parts.set(
            Ingredient::Substitutions,
            Digest::of_value(&package.substitutions),
        );
        let rules = edit_rules(package);
        if !rules.is_empty() {
            parts.set(Ingredient::EditRules, rules.join(", "));
        }
        parts.set(Ingredient::Steps, Digest::of_value(&steps));
        parts.set(
            Ingredient::Toolchain,
            format!("{} {}", toolchain.kind.name(), toolchain.fingerprint),
        );
        parts.set(Ingredient::BuildRules, BUILD_RULES);
        if let Some(targets) = &package.gpu_targets {
            parts.set(Ingredient::GpuTargets, targets.joined(", "));
        }
        parts
    }

    pub(super) fn set_patches(&mut self, patches: &[Patch]) {
        let digests = Vec::from_iter(patches.iter().map(|patch| Digest::of(&patch.text)));
        self.set(Ingredient::Patches, Digest::of_value(&digests));
    }

    fn set(&mut self, ingredient: Ingredient, value: impl ToString) {
        self.0.insert(ingredient.stored_name(), value.to_string());
    }

    pub fn get(&self, ingredient: Ingredient) -> Option<&str> {
        self.0.get(ingredient.stored_name()).map(String::as_str)
    }

    pub fn without(&self, left_out: &[Ingredient]) -> Self {
        let mut rest = self.clone();
        for ingredient in left_out {
            rest.0.remove(ingredient.stored_name());
        }
        rest
    }

    /// As a package's history keeps them.
    pub fn to_stored(&self) -> BTreeMap<String, String> {
        let pairs = self.0.iter();
        pairs
            .map(|(name, value)| (name.to_string(), value.clone()))
            .collect()
    }
}

/// The ways in which the same edits can give another output. Most packages have none, and so keep
/// the keys that earlier releases gave them.
fn edit_rules(package: &Package) -> Vec<&'static str> {
    let has_substitutions = !package.substitutions.is_empty();
    let has_own_edits = has_substitutions || package.recipes_patches().next().is_some();
    let mut rules = Vec::new();
    if has_own_edits && package.overrides.replaces_source() {
        rules.push("may be left out");
    }
    // The first release applied only one kind of diff in a patch.
    if !package
        .patches
        .iter()
        .all(|it| diff::is_of_one_kind(&it.text))
    {
        rules.push("every kind of diff");
    }
    // Earlier releases gave an edited file the time of all the others.
    let names_make = |script: String| {
        script
            .split(|c: char| !c.is_alphanumeric())
            .any(|it| it == "make")
    };
    let runs_make = package.steps.system == System::Autotools
        || package
            .steps
            .scripts()
            .any(|script| names_make(script.to_string()));
    if runs_make && (has_substitutions || !package.patches.is_empty()) {
        rules.push("newer than the source");
    }
    rules
}
