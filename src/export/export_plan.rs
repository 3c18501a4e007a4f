//! A plan as one ecosystem sees it: which packages to write, and which it supplies itself.

use super::inputs::ExportInputs;
use crate::{
    diagnostic::Diagnose,
    event,
    plan::{
        DependencyKind, NodeId, Package, Plan, Request,
        package::{Checks, Exports, Steps},
        request::{Pin, Spec},
    },
    recipe::{
        Recipe, Template,
        packaging::{EasyBuild, Ecosystem, Rpm},
    },
};
use anyhow::{Context, Result, bail, ensure};
use std::collections::{BTreeMap, BTreeSet};

pub struct ExportPlan {
    pub plan: Plan,
    pub ecosystem: Ecosystem,
    /// The package that was asked for.
    pub root: NodeId,
    /// The package that it inherits from, if that is written too.
    pub parent: Option<NodeId>,
    /// The package whose Bundle holds each part.
    owners: BTreeMap<NodeId, NodeId>,
}

/// A variable, and the package whose `{prefix}` its value means.
pub struct Variable<'a> {
    pub name: &'a str,
    pub value: &'a Template,
    pub of: NodeId,
    /// It goes in front of a colon-separated list.
    pub is_path: bool,
}

impl ExportPlan {
    pub fn new(inputs: &ExportInputs, mut request: Request) -> Result<Self> {
        request.ecosystem = Some(inputs.ecosystem);
        let name = request.packages[0].name.clone();
        let mut plan = inputs.planner.plan(&request)?;
        for notice in plan.notices.drain(..) {
            event::send(notice);
        }
        let mut parent = None;
        match inputs.ecosystem {
            Ecosystem::Rpm => {}
            Ecosystem::Easybuild => plan = with_parts(inputs, request, plan)?,
            Ecosystem::Guix => {
                if let Some((parent_name, wider)) = with_parent(inputs, request, &plan) {
                    parent = Some(find(&wider, &parent_name)?);
                    plan = wider;
                }
            }
        }
        let mut export = Self {
            root: find(&plan, &name)?,
            plan,
            ecosystem: inputs.ecosystem,
            parent,
            owners: BTreeMap::new(),
        };
        ensure!(
            export.package(export.root).external.is_none(),
            diagnostic!("{name} is an external, so there is no build to export")
                .hint("remove it from the profile's [externals]")
        );
        export.apply_packaging();
        if inputs.ecosystem == Ecosystem::Easybuild {
            export.assign_parts()?;
        }
        Ok(export)
    }

    fn apply_packaging(&mut self) {
        let names = self.plan.map_nodes(|id| self.package(id).name.clone());
        for id in self.plan.ids() {
            let node = &mut self.plan.nodes[id];
            let package = &mut node.package;
            let is_wanted = id == self.root || Some(id) == self.parent;
            // The ecosystem's own package was built with the default options, so it cannot
            // replace one that has others.
            let is_tuned = package.recipe.as_ref().is_some_and(|recipe| {
                package
                    .options
                    .iter()
                    .any(|(name, value)| recipe.default_of(name, &package.version) != Some(value))
            });
            let packaging = &mut package.packaging;
            node.dependencies
                .retain(|(other, _)| !packaging.without.contains(&names[*other]));
            package.steps.flags.append(&mut packaging.flags);
            if is_wanted && package.sources.is_empty() && !packaging.provided.is_empty() {
                // It only repackages the toolchain, so here it only groups its replacements.
                packaging.run.append(&mut packaging.provided);
                package.steps = Steps::default();
                package.checks = Checks::default();
                package.exports = Exports::default();
            } else if is_wanted || is_tuned {
                packaging.provided.clear();
            }
            if packaging.provided.is_empty() {
                packaging.folders.clear();
            }
        }
    }

    fn assign_parts(&mut self) -> Result<()> {
        for owner in self.plan.ids() {
            let provided = self.package(owner).packaging.provided.clone();
            for name in parts(self.package(owner)).to_vec() {
                let part = self.find(&name)?;
                if provided.is_empty() {
                    self.plan.nodes[part].package.packaging.provided.clear();
                    self.owners.insert(part, owner);
                } else if part != self.root {
                    self.plan.nodes[part].package.packaging.provided = provided.clone();
                }
            }
        }
        for owner in self.owners.values() {
            let name = &self.package(*owner).name;
            ensure!(
                !self.owners.contains_key(owner),
                diagnostic!("{name} both has parts and is one")
                    .hint("list all the parts in one package")
            );
        }
        Ok(())
    }

