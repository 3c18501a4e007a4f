//! Says what `install` would do, and why.

use super::context::Context;
use crate::{
    builder::forecast::{Action, Forecast},
    gpu::Targets,
    key::InputKey,
    plan::{Node, Request, package::Location},
    recipe::{Version, schema::Status},
    toolchain::ToolchainKind,
};
use anyhow::Result;
use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    pub gpu_targets: Targets,
    pub toolchain: ToolchainKind,
    pub packages: Vec<PlannedPackage>,
}

#[derive(Serialize)]
pub struct PlannedPackage {
    pub name: String,
    pub version: Version,
    pub action: ActionKind,
    pub reasons: Vec<String>,
    pub status: Option<Status>,
    /// Whether a source names only a branch.
    pub unpinned: bool,
    pub key: InputKey,
    pub dependencies: Vec<String>,
    /// Present for a package with device code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_targets: Option<Targets>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ActionKind {
    Build,
    Download,
    Reuse,
    External,
}

pub fn run(context: &Context, request: &Request) -> Result<Report> {
    let plan = context.plan(request)?;
    let forecast = Forecast::new(
        &plan,
        context.store()?,
        &context.caches()?,
        plan.requested.clone(),
    )?;
    let packages = forecast
        .actions()
        .map(|(id, action)| describe(&plan.nodes[id], action));
    Ok(Report {
        packages: packages.collect(),
        gpu_targets: plan.gpu_targets.clone(),
        toolchain: plan.toolchain.kind,
    })
}

fn describe(node: &Node, action: &Action) -> PlannedPackage {
    let package = &node.package;
    let (action, reasons) = match action {
        Action::Build(reasons) => (
            ActionKind::Build,
            reasons.iter().map(ToString::to_string).collect(),
        ),
        Action::Recheck(_) => (
            ActionKind::Reuse,
            vec!["its checks changed and will run again".into()],
        ),
        Action::Download(offer) => (ActionKind::Download, vec![format!("from {}", offer.from)]),
        Action::Reuse(_) => (ActionKind::Reuse, Vec::new()),
        Action::External => {
            let external = package.external.as_ref().expect("an external");
            (
                ActionKind::External,
                vec![format!("in {}", external.prefix.display())],
            )
        }
    };
    let mut locations = package.sources.iter().map(|source| &source.location);
    PlannedPackage {
        name: package.name.clone(),
        version: package.version.clone(),
        action,
        reasons,
        status: package.status,
        unpinned: locations.any(|location| matches!(location, Location::Branch { .. })),
        key: node.key,
        dependencies: package
            .depends
            .iter()
            .map(|(name, _)| name.clone())
            .collect(),
        gpu_targets: package.gpu_targets.clone(),
    }
}
