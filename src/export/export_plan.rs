//! A plan as one ecosystem sees it: which packages to write, and which it supplies itself.

use super::{archive::Archive, packaging::Packaging, source_files::SourceFiles};
use crate::{
    build_system,
    diagnostic::Diagnose,
    plan::{DependencyKind, NodeId, NodeMap, Package, Plan, package::Source},
    recipe::{
        Recipe,
        ecosystem::{EcosystemData, KnownPackage},
        packaging::{EasyBuild, Ecosystem, Rpm},
    },
};
use anyhow::{Context, Result, bail};
use std::collections::{BTreeMap, BTreeSet};

/// Ends the name of a whole stack's package, where the ecosystem has one of that name.
pub const STACK_SUFFIX: &str = "-rocbuild";

pub struct ExportPlan {
    pub plan: Plan,
    pub packaging: NodeMap<Packaging>,
    pub ecosystem: Ecosystem,
    /// The packages that were asked for.
    pub roots: Vec<NodeId>,
    /// The package that a single root inherits from, if that is written too.
    pub parent: Option<NodeId>,
    /// With `--only`: the ecosystem supplies every package but the roots.
    pub only: bool,
    /// Whether the export builds all of ROCm itself, using neither the ecosystem's nor the host's.
    pub is_whole_stack: bool,
    /// Whether the GPU targets are the ecosystem's usual ones, and not the plan's.
    pub leaves_targets: bool,
    /// For each component of an EasyBuild Bundle, the package that the Bundle is named after.
    pub owners: BTreeMap<NodeId, NodeId>,
    /// The packages that are written, though the ecosystem has them at that version.
    pub duplicates: BTreeSet<NodeId>,
    pub source_files: SourceFiles,
}

impl ExportPlan {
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
            .expect("only externals lack a recipe")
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
        self.packaging[id].name.as_deref().unwrap_or(&package.name)
    }

    /// Whether the package's name needs `STACK_SUFFIX`.
    pub fn collides(&self, id: NodeId) -> bool {
        self.is_whole_stack && !self.is_supplied(id) && self.packaging[id].is_name_taken
    }

    /// The name under which the package is installed.
    pub fn distinct_name(&self, id: NodeId) -> String {
        let suffix = if self.collides(id) { STACK_SUFFIX } else { "" };
        format!("{}{suffix}", self.name(id))
    }

    /// Whether the ecosystem or the host has the package already, so that no recipe is written.
    pub fn is_supplied(&self, id: NodeId) -> bool {
        let package = self.package(id);
        package.external.is_some() || !self.packaging[id].provided.is_empty()
    }

    /// The package whose exported file builds package `id`: its Bundle, or else `id` itself.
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

    /// The packages that are written, and the supplied packages that they depend on.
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

    /// The packages that the export builds from source.
    pub fn written_packages(&self) -> Vec<&Package> {
        let involved = self.involved().into_iter();
        let written = involved.filter(|id| !self.is_supplied(*id));
        written.map(|id| self.package(id)).collect()
    }

    pub fn archives(&self, id: NodeId) -> Result<Vec<Archive<'_>>> {
        self.source_files.archives(self.package(id))
    }

    /// Calls `write` for each package that gets a definition of its own, in build order.
    pub fn for_each_written(&self, mut write: impl FnMut(NodeId) -> Result<()>) -> Result<()> {
        let format = self.ecosystem.name();
        for id in self.involved() {
            let package = self.package(id);
            if package.external.is_some() && self.ecosystem != Ecosystem::Rpm {
                let refusal = diagnostic!(
                    "{package} is an external, which a {format} build cannot depend on"
                );
                bail!(refusal.hint(format!(
                    "leave out --rocm and [externals]; \
                     `provided` in [packaging.{format}] names a replacement"
                )));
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

pub fn find(plan: &Plan, name: &str) -> Result<NodeId> {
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
