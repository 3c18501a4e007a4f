//! Which packages differ from what their recipes build by default.

use super::export_plan::ExportPlan;
use crate::{
    digest::Digest,
    plan::{DependencyKind, NodeId, NodeMap},
};

/// What makes a package differ from the ecosystem's, which was built with the defaults.
pub fn describe(export: &ExportPlan, id: NodeId) -> Option<String> {
    let overrides = export.package(id).overrides.describe();
    let overridden = overrides.first().map(|it| format!("it is built with {it}"));
    export.packaging[id].change.clone().or(overridden)
}

/// A digest for each package that is changed, or is built on a changed one. Unlike a key, it depends
/// on neither this machine nor this release of rocbuild.
pub fn digests(export: &ExportPlan) -> NodeMap<Option<Digest>> {
    let mut digests = NodeMap::<Option<Digest>>::default();
    for id in export.plan.ids() {
        let package = export.package(id);
        let dependencies = export.plan.direct(id, DependencyKind::Build);
        let beneath = Vec::from_iter(dependencies.filter_map(|other| digests[other]));
        let is_changed = describe(export, id).is_some() || !beneath.is_empty();
        digests.push((is_changed && !export.is_supplied(id)).then(|| {
            let sources = package.sources.iter().map(|it| it.location.identity());
            let patches = package.patches.iter().map(|patch| Digest::of(&patch.text));
            Digest::of_value(&(
                Vec::from_iter(sources),
                Vec::from_iter(patches),
                &package.substitutions,
                &package.steps,
                &package.depends,
                &package.exports,
                beneath,
            ))
        }));
    }
    digests
}
