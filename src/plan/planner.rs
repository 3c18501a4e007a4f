//! The steps of planning: resolve the packages, order them, give them targets, and link them.

use super::{
    choose::{Chooser, Demands, OriginUse},
    gpu::{self, Assignment},
    graph::{Node, Plan},
    inputs::Planner,
    lock,
    node::{NodeId, NodeMap},
    order,
    package::Package,
    request::Request,
    resolve,
    suitability::Purpose,
};
use crate::{
    config::lock::LockedToolchain,
    event::Event,
    recipe::{Recipe, schema::Status},
    suggest,
    text::listed,
};
use anyhow::{Error, Result, bail, ensure};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// How often dependencies' demands may change the choices before planning gives up.
const MAX_ROUNDS: usize = 64;

/// The longest chain of dependencies.
const MAX_DEPTH: usize = 4096;

impl Planner<'_> {
    pub fn plan(&self, request: &Request) -> Result<Plan> {
        let origin = OriginUse::new(self.host.origin);
        let mut packages = order::sort(self.resolve_all(request, &origin)?)?;
        let mut assignment = gpu::assign(self, &mut packages)?;
        self.ensure_needs_met(request, &packages)?;
        let notes = packages.iter().filter_map(fallback_note);
        assignment.notices.extend(notes);
        assignment
            .notices
            .extend(self.release_note(request, &packages));
        self.link(request, packages, assignment, &origin)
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
        let only = request.only.as_ref();
        let is_supplied = |name| only.is_some_and(|only| only.supplied.contains(name));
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
            let Some(recipe) = &package.recipe else {
                continue;
            };
            let Some(shortfall) = needs.unmet_by(recipe, &package.version) else {
                continue;
            };
            let purpose = Purpose {
                targets: gpu::wanted(self),
                needs: Some(needs),
            };
            let hint = match purpose.other_choices(self, recipe) {
                _ if package.external.is_some() => {
                    "name the ROCm that it was built for with --rocm".into()
                }
                Some(ways) => format!("use {ways}"),
                None => format!(
                    "no version of {} serves both it and these GPUs",
                    package.name
                ),
            };
            bail!(diagnostic!("{package} {shortfall}").hint(hint));
        }
        Ok(())
    }

    /// A plan to look at and never to build: it holds on any machine, and its keys mean nothing.
    pub fn plan_without_gpu_targets(&self, request: &Request) -> Result<Plan> {
        let origin = OriginUse::new(self.host.origin);
        let packages = order::sort(self.resolve_all(request, &origin)?)?;
        self.link(request, packages, Assignment::default(), &origin)
    }

    /// Resolves the first requested package, without its dependencies.
    pub fn resolve_alone(&self, request: &Request) -> Result<Package> {
        let origin = OriginUse::new(self.host.origin);
        let no_demands = Demands::new();
        let chooser = Chooser::new(*self, request, &no_demands, &origin);
        resolve::resolve(&chooser, &request.packages[0].name, &mut Demands::new())
    }

    /// Resolves the graph again and again, until what packages demand of each other stops changing.
    fn resolve_all(
        &self,
        request: &Request,
        origin: &OriginUse,
    ) -> Result<BTreeMap<String, Package>> {
        let mut demands = Demands::new();
        let mut tried = Vec::new();
        let mut last_error = None;
        while tried.len() < MAX_ROUNDS && !tried.contains(&demands) {
            let round = Round::run(&Chooser::new(*self, request, &demands, origin));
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
        assignment: Assignment,
        origin: &OriginUse,
    ) -> Result<Plan> {
        let toolchain = LockedToolchain {
            kind: self.toolchain.kind(),
            fingerprint: self.host.toolchain_fingerprint,
        };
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
        let mut notices = assignment.notices;
        for node in nodes.iter() {
            notices.extend(self.check_effect(request, &node.package)?);
        }
        self.check_profile()?;
        let requested: BTreeSet<_> = request
            .packages
            .iter()
            .map(|spec| ids[&spec.name])
            .collect();
        Ok(Plan {
            nodes,
            requested: requested.into_iter().collect(),
            gpu_targets: assignment.targets,
            toolchain,
            origin: origin.if_used(),
            notices,
        })
    }

    /// Refuses a `--pin` that would change nothing, and warns of other choices that do not.
    fn check_effect(&self, request: &Request, package: &Package) -> Result<Option<Event>> {
        let name = &package.name;
        let takes_pin = || matches!(lock::pin(package), Ok(Some(_)));
        let no_branch = || {
            diagnostic!("the pin of {name} has no effect, since no source of {package} is a branch")
                .hint(format!(
                    "to build another commit, pass `--with-commit {name}=COMMIT`"
                ))
        };
        ensure!(
            request.pins.iter().all(|pin| pin.package != *name) || takes_pin(),
            no_branch()
        );
        if self.config.profile.pins.contains_key(name)
            && !takes_pin()
            && !package.overrides.replaces_source()
        {
            return Ok(Some(Event::Warning(no_branch())));
        }
        if package.external.is_some()
            && request.options.iter().any(|option| option.package == *name)
        {
            let warning =
                diagnostic!("the options of {name} have no effect, since it is an external");
            return Ok(Some(Event::Warning(warning)));
        }
        Ok(None)
    }

    /// Refuses a user's choice for a package that does not exist, which is most likely a typo.
    fn check_profile(&self) -> Result<()> {
        let profile = &self.config.profile;
        let is_unknown =
            |name: &str| !self.catalog.has(name) && !profile.externals.contains_key(name);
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
    if package.status == Some(Status::Written) {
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
            match resolve::resolve(chooser, &name, &mut round.demands) {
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
    let options = request
        .options
        .iter()
        .map(|setting| ("--option", &setting.package));
    let pins = request.pins.iter().map(|pin| ("--pin", &pin.package));
    for (flag, name) in options.chain(pins) {
        if !planned.contains_key(name) {
            let hint =
                suggest::did_you_mean(name, planned.keys(), "`rocbuild graph` shows what is");
            bail!(diagnostic!("{flag} names {name}, which is not in this plan").hint(hint));
        }
    }
    Ok(())
}
