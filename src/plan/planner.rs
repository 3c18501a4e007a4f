//! The steps of planning: resolve the packages, order them, give them targets, and link them.

use super::{
    choose::{Chooser, Demands, OriginUse},
    gpu::{self, Assignment},
    graph::{Node, Plan},
    inputs::Planner,
    locked,
    node::{NodeId, NodeMap},
    order,
    package::Package,
    request::Request,
    suitability::Purpose,
};
use crate::{
    diagnostic::{Diagnostic, Hint, event::Event, rocbuild, suggest},
    gpu::Targets,
    recipe::{Recipe, schema::Status},
    text::listed,
};
use anyhow::{Error, Result, bail, ensure};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// How often dependencies' demands may change the choices before planning gives up.
const MAX_ROUNDS: usize = 64;

/// The longest chain of dependencies.
const MAX_DEPTH: usize = 4096;

impl Planner<'_> {
    /// The plan, and what the user should be told of it.
    pub(super) fn plan(&self, request: &Request) -> Result<(Plan, Vec<Event>)> {
        let origin = OriginUse::new(self.host.origin);
        let mut packages = order::sort(self.resolve_all(request, &origin, false)?)?;
        let Assignment {
            targets,
            mut notices,
        } = gpu::assign(self, request, &mut packages)?;
        self.ensure_needs_met(request, &packages)?;
        notices.extend(packages.iter().filter_map(fallback_note));
        notices.extend(self.release_note(request, &packages));
        notices.extend(self.newer_rocm_warning()?);
        notices.extend(self.older_packages_warning(&packages));
        notices.extend(
            packages
                .iter()
                .filter_map(|it| self.newer_source_warning(it)),
        );
        let warnings = packages
            .iter()
            .filter_map(|package| self.unused_choice(request, package));
        notices.extend(warnings.map(Event::Warning));
        Ok((self.link(request, packages, targets, &origin)?, notices))
    }

    fn newer_rocm_warning(&self) -> Result<Option<Event>> {
        let (Some(rocm), Some(newest)) = (&self.host.rocm, self.catalog.releases()?.newest())
        else {
            return Ok(None);
        };
        let installed = &rocm.version;
        let warning = diagnostic!(
            "ROCm {installed} is newer than {newest}, the newest release that rocbuild knows, so the recipes may not fit it"
        );
        let hint =
            format!("upgrade rocbuild, or add releases/{installed}.toml to a --recipes folder");
        Ok((installed.series() > newest.series()).then(|| Event::Warning(warning.hint(hint))))
    }

    /// Names the parts of ROCm that are built in an older release for want of the installed one.
    fn older_packages_warning(&self, packages: &[Package]) -> Option<Event> {
        let installed = &self.host.rocm.as_ref()?.version;
        let is_behind = |package: &&Package| {
            let Ok(recipe) = self.catalog.get(&package.name) else {
                return false;
            };
            let mut releases = recipe.versions.keys().filter(|it| !it.is_branch());
            // One that follows ROCm is behind only where the user has named its version.
            !recipe.release_source.is_empty()
                && !recipe.package.follows_rocm
                && releases.all(|version| version.series() < installed.series())
        };
        let unchanged = |it: &&Package| it.external.is_none() && !it.overrides.replaces_source();
        let behind = Vec::from_iter(packages.iter().filter(unchanged).filter(is_behind));
        if behind.is_empty() {
            return None;
        }
        let warning = diagnostic!(
            "ROCm {installed} is newer than any release that rocbuild knows of {}",
            listed(
                behind
                    .iter()
                    .map(|it| format!("{} (taking {})", it.name, it.version))
            )
        );
        Some(Event::Warning(warning.hint(
            "to build this ROCm's own, pass `--with-commit PKG=TAG` with the tag of its release",
        )))
    }

    /// Names the packages that the profile's release has no archive of.
    fn release_note(&self, request: &Request, packages: &[Package]) -> Option<Event> {
        let release = self
            .config
            .profile
            .release
            .as_ref()
            .filter(|_| self.host.rocm.is_none())?;
        let lacks_it = |recipe: &Recipe| {
            !recipe.release_source.is_empty() && !recipe.versions.contains_key(release)
        };
        let is_supplied = |name| request.assumed_versions.contains_key(name);
        let built = packages
            .iter()
            .filter(|package| package.external.is_none() && !is_supplied(&package.name));
        let others: Vec<_> = built
            .filter(|package| package.recipe.as_deref().is_some_and(lacks_it))
            .collect();
        if others.is_empty() {
            return None;
        }
        let note = diagnostic!(
            "release {release} does not list every package, so the plan has {}",
            listed(others)
        );
        Some(Event::Note(note.hint(format!(
            "add their archives to releases/{release}.toml in a --recipes folder"
        ))))
    }

    fn ensure_needs_met(&self, request: &Request, packages: &[Package]) -> Result<()> {
        let Some(needs) = &request.needs else {
            return Ok(());
        };
        for package in packages {
            // What a version offers does not change with its recipe, so a lock leaves that out.
            let Ok(recipe) = &self.catalog.get(&package.name) else {
                continue;
            };
            let Some(shortfall) = needs.unmet_by(recipe, &package.version) else {
                continue;
            };
            let purpose = Purpose {
                targets: self.wanted_targets(),
                needs: Some(needs),
            };
            let hint = match purpose.remedy(self, request, recipe) {
                _ if package.external.is_some() => {
                    "name the ROCm that it was built for with --rocm".into()
                }
                Some(remedy) => remedy,
                None => format!(
                    "no version of {} serves both it and these GPUs",
                    package.name
                ),
            };
            bail!(diagnostic!("{package} {shortfall}").hint(hint));
        }
        Ok(())
    }

    pub(super) fn plan_without_gpu_targets(&self, request: &Request) -> Result<Plan> {
        let origin = OriginUse::new(self.host.origin);
        let packages = order::sort(self.resolve_all(request, &origin, true)?)?;
        self.link(request, packages, Targets::default(), &origin)
    }

    /// Resolves the first requested package, without its dependencies.
    pub fn resolve_alone(&self, request: &Request) -> Result<Package> {
        let origin = OriginUse::new(self.host.origin);
        let no_demands = Demands::new();
        let mut chooser = Chooser::new(*self, request, &no_demands, &origin);
        chooser.is_describing = true;
        locked::resolve(&chooser, &request.packages[0].name, &mut Demands::new())
    }

    /// Resolves the graph again and again, until what packages demand of each other stops changing.
    fn resolve_all(
        &self,
        request: &Request,
        origin: &OriginUse,
        is_describing: bool,
    ) -> Result<BTreeMap<String, Package>> {
        let mut demands = Demands::new();
        let mut tried = Vec::new();
        let mut last_error = None;
        while tried.len() < MAX_ROUNDS && !tried.contains(&demands) {
            let mut chooser = Chooser::new(*self, request, &demands, origin);
            chooser.is_describing = is_describing;
            let round = Round::run(&chooser);
            match round.error {
                None if round.demands == demands => return Ok(round.packages),
                None => {}
                // It may come from a choice that the new demands are about to change.
                Some(error) => last_error = Some(error),
            }
            tried.push(demands);
            demands = round.demands;
        }
        if let Some(error) = last_error {
            return Err(error);
        }
        let names = listed(demands.keys());
        bail!(
            diagnostic!("the versions and options of {names} keep changing one another")
                .hint("fix one of them in a profile")
        )
    }

    /// `packages` are in build order.
    fn link(
        &self,
        request: &Request,
        packages: Vec<Package>,
        gpu_targets: Targets,
        origin: &OriginUse,
    ) -> Result<Plan> {
        let toolchain = self.locked_toolchain();
        let mut nodes = NodeMap::default();
        let mut depths = NodeMap::default();
        let mut ids: HashMap<String, NodeId> = HashMap::new();
        for package in packages {
            let dependencies: Vec<_> = package
                .depends
                .iter()
                .map(|(name, kind)| (ids[name], *kind))
                .collect();
            let depth = 1 + dependencies
                .iter()
                .map(|(id, _)| depths[*id])
                .max()
                .unwrap_or(0);
            ensure!(
                depth <= MAX_DEPTH,
                "the dependencies of {package} go deeper than the limit of {MAX_DEPTH}"
            );
            depths.push(depth);
            let name = package.name.clone();
            let node = Node::new(package, dependencies, &nodes, &toolchain);
            ids.insert(name, nodes.push(node));
        }
        check_request(request, &ids)?;
        self.check_profile()?;
        let requested: BTreeSet<_> = request
            .packages
            .iter()
            .map(|spec| ids[&spec.name])
            .collect();
        Ok(Plan {
            nodes,
            requested: requested.into_iter().collect(),
            gpu_targets,
            toolchain,
            origin: origin.if_used(),
        })
    }

    /// A warning of a choice that changes nothing about the package.
    fn unused_choice(&self, request: &Request, package: &Package) -> Option<Diagnostic> {
        let name = &package.name;
        if self.config.profile.pins.contains_key(name)
            && package.pin.is_none()
            && !package.overrides.replaces_source()
        {
            let warning = diagnostic!(
                "the pin of {name} has no effect, since no source of {package} is a branch"
            );
            return Some(warning.hint(format!(
                "to build another commit, pass `--with-commit {name}=COMMIT`"
            )));
        }
        let has_options = request.options.iter().any(|option| option.package == *name);
        (package.external.is_some() && has_options)
            .then(|| diagnostic!("the options of {name} have no effect, since it is an external"))
    }

    /// Refuses a user's choice for a package that does not exist, which is most likely a typo.
    fn check_profile(&self) -> Result<()> {
        let profile = &self.config.profile;
        let is_unknown = |name: &str| !self.knows(name);
        for (name, chosen) in &profile.versions {
            if is_unknown(name) && !chosen.is_built_in {
                return Err(chosen.error_at(&["versions", name], self.catalog.unknown(name)));
            }
        }
        for (name, options) in &profile.options {
            if is_unknown(name)
                && let Some(chosen) = options.values().find(|chosen| !chosen.is_built_in)
            {
                return Err(chosen.error_at(&["options", name], self.catalog.unknown(name)));
            }
        }
        for (name, chosen) in &profile.replace {
            if is_unknown(name) {
                return Err(chosen.error_at(&["replace", name], self.catalog.unknown(name)));
            }
        }
        Ok(())
    }
}