    pub fn package(&self, id: NodeId) -> &Package {
        self.plan.package(id)
    }

    /// The recipe of a package that is written.
    pub fn recipe(&self, id: NodeId) -> &Recipe {
        self.package(id)
            .recipe
            .as_deref()
            .expect("only externals lack one")
    }

    pub fn find(&self, name: &str) -> Result<NodeId> {
        find(&self.plan, name)
    }

    /// The recipe's `[packaging.rpm]`.
    pub fn rpm_table(&self, id: NodeId) -> Rpm {
        let recipe = self.package(id).recipe.as_ref();
        recipe
            .and_then(|recipe| recipe.packaging.rpm.clone())
            .unwrap_or_default()
    }

    /// The recipe's `[packaging.easybuild]`.
    pub fn easybuild_table(&self, id: NodeId) -> EasyBuild {
        let recipe = self.package(id).recipe.as_ref();
        recipe
            .and_then(|recipe| recipe.packaging.easybuild.clone())
            .unwrap_or_default()
    }

    /// The package's name in the ecosystem.
    pub fn name(&self, id: NodeId) -> &str {
        let package = self.package(id);
        package.packaging.name.as_deref().unwrap_or(&package.name)
    }

    /// Whether the ecosystem or the host has it already, so that it is not written.
    pub fn is_supplied(&self, id: NodeId) -> bool {
        let package = self.package(id);
        package.external.is_some() || !package.packaging.provided.is_empty()
    }

    /// The package whose file builds this one.
    pub fn owner(&self, id: NodeId) -> NodeId {
        self.owners.get(&id).copied().unwrap_or(id)
    }

    /// The packages that one file builds, in order.
    pub fn members(&self, owner: NodeId) -> Vec<NodeId> {
        self.plan
            .ids()
            .filter(|id| self.owner(*id) == owner)
            .collect()
    }

    /// `start` and all that `next` leads to. It stops at supplied packages, whose dependencies the
    /// ecosystem knows.
    fn reach(&self, start: Vec<NodeId>, next: impl Fn(NodeId) -> Vec<NodeId>) -> BTreeSet<NodeId> {
        let mut reached = BTreeSet::new();
        let mut pending = start;
        while let Some(id) = pending.pop() {
            if reached.insert(id) && !self.is_supplied(id) {
                pending.extend(next(id));
            }
        }
        reached
    }

    /// The dependencies that are at least as strong as `weakest`, with what is installed with them.
    pub fn needs(&self, id: NodeId, weakest: DependencyKind) -> BTreeSet<NodeId> {
        let installed = |other| self.plan.direct(other, DependencyKind::Dev).collect();
        self.reach(self.plan.direct(id, weakest).collect(), installed)
    }

    /// Calls `write` for each package that gets a definition of its own, in build order.
    pub fn for_each_written(&self, mut write: impl FnMut(NodeId) -> Result<()>) -> Result<()> {
        let next = |id| {
            let direct = self.plan.direct(id, DependencyKind::Build);
            direct.chain(self.members(self.owner(id))).collect()
        };
        let format = self.ecosystem.name();
        let mut wanted = vec![self.root];
        wanted.extend(self.parent);
        for id in self.reach(wanted, next) {
            let package = self.package(id);
            if package.external.is_some() && self.ecosystem != Ecosystem::Rpm {
                bail!(
                    diagnostic!("{package} is an external, which a {format} build cannot depend on").hint(format!("leave out --rocm and [externals]; `provided` in [packaging.{format}] names a replacement"))
                );
            }
            if !self.is_supplied(id) && self.owner(id) == id {
                write(id).with_context(|| format!("cannot export {package} for {format}"))?;
            }
        }
        Ok(())
    }

