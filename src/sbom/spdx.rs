//! Components as an SPDX 2.3 document.
//!
//! The document's namespace is a digest of its packages' JSON, so their fields keep this order.

use super::{
    Component,
    purl::{self, is_public},
};
use crate::{
    digest::Digest,
    plan::{DependencyKind, package::Location},
    text::listed,
    toolchain::pinned::{CondaPackage, Pinned},
};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

const UNKNOWN: &str = "NOASSERTION";
const DOCUMENT_ID: &str = "SPDXRef-DOCUMENT";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SpdxDocument {
    #[serde(rename = "SPDXID")]
    id: &'static str,
    creation_info: CreationInfo,
    data_license: &'static str,
    document_namespace: String,
    has_extracted_licensing_infos: Vec<CustomLicense>,
    name: String,
    packages: Vec<SpdxPackage>,
    relationships: Vec<Relationship>,
    spdx_version: &'static str,
}

#[derive(Serialize)]
struct CreationInfo {
    created: String,
    creators: Vec<&'static str>,
}

/// A licence that is not on SPDX's list.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CustomLicense {
    extracted_text: &'static str,
    license_id: String,
    name: &'static str,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct SpdxPackage {
    #[serde(rename = "SPDXID")]
    id: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    checksums: Vec<Checksum>,
    #[serde(skip_serializing_if = "Option::is_none")]
    comment: Option<String>,
    download_location: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    external_refs: Vec<ExternalRef>,
    files_analyzed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    homepage: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    license_declared: Option<String>,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    primary_package_purpose: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version_info: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Checksum {
    algorithm: &'static str,
    checksum_value: Digest,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ExternalRef {
    reference_category: &'static str,
    reference_locator: String,
    reference_type: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Relationship {
    related_spdx_element: String,
    relationship_type: Relation,
    spdx_element_id: String,
}

#[derive(Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Relation {
    BuildDependencyOf,
    DevDependencyOf,
    RuntimeDependencyOf,
    BuildToolOf,
    Describes,
    GeneratedFrom,
}

/// `tools` is the toolchain, which is listed as having built the components.
pub fn document(
    components: &[Component],
    tools: Option<&Pinned>,
    created: jiff::Timestamp,
) -> SpdxDocument {
    let mut ids = BTreeMap::new();
    for (number, component) in components.iter().enumerate() {
        ids.insert(&component.name, format!("SPDXRef-Package-{number}"));
    }
    let mut bill = Bill::default();
    for component in components {
        let id = &ids[&component.name];
        bill.add_package(id, component);
        for (other, kind) in &component.dependencies {
            let relation = match kind {
                DependencyKind::Build => Relation::BuildDependencyOf,
                DependencyKind::Dev => Relation::DevDependencyOf,
                DependencyKind::Run => Relation::RuntimeDependencyOf,
            };
            if let Some(other) = ids.get(other) {
                bill.relate(other, relation, id);
            }
        }
    }
    let requested: Vec<_> = components.iter().filter(|it| it.is_requested).collect();
    for component in &requested {
        bill.relate(DOCUMENT_ID, Relation::Describes, &ids[&component.name]);
    }
    if let Some(pinned) = tools {
        for (number, package) in pinned.packages.iter().enumerate() {
            let tool_id = format!("SPDXRef-Tool-{number}");
            bill.packages
                .push(SpdxPackage::tool(&tool_id, package, &pinned.channel));
            for component in &requested {
                bill.relate(&tool_id, Relation::BuildToolOf, &ids[&component.name]);
            }
        }
    }
    let name = listed(
        requested
            .iter()
            .map(|it| format!("{} {}", it.name, it.version)),
    );
    bill.into_document(name, created)
}

/// The parts of a document that are gathered package by package.
#[derive(Default)]
struct Bill {
    packages: Vec<SpdxPackage>,
    relationships: Vec<Relationship>,
    custom_licenses: BTreeSet<String>,
}

impl Bill {
    fn relate(&mut self, element: &str, relation: Relation, other: &str) {
        self.relationships.push(Relationship {
            related_spdx_element: other.to_owned(),
            relationship_type: relation,
            spdx_element_id: element.to_owned(),
        });
    }

    fn add_package(&mut self, id: &str, package: &Component) {
        let mut entry = SpdxPackage::new(id, &package.name);
        entry.version_info = Some(package.version.clone()).filter(|it| !it.is_empty());
        entry.comment = Some(package.remarks.join("; "));
        entry.license_declared = Some(UNKNOWN.to_owned());
        entry.summary = package.summary.clone();
        entry.homepage = package.homepage.clone().filter(|url| is_public(url));
        if let Some(text) = &package.license
            && let Ok(license) = spdx::Expression::parse(text)
        {
            entry.license_declared = Some(license.to_string());
            self.add_custom_licenses(&license);
        }
        let purl_of = |source| purl::of(&package.name, &package.version, source);
        entry.add_purl(purl_of(package.sources.first()));
        self.packages.push(entry);

        let source_name = format!("{}-source", package.name);
        for (number, source) in package.sources.iter().enumerate() {
            let source_id = format!("{id}-Source-{number}");
            let mut entry = SpdxPackage::source(&source_id, &source_name, &source.location);
            entry.add_purl(purl_of(Some(source)));
            self.packages.push(entry);
            self.relate(id, Relation::GeneratedFrom, &source_id);
        }
    }

    fn add_custom_licenses(&mut self, expression: &spdx::Expression) {
        for term in expression.requirements() {
            let id = term.req.license.to_string();
            if id.starts_with("LicenseRef-") {
                self.custom_licenses.insert(id);
            }
        }
    }

    fn into_document(self, name: String, created: jiff::Timestamp) -> SpdxDocument {
        let digest = Digest::of_value(&(&self.packages, created.as_second()));
        let custom_licenses = self.custom_licenses.into_iter().map(|id| CustomLicense {
            extracted_text: "See the package's source.",
            license_id: id,
            name: UNKNOWN,
        });
        SpdxDocument {
            id: DOCUMENT_ID,
            creation_info: CreationInfo {
                created: created.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
                creators: vec![concat!("Tool: rocbuild-", env!("CARGO_PKG_VERSION"))],
            },
            data_license: "CC0-1.0",
            document_namespace: format!("https://spdx.org/spdxdocs/rocbuild-{digest}"),
            has_extracted_licensing_infos: custom_licenses.collect(),
            name,
            packages: self.packages,
            relationships: self.relationships,
            spdx_version: "SPDX-2.3",
        }
    }
}

impl SpdxPackage {
    fn new(id: &str, name: &str) -> Self {
        Self {
            id: id.to_owned(),
            name: name.to_owned(),
            download_location: UNKNOWN.to_owned(),
            ..Self::default()
        }
    }

    fn tool(id: &str, package: &CondaPackage, channel: &str) -> Self {
        let (name, version, build) = package.name_version_build();
        let mut entry = Self::new(id, name);
        entry.version_info = Some(version.to_owned());
        entry.add_sha256(package.sha256);
        entry.add_purl(purl::of_conda_package(name, version, build, channel));
        entry
    }

    fn source(id: &str, name: &str, location: &Location) -> Self {
        let mut entry = Self::new(id, name);
        entry.primary_package_purpose = Some("SOURCE");
        match location {
            Location::Url { url, sha256 } => {
                if is_public(url) {
                    entry.download_location = url.clone();
                }
                entry.add_sha256(*sha256);
            }
            Location::Folder { sha256, .. } | Location::Debian { sha256, .. } => {
                entry.add_sha256(*sha256)
            }
            Location::Commit {
                url,
                commit: revision,
                ..
            }
            | Location::Branch {
                url,
                branch: revision,
            } => {
                if is_public(url) {
                    entry.download_location = format!("git+{url}@{revision}");
                }
                entry.version_info = Some(revision.clone());
            }
        }
        entry
    }

    fn add_sha256(&mut self, digest: Digest) {
        self.checksums.push(Checksum {
            algorithm: "SHA256",
            checksum_value: digest,
        });
    }

    fn add_purl(&mut self, purl: String) {
        self.external_refs.push(ExternalRef {
            reference_category: "PACKAGE-MANAGER",
            reference_locator: purl,
            reference_type: "purl",
        });
    }
}