fn fallback_note(package: &Package) -> Option<Event> {
    let why = package.explanation.as_ref()?;
    let mut note = format!("taking {package}, since {why}");
    if package.status == Some(Status::Untested) {
        note += "; this version is untested: its recipe was written from upstream's facts";
    }
    Some(Event::Note(note.into()))
}

/// One pass over the graph, under the demands of the pass before.
#[derive(Default)]
struct Round {
    packages: BTreeMap<String, Package>,
    demands: Demands,
    /// The first error. The pass goes on after it, to collect the other packages' demands.
    error: Option<Error>,
}

impl Round {
    fn run(chooser: &Chooser) -> Self {
        let mut round = Self::default();
        let requested = chooser.request.packages.iter();
        let mut pending: BTreeSet<_> = requested.map(|spec| spec.name.clone()).collect();
        let mut seen = pending.clone();
        while let Some(name) = pending.pop_first() {
            match locked::resolve(chooser, &name, &mut round.demands) {
                Ok(package) => {
                    for (dependency, _) in &package.depends {
                        if seen.insert(dependency.clone()) {
                            pending.insert(dependency.clone());
                        }
                    }
                    round.packages.insert(name, package);
                }
                Err(error) => {
                    round.error.get_or_insert(error);
                }
            }
        }
        round
    }
}

/// Refuses a flag for a package outside the plan, which would otherwise look as if it had worked.
fn check_request(request: &Request, planned: &HashMap<String, NodeId>) -> Result<()> {
    for name in request.options.iter().map(|setting| &setting.package) {
        ensure!(
            planned.contains_key(name),
            diagnostic!("--option names {name}, which is not in this plan").hint(
                suggest::did_you_mean(
                    name,
                    planned.keys(),
                    Hint::run(
                        "{} shows what is",
                        rocbuild("graph").same_packages().without_choices()
                    )
                )
            )
        );
    }
    Ok(())
}
