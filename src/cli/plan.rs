use super::{
    each::{self, Shown},
    output::{Output, marked_version, table, untested_note},
    request::PackagesForConsumer,
};
use crate::{
    ops::{
        self, Inputs, State,
        plan::{ActionKind, Against, Estimate, PlannedPackage, Report},
    },
    recipe::schema::Status,
    text::listed,
};
use anyhow::Result;
use indicatif::HumanBytes;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: PackagesForConsumer,
    /// Also say what would change in the environment at this path
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    let asked = args.packages.asked();
    let is_narrowed = !asked.packages.is_empty() || args.prefix.is_some();
    each::environment(state, output, is_narrowed, |state| {
        let inputs = Inputs::open(state)?;
        let against = match &args.prefix {
            Some(prefix) => Against::Prefix(prefix),
            None if !is_narrowed && inputs.config.project_digest.is_some() => Against::Project,
            None => Against::Nothing,
        };
        let report = ops::plan::run(&inputs, &inputs.request(&asked)?, against)?;
        let text = text(&report);
        Ok(Shown::new(report, text))
    })
}

fn text(report: &Report) -> String {
    let packages = &report.packages;
    let mut text = table(packages.iter().map(row));
    if packages
        .iter()
        .any(|package| package.status == Some(Status::Untested))
    {
        text += &untested_note();
    }
    if packages.iter().any(|package| package.gpu_targets.is_some()) {
        text += &format!("GPU targets: {}\n", report.gpu_targets);
    }
    text += &estimate(&report.estimate);
    match report.changes.as_deref() {
        None => {}
        Some([]) => text += "The environment would not change.\n",
        Some(changes) => {
            text += "In the environment:\n";
            text.extend(changes.iter().map(|change| format!("  {change}\n")));
        }
    }
    text
}

fn estimate(estimate: &Estimate) -> String {
    let figures = [
        (
            estimate.seconds,
            format!("{} min of building", estimate.seconds.div_ceil(60)),
        ),
        (
            estimate.download_bytes,
            format!("{} to download", HumanBytes(estimate.download_bytes)),
        ),
        (
            estimate.disk_bytes,
            format!("{} of disk", HumanBytes(estimate.disk_bytes)),
        ),
    ];
    let known: Vec<_> = figures
        .into_iter()
        .filter(|(amount, _)| *amount > 0)
        .map(|(_, text)| text)
        .collect();
    match (known.is_empty(), estimate.unknown.is_empty()) {
        (true, _) => String::new(),
        (false, true) => format!("Estimate: {}\n", listed(known)),
        (false, false) => format!(
            "Estimate: at least {}; not all is known of {}\n",
            listed(known),
            listed(&estimate.unknown)
        ),
    }
}

fn row(package: &PlannedPackage) -> [String; 4] {
    let action = match package.action {
        ActionKind::Build => "build",
        ActionKind::Download => "download",
        ActionKind::Reuse => "reuse",
        ActionKind::External => "external",
    };
    let mut reasons = package.reasons.clone();
    reasons.extend(
        package
            .overrides
            .iter()
            .map(|change| format!("with {change}")),
    );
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
