use super::{Session, output};
use crate::{
    audit::{Auditor, Level, Report},
    text::listed,
};
use anyhow::{Result, ensure};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A library or program, whoever built it
    file: PathBuf,
    /// Also predict which copy of the library this program or library will load
    #[arg(long = "for", value_name = "CONSUMER")]
    consumer: Option<PathBuf>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let gpu = &session.setup()?.profile.gpu;
    let auditor = Auditor {
        machine: &session.machine,
        catalog: session.catalog()?,
        gpu,
    };
    let report = auditor.audit(&args.file, args.consumer.as_deref())?;
    output::either(session, &report, output::table(rows(&report)))?;
    let problems = report
        .findings
        .iter()
        .filter(|found| found.level == Level::Problem)
        .count();
    ensure!(
        problems == 0,
        "problems with {}: {problems}",
        args.file.display()
    );
    Ok(())
}

fn rows(report: &Report) -> Vec<[String; 2]> {
    let mut rows = Vec::new();
    let mut row = |label: &str, text: String| rows.push([label.to_owned(), text]);
    let device = &report.device;
    row("file", report.file.display().to_string());
    row("targets", listed(&device.gpu_targets));
    device
        .side_files
        .iter()
        .for_each(|path| row("side file", path.display().to_string()));
    if device.gpus.is_empty() && !device.gpu_targets.is_empty() {
        row("GPU", "none was found; name one with --gpu".into());
    }
    device
        .gpus
        .iter()
        .for_each(|fit| row("GPU", format!("{} runs {}", fit.gpu, listed(&fit.runs))));
    if let Some(all) = &report.glibc_with_libraries {
        let is_higher = report.glibc.as_ref() != Some(all);
        let own = is_higher.then(|| format!(" (the file alone needs {})", listed(&report.glibc)));
        row(
            "glibc",
            format!("{all} or later{}", own.unwrap_or_default()),
        );
    }
    for library in &report.libraries {
        let release = library
            .rocm
            .as_ref()
            .map(|release| format!(", ROCm {release}"));
        let place = library.path.as_ref().zip(library.via).map(|(path, via)| {
            format!("{} ({via}{})", path.display(), release.unwrap_or_default())
        });
        row(
            "library",
            format!(
                "{} => {}",
                library.name,
                place.unwrap_or("not found".into())
            ),
        );
    }
    if let Some(consumer) = &report.consumer
        && let Some((path, via)) = consumer.loads.as_ref().zip(consumer.via)
    {
        row(
            "consumer",
            format!(
                "{} loads {} ({via})",
                consumer.file.display(),
                path.display()
            ),
        );
    }
    for finding in &report.findings {
        let level = if finding.level == Level::Problem {
            "problem"
        } else {
            "warning"
        };
        row(level, finding.detail.clone());
        finding
            .remedies
            .iter()
            .for_each(|remedy| row("", format!("hint: {remedy}")));
    }
    rows
}
