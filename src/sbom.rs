//! A plan as an SPDX 2.3 document.

use crate::{
    digest::Digest,
    plan::{DependencyKind, Node, Plan, package::Location},
    store::Store,
    text::{self, listed},
    toolchain::Toolchain,
};
use anyhow::Result;
use serde_json::{Value, json};
use std::collections::BTreeSet;

const UNKNOWN: &str = "NOASSERTION";

#[derive(Default)]
struct Bill {
    packages: Vec<Value>,
    relationships: Vec<Value>,
    /// Licences that are not on SPDX's list.
    own_licenses: BTreeSet<String>,
}

pub fn document(
    plan: &Plan,
    toolchain: &Toolchain,
    store: Store,
    created: jiff::Timestamp,
) -> Result<Value> {
    let mut bill = Bill::default();
    let id = |index: usize| format!("SPDXRef-Package-{index}");
    for (index, node) in plan.nodes.iter().enumerate() {
        bill.add_package(
            &id(index),
            node,
            store.record(node.key)?.map(|record| record.output),
        );
        for (other, kind) in &node.dependencies {
            let relation = match kind {
                DependencyKind::Build => "BUILD_DEPENDENCY_OF",
                DependencyKind::Dev => "DEV_DEPENDENCY_OF",
                DependencyKind::Run => "RUNTIME_DEPENDENCY_OF",
            };
            bill.relate(&id(*other), relation, &id(index));
        }
    }
    for index in &plan.requested {
        bill.relate("SPDXRef-DOCUMENT", "DESCRIBES", &id(*index));
    }
    if let Toolchain::Pinned(pinned) = toolchain {
        for (number, package) in pinned.packages.iter().enumerate() {
            let (tool, (name, version, build)) = (
                format!("SPDXRef-Tool-{number}"),
                package.name_version_build(),
            );
            let purl = format!(
                "pkg:conda/{name}@{version}?build={build}&channel={}",
                pinned.channel
            );
            bill.add(&tool, name, json!({ "versionInfo": version, "checksums": checksums(package.sha256), "externalRefs": purls(&purl) }));
            plan.requested
                .iter()
                .for_each(|index| bill.relate(&tool, "BUILD_TOOL_OF", &id(*index)));
        }
    }
    let own_licenses = bill.own_licenses.iter().map(|id| json!({ "licenseId": id, "name": UNKNOWN, "extractedText": "See the package's source." }));
    Ok(json!({
        "spdxVersion": "SPDX-2.3",
        "dataLicense": "CC0-1.0",
        "SPDXID": "SPDXRef-DOCUMENT",
        "name": listed(plan.requested.iter().map(|index| &plan.nodes[*index].package)),
        "documentNamespace": format!("https://spdx.org/spdxdocs/rocbuild-{}", Digest::of_value(&(&bill.packages, created.as_second()))),
        "creationInfo": {
            "created": created.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            "creators": [concat!("Tool: rocbuild-", env!("CARGO_PKG_VERSION"))],
        },
        "packages": bill.packages,
        "relationships": bill.relationships,
        "hasExtractedLicensingInfos": own_licenses.collect::<Vec<_>>(),
    }))
}

fn checksums(sha256: Digest) -> Value {
    json!([{ "algorithm": "SHA256", "checksumValue": sha256 }])
}

fn purls(purl: &str) -> Value {
    json!([{ "referenceCategory": "PACKAGE-MANAGER", "referenceType": "purl", "referenceLocator": purl }])
}

/// SPDX takes only public locations.
fn is_public(url: &str) -> bool {
    let has_domain = |url: url::Url| url.domain().is_some_and(|domain| domain.contains('.'));
    url.starts_with("http")
        && text::without_passwords(url) == url
        && url::Url::parse(url).is_ok_and(has_domain)
}

impl Bill {
    /// `facts` that are null are left out.
    fn add(&mut self, id: &str, name: &str, facts: Value) {
        let mut package = json!({ "SPDXID": id, "name": name, "downloadLocation": UNKNOWN, "filesAnalyzed": false });
        for (key, value) in facts
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null())
        {
            package[key] = value.clone();
        }
        self.packages.push(package);
    }

    fn relate(&mut self, element: &str, relation: &str, other: &str) {
        self.relationships.push(json!({ "spdxElementId": element, "relationshipType": relation, "relatedSpdxElement": other }));
    }

    fn add_package(&mut self, id: &str, node: &Node, output: Option<Digest>) {
        let package = &node.package;
        let about = package.recipe.as_ref().map(|recipe| &recipe.package);
        let license = about.and_then(|about| spdx::Expression::parse(about.license.as_ref()?).ok());
        let named = license
            .iter()
            .flat_map(|expression| expression.requirements())
            .map(|term| term.req.license.to_string());
        self.own_licenses
            .extend(named.filter(|id| id.starts_with("LicenseRef-")));
        let remarks = [
            Some(format!("key {}", node.key)),
            output.map(|output| format!("output {output}")),
            package
                .gpu_targets
                .as_ref()
                .map(|targets| format!("GPU targets {targets}")),
            package
                .external
                .as_ref()
                .map(|_| "supplied by the host".into()),
        ];
        let facts = json!({
            "versionInfo": package.version,
            "summary": about.map(|about| &about.summary),
            "homepage": about.and_then(|about| about.homepage.as_ref()).filter(|url| is_public(url)),
            "licenseDeclared": license.map_or(UNKNOWN.into(), |expression| expression.to_string()),
            "comment": remarks.into_iter().flatten().collect::<Vec<_>>().join("; "),
        });
        self.add(id, &package.name, facts);
        for (number, source) in package.sources.iter().enumerate() {
            let mut facts = match &source.location {
                Location::Url { url, sha256 } => {
                    json!({ "downloadLocation": is_public(url).then_some(url), "checksums": checksums(*sha256) })
                }
                Location::Debian {
                    package,
                    suite,
                    sha256,
                    ..
                } => {
                    json!({ "externalRefs": purls(&format!("pkg:deb/debian/{package}?distro={suite}")), "checksums": checksums(*sha256) })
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
                    json!({ "downloadLocation": is_public(url).then(|| format!("git+{url}@{revision}")), "versionInfo": revision })
                }
            };
            facts["primaryPackagePurpose"] = "SOURCE".into();
            let source_id = format!("{id}-Source-{number}");
            self.add(&source_id, &format!("{}-source", package.name), facts);
            self.relate(id, "GENERATED_FROM", &source_id);
        }
    }
}
