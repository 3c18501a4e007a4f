//! Planning: from recipes, a profile and a machine to the resolved graph.

mod choose;
pub mod gpu;
mod key;
pub mod lockfile;
mod order;
pub mod package;
pub mod packaging;
pub mod request;
mod resolve;
mod scope;

pub use key::Ingredients;
pub use package::{DependencyKind, Package};
pub use request::Request;

use crate::{
    digest::Digest,
    gpu::Targets,
    host::{Machine, rocm::InstalledRocm},
    profile::{Profile, Profiles},
    recipe::{Catalog, Origin},
    text::listed,
    toolchain::Toolchain,
};
use anyhow::{Result, bail, ensure};
use choose::{Chooser, Demands};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// How often dependencies' demands may change the choices before planning gives up.
const MAX_ROUNDS: usize = 64;

/// The longest chain of dependencies.
const MAX_DEPTH: usize = 4096;

/// All that a plan depends on, apart from the request.
pub struct Context<'a> {
    pub catalog: &'a Catalog,
    pub profiles: &'a Profiles,
    pub profile: &'a Profile,
    pub machine: &'a Machine,
    pub toolchain: &'a Toolchain,
    pub rocm: Option<&'a InstalledRocm>,
    /// Asked only when it matters, since finding out may run apt.
    pub preferred_origin: &'a dyn Fn() -> Origin,
}

impl Context<'_> {
    fn origin(&self) -> Origin {
        (self.preferred_origin)()
    }
}

/// A package's place in one plan. TRANSITIONAL: it becomes a newtype, with no arithmetic.
pub type NodeId = usize;

/// A value for each node, indexed by `NodeId`. TRANSITIONAL: it becomes a newtype; make one with
/// `Plan::map_nodes`.
pub type NodeMap<T> = Vec<T>;

pub struct Plan {
    /// In build order.
    pub nodes: Vec<Node>,
    pub requested: Vec<usize>,
    pub gpu_targets: Targets,
}

pub struct Node {
    pub package: Package,
    pub dependencies: Vec<(usize, DependencyKind)>,
    pub ingredients: Ingredients,
    /// The input key.
    pub key: Digest,
}

impl Plan {
    pub fn new(context: &Context, request: &Request) -> Result<Self> {
        let mut packages = order::sort(settle(context, request)?)?;
        let gpu_targets = gpu::assign(context, &mut packages)?;
        Self::link(context, request, packages, gpu_targets)
    }

    /// A plan to look at and never to build: it holds on any machine, and its keys mean nothing.
    pub fn without_gpu_targets(context: &Context, request: &Request) -> Result<Self> {
        Self::link(
            context,
            request,
            order::sort(settle(context, request)?)?,
            Targets::default(),
        )
    }

    fn link(
        context: &Context,
        request: &Request,
        packages: Vec<Package>,
        gpu_targets: Targets,
    ) -> Result<Self> {
        let positions: HashMap<String, usize> = packages
            .iter()
            .enumerate()
            .map(|(at, package)| (package.name.clone(), at))
            .collect();
        check_settings(context, request, &positions)?;
        let toolchain = context.toolchain;
        let toolchain = format!("{} {}", toolchain.kind().name(), toolchain.fingerprint());
        let (mut nodes, mut depths) = (Vec::<Node>::new(), Vec::new());
        for package in packages {
            let dependencies: Vec<_> = package
                .depends
                .iter()
                .map(|(name, kind)| (positions[name], *kind))
                .collect();
            let depth = 1 + dependencies
                .iter()
                .map(|(other, _)| depths[*other])
                .max()
                .unwrap_or(0);
            ensure!(
                depth <= MAX_DEPTH,
                "the dependencies of {package} go deeper than the limit of {MAX_DEPTH}"
            );
            depths.push(depth);
            let ingredients = key::ingredients(&package, &toolchain);
            let keys = dependencies
                .iter()
                .map(|(other, kind)| (*kind, nodes[*other].key));
            let key = key::input_key(&package, &ingredients, keys);
            nodes.push(Node {
                package,
                dependencies,
                ingredients,
                key,
            });
        }
        let requested: BTreeSet<_> = request
            .packages
            .iter()
            .map(|s| positions[&s.name])
            .collect();
        Ok(Self {
            nodes,
            requested: requested.into_iter().collect(),
            gpu_targets,
        })
    }

