//! The resolved graph, and its keys.

use super::{
    ingredients::Ingredients,
    node::{NodeId, NodeMap},
    package::{DependencyKind, Package},
};
use crate::{
    config::lock::LockedToolchain,
    digest::{
        Digest,
        key::{BuildKey, InputKey, OutputId},
    },
    gpu::Targets,
    recipe::Origin,
};
use std::collections::{BTreeMap, BTreeSet};

pub struct Plan {
    /// In build order.
    pub nodes: NodeMap<Node>,
    pub requested: Vec<NodeId>,
    pub gpu_targets: Targets,
    pub toolchain: LockedToolchain,
    /// The origin of sources, if it made a difference.
    pub origin: Option<Origin>,
}

pub struct Node {
    pub package: Package,
    pub dependencies: Vec<(NodeId, DependencyKind)>,
    pub ingredients: Ingredients,
    pub key: InputKey,
}

impl Node {
    /// `earlier` holds its dependencies.
    pub(super) fn new(
        package: Package,
        dependencies: Vec<(NodeId, DependencyKind)>,
        earlier: &NodeMap<Node>,
        toolchain: &LockedToolchain,
    ) -> Self {
        let ingredients = Ingredients::of(&package, toolchain);
        let key = input_key(&package, &ingredients, &dependencies, earlier);
        Self {
            package,
            dependencies,
            ingredients,
            key,
        }
    }
}

fn input_key(
    package: &Package,
    ingredients: &Ingredients,
    dependencies: &[(NodeId, DependencyKind)],
    nodes: &NodeMap<Node>,
) -> InputKey {
    let keys = Vec::from_iter(dependencies.iter().map(|(id, kind)| (kind, nodes[*id].key)));
    // A package's exports reach its dependents through this key.
    InputKey::new(Digest::of_value(&(
        "input",
        ingredients,
        &package.exports,
        keys,
    )))
}

impl Plan {
    /// The key that a package had before its recipe got the patch `first`, and those after it.
    pub fn key_before_patch(&self, id: NodeId, first: &str) -> Option<InputKey> {
        let Node {
            package,
            ingredients,
            dependencies,
            ..
        } = &self.nodes[id];
        let count = package
            .recipes_patches()
            .position(|patch| patch.name == first)?;
        let mut earlier = ingredients.clone();
        earlier.set_patches(&package.patches[..count]);
        Some(input_key(package, &earlier, dependencies, &self.nodes))
    }

    /// Every node, in build order.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        self.nodes.ids()
    }

    pub fn package(&self, id: NodeId) -> &Package {
        &self.nodes[id].package
    }

    pub fn packages(&self) -> impl Iterator<Item = &Package> {
        self.nodes.iter().map(|node| &node.package)
    }

    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.ids().find(|id| self.package(*id).name == name)
    }

    pub fn map_nodes<T>(&self, value: impl FnMut(NodeId) -> T) -> NodeMap<T> {
        self.ids().map(value).collect()
    }

    pub fn has_device_code(&self) -> bool {
        self.packages().any(|package| package.gpu_targets.is_some())
    }

    /// A node's own dependencies whose kind is at least `weakest`.
    pub fn direct(&self, id: NodeId, weakest: DependencyKind) -> impl Iterator<Item = NodeId> {
        self.nodes[id]
            .dependencies
            .iter()
            .filter(move |(_, kind)| *kind >= weakest)
            .map(|(other, _)| *other)
    }

    /// `start`, and all that it reaches through dependencies whose kind is at least `weakest`.
    fn closure(
        &self,
        start: impl Iterator<Item = NodeId>,
        weakest: DependencyKind,
    ) -> BTreeSet<NodeId> {
        let mut reached = BTreeSet::new();
        let mut pending: Vec<NodeId> = start.collect();
        while let Some(id) = pending.pop() {
            if reached.insert(id) {
                pending.extend(self.direct(id, weakest));
            }
        }
        reached
    }

    /// The packages of a plan for this node alone.
    pub fn names_needed_by(&self, id: NodeId) -> Vec<String> {
        let needed = self.closure([id].into_iter(), DependencyKind::Build);
        needed
            .iter()
            .map(|id| self.package(*id).name.clone())
            .collect()
    }

    pub fn present_in_build(&self, id: NodeId) -> BTreeSet<NodeId> {
        self.closure(self.direct(id, DependencyKind::Build), DependencyKind::Dev)
    }

    pub fn installed_with(&self, id: NodeId) -> BTreeSet<NodeId> {
        self.closure(self.direct(id, DependencyKind::Dev), DependencyKind::Dev)
    }

    pub fn loaded_by(&self, id: NodeId) -> BTreeSet<NodeId> {
        self.closure(self.direct(id, DependencyKind::Run), DependencyKind::Run)
    }

    /// The requested packages and all that is installed with them.
    pub fn installed(&self) -> BTreeSet<NodeId> {
        self.closure(self.requested.iter().copied(), DependencyKind::Dev)
    }

    /// Absent if `output_of` does not know the output of a package that the build sees.
    pub fn build_key(
        &self,
        id: NodeId,
        output_of: impl Fn(NodeId) -> Option<OutputId>,
    ) -> Option<BuildKey> {
        let loaded = self.loaded_by(id);
        let mut present = BTreeMap::new();
        for other in self.present_in_build(id) {
            let Node { package, key, .. } = &self.nodes[other];
            let content = match package.external {
                Some(_) => key.digest(),
                None => output_of(other)?.digest(),
            };
            present.insert(
                &package.name,
                (content, &package.exports, loaded.contains(&other)),
            );
        }
        let mut digest = Digest::of_value(&("build", &self.nodes[id].ingredients, present));
        let orders = self.orders_of_exporters(id);
        if !orders.is_empty() {
            digest = Digest::of_value(&(digest, orders));
        }
        Some(BuildKey::new(digest))
    }

    /// Where several packages in a build set one variable or add a prefix, their build order decides
    /// which comes first. This lists each such group that is not in the order of its names.
    fn orders_of_exporters(&self, id: NodeId) -> Vec<Vec<&str>> {
        let mut groups = BTreeMap::<Option<&String>, Vec<&str>>::new();
        for package in self
            .present_in_build(id)
            .into_iter()
            .map(|it| self.package(it))
        {
            let exports = &package.exports;
            let variables = exports.vars.keys().chain(exports.paths.keys()).map(Some);
            let adds_prefix = package.external.is_some() || !exports.prefixes.is_empty();
            for group in variables.chain(adds_prefix.then_some(None)) {
                groups.entry(group).or_default().push(&package.name);
            }
        }
        groups.into_values().filter(|it| !it.is_sorted()).collect()
    }
}
