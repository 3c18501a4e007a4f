//! A plan as one ecosystem sees it: which packages to write, and which it supplies itself.

use super::{archive::Archive, edits, packaging::Packaging, source_files::SourceFiles};
use crate::{
    build_system,
    diagnostic::Diagnose,
    digest::Digest,
    plan::{
        DependencyKind, NodeId, NodeMap, Package, Plan,
        package::{Source, Substitution},
    },
    recipe::{
        Recipe, Version,
        ecosystem::{EcosystemData, KnownPackage},
        packaging::{EasyBuild, Ecosystem, Rpm},
    },
};
use anyhow::{Context, Result, bail};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Ends the name of a whole stack's package, where the ecosystem has one of that name.
pub const STACK_SUFFIX: &str = "-rocbuild";

pub struct ExportPlan {
    pub plan: Plan,
    pub ids: HashMap<String, NodeId>,
    pub packaging: NodeMap<Packaging>,
    pub ecosystem: Ecosystem,
    /// The packages that were asked for.
    pub roots: Vec<NodeId>,
    /// The package that a single root inherits from, if that is written too.
    pub parent: Option<NodeId>,
    /// With `--only`: the ecosystem supplies every package but the roots.
    pub only: bool,
    /// With `--only`, the release of the ecosystem's ROCm.
    pub own_release: Option<Version>,
    /// Whether the export builds all of ROCm itself, using neither the ecosystem's nor the host's.
    pub is_whole_stack: bool,
    /// Whether the GPU targets are the ecosystem's usual ones, and not the plan's.
    pub leaves_targets: bool,
    /// For each component of an EasyBuild Bundle, the package that the Bundle is named after.
    pub owners: BTreeMap<NodeId, NodeId>,
    /// The packages that are written, though the ecosystem has them at that version.
    pub duplicates: BTreeSet<NodeId>,
    /// For each package, those installed with it that change a build's variables.
    pub installed_setters: NodeMap<BTreeSet<NodeId>>,
    /// Whether each package is part of ROCm, has device code, or depends on such a package.
    pub needs_rocm: NodeMap<bool>,
    /// A digest of how each package differs from its default build.
    pub changes: NodeMap<Option<Digest>>,
    pub source_files: SourceFiles,
    /// The substitutions that were tried on the source, and match.
    pub matching: BTreeSet<Digest>,
    /// The names of the files at the top of each source that was unpacked.
    pub top_files: BTreeMap<NodeId, Vec<String>>,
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

    pub fn lookup(&self, name: &str) -> Option<NodeId> {
        self.ids.get(name).copied()
    }

    pub fn find(&self, name: &str) -> Result<NodeId> {
        self.lookup(name).or_diagnose(|| {
            diagnostic!("{name} is named but is not a dependency").hint("add it to [depends]")
        })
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

    /// The ecosystem's packages that replace `dependency`, less those that `user` does without.
    pub fn replacements(&self, user: NodeId, dependency: NodeId) -> Vec<&str> {
        let all = self.packaging[dependency].provided.iter();
        let used = all.filter(|entry| !self.packaging[user].without.contains(*entry));
        used.map(String::as_str).collect()
    }

    /// The package whose exported file builds package `id`: its Bundle, or else `id` itself.
    pub fn owner(&self, id: NodeId) -> NodeId {
        self.owners.get(&id).copied().unwrap_or(id)
    }

    /// The packages that one file builds, in order.
    pub fn members(&self, owner: NodeId) -> Vec<NodeId> {
        let parts = parts(self.package(owner)).iter();
        let all = parts.filter_map(|name| self.lookup(name)).chain([owner]);
        let members = BTreeSet::from_iter(all.filter(|id| self.owner(*id) == owner));
        members.into_iter().collect()
    }

    /// Whether a build that has the package needs variables for it.
    fn is_setter(&self, id: NodeId) -> bool {
        let package = self.package(id);
        package.external.is_some()
            || !package.exports.vars.is_empty()
            || !package.exports.paths.is_empty()
            || !self.packaging[id].vars.is_empty()
            || self.rpm_table(id).prefix.is_some()
    }

    /// Fills `installed_setters`. The ecosystem knows the dependencies of a supplied package.
    pub fn find_setters(&mut self) {
        for id in self.plan.ids() {
            let mut setters = match self.is_supplied(id) {
                true => BTreeSet::new(),
                false => self.setters(id, DependencyKind::Dev),
            };
            setters.extend(self.is_setter(id).then_some(id));
            self.installed_setters.push(setters);
        }
    }

    /// The packages that change a build's variables, among the dependencies that are at least as
    /// strong as `weakest` and what is installed with them.
    pub fn setters(&self, id: NodeId, weakest: DependencyKind) -> BTreeSet<NodeId> {
        let direct = self.plan.direct(id, weakest);
        let each = direct.flat_map(|other| &self.installed_setters[other]);
        each.copied().collect()
    }

    /// The packages that are written, and the supplied packages that they depend on.
    pub fn involved(&self) -> BTreeSet<NodeId> {
        let mut reached = BTreeSet::new();
        let mut pending = Vec::from_iter(self.roots.iter().copied().chain(self.parent));
        while let Some(id) = pending.pop() {
            if reached.insert(id) && !self.is_supplied(id) {
                pending.extend(self.plan.direct(id, DependencyKind::Build));
                pending.extend(self.members(self.owner(id)));
            }
        }
        reached
    }

    /// The packages that the export builds from source.
    pub fn written(&self) -> Vec<NodeId> {
        let involved = self.involved().into_iter();
        involved.filter(|id| !self.is_supplied(*id)).collect()
    }

    pub fn written_packages(&self) -> Vec<&Package> {
        let written = self.written().into_iter();
        written.map(|id| self.package(id)).collect()
    }

    /// Each written package, with its packaging.
    pub fn with_packaging(&self) -> Vec<(&Package, &Packaging)> {
        let written = self.written().into_iter();
        written
            .map(|id| (self.package(id), &self.packaging[id]))
            .collect()
    }

    /// Whether a substitution of a package is known to match.
    pub fn is_matching(&self, id: NodeId, entry: &Substitution) -> bool {
        let identity = edits::identity(self.package(id), entry);
        self.matching.contains(&identity)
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
