//! What a plan would take, given what the store has, and why.

use crate::{
    cache::{Caches, Offer},
    digest::{Digest, key::OutputId},
    plan::{DependencyKind, NodeId, NodeMap, Package, Plan},
    store::{History, Record, Store},
};
use anyhow::{Result, anyhow};
use std::collections::{BTreeMap, BTreeSet};

pub enum Action {
    /// With the reasons, in words.
    Build(Vec<String>),
    /// In the store, but its checks have changed since it passed them.
    Recheck(OutputId),
    Download(Box<Offer>),
    Reuse(OutputId),
    External,
}

/// What to do for each node. A missing package that nothing needs has no action.
pub struct Forecast(BTreeMap<NodeId, Action>);

impl Forecast {
    pub fn new(
        plan: &Plan,
        store: Store,
        caches: &Caches,
        wanted: impl IntoIterator<Item = NodeId>,
    ) -> Result<Self> {
        let mut needed = BTreeSet::from_iter(wanted);
        let mut actions = BTreeMap::new();
        // Dependents come first, since their actions decide what else is needed.
        for id in plan.ids().rev() {
            let node = &plan.nodes[id];
            let is_needed = needed.contains(&id);
            let action = match store.find(node.key)? {
                _ if node.package.external.is_some() => Action::External,
                Some(record) if is_needed && record.checks != checks_digest(plan, id) => {
                    Action::Recheck(record.output)
                }
                Some(record) => Action::Reuse(record.output),
                None if is_needed => match fitting_offer(plan, id, store, caches)? {
                    Some(offer) => Action::Download(Box::new(offer)),
                    None => Action::Build(reasons(plan, id, store)?),
                },
                None => continue,
            };
            if is_needed {
                let weakest = match action {
                    Action::Build(_) => DependencyKind::Build,
                    _ => DependencyKind::Dev,
                };
                needed.extend(plan.direct(id, weakest));
            }
            actions.insert(id, action);
        }
        Ok(Self(actions))
    }

    /// In build order.
    pub fn actions(&self) -> impl Iterator<Item = (NodeId, &Action)> {
        self.0.iter().map(|(id, action)| (*id, action))
    }

    /// The nodes that must be built, in build order.
    pub fn builds(&self) -> impl Iterator<Item = NodeId> {
        self.actions()
            .filter(|(_, action)| matches!(action, Action::Build(_)))
            .map(|(id, _)| id)
    }

    /// The outputs that the store has already.
    pub fn outputs(&self, plan: &Plan) -> NodeMap<Option<OutputId>> {
        plan.map_nodes(|id| match self.0.get(&id) {
            Some(Action::Reuse(output) | Action::Recheck(output)) => Some(*output),
            _ => None,
        })
    }
}

/// The first offer that was built against the libraries that the store has.
fn fitting_offer(plan: &Plan, id: NodeId, store: Store, caches: &Caches) -> Result<Option<Offer>> {
    let node = &plan.nodes[id];
    while let Some(offer) = caches.find(node.key, &node.package) {
        let Some(other) = mismatched_dependency(plan, id, offer.record(), store)? else {
            return Ok(Some(offer));
        };
        caches.refuse(
            &offer,
            &node.package,
            &anyhow!("it was built against other bytes of {other} than this root has"),
        );
    }
    Ok(None)
}

/// A run dependency of the node whose output in the store is not the output that `record` was built
/// against.
pub fn mismatched_dependency<'a>(
    plan: &'a Plan,
    id: NodeId,
    record: &Record,
    store: Store,
) -> Result<Option<&'a Package>> {
    for other in plan.direct(id, DependencyKind::Run) {
        let package = plan.package(other);
        if let Some(seen) = record.built_against(&package.to_string())
            && store
                .find(plan.nodes[other].key)?
                .is_some_and(|own| own.output != seen)
        {
            return Ok(Some(package));
        }
    }
    Ok(None)
}

/// A digest of a node's checks, and of the names of the packages that are present while they run.
pub fn checks_digest(plan: &Plan, id: NodeId) -> Digest {
    let present = plan
        .installed_with(id)
        .into_iter()
        .map(|other| &plan.nodes[other].package.name);
    Digest::of_value(&(
        &plan.nodes[id].package.checks,
        present.collect::<BTreeSet<_>>(),
    ))
}

/// Notes what a package was last made from, so that the next change can be named.
pub fn remember(plan: &Plan, id: NodeId, store: Store) -> Result<()> {
    store.remember(
        &plan.nodes[id].package.name,
        &History {
            inputs: inputs(plan, id),
        },
    )
}

/// All that goes into a node's key, and the options behind it, as a package's history keeps it.
fn inputs(plan: &Plan, id: NodeId) -> BTreeMap<String, String> {
    let node = &plan.nodes[id];
    let mut inputs = node.ingredients.to_stored();
    let exports = Digest::of_value(&node.package.exports);
    inputs.insert("exported variables".into(), exports.to_string());
    for (name, value) in &node.package.options {
        inputs.insert(format!("option {name}"), format!("`{value}`"));
    }
    for (other, kind) in &node.dependencies {
        let other = &plan.nodes[*other];
        inputs.insert(
            format!("dependency {}", other.package.name),
            format!("{} {}", kind.name(), other.key),
        );
    }
    inputs
}

fn reasons(plan: &Plan, id: NodeId, store: Store) -> Result<Vec<String>> {
    let node = &plan.nodes[id];
    if store.record(node.key)?.is_some() {
        return Ok(vec!["no longer in the store".into()]);
    }
    let mut reasons = Vec::new();
    if let Some(History { inputs: old }) = store.history(&node.package.name)? {
        let new = inputs(plan, id);
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let change = match (old.get(name), new.get(name)) {
                (old, new) if old == new => continue,
                (None, _) => "added".into(),
                (_, None) => "removed".into(),
                (Some(old), Some(new)) => match [old, new].map(|text| without_digests(text)) {
                    [old, new] if old == new => "changed".into(),
                    [old, new] => format!("changed from {old} to {new}"),
                },
            };
            reasons.push(format!("{name} {change}"));
        }
    }
    if reasons.is_empty() {
        reasons.push("not built yet".into());
    }
    Ok(reasons)
}

/// Digests mean nothing to a reader.
fn without_digests(text: &str) -> String {
    let words = text
        .split(' ')
        .filter(|word| word.parse::<Digest>().is_err());
    words.collect::<Vec<_>>().join(" ")
}
