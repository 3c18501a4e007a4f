//! The processors that are simulated, and how they differ.

use std::{fmt, str::FromStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processor {
    Gfx906,
    Gfx908,
    Gfx90a,
    Gfx942,
    Gfx1030,
    Gfx1100,
}

impl Processor {
    pub const ALL: [Self; 6] = [
        Self::Gfx906,
        Self::Gfx908,
        Self::Gfx90a,
        Self::Gfx942,
        Self::Gfx1030,
        Self::Gfx1100,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Gfx906 => "gfx906",
            Self::Gfx908 => "gfx908",
            Self::Gfx90a => "gfx90a",
            Self::Gfx942 => "gfx942",
            Self::Gfx1030 => "gfx1030",
            Self::Gfx1100 => "gfx1100",
        }
    }

    /// The size of HIP's waves. A kernel's descriptor may still ask RDNA for 64.
    pub fn wave_size(self) -> u32 {
        if self.is_rdna() { 32 } else { 64 }
    }

    pub(super) fn is_rdna(self) -> bool {
        matches!(self, Self::Gfx1030 | Self::Gfx1100)
    }

    /// Whether vector and accumulation registers share one file, and arguments can be preloaded.
    pub(super) fn is_cdna2_or_later(self) -> bool {
        matches!(self, Self::Gfx90a | Self::Gfx942)
    }

    /// Whether the three ids of a work item share `v0`.
    pub(super) fn packs_work_item_ids(self) -> bool {
        matches!(self, Self::Gfx90a | Self::Gfx942 | Self::Gfx1100)
    }

    /// Whether the hardware finds a wave's stack, where older kernels are given its offset.
    pub(super) fn has_architected_flat_scratch(self) -> bool {
        matches!(self, Self::Gfx942 | Self::Gfx1100)
    }
}

impl FromStr for Processor {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|each| each.name() == text);
        found.ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            format!("{text} is not simulated; these are: {names}")
        })
    }
}

impl fmt::Display for Processor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
