use super::{
    options::PackagesForConsumer,
    output::{Output, UNTESTED_NOTE, marked_version, table},
};
use crate::{
    ops::{
        self, Context,
        plan::{ActionKind, PlannedPackage},
    },
    recipe::schema::Status,
};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: PackagesForConsumer,
}

pub fn run(context: &Context, output: Output, args: Args) -> Result<()> {
    let report = ops::plan::run(context, &args.packages.request(context)?)?;
    let packages = &report.packages;
    let mut text = table(packages.iter().map(row));
    if packages
        .iter()
        .any(|package| package.status == Some(Status::Written))
    {
        text += UNTESTED_NOTE;
    }
    if packages.iter().any(|package| package.gpu_targets.is_some()) {
        text += &format!("GPU targets: {}\n", report.gpu_targets);
    }
    output.report(&report, &text)
}

fn row(package: &PlannedPackage) -> [String; 4] {
    let action = match package.action {
        ActionKind::Build => "build",
        ActionKind::Download => "download",
        ActionKind::Reuse => "reuse",
        ActionKind::External => "external",
    };
    let mut reasons = package.reasons.clone();
    if package.unpinned {
        reasons.push(format!("unpinned: needs --pin {}=COMMIT", package.name));
    }
    [
        action.into(),
        package.name.clone(),
        marked_version(&package.version, package.status),
        reasons.join("; "),
    ]
}
