//! The order in which packages are built.

use super::package::Package;
use anyhow::{Error, Result};
use petgraph::{Direction, graph::NodeIndex, prelude::DiGraph};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Dependencies first; among packages that are free to go, by name.
pub fn sort(packages: BTreeMap<String, Package>) -> Result<Vec<Package>> {
    // Nodes are added by name, so their indices sort like their names.
    let mut graph = DiGraph::<&Package, ()>::new();
    let nodes: HashMap<&str, NodeIndex> = packages
        .iter()
        .map(|(name, package)| (name.as_str(), graph.add_node(package)))
        .collect();
    for package in packages.values() {
        for (dependency, _) in &package.depends {
            graph.add_edge(nodes[package.name.as_str()], nodes[dependency.as_str()], ());
        }
    }
    let mut waiting: Vec<usize> = graph
        .node_indices()
        .map(|n| graph.neighbors(n).count())
        .collect();
    let mut free: BTreeSet<_> = graph
        .node_indices()
        .filter(|n| waiting[n.index()] == 0)
        .collect();
    let mut order = Vec::new();
    while let Some(node) = free.pop_first() {
        order.push(node.index());
        for dependent in graph.neighbors_directed(node, Direction::Incoming) {
            waiting[dependent.index()] -= 1;
            if waiting[dependent.index()] == 0 {
                free.insert(dependent);
            }
        }
    }
    if order.len() < packages.len() {
        return Err(cycle(&graph, &waiting));
    }
    let mut packages: Vec<_> = packages.into_values().map(Some).collect();
    Ok(order
        .into_iter()
        .filter_map(|index| packages[index].take())
        .collect())
}

/// Each package that still waits does so for another, so following them leads into a cycle.
fn cycle(graph: &DiGraph<&Package, ()>, waiting: &[usize]) -> Error {
    let is_waiting = |node: &NodeIndex| waiting[node.index()] > 0;
    let mut trail = Vec::new();
    let mut positions = HashMap::new();
    let mut node = graph
        .node_indices()
        .find(is_waiting)
        .expect("some package waits");
    while !positions.contains_key(&node) {
        positions.insert(node, trail.len());
        trail.push(node);
        node = graph
            .neighbors(node)
            .filter(is_waiting)
            .min()
            .expect("it waits for another");
    }
    let cycle = trail[positions[&node]..].iter().chain([&node]);
    let names: Vec<_> = cycle.map(|node| graph[*node].name.as_str()).collect();
    let error = diagnostic!("dependency cycle: {}", names.join(" -> "))
        .hint("remove one of these dependencies, or put it behind an option");
    match trail.last().and_then(|last| graph[*last].recipe.as_ref()) {
        Some(recipe) => recipe.error_on(&graph[node].name, error),
        None => error.into(),
    }
}