    /// Every node, in build order.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        0..self.nodes.len()
    }

    pub fn package(&self, id: NodeId) -> &Package {
        &self.nodes[id].package
    }

    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.ids().find(|id| self.package(*id).name == name)
    }

    pub fn map_nodes<T>(&self, value: impl FnMut(NodeId) -> T) -> NodeMap<T> {
        self.ids().map(value).collect()
    }

    /// `start`, and all that it reaches through bonds at least as strong as `weakest`.
    fn reach(
        &self,
        start: impl Iterator<Item = usize>,
        weakest: DependencyKind,
    ) -> BTreeSet<usize> {
        let (mut reached, mut pending) = (BTreeSet::new(), Vec::from_iter(start));
        while let Some(index) = pending.pop() {
            if reached.insert(index) {
                pending.extend(self.direct(index, weakest));
            }
        }
        reached
    }

    /// The dependencies of one package whose bond is at least as strong as `weakest`.
    pub fn direct(&self, index: usize, weakest: DependencyKind) -> impl Iterator<Item = usize> {
        let dependencies = self.nodes[index].dependencies.iter();
        dependencies
            .filter(move |(_, kind)| *kind >= weakest)
            .map(|(other, _)| *other)
    }

    pub fn present_in_build(&self, index: usize) -> BTreeSet<usize> {
        self.reach(
            self.direct(index, DependencyKind::Build),
            DependencyKind::Dev,
        )
    }

    pub fn installed_with(&self, index: usize) -> BTreeSet<usize> {
        self.reach(self.direct(index, DependencyKind::Dev), DependencyKind::Dev)
    }

    pub fn loaded_by(&self, index: usize) -> BTreeSet<usize> {
        self.reach(self.direct(index, DependencyKind::Run), DependencyKind::Run)
    }

    /// The requested packages and all that is installed with them.
    pub fn installed(&self) -> BTreeSet<usize> {
        self.reach(self.requested.iter().copied(), DependencyKind::Dev)
    }
}

/// Resolves the first requested package, without its dependencies.
pub fn resolve_alone(context: &Context, request: &Request) -> Result<Package> {
    let none = Demands::new();
    resolve::resolve(
        &Chooser::new(context, request, &none),
        &request.packages[0].name,
        &mut Demands::new(),
    )
}

/// Resolves the graph again and again, until what packages demand of each other stops changing.
fn settle(context: &Context, request: &Request) -> Result<BTreeMap<String, Package>> {
    let (mut demands, mut tried, mut last_fault) = (Demands::new(), Vec::new(), None);
    while tried.len() < MAX_ROUNDS && !tried.contains(&demands) {
        let chooser = Chooser::new(context, request, &demands);
        let (mut packages, mut found, mut fault) = (BTreeMap::new(), Demands::new(), None);
        let mut pending: BTreeSet<_> = request.packages.iter().map(|s| s.name.clone()).collect();
        let mut seen = pending.clone();
        while let Some(name) = pending.pop_first() {
            match resolve::resolve(&chooser, &name, &mut found) {
                Ok(package) => {
                    let next = package.depends.iter().map(|(name, _)| name.clone());
                    pending.extend(next.filter(|name| seen.insert(name.clone())));
                    packages.insert(name, package);
                }
                // It may be the fault of a choice that a demand is about to change.
                Err(error) => fault = fault.or(Some(error)),
            }
        }
        if found == demands && fault.is_none() {
            return Ok(packages);
        }
        last_fault = fault.or(last_fault);
        tried.push(std::mem::replace(&mut demands, found));
    }
    last_fault.map_or(Ok(()), Err)?;
    bail!(
        "the versions and options of {} keep changing one another\nhint: fix one of them in a profile",
        listed(demands.keys())
    )
}

/// A setting that silently did nothing would look like one that worked.
fn check_settings(
    context: &Context,
    request: &Request,
    planned: &HashMap<String, usize>,
) -> Result<()> {
    let optioned = request
        .options
        .iter()
        .map(|setting| ("--option", &setting.package));
    for (flag, name) in optioned.chain(request.pins.iter().map(|pin| ("--pin", &pin.package))) {
        let hint = || crate::suggest::hint(name, planned.keys(), "`rocbuild graph` shows what is");
        ensure!(
            planned.contains_key(name),
            "{flag} names {name}, which is not in this plan\n{}",
            hint()
        );
    }
    let (catalog, profile) = (context.catalog, context.profile);
    let unknown = |name: &str| !catalog.has(name) && !profile.externals.contains_key(name);
    if let Some((name, chosen)) = profile
        .versions
        .iter()
        .find(|(n, c)| unknown(n) && !c.is_built_in())
    {
        return Err(chosen.error_at(&["versions", name], catalog.unknown(name)));
    }
    for (name, options) in profile.options.iter().filter(|(name, _)| unknown(name)) {
        if let Some(chosen) = options.values().find(|chosen| !chosen.is_built_in()) {
            return Err(chosen.error_at(&["options", name], catalog.unknown(name)));
        }
    }
    if let Some((name, chosen)) = profile.replace.iter().find(|(name, _)| unknown(name)) {
        return Err(chosen.error_at(&["replace", name], catalog.unknown(name)));
    }
    Ok(())
}
