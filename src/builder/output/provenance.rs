//! How an output was made, as an in-toto statement with SLSA provenance. It names no time or host.

use crate::{
    builder::{
        steps::omission::{Edit, Omission},
        unit::Unit,
    },
    digest::Digest,
    plan::{Ingredient, package::Location},
    store::manifest::{Entry, Manifest},
    text,
};
use serde_json::{Value, json};

/// A record holds the statement as plain JSON, since a cache may have one from another release.
pub fn statement(unit: &Unit, manifest: &Manifest, omissions: &[Omission]) -> Value {
    let package = unit.package();
    let was_made = |edit| omissions.iter().all(|omission| omission.edit != edit);
    let substitutions = package.substitutions.iter().enumerate();
    let substitutions = substitutions.filter(|(index, _)| was_made(Edit::Substitution(*index)));
    let mut statement = json!({
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{
            "name": package.to_string(),
            "digest": { "dirHash": dir_hash(manifest), "rocbuildOutput": manifest.digest() },
        }],
        "predicateType": "https://slsa.dev/provenance/v1",
        "predicate": {
            "buildDefinition": {
                "buildType": "urn:rocbuild:build:1",
                "externalParameters": {
                    "name": package.name,
                    "version": package.version,
                    "options": package.options,
                    "gpu_targets": package.gpu_targets,
                    "substitutions": Vec::from_iter(substitutions.map(|(_, entry)| entry)),
                    "build": package.steps,
                },
                "internalParameters": {
                    "key": unit.key(),
                    "toolchain": unit.node().ingredients.get(Ingredient::Toolchain),
                    "isolation": manifest.isolation,
                },
                "resolvedDependencies": resolved_dependencies(unit, was_made),
            },
            "runDetails": {
                "builder": {
                    "id": "urn:rocbuild",
                    "version": { "rocbuild": env!("CARGO_PKG_VERSION") },
                },
            },
        },
    });
    if !omissions.is_empty() {
        statement["predicate"]["buildDefinition"]["internalParameters"]["leftOut"] =
            json!(omissions);
    }
    statement
}

/// in-toto's digest of a folder: that of `sha256sum`'s lines for its regular files, in order.
fn dir_hash(manifest: &Manifest) -> Digest {
    let mut lines = String::new();
    for (name, entry) in &manifest.entries {
        if let Entry::File(digest) | Entry::Program(digest) = entry {
            lines += &format!("{digest}  {name}\n");
        }
    }
    Digest::of(lines)
}

/// The sources, the patches, and the packages that were in the sandbox.
fn resolved_dependencies(unit: &Unit, was_made: impl Fn(Edit) -> bool) -> Vec<Value> {
    let package = unit.package();
    let mut resources = Vec::new();
    for source in &package.sources {
        resources.push(source_resource(&source.location));
    }
    let patches = package.patches.iter().enumerate();
    for (_, patch) in patches.filter(|(index, _)| was_made(Edit::Patch(*index))) {
        let digest = json!({ "sha256": Digest::of(&patch.text) });
        resources.push(json!({ "name": patch.name, "digest": digest }));
    }
    for id in unit.plan.present_in_build(unit.id) {
        let digest = match unit.outputs[id] {
            Some(output) => json!({ "rocbuildOutput": output }),
            // An external has no output.
            None => json!({ "rocbuildKey": unit.plan.nodes[id].key }),
        };
        let name = unit.plan.package(id).to_string();
        resources.push(json!({ "name": name, "digest": digest }));
    }
    resources
}

fn source_resource(location: &Location) -> Value {
    let (uri, digest) = match location {
        Location::Url { url, sha256 } => (url.clone(), json!({ "sha256": sha256 })),
        Location::Debian {
            package,
            binary,
            suite,
            sha256,
        } => {
            // Debian's own version is not known, and the digest names the file.
            let uri = text::purl::debian(package, "", *binary, suite);
            (uri, json!({ "sha256": sha256 }))
        }
        Location::Commit { url, commit, .. } => (
            format!("git+{url}"),
            json!({ "gitCommit": commit.to_string() }),
        ),
        Location::Folder { sha256, .. } => {
            ("urn:rocbuild:folder".into(), json!({ "sha256": sha256 }))
        }
        Location::Branch { .. } => unreachable!("a branch is never fetched"),
    };
    json!({ "name": "source", "uri": text::without_passwords(&uri), "digest": digest })
}
