//! The GPU targets in LLVM's offload binaries, which OpenMP and clang's new offload driver write.

use crate::gpu;
use std::collections::BTreeSet;

pub const SECTION: &str = ".llvm.offloading";

/// The magic number, and version 1.
const START: &[u8] = b"\x10\xff\x10\xad\x01\0\0\0";
const HEADER_BYTES: usize = 32;

/// Each binary is for one target. Absent if one is damaged, or of a later version.
pub fn targets(mut section: &[u8]) -> Option<BTreeSet<String>> {
    let mut targets = BTreeSet::new();
    while let Some(start) = section.iter().position(|byte| *byte != 0) {
        section = &section[start..];
        let size = number(section, START.len())
            .filter(|size| section.starts_with(START) && *size >= HEADER_BYTES)?;
        let (binary, rest) = section.split_at_checked(size)?;
        let entry = binary.get(number(binary, 16)?..)?;
        let pairs = binary
            .get(number(entry, 8)?..)?
            .chunks_exact(16)
            .take(number(entry, 16)?);
        for pair in pairs {
            if binary.get(number(pair, 0)?..)?.starts_with(b"arch\0") {
                let value = binary
                    .get(number(pair, 8)?..)?
                    .split(|byte| *byte == 0)
                    .next()?;
                if value.starts_with(b"gfx") {
                    targets.insert(gpu::canonical(&String::from_utf8_lossy(value)));
                }
                break;
            }
        }
        section = rest;
    }
    Some(targets)
}

fn number(bytes: &[u8], at: usize) -> Option<usize> {
    u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?)
        .try_into()
        .ok()
}
