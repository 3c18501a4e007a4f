//! The GPU code that a file has, and whether it suits the GPUs in question.

use super::{Finding, side_files};
use crate::{
    elf::{
        self,
        kpack::{self, Reference},
        offload::{self, Bundle},
    },
    files,
    gpu::{GpuChoice, Target},
    host::{Machine, gpu},
    text::listed,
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
    let (data, gpus) = (files::map(file)?, gpus(machine, choice)?);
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
        findings.push(Finding::warning("gpu", detail));
    }
    if gpu_targets.is_empty() {
        if sections.contains_key(offload::SECTION) && !sections.contains_key(kpack::SECTION) {
            let detail = format!("its {} section has code for no GPU", offload::SECTION);
            findings.push(Finding::problem("gpu", detail));
        }
        return Ok(DeviceCode {
            gpu_targets,
            side_files,
            gpus: Vec::new(),
        });
    }
    findings.extend(
        gpus.iter()
            .filter_map(|gpu| misfit(gpu, &gpu_targets, &bundles)),
    );
    let fit = |gpu: Target| {
        let runs = gpu_targets.iter().filter(|id| may_run(id, &gpu));
        Fit {
            runs: runs.cloned().collect(),
            gpu,
        }
    };
    Ok(DeviceCode {
        gpus: gpus.into_iter().map(fit).collect(),
        gpu_targets,
        side_files,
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
    let (_, counted) = gpu::set_aside_integrated(&found);
    let in_mode = |gpu: &gpu::Gpu| {
        gpu.target.in_mode(
            switch("HSA_ENABLE_SRAMECC").or(gpu.sramecc),
            switch("HSA_XNACK"),
        )
    };
    Ok(counted.into_iter().map(in_mode).collect())
}

fn runs(id: &str, mode: &Target) -> bool {
    id == offload::PORTABLE
        || id
            .parse::<Target>()
            .is_ok_and(|target| target.runs_on(mode))
}

/// Whether code with this id runs on `gpu` in one of its modes at least.
pub fn may_run(id: &str, gpu: &Target) -> bool {
    gpu.modes().iter().any(|mode| runs(id, mode))
}

fn misfit(gpu: &Target, targets: &Bundle, bundles: &[Bundle]) -> Option<Finding> {
    let serves = |bundle: &Bundle, mode: &Target| bundle.iter().any(|id| runs(id, mode));
    let (served, unserved): (Vec<_>, Vec<_>) = gpu
        .modes()
        .into_iter()
        .partition(|mode| serves(targets, mode));
    let lacks = |bundle: &&Bundle| !bundle.is_empty() && !served.iter().any(|m| serves(bundle, m));
    let lacking = bundles.iter().filter(lacks).count();
    let finding = if served.is_empty() {
        Finding::problem("gpu", format!("none of its code runs on {gpu}"))
    } else if lacking > 0 {
        let all = bundles.len();
        Finding::warning(
            "gpu",
            format!("{lacking} of its {all} bundles have no code for {gpu}"),
        )
    } else if !unserved.is_empty() {
        let detail = format!(
            "its code runs on {gpu} only in these modes: {}",
            listed(served)
        );
        let hint = "HSA_XNACK=0 or 1 sets xnack; name the modes in --gpu for a definite answer";
        return Some(Finding::warning("gpu", detail).hint(hint));
    } else {
        return None;
    };
    Some(finding.hint(format!("build it with --gpu {}", gpu.processor())))
}
