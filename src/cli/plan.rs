use super::{Session, options::Packages, output};
use crate::{
    builder::forecast::{Action, Forecast},
    digest::Digest,
    plan::{Node, Plan, package::Location},
    recipe::{Version, schema::Status},
    store::Store,
};
use anyhow::Result;
use serde::Serialize;
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: Packages,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    version: &'a Version,
    action: &'static str,
    reasons: Vec<String>,
    status: Option<Status>,
    unpinned: bool,
    key: Digest,
    dependencies: Vec<&'a str>,
    /// Present for a package with device code.
    #[serde(skip_serializing_if = "Option::is_none")]
    gpu_targets: Option<&'a crate::gpu::Targets>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let plan = session.plan(&args.packages.request())?;
    let forecast = Forecast::new(
        &plan,
        Store {
            root: session.root()?,
        },
        &session.caches()?,
        plan.requested.clone(),
    )?;
    let rows: Vec<_> = forecast
        .actions()
        .map(|(index, action)| row(&plan.nodes[index], action))
        .collect();
    let toolchain = session.setup()?.toolchain.kind();
    let data = json!({ "gpu_targets": plan.gpu_targets, "toolchain": toolchain, "packages": rows });
    output::either(session, &data, text(&plan, &rows))
}

fn row<'a>(node: &'a Node, action: &Action) -> Row<'a> {
    let package = &node.package;
    let (action, reasons) = match action {
        Action::Build(reasons) => ("build", reasons.iter().map(ToString::to_string).collect()),
        Action::Recheck(_) => (
            "reuse",
            vec!["its checks changed and will run again".into()],
        ),
        Action::Download(offer) => ("download", vec![format!("from {}", offer.from)]),
        Action::Reuse(_) => ("reuse", Vec::new()),
        Action::External => (
            "external",
            package
                .external
                .iter()
                .map(|e| format!("in {}", e.prefix.display()))
                .collect(),
        ),
    };
    Row {
        name: &package.name,
        version: &package.version,
        action,
        reasons,
        status: package.status,
        unpinned: package
            .sources
            .iter()
            .any(|source| matches!(source.location, Location::Branch { .. })),
        key: node.key,
        dependencies: package
            .depends
            .iter()
            .map(|(name, _)| name.as_str())
            .collect(),
        gpu_targets: package.gpu_targets.as_ref(),
    }
}

fn text(plan: &Plan, rows: &[Row]) -> String {
    let written = |row: &Row| row.status == Some(Status::Written);
    let mut text = output::table(rows.iter().map(|row| {
        let unpinned = row
            .unpinned
            .then(|| format!("unpinned: needs --pin {}=COMMIT", row.name));
        let reasons: Vec<_> = row.reasons.iter().cloned().chain(unpinned).collect();
        let version = format!("{}{}", row.version, if written(row) { "*" } else { "" });
        [
            row.action.into(),
            row.name.into(),
            version,
            reasons.join("; "),
        ]
    }));
    if rows.iter().any(written) {
        text += super::list::WRITTEN_NOTE;
    }
    if rows.iter().any(|row| row.gpu_targets.is_some()) {
        text += &format!("GPU targets: {}\n", plan.gpu_targets);
    }
    text
}
