//! The GPU code that a file has, and whether it suits the GPUs in question.

use super::{
    finding::{Finding, Topic},
    fit::{may_run, mismatch},
    side_files,
};
use crate::{
    diagnostic,
    diagnostic::event,
    elf::{
        self,
        kpack::{self, Reference},
        offload::{self, Bundle},
    },
    files,
    gpu::{GpuChoice, Target},
    host::{Machine, gpu},
};
use anyhow::Result;
use serde::Serialize;
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

#[derive(Serialize)]
pub struct DeviceCode {
    pub gpu_targets: BTreeSet<String>,
    /// The side files that have some of the code.
    pub side_files: Vec<PathBuf>,
    pub gpus: Vec<Fit>,
}

#[derive(Serialize)]
pub struct Fit {
    pub gpu: Target,
    /// The file's targets that run on this GPU, in at least one of the GPU's modes.
    pub runs: Vec<String>,
}

pub fn examine(
    file: &Path,
    machine: &Machine,
    gpus: &BTreeSet<Target>,
    findings: &mut Vec<Finding>,
) -> Result<DeviceCode> {
    let data = files::map(file)?;
    let sections = elf::sections(&data).unwrap_or_default();
    let (bundles, side_files) = match sections.get(kpack::SECTION) {
        Some(section) => {
            // The runtime looks for side files relative to the real file, and not to a link to it.
            let real = files::resolve(file);
            side_files::read(&real, &Reference::parse(section)?, machine, gpus, findings)
        }
        None => (offload::bundles(&data)?, Vec::new()),
    };
    let gpu_targets: Bundle = bundles.iter().flatten().cloned().collect();
    if offload::has_unread_code(&data) {
        let detail = "the device code in its .llvm.offloading section is in an unknown format, and is not examined".into();
        findings.push(Finding::warning(Topic::Gpu, detail));
    }
    if gpu_targets.is_empty() {
        if sections.contains_key(offload::SECTION) && !sections.contains_key(kpack::SECTION) {
            let detail = format!("its {} section has code for no GPU", offload::SECTION);
            findings.push(Finding::problem(Topic::Gpu, detail));
        }
        return Ok(DeviceCode {
            gpu_targets,
            side_files,
            gpus: Vec::new(),
        });
    }
    let mut fits = Vec::new();
    for gpu in gpus.iter().cloned() {
        if let Some(finding) = mismatch(&gpu, &gpu_targets, &bundles) {
            findings.push(finding);
        }
        let runs = gpu_targets
            .iter()
            .filter(|id| may_run(id, &gpu))
            .cloned()
            .collect();
        fits.push(Fit { gpu, runs });
    }
    Ok(DeviceCode {
        gpu_targets,
        side_files,
        gpus: fits,
    })
}

/// What is wrong with the device code of a library that is loaded with the audited file.
pub fn of_library(file: &Path, machine: &Machine, gpus: &BTreeSet<Target>) -> Vec<Finding> {
    let mut findings = Vec::new();
    if !gpus.is_empty()
        && let Err(error) = examine(file, machine, gpus, &mut findings)
    {
        findings.push(Finding::warning(Topic::Gpu, diagnostic::brief(&error)));
    }
    for finding in &mut findings {
        finding.detail = format!("{}: {}", file.display(), finding.detail);
    }
    findings
}

/// The GPUs that were named, or else this machine's, in the modes that are known.
pub fn gpus(machine: &Machine, choice: &GpuChoice) -> Result<BTreeSet<Target>> {
    if let GpuChoice::Named(targets) = choice {
        return Ok(targets.iter().flat_map(Target::members).collect());
    }
    let switch = |name| match machine.variable(name)?.to_str()? {
        "0" => Some(false),
        "1" => Some(true),
        _ => None,
    };
    let found = gpu::detect(machine)?;
    found.unidentified.into_iter().for_each(event::warn);
    let (_, counted) = gpu::set_aside_integrated(&found.gpus);
    let in_mode = |gpu: &gpu::Gpu| {
        gpu.target.in_mode(
            switch("HSA_ENABLE_SRAMECC").or(gpu.sramecc),
            switch("HSA_XNACK"),
        )
    };
    Ok(counted.into_iter().map(in_mode).collect())
}
