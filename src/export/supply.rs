//! Decides which packages of a plan are written, and which the ecosystem supplies.

use super::{
    changes::describe as change,
    export_plan::{ExportPlan, parts},
};
use crate::{
    plan::{
        NodeId,
        package::{Checks, Exports, Steps},
    },
    recipe::packaging::Ecosystem,
};
use anyhow::{Result, bail, ensure};
use std::collections::BTreeSet;

pub fn decide(export: &mut ExportPlan) -> Result<()> {
    apply_packaging(export);
    if export.ecosystem == Ecosystem::Easybuild {
        assign_parts(export)?;
    }
    export.find_setters();
    Ok(())
}

fn apply_packaging(export: &mut ExportPlan) {
    let names = export.plan.map_nodes(|id| export.package(id).name.clone());
    // The packages that the export builds anew. The ecosystem's dependents of such a package were
    // built against the ecosystem's copy, so those dependents must be built anew too.
    let mut replaced = BTreeSet::new();
    for id in export.plan.ids() {
        let has_own_change = change(export, id).is_some();
        let (node, packaging) = (&mut export.plan.nodes[id], &mut export.packaging[id]);
        let package = &mut node.package;
        let is_wanted = export.roots.contains(&id) || Some(id) == export.parent;
        node.dependencies
            .retain(|(other, _)| !packaging.without.contains(&names[*other]));
        let mut dependencies = node.dependencies.iter();
        let is_changed = has_own_change || dependencies.any(|(other, _)| replaced.contains(other));
        package.steps.flags.append(&mut packaging.flags);
        if is_wanted && package.sources.is_empty() && !packaging.provided.is_empty() {
            // This recipe only repackages the toolchain. Exported, it becomes a metapackage of the
            // ecosystem's packages that replace it.
            packaging.run.append(&mut packaging.provided);
            package.steps = Steps::default();
            package.checks = Checks::default();
            package.exports = Exports::default();
        } else if is_wanted || (is_changed && !export.only) {
            replaced.insert(id);
            if !packaging.provided.is_empty() {
                export.duplicates.insert(id);
            }
            packaging.provided.clear();
        }
        if packaging.provided.is_empty() {
            packaging.folders.clear();
            packaging.is_own_rocm = false;
        }
    }
}

fn assign_parts(export: &mut ExportPlan) -> Result<()> {
    for owner in export.plan.ids() {
        let provided = export.packaging[owner].provided.clone();
        for name in parts(export.package(owner)).to_vec() {
            let part = export.find(&name)?;
            let is_changed = change(export, part).is_some() && !export.only;
            let packaging = &mut export.packaging[part];
            if provided.is_empty() {
                packaging.provided.clear();
                export.owners.insert(part, owner);
            } else if !export.roots.contains(&part) && !is_changed {
                packaging.provided = provided.clone();
            }
        }
    }
    for owner in export.owners.values() {
        let name = &export.package(*owner).name;
        ensure!(
            !export.owners.contains_key(owner),
            diagnostic!("{name} both has parts and is one")
                .hint("list all the parts in one package")
        );
    }
    Ok(())
}

pub fn ensure_rest_is_supplied(export: &ExportPlan) -> Result<()> {
    let title = &export.data().title;
    let is_written = |id: NodeId| export.roots.contains(&export.owner(id));
    for id in export.plan.ids().filter(|id| !is_written(*id)) {
        let package = export.package(id);
        if let Some(change) = change(export, id) {
            let name = &package.name;
            bail!(
                diagnostic!("{title}'s own {name} will not do, since {change}")
                    .hint(format!("name {name} too, or leave out --only"))
            );
        }
    }
    for id in export.involved() {
        let name = &export.package(id).name;
        let format = export.ecosystem.name();
        ensure!(
            is_written(id) || export.is_supplied(id),
            diagnostic!("{title} is not known to have {name}").hint(format!(
                "name {name} too, or set `provided` in its [packaging.{format}]"
            ))
        );
    }
    Ok(())
}
