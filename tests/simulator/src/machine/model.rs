//! The figures that the driver reports for each kind of GPU.

use crate::gpu::Processor;
use std::{fmt, str::FromStr};

/// A name such as gfx90a, in its parts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    pub major: u32,
    minor: u32,
    stepping: u32,
}

impl Target {
    /// The number in the topology's `gfx_target_version`.
    pub fn version(self) -> u32 {
        self.major * 10000 + self.minor * 100 + self.stepping
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let parse = || {
            let mut digits = name.strip_prefix("gfx")?.chars();
            let stepping = digits.next_back()?.to_digit(16)?;
            let minor = digits.next_back()?.to_digit(16)?;
            let major = digits.as_str().parse().ok()?;
            (9..=12).contains(&major).then_some(Self {
                major,
                minor,
                stepping,
            })
        };
        parse().ok_or_else(|| format!("{name} is not a target of gfx9 to gfx12, such as gfx1036"))
    }
}

impl From<Processor> for Target {
    fn from(processor: Processor) -> Self {
        let name = processor.to_string();
        name.parse().expect("a processor is named as its target")
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "gfx{}{:x}{:x}", self.major, self.minor, self.stepping)
    }
}

#[derive(Clone, Copy)]
pub struct Model {
    pub pci_id: u32,
    pub compute_units: u32,
    pub shader_engines: u32,
    /// The dies that compute, of which an MI300X has eight.
    pub xccs: u32,
    pub wave_size: u32,
    pub simds_per_unit: u32,
    pub arrays_per_engine: u32,
    /// One of libdrm's `AMDGPU_FAMILY_*`.
    pub family: u32,
}

impl Model {
    pub fn of(target: Target) -> Self {
        let (pci_id, compute_units, shader_engines, xccs) = match target.to_string().as_str() {
            "gfx906" => (0x66a1, 60, 4, 1),   // MI50
            "gfx908" => (0x738c, 120, 8, 1),  // MI100
            "gfx90a" => (0x740f, 104, 8, 1),  // MI210
            "gfx942" => (0x74a1, 304, 32, 8), // MI300X
            "gfx1030" => (0x73bf, 80, 4, 1),  // RX 6900 XT
            "gfx1100" => (0x744c, 96, 6, 1),  // RX 7900 XTX
            // The runtime trusts a PCI id that it knows over the target, so this is no real id.
            _ => (0x7fff, 8, 1, 1),
        };
        let (wave_size, simds_per_unit, arrays_per_engine, family) = match target.major {
            9 => (64, 4, 1, 141),
            10 => (32, 2, 2, 143),
            11 => (32, 2, 2, 145),
            _ => (32, 2, 2, 152),
        };
        Self {
            pci_id,
            compute_units,
            shader_engines,
            xccs,
            wave_size,
            simds_per_unit,
            arrays_per_engine,
            family,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_two_digits_of_a_target_are_hexadecimal() {
        for (name, version) in [("gfx90a", 90010), ("gfx942", 90402), ("gfx1036", 100306)] {
            let target: Target = name.parse().unwrap();
            assert_eq!(
                (target.version(), target.to_string().as_str()),
                (version, name)
            );
        }
    }

    #[test]
    fn other_names_are_refused() {
        for name in ["", "gfx", "gfx90", "gfx803", "gfx9é0", "mi210"] {
            assert!(name.parse::<Target>().is_err(), "{name}");
        }
    }
}
