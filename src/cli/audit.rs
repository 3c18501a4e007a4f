use super::output::{Output, table};
use crate::{
    audit::{Audit, Level, Verdict},
    ops::{self, Inputs},
    text::listed,
};
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A library or program, whoever built it
    file: PathBuf,
    /// Also predict which copy of the library this program, library or folder will load
    #[arg(long = "for", value_name = "CONSUMER")]
    consumer: Option<PathBuf>,
}

pub fn run(inputs: &Inputs, output: &Output, args: Args) -> Result<()> {
    let options = ops::audit::Options {
        file: args.file,
        consumer: args.consumer,
    };
    let mut report = ops::audit::run(inputs, options)?;
    for remedy in report
        .audit
        .findings
        .iter_mut()
        .flat_map(|it| &mut it.remedies)
    {
        output.invocation.complete(remedy);
    }
    output.verdict(&report, &table(rows(&report.audit)), report.failure())
}

fn rows(audit: &Audit) -> Vec<[String; 2]> {
    let mut rows = Vec::new();
    let mut row = |label: &str, text: String| rows.push([label.to_owned(), text]);
    let device = &audit.device;
    row("file", audit.file.display().to_string());
    row("targets", listed(&device.gpu_targets));
    for path in &device.side_files {
        row("side file", path.display().to_string());
    }
    if device.gpus.is_empty() && !device.gpu_targets.is_empty() {
        row("GPU", "none was found; name one with --gpu".into());
    }
    for fit in &device.gpus {
        row("GPU", format!("{} runs {}", fit.gpu, listed(&fit.runs)));
    }
    if let Some(needed) = &audit.glibc_with_libraries {
        let mut text = format!("{needed} or later");
        if audit.glibc.as_ref() != Some(needed) {
            text += &format!(" (the file alone needs {})", listed(&audit.glibc));
        }
        row("glibc", text);
    }
    for library in &audit.libraries {
        let place = match (&library.path, library.via, &library.rocm) {
            (Some(path), Some(via), Some(release)) => {
                format!("{} ({via}, ROCm {release})", path.display())
            }
            (Some(path), Some(via), None) => format!("{} ({via})", path.display()),
            _ => "not found".into(),
        };
        row("library", format!("{} => {place}", library.name));
    }
    for consumer in &audit.consumers {
        let (Some(path), Some(via)) = (&consumer.loads, consumer.via) else {
            continue;
        };
        row(
            "consumer",
            format!(
                "{} loads {} ({via})",
                consumer.file.display(),
                path.display()
            ),
        );
    }
    for finding in &audit.findings {
        let level = if finding.level == Level::Problem {
            "problem"
        } else {
            "warning"
        };
        row(level, finding.detail.clone());
        for remedy in &finding.remedies {
            row("", format!("hint: {remedy}"));
        }
    }
    let verdict = match audit.verdict {
        Verdict::Passes => "nothing was found that would keep it from working here",
        Verdict::Doubtful => "it may work here, but see the warnings",
        Verdict::Fails => "it will not work here",
    };
    row("verdict", verdict.into());
    rows
}
