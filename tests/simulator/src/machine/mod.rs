//! The simulated machine: what it consists of, and how a command is started on it.

pub mod control;
pub mod launch;
pub mod model;
mod sysfs;

use crate::gpu::Processor;
use clap::{Parser, ValueEnum, value_parser};
use model::{Model, Target};
use std::{ffi::OsString, path::PathBuf};

/// The file that stands for the driver's device, and holds the GPUs' memory.
pub const KFD: &str = "/dev/kfd";
/// The bits of a `u32` name a set of GPUs.
pub const MAX_GPUS: usize = 32;
pub const GPU_MEMORY: u64 = 64 << 30;
const FIRST_GPU_ID: u32 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Link {
    Xgmi,
    Pcie,
}

/// What both the launcher and the driver must know.
#[derive(Clone, Debug, Parser, PartialEq)]
pub struct Settings {
    /// The LLVM library whose disassembler decodes the GPUs' code
    #[arg(long, value_name = "LIBLLVM")]
    pub llvm: PathBuf,
    /// gfx906, gfx908, gfx90a, gfx942, gfx1030 or gfx1100
    #[arg(long, default_value = "gfx90a")]
    pub processor: Processor,
    /// How many GPUs have that processor
    #[arg(long, default_value_t = 2, value_parser = value_parser!(u32).range(1..MAX_GPUS as i64))]
    pub gpus: u32,
    /// What joins the GPUs [default: xgmi for gfx9, else pcie]
    #[arg(long)]
    pub link: Option<Link>,
    /// List one more GPU first, such as gfx1036, which can run no kernel
    #[arg(long, value_name = "TARGET")]
    pub other_gpu: Option<Target>,
    /// Keep a wave's stores from other waves until it waits for them
    #[arg(long)]
    pub late_stores: bool,
    /// Chooses the order in which GPUs and waves take turns
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// Lack the IPC calls of AMD's out-of-tree driver, as a distribution's kernel does
    #[arg(long)]
    pub no_vendor_ipc: bool,
    /// How long kernels may wait on an idle machine before that is a hang
    #[arg(long, default_value_t = 10, value_name = "SECONDS")]
    pub patience: u32,
    /// Print each allocation and each kernel
    #[arg(long)]
    pub trace: bool,
}

#[derive(Clone, Copy)]
pub struct Gpu {
    pub target: Target,
    pub model: Model,
    /// False for the GPU of `--other-gpu`.
    pub runs_kernels: bool,
    pub has_xgmi: bool,
}

impl Settings {
    /// The GPUs, in the order in which the driver lists them.
    pub fn all_gpus(&self) -> Vec<Gpu> {
        let gpu = |target: Target, runs_kernels| Gpu {
            target,
            model: Model::of(target),
            runs_kernels,
            has_xgmi: runs_kernels && self.link() == Link::Xgmi,
        };
        let other = self.other_gpu.map(|target| gpu(target, false));
        let simulated = (0..self.gpus).map(|_| gpu(self.processor.into(), true));
        other.into_iter().chain(simulated).collect()
    }

    pub fn link(&self) -> Link {
        self.link
            .unwrap_or(match Target::from(self.processor).major {
                9 => Link::Xgmi,
                _ => Link::Pcie,
            })
    }

    /// The options that parse to these settings.
    fn to_arguments(&self) -> Vec<OsString> {
        let mut options = vec![
            format!("--processor={}", self.processor),
            format!("--gpus={}", self.gpus),
            format!("--seed={}", self.seed),
            format!("--patience={}", self.patience),
        ];
        options.extend(
            self.link
                .map(|link| format!("--link={link:?}").to_lowercase()),
        );
        options.extend(self.other_gpu.map(|target| format!("--other-gpu={target}")));
        options.extend(self.late_stores.then(|| "--late-stores".into()));
        options.extend(self.no_vendor_ipc.then(|| "--no-vendor-ipc".into()));
        options.extend(self.trace.then(|| "--trace".into()));
        let start = ["gpusim".into(), "--llvm".into(), self.llvm.clone().into()];
        let options = options.into_iter().map(OsString::from);
        start.into_iter().chain(options).collect()
    }

    #[cfg(test)]
    pub fn with(options: &str) -> Self {
        let start = ["gpusim", "--llvm", "/lib/the LLVM.so"];
        Self::parse_from(start.into_iter().chain(options.split_whitespace()))
    }
}

/// The driver's name for the GPU at a place in [`Settings::all_gpus`].
pub fn gpu_id(index: usize) -> u32 {
    FIRST_GPU_ID + index as u32
}

pub fn gpu_index(id: u32) -> Option<usize> {
    id.checked_sub(FIRST_GPU_ID).map(|index| index as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_survive_the_way_to_the_driver() {
        let all = "--processor gfx1100 --gpus 3 --link xgmi --other-gpu gfx90c --late-stores \
                   --seed 7 --no-vendor-ipc --patience 2 --trace";
        for settings in ["", all].map(Settings::with) {
            assert_eq!(Settings::parse_from(settings.to_arguments()), settings);
        }
    }

    #[test]
    fn the_other_gpu_comes_first_and_has_no_xgmi() {
        let gpus = Settings::with("--gpus 2 --other-gpu gfx1036").all_gpus();
        let seen: Vec<_> = gpus
            .iter()
            .map(|gpu| (gpu.target.major, gpu.has_xgmi))
            .collect();
        assert_eq!(seen, [(10, false), (9, true), (9, true)]);
    }

    #[test]
    fn radeons_are_on_pcie_by_default() {
        assert_eq!(Settings::with("--processor gfx1030").link(), Link::Pcie);
    }
}
