//! How an output was made, as an in-toto statement with SLSA provenance. It names no time or host.

use crate::{
    builder::unit::Unit,
    digest::Digest,
    gpu::Targets,
    key::{InputKey, OutputId},
    plan::Ingredient,
    plan::package::{Location, Steps, Substitution},
    recipe::{Value, Version},
    root::Isolation,
    store::manifest::{Entry, Manifest},
    text,
};
use anyhow::Result;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Statement<'a> {
    #[serde(rename = "_type")]
    statement_type: &'static str,
    subject: [Resource; 1],
    predicate_type: &'static str,
    predicate: Predicate<'a>,
}

#[derive(Serialize)]
struct Resource {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    uri: Option<String>,
    digest: ResourceDigest,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum ResourceDigest {
    Sha256(Digest),
    GitCommit(String),
    RocbuildOutput(OutputId),
    /// For an external, which has no output.
    RocbuildKey(InputKey),
    #[serde(untagged, rename_all = "camelCase")]
    Tree {
        dir_hash: Digest,
        rocbuild_output: OutputId,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Predicate<'a> {
    build_definition: BuildDefinition<'a>,
    run_details: RunDetails,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct BuildDefinition<'a> {
    build_type: &'static str,
    external_parameters: ExternalParameters<'a>,
    internal_parameters: InternalParameters,
    resolved_dependencies: Vec<Resource>,
}

#[derive(Serialize)]
struct ExternalParameters<'a> {
    name: &'a str,
    version: &'a Version,
    options: &'a BTreeMap<String, Value>,
    gpu_targets: &'a Option<Targets>,
    substitutions: &'a [Substitution],
    build: &'a Steps,
}

#[derive(Serialize)]
struct InternalParameters {
    key: InputKey,
    toolchain: Option<String>,
    isolation: Isolation,
}

#[derive(Serialize)]
struct RunDetails {
    builder: BuilderIdentity,
}

#[derive(Serialize)]
struct BuilderIdentity {
    id: &'static str,
    version: BTreeMap<&'static str, &'static str>,
}

/// A record holds it as plain JSON, since a cache may have one from another release.
pub fn statement(unit: &Unit, manifest: &Manifest) -> Result<serde_json::Value> {
    let package = unit.package();
    let node = unit.node();
    let build_definition = BuildDefinition {
        build_type: "urn:rocbuild:build:1",
        external_parameters: ExternalParameters {
            name: &package.name,
            version: &package.version,
            options: &package.options,
            gpu_targets: &package.gpu_targets,
            substitutions: &package.substitutions,
            build: &package.steps,
        },
        internal_parameters: InternalParameters {
            key: node.key,
            isolation: manifest.isolation,
            toolchain: node
                .ingredients
                .get(Ingredient::Toolchain)
                .map(String::from),
        },
        resolved_dependencies: resolved_dependencies(unit),
    };
    let builder = BuilderIdentity {
        id: "urn:rocbuild",
        version: [("rocbuild", env!("CARGO_PKG_VERSION"))].into(),
    };
    let subject = Resource {
        name: package.to_string(),
        uri: None,
        digest: ResourceDigest::Tree {
            dir_hash: dir_hash(manifest),
            rocbuild_output: manifest.digest(),
        },
    };
    Ok(serde_json::to_value(Statement {
        statement_type: "https://in-toto.io/Statement/v1",
        subject: [subject],
        predicate_type: "https://slsa.dev/provenance/v1",
        predicate: Predicate {
            build_definition,
            run_details: RunDetails { builder },
        },
    })?)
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
fn resolved_dependencies(unit: &Unit) -> Vec<Resource> {
    let package = unit.package();
    let mut resources = Vec::new();
    for source in &package.sources {
        resources.push(source_resource(&source.location));
    }
    for patch in &package.patches {
        resources.push(Resource {
            name: patch.name.clone(),
            uri: None,
            digest: ResourceDigest::Sha256(Digest::of(&patch.text)),
        });
    }
    for id in unit.plan.present_in_build(unit.id) {
        let digest = match unit.outputs[id] {
            Some(output) => ResourceDigest::RocbuildOutput(output),
            None => ResourceDigest::RocbuildKey(unit.plan.nodes[id].key),
        };
        resources.push(Resource {
            name: unit.plan.package(id).to_string(),
            uri: None,
            digest,
        });
    }
    resources
}

fn source_resource(location: &Location) -> Resource {
    let (uri, digest) = match location {
        Location::Url { url, sha256 } => (url.clone(), ResourceDigest::Sha256(*sha256)),
        Location::Debian {
            package,
            binary,
            suite,
            sha256,
        } => {
            let architecture = if *binary { "" } else { "arch=source&" };
            let uri = format!("pkg:deb/debian/{package}?{architecture}distro={suite}");
            (uri, ResourceDigest::Sha256(*sha256))
        }
        Location::Commit { url, commit, .. } => (
            format!("git+{url}"),
            ResourceDigest::GitCommit(commit.to_string()),
        ),
        Location::Folder { sha256, .. } => (
            "urn:rocbuild:folder".into(),
            ResourceDigest::Sha256(*sha256),
        ),
        Location::Branch { .. } => unreachable!("a branch is never fetched"),
    };
    Resource {
        name: "source".into(),
        uri: Some(text::without_passwords(&uri).to_string()),
        digest,
    }
}
