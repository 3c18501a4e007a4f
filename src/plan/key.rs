//! Keys: digests of all that can change an output.

use super::{DependencyKind, Plan, package::Package};
use crate::digest::Digest;
use std::collections::BTreeMap;

/// Raise this when a change to the sandbox, a build system or the fix-ups can change outputs.
const BUILD_RULES: &str = "1";

/// A package's own share of its keys, labelled so that a rebuild can be explained.
pub type Ingredients = BTreeMap<String, String>;

pub fn ingredients(package: &Package, toolchain: &str) -> Ingredients {
    let mut parts = vec![
        ("name", package.name.clone()),
        ("version", package.version.to_string()),
    ];
    let mut add = |label, digest: Digest| parts.push((label, digest.to_string()));
    if let Some(external) = &package.external {
        add("installed files", Digest::of_value(external));
    } else {
        let sources = package
            .sources
            .iter()
            .map(|s| (s.location.identity(), &s.from, &s.into));
        let patches = package.patches.iter().map(|patch| Digest::of(&patch.text));
        add("sources", Digest::of_value(&sources.collect::<Vec<_>>()));
        add("patches", Digest::of_value(&patches.collect::<Vec<_>>()));
        add("substitutions", Digest::of_value(&package.substitutions));
        add(
            "build steps",
            Digest::of_value(&(&package.steps, &package.checks.foreign)),
        );
        parts.extend([
            ("toolchain", toolchain.into()),
            ("build rules", BUILD_RULES.into()),
        ]);
        parts.extend(
            package
                .gpu_targets
                .iter()
                .map(|targets| ("GPU targets", targets.to_string())),
        );
    }
    parts
        .into_iter()
        .map(|(label, value)| (label.to_owned(), value))
        .collect()
}

/// Known before anything is built. A package's exports reach its dependents through this key.
pub fn input_key(
    package: &Package,
    ingredients: &Ingredients,
    dependencies: impl Iterator<Item = (DependencyKind, Digest)>,
) -> Digest {
    Digest::of_value(&(
        "input",
        ingredients,
        &package.exports,
        dependencies.collect::<Vec<_>>(),
    ))
}

impl Plan {
    /// The input key, with what each dependency gave in place of how it was made. Absent if
    /// `output_of` does not know one of those.
    pub fn build_key(
        &self,
        index: usize,
        output_of: impl Fn(usize) -> Option<Digest>,
    ) -> Option<Digest> {
        let loaded = self.loaded_by(index);
        let present = self.present_in_build(index).into_iter().map(|other| {
            let node = &self.nodes[other];
            let content = if node.package.external.is_some() {
                node.key
            } else {
                output_of(other)?
            };
            Some((
                &node.package.name,
                (content, &node.package.exports, loaded.contains(&other)),
            ))
        });
        let present: BTreeMap<_, _> = present.collect::<Option<_>>()?;
        Some(Digest::of_value(&(
            "build",
            &self.nodes[index].ingredients,
            present,
        )))
    }
}