    /// What a package sets for its dependents. A replacement is set up by its own ecosystem.
    pub fn exported<'s>(&'s self, of: NodeId) -> Vec<Variable<'s>> {
        let package = self.package(of);
        let mut variables = Vec::new();
        let mut add = |table: &'s BTreeMap<String, Template>, is_path| {
            for (name, value) in table {
                variables.push(Variable {
                    name,
                    value,
                    of,
                    is_path,
                });
            }
        };
        if package.packaging.provided.is_empty() || self.ecosystem != Ecosystem::Easybuild {
            add(&package.exports.vars, false);
            add(&package.exports.paths, true);
        }
        if !self.is_supplied(of) {
            add(&package.packaging.vars, false);
        }
        variables
    }

    /// The variables of a package's steps: those of the packages `from`, and then its own.
    pub fn variables(
        &self,
        of: NodeId,
        from: impl IntoIterator<Item = NodeId>,
    ) -> Vec<Variable<'_>> {
        let steps = &self.package(of).steps;
        let compiler = steps.compiler.iter().map(|value| ("CXX", value));
        let own = compiler.chain(steps.env.iter().map(|(name, value)| (name.as_str(), value)));
        let mut variables: Vec<_> = from.into_iter().flat_map(|at| self.exported(at)).collect();
        for (name, value) in own {
            variables.retain(|variable| variable.name != name);
            variables.push(Variable {
                name,
                value,
                of,
                is_path: false,
            });
        }
        variables
    }

    pub fn summary(&self, id: NodeId) -> &str {
        self.recipe(id)
            .package
            .summary
            .as_deref()
            .unwrap_or_default()
            .trim()
    }

    /// A recipe's own description only adds to its summary.
    pub fn description(&self, id: NodeId) -> String {
        let recipe = self.recipe(id);
        let summary = self.summary(id).trim_end_matches('.');
        match (&recipe.packaging.description, &recipe.package.description) {
            (Some(whole), _) => whole.trim().to_owned(),
            (None, Some(more)) => format!("{summary}.\n\n{}", more.trim()),
            (None, None) => format!("{summary}."),
        }
    }
}

fn find(plan: &Plan, name: &str) -> Result<NodeId> {
    plan.find(name).or_diagnose(|| {
        diagnostic!("{name} is named but is not a dependency").hint("add it to [depends]")
    })
}

/// The packages that EasyBuild builds in one Bundle with this one.
fn parts(package: &Package) -> &[String] {
    if package.external.is_none()
        && let Some(recipe) = &package.recipe
        && let Some(table) = &recipe.packaging.easybuild
    {
        return &table.parts;
    }
    &[]
}

/// A Bundle holds all its parts, whichever of them the request needs.
fn with_parts(inputs: &ExportInputs, mut request: Request, mut plan: Plan) -> Result<Plan> {
    while let Some(name) = missing_part(&plan) {
        request.packages.push(Spec {
            name,
            version: None,
        });
        plan = inputs.planner.plan(&request)?;
    }
    Ok(plan)
}

fn missing_part(plan: &Plan) -> Option<String> {
    let mut all_parts = plan.ids().flat_map(|id| parts(plan.package(id)));
    all_parts.find(|part| plan.find(part).is_none()).cloned()
}

/// The name of the recipe that the requested one inherits from, and a plan that holds both.
/// `None` if the parent cannot be planned with the child's version and sources.
fn with_parent(inputs: &ExportInputs, mut request: Request, plan: &Plan) -> Option<(String, Plan)> {
    let child = plan.package(plan.requested[0]);
    let name = child.recipe.as_ref()?.package.inherits.clone()?;
    if let Some(pin) = request.pins.iter().rfind(|pin| pin.package == child.name) {
        let same_commit = Pin {
            package: name.clone(),
            commit: pin.commit.clone(),
        };
        // Later pins win, so a pin that the user gave for the parent still holds.
        request.pins.insert(0, same_commit);
    }
    request.packages.push(Spec {
        name: name.clone(),
        version: Some(child.version.clone()),
    });
    let wider = inputs.planner.plan(&request).ok()?;
    let parent = wider.package(wider.find(&name)?);
    // A child with other sources is not a variant of its parent.
    if parent.external.is_some() || source_identities(parent) != source_identities(child) {
        return None;
    }
    Some((name, wider))
}

fn source_identities(package: &Package) -> Vec<String> {
    package
        .sources
        .iter()
        .map(|source| source.location.identity())
        .collect()
}
