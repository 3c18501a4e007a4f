//! How an output was made, as an in-toto statement with SLSA provenance. It names no time or host.

use crate::builder::unit::Unit;
use crate::{digest::Digest, plan::package::Location, text};
use serde_json::{Value, json};

pub fn statement(unit: &Unit, output: Digest) -> Value {
    let (package, node) = (unit.package(), &unit.plan.nodes[unit.index]);
    let sources = package.sources.iter().map(|source| {
        let (uri, digest) = match &source.location {
            Location::Url { url, sha256 } => (url.clone(), json!({ "sha256": sha256 })),
            Location::Debian {
                package,
                binary,
                suite,
                sha256,
            } => {
                let architecture = if *binary { "" } else { "arch=source&" };
                (
                    format!("pkg:deb/debian/{package}?{architecture}distro={suite}"),
                    json!({ "sha256": sha256 }),
                )
            }
            Location::Commit { url, commit, .. } => {
                (format!("git+{url}"), json!({ "gitCommit": commit }))
            }
            Location::Branch { .. } => unreachable!("a branch is never fetched"),
        };
        json!({ "name": "source", "uri": text::without_passwords(&uri), "digest": digest })
    });
    let patches = package.patches.iter().map(
        |patch| json!({ "name": patch.name, "digest": { "sha256": Digest::of(&patch.text) } }),
    );
    let dependencies = unit
        .plan
        .present_in_build(unit.index)
        .into_iter()
        .map(|index| {
            let other = &unit.plan.nodes[index];
            let digest = match unit.outputs[index] {
                Some(output) => json!({ "rocbuildOutput": output }),
                None => json!({ "rocbuildKey": other.key }),
            };
            json!({ "name": other.package.to_string(), "digest": digest })
        });
    json!({
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{ "name": package.to_string(), "digest": { "rocbuildOutput": output } }],
        "predicateType": "https://slsa.dev/provenance/v1",
        "predicate": {
            "buildDefinition": {
                "buildType": "urn:rocbuild:build:1",
                "externalParameters": {
                    "name": package.name,
                    "version": package.version,
                    "options": package.options,
                    "gpu_targets": package.gpu_targets,
                    "substitutions": package.substitutions,
                    "build": package.steps,
                },
                "internalParameters": { "key": node.key, "toolchain": node.ingredients.get("toolchain") },
                "resolvedDependencies": sources.chain(patches).chain(dependencies).collect::<Vec<_>>(),
            },
            "runDetails": {
                "builder": { "id": "urn:rocbuild", "version": { "rocbuild": env!("CARGO_PKG_VERSION") } },
            },
        },
    })
}
