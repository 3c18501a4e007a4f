//! The GPU code that a file has, and whether it suits the GPUs in question.

use super::{
    finding::{Finding, Topic},
    fit::{may_run, misfit},
    side_files,
};
use crate::{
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

/// Where OpenMP keeps device code, in a format of its own.
const UNREAD_SECTION: &str = ".llvm.offloading";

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
    /// The file's targets that run on it, in one of its modes at least.
    pub runs: Vec<String>,
}

pub fn examine(
    file: &Path,
    machine: &Machine,
    choice: &GpuChoice,
    findings: &mut Vec<Finding>,
) -> Result<DeviceCode> {
    let data = files::map(file)?;
    let gpus = gpus(machine, choice)?;
    let sections = elf::sections(&data).unwrap_or_default();
    let (bundles, side_files) = match sections.get(kpack::SECTION) {
        Some(section) => {
            side_files::read(file, &Reference::parse(section)?, machine, &gpus, findings)
        }
        None => (offload::bundles(&data)?, Vec::new()),
    };
    let gpu_targets: Bundle = bundles.iter().flatten().cloned().collect();
    if sections.contains_key(UNREAD_SECTION) {
        let detail = format!("the device code in its {UNREAD_SECTION} section is not examined");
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
    for gpu in gpus {
        if let Some(finding) = misfit(&gpu, &gpu_targets, &bundles) {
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

/// The GPUs that were named, or else this machine's, in the modes that are known.
fn gpus(machine: &Machine, choice: &GpuChoice) -> Result<BTreeSet<Target>> {
    if let GpuChoice::Named(targets) = choice {
        return Ok(targets.iter().flat_map(Target::members).collect());
    }
    let switch = |name| match machine.variable(name)?.to_str()? {
        "0" => Some(false),
        "1" => Some(true),
        _ => None,
    };
    let found = gpu::detect(machine)?;
    found.unidentified.into_iter().for_each(crate::event::warn);
    let (_, counted) = gpu::set_aside_integrated(&found.gpus);
    let in_mode = |gpu: &gpu::Gpu| {
        gpu.target.in_mode(
            switch("HSA_ENABLE_SRAMECC").or(gpu.sramecc),
            switch("HSA_XNACK"),
        )
    };
    Ok(counted.into_iter().map(in_mode).collect())
}
