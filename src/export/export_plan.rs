//! A plan as one ecosystem sees it: which packages to write, and which it supplies itself.

use super::{inputs::ExportInputs, source_files::SourceFiles, supply};
use crate::{
    build_system,
    diagnostic::Diagnose,
    event,
    plan::{
        DependencyKind, NodeId, Package, Plan, Request,
        package::Source,
        request::{Pin, Spec},
    },
    recipe::{
        Recipe, Version,
        ecosystem::{EcosystemData, KnownPackage},
        packaging::{EasyBuild, Ecosystem, Rpm},
    },
};
use anyhow::{Context, Result, bail, ensure};
use std::collections::{BTreeMap, BTreeSet};

/// Ends the name of a whole stack's package, where the ecosystem has one of that name.
pub const STACK_SUFFIX: &str = "-rocbuild";

pub struct ExportPlan {
    pub plan: Plan,
    pub ecosystem: Ecosystem,
    /// The packages that were asked for.
    pub roots: Vec<NodeId>,
    /// The package that a single root inherits from, if that is written too.
    pub parent: Option<NodeId>,
    /// The ecosystem supplies all but the roots.
    pub only: bool,
    /// It builds on no ROCm of the ecosystem's or of the host's.
    pub is_whole_stack: bool,
    /// The GPU targets are the ecosystem's usual ones, and not the plan's.
    pub leaves_targets: bool,
    /// The package whose Bundle holds each part.
    pub owners: BTreeMap<NodeId, NodeId>,
    /// The packages that are written, though the ecosystem has them at that version.
    pub duplicates: BTreeSet<NodeId>,
    pub source_files: SourceFiles,
}

impl ExportPlan {
    pub fn new(inputs: &ExportInputs, mut request: Request) -> Result<Self> {
        request.ecosystem = Some(inputs.ecosystem);
        let only = request.only.is_some();
        let release = request.only.as_ref().map(|only| only.release.clone());
        let names: Vec<_> = request.packages.iter().map(|it| it.name.clone()).collect();
        let mut plan = inputs.planner.plan(&request)?;
        for notice in plan.notices.drain(..) {
            event::send(notice);
        }
        let mut parent = None;
        match inputs.ecosystem {
            Ecosystem::Easybuild => plan = with_parts(inputs, request, plan)?,
            Ecosystem::Guix if !only && names.len() == 1 => {
                if let Some((parent_name, wider)) = with_parent(inputs, request, &plan) {
                    parent = Some(find(&wider, &parent_name)?);
                    plan = wider;
                }
            }
            _ => {}
        }
        let mut roots = Vec::new();
        for name in names {
            let root = find(&plan, &name)?;
            ensure!(
                plan.package(root).external.is_none(),
                diagnostic!("{name} is an external, so there is no build to export")
                    .hint("remove it from the profile's [externals]")
            );
            roots.push(root);
        }
        let mut export = Self {
            plan,
            ecosystem: inputs.ecosystem,
            roots,
            parent,
            only,
            is_whole_stack: !only && inputs.planner.host.rocm.is_none(),
            leaves_targets: only && !inputs.names_targets,
            owners: BTreeMap::new(),
            duplicates: BTreeSet::new(),
            source_files: SourceFiles::default(),
        };
        if let Some(release) = release {
            export.check_fit(&release)?;
        }
        supply::decide(&mut export)?;
        export.source_files = SourceFiles::new(inputs, &export)?;
        Ok(export)
    }

    /// Whether the named packages can stand among the ecosystem's own of this ROCm release.
    fn check_fit(&self, release: &Version) -> Result<()> {
        let title = &self.data().title;
        for &id in &self.roots {
            let package = self.package(id);
            if self.recipe(id).release_source.is_empty() {
                continue;
            }
            let has_own_layout =
                self.ecosystem == Ecosystem::Rpm && self.rpm_table(id).prefix.is_some();
            ensure!(
                !(has_own_layout && package.packaging.is_name_taken),
                diagnostic!(
                    "{package} installs elsewhere than {title}'s {}, so it cannot replace that",
                    self.name(id)
                )
                .hint("leave out --only")
            );
            if package.version.series() != release.series() {
                event::warn(format!(
                    "{package} will be built on {title}'s ROCm {release}, which is another release"
                ));
            }
        }
        Ok(())
    }

    pub fn data(&self) -> &'static EcosystemData {
        self.ecosystem.data()
    }

    pub fn known(&self, id: NodeId) -> Option<&'static KnownPackage> {
        self.data().known(self.package(id).recipe.as_ref()?)
    }

    /// The ecosystem's packages for the build system and the compiler, and for unpacking.
    pub fn tools(&self, id: NodeId) -> Vec<&'static str> {
        let package = self.package(id);
        let data = self.data();
        let mut names = build_system::describe(package.steps.system).tools.to_vec();
        let compiler = package.steps.compiler.as_ref().map(ToString::to_string);
        names.extend(compiler.as_deref());
        let is_zip = |source: &Source| source.location.to_string().ends_with(".zip");
        if package.sources.iter().any(is_zip) {
            names.push("unzip");
        }
        // A compiler that is no known tool comes from a dependency, as hipcc does.
        let known = names.iter().filter_map(|name| data.tool(name).ok());
        let mut packages: Vec<_> = known.flatten().collect();
        if self.only && self.compiles_for_gpus(id) {
            packages.extend(&data.rocm.build);
        }
        packages.into_iter().map(String::as_str).collect()
    }

    pub fn compiles_for_gpus(&self, id: NodeId) -> bool {
        let package = self.package(id);
        let compiler = package.steps.compiler.as_ref().map(ToString::to_string);
        package.gpu_targets.is_some()
            || compiler.is_some_and(|name| name.contains("hipcc") || name.contains("amdclang"))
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

    /// Whether its name needs `STACK_SUFFIX`.
    pub fn collides(&self, id: NodeId) -> bool {
        self.is_whole_stack && !self.is_supplied(id) && self.package(id).packaging.is_name_taken
    }

    /// The name under which it is installed.
    pub fn distinct_name(&self, id: NodeId) -> String {
        let suffix = if self.collides(id) { STACK_SUFFIX } else { "" };
        format!("{}{suffix}", self.name(id))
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

    /// The packages that are written, and those that they take from elsewhere.
    pub fn involved(&self) -> BTreeSet<NodeId> {
        let next = |id| {
            let direct = self.plan.direct(id, DependencyKind::Build);
            direct.chain(self.members(self.owner(id))).collect()
        };
        self.reach(
            self.roots.iter().copied().chain(self.parent).collect(),
            next,
        )
    }

    /// Calls `write` for each package that gets a definition of its own, in build order.
    pub fn for_each_written(&self, mut write: impl FnMut(NodeId) -> Result<()>) -> Result<()> {
        let format = self.ecosystem.name();
        for id in self.involved() {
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
pub fn parts(package: &Package) -> &[String] {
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
