//! Builds a local checkout incrementally, and puts it in an environment.

use super::{
    active_plan::ActivePlan,
    inputs::{Inputs, local_source},
};
use crate::{
    builder::Checkout,
    config::overrides::{Layout, Override},
    plan::Request,
    root::{Area, Root},
};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::path::{Path, PathBuf};

pub struct Options {
    pub request: Request,
    pub source: PathBuf,
    /// Whether to apply the recipe's patches and substitutions.
    pub edit: bool,
    pub prefix: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Report {
    /// Its name and version.
    #[serde(skip)]
    pub package: String,
    pub prefix: PathBuf,
    pub generation: u32,
}

pub fn run(inputs: &Inputs, options: &Options) -> Result<Report> {
    let source = &options.source;
    ensure!(
        source.is_dir(),
        "--source {}: no such folder",
        source.display()
    );
    let name = &options.request.packages[0].name;
    if let Some(changes) = options.request.overrides.get(name) {
        ensure!(
            !changes.replaces_source(),
            diagnostic!("{name} has both --source and an overridden source")
                .hint("leave the override out, or pass --no-project")
        );
        ensure!(
            options.edit || changes.patches.is_empty(),
            diagnostic!("--no-edits would leave out the patches that {name} is given")
                .hint("leave one of the two out")
        );
    }
    let folder = source.canonicalize()?;
    let recipe = inputs.state.catalog()?.get(name).ok();
    let (local, layout) = local_source::locate(&folder, &[], recipe.as_deref())?;
    let mut request = options.request.clone();
    // Only the version reaches the plan, so that an edit keeps the key and with it the build folder.
    if let Some(version) = layout.as_ref().and_then(|layout| layout.version.clone()) {
        request.overrides.entry(name.clone()).or_default().layout = Some(Layout {
            version: Some(version),
            ..Layout::default()
        });
    }
    let checkout = Checkout {
        folder,
        source: Override {
            source: Some(local),
            layout,
            ..Override::default()
        },
        edit: options.edit,
    };
    let root = inputs.state.root()?;
    let default_prefix = root.area(Area::Environments).join("develop");
    let environment = inputs
        .state
        .environment(Some(options.prefix.as_ref().unwrap_or(&default_prefix)))?;
    ensure_outside(source, root, &environment.prefix)?;

    let active = ActivePlan::begin(inputs, &request)?;
    let plan = &active.plan;
    environment.check_install(inputs.state.store()?, plan, false)?;
    let id = plan.requested[0];
    let outputs = inputs.builder()?.develop(plan, id, &checkout)?;
    let changed = environment.install(inputs.state.store()?, plan, &outputs, None, false)?;
    Ok(Report {
        package: plan.package(id).to_string(),
        prefix: environment.prefix.clone(),
        generation: changed.number,
    })
}

/// Refuses a root or prefix inside the checkout, whether or not symbolic links are followed.
fn ensure_outside(checkout: &Path, root: &Root, prefix: &Path) -> Result<()> {
    let spellings = [checkout.canonicalize()?, std::path::absolute(checkout)?];
    let real_root = root.path().canonicalize().unwrap_or_default();
    for written in [prefix, root.path(), &real_root] {
        ensure!(
            !spellings.iter().any(|folder| written.starts_with(folder)),
            diagnostic!(
                "{} is inside the checkout, which is never written to",
                written.display()
            )
            .hint("put --prefix and --root elsewhere")
        );
    }
    Ok(())
}
