//! Whether a file's GPU code runs on a given GPU.

use super::finding::{Finding, Topic};
use crate::{
    elf::offload::{self, Bundle},
    gpu::Target,
    text::listed,
};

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

/// What is wrong, if `gpu` cannot run all of the bundles in all of its modes.
pub fn mismatch(gpu: &Target, targets: &Bundle, bundles: &[Bundle]) -> Option<Finding> {
    let serves = |bundle: &Bundle, mode: &Target| bundle.iter().any(|id| runs(id, mode));
    let (served, unserved): (Vec<_>, Vec<_>) = gpu
        .modes()
        .into_iter()
        .partition(|mode| serves(targets, mode));
    let lacks = |bundle: &&Bundle| !bundle.is_empty() && !served.iter().any(|m| serves(bundle, m));
    let lacking = bundles.iter().filter(lacks).count();
    let finding = if served.is_empty() {
        Finding::problem(Topic::Gpu, format!("none of its code runs on {gpu}"))
    } else if lacking > 0 {
        let all = bundles.len();
        Finding::warning(
            Topic::Gpu,
            format!("{lacking} of its {all} bundles have no code for {gpu}"),
        )
    } else if !unserved.is_empty() {
        let detail = format!(
            "its code runs on {gpu} only in these modes: {}",
            listed(served)
        );
        let hint = "HSA_XNACK=0 or 1 sets xnack; name the modes in --gpu for a definite answer";
        return Some(Finding::warning(Topic::Gpu, detail).hint(hint));
    } else {
        return None;
    };
    Some(finding.hint(format!("build it with --gpu {}", gpu.processor())))
}
