//! The dependency graph.

use super::inputs::Inputs;
use crate::{
    host::gpu::Detection,
    plan::{DependencyKind, Plan, Request},
    recipe::Version,
};
use anyhow::Result;
use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    pub packages: Vec<Vertex>,
    pub edges: Vec<Edge>,
    /// For the formats that draw more than these.
    #[serde(skip)]
    pub plan: Plan,
}

#[derive(Serialize)]
pub struct Vertex {
    pub name: String,
    pub version: Version,
}

#[derive(Serialize)]
pub struct Edge {
    pub from: String,
    pub to: String,
    pub kind: DependencyKind,
}

pub fn run(inputs: &Inputs, request: &Request) -> Result<Report> {
    let plan = inputs.describe(request, Detection::default())?;
    let mut packages = Vec::new();
    let mut edges = Vec::new();
    for package in plan.packages() {
        packages.push(Vertex {
            name: package.name.clone(),
            version: package.version.clone(),
        });
        for (dependency, kind) in &package.depends {
            edges.push(Edge {
                from: package.name.clone(),
                to: dependency.clone(),
                kind: *kind,
            });
        }
    }
    Ok(Report {
        packages,
        edges,
        plan,
    })
}
