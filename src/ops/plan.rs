//! Says what `install` would do, and why.

use super::{estimate, faulty, inputs::Inputs};
use crate::{
    builder::forecast::{Action, Forecast},
    digest::key::InputKey,
    environment::{
        collisions,
        diff::{self, Change, Description},
    },
    gpu::Targets,
    plan::{Node, Plan, Request},
    recipe::{Version, schema::Status},
    toolchain::ToolchainKind,
};
use anyhow::Result;
use serde::Serialize;
use std::path::Path;

pub use estimate::Estimate;

#[derive(Serialize)]
pub struct Report {
    pub gpu_targets: Targets,
    pub toolchain: ToolchainKind,
    pub packages: Vec<PlannedPackage>,
    pub estimate: Estimate,
    /// What would change in the environment, if one was named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Change>>,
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ActionKind {
    Build,
    Download,
    Reuse,
    External,
}

/// The environment to compare the plan with.
pub enum Against<'a> {
    Nothing,
    /// As `install` would change it.
    Prefix(&'a Path),
    /// The project's, as `sync` would change it.
    Project,
}

pub fn run(inputs: &Inputs, request: &Request, against: Against) -> Result<Report> {
    let plan = inputs.plan(request)?;
    let staying = match against {
        Against::Prefix(prefix) => inputs
            .state
            .environment(Some(prefix))?
            .current_generation()?,
        Against::Nothing | Against::Project => Default::default(),
    };
    collisions::ensure_none(&plan, &staying, inputs.state.store()?)?;
    let caches = inputs.state.caches()?;
    faulty::warn_of_caches(&caches, &plan);
    let forecast = Forecast::new(
        &plan,
        inputs.state.store()?,
        &caches,
        plan.requested.clone(),
    )?;
    let packages = forecast
        .actions()
        .map(|(id, action)| describe(&plan.nodes[id], action));
    Ok(Report {
        packages: packages.collect(),
        gpu_targets: plan.gpu_targets.clone(),
        toolchain: plan.toolchain.kind,
        estimate: estimate::of(inputs, &plan, &forecast)?,
        changes: changes(inputs, &plan, against)?,
    })
}

fn changes(inputs: &Inputs, plan: &Plan, against: Against) -> Result<Option<Vec<Change>>> {
    let environment = match against {
        Against::Nothing => return Ok(None),
        Against::Prefix(prefix) => inputs.state.environment(Some(prefix))?,
        Against::Project => inputs.state.environment(None)?,
    };
    let generation = match environment.current()? {
        Some(number) => environment.generation(number)?,
        None if matches!(against, Against::Project) => return Ok(None),
        None => Default::default(),
    };
    let planned = Description::of_lock(&plan.lock_file(&inputs.config)?);
    let mut changes = diff::changes(Description::of_generation(&generation)?, planned);
    changes.retain(|change| {
        change.package.is_some()
            || (change.what != "requested" && change.old.is_some() && change.new.is_some())
    });
    if matches!(against, Against::Prefix(_)) {
        changes.retain(|change| !change.is_removal_of_package());
    }
    Ok(Some(changes))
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
    PlannedPackage {
        name: package.name.clone(),
        version: package.version.clone(),
        action,
        reasons,
        status: package.status,
        unpinned: package.is_unpinned(),
        key: node.key,
        dependencies: package
            .depends
            .iter()
            .map(|(name, _)| name.clone())
            .collect(),
        gpu_targets: package.gpu_targets.clone(),
        overrides: package.overrides.describe(),
    }
}
