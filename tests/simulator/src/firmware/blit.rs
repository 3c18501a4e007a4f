//! The runtimes' own kernels for copying and filling. They move far more bytes than the code under
//! test does, so the host does their work, and they are not interpreted.

use super::bus::{Bus, Words};
use anyhow::Result;

/// Returns false for any other kernel. ROCR's kernels are bare code, and so have no name.
pub fn run(bus: &Bus, name: Option<&str>, arguments: u64, grid_width: u32) -> Result<bool> {
    match name {
        None => run_rocr_kernel(bus, arguments, grid_width)?,
        Some("__amd_rocclr_copyBuffer") => {
            let arguments: Words<6> = bus.words(arguments)?;
            let [from, to, size] = [0, 2, 4].map(|word| arguments.wide(word));
            bus.copy(to, from, size)?;
        }
        Some("__amd_rocclr_fillBufferAligned") => {
            let arguments: Words<8> = bus.words(arguments)?;
            let [start, pattern, end] = [0, 2, 6].map(|word| arguments.wide(word));
            let (elements, element_size) = (arguments.0[4], arguments.0[5]);
            let pattern = bus.bytes(pattern, u64::from(elements) * u64::from(element_size))?;
            bus.fill(start, end.wrapping_sub(start), pattern)?;
        }
        Some(_) => return Ok(false),
    }
    Ok(true)
}

/// The three kernels are told apart by their arguments, which are `BlitKernel::KernelArgs`.
fn run_rocr_kernel(bus: &Bus, arguments: u64, grid_width: u32) -> Result<()> {
    let arguments: Words<18> = bus.words(arguments)?;
    let [start, middle, end] = [0, 2, 4].map(|word| arguments.wide(word));
    let (value, work_items) = (arguments.0[6], arguments.0[7]);
    if work_items == grid_width && (start..=end).contains(&middle) {
        return bus.fill(start, end - start, &value.to_le_bytes());
    }
    let (from, to) = (start, middle);
    let is_aligned = from % 4 == to % 4;
    let source_end = arguments.wide(if is_aligned { 16 } else { 8 });
    bus.copy(to, from, source_end.wrapping_sub(from))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The 8 bytes at 0x2100 after a kernel. The bytes at 0x2000 count from 1.
    fn result(name: Option<&str>, arguments: &[u64]) -> Option<Vec<u8>> {
        let bus = Bus::for_test(&[0x1000, 0x2000]);
        bus.fill(0x2000, 8, &[1, 2, 3, 4, 5, 6, 7, 8]).unwrap();
        let bytes: Vec<_> = arguments
            .iter()
            .flat_map(|value| value.to_le_bytes())
            .collect();
        bus.fill(0x1000, bytes.len() as u64, &bytes).unwrap();
        let was_run = run(&bus, name, 0x1000, 64).unwrap();
        was_run.then(|| bus.bytes(0x2100, 8).unwrap().to_vec())
    }

    #[test]
    fn rocrs_kernels_are_told_apart() {
        let fill = [0x2100, 0x2100, 0x2104, 64 << 32 | 9];
        assert_eq!(result(None, &fill).unwrap(), [9, 0, 0, 0, 0, 0, 0, 0]);
        let aligned = [
            0x2000, 0x2100, 0x2000, 0x2100, 0x2000, 0x2100, 0x2004, 0x2104, 0x2005,
        ];
        assert_eq!(result(None, &aligned).unwrap(), [1, 2, 3, 4, 5, 0, 0, 0]);
        let misaligned = [0x2001, 0x2100, 0x2001, 0x2100, 0x2004];
        assert_eq!(result(None, &misaligned).unwrap(), [2, 3, 4, 0, 0, 0, 0, 0]);
    }

    #[test]
    fn hips_kernels_are_known_by_name() {
        let copy = result(Some("__amd_rocclr_copyBuffer"), &[0x2000, 0x2101, 2]);
        assert_eq!(copy.unwrap(), [0, 1, 2, 0, 0, 0, 0, 0]);
        let fill = result(
            Some("__amd_rocclr_fillBufferAligned"),
            &[0x2100, 0x2000, 2 << 32 | 1, 0x2106],
        );
        assert_eq!(fill.unwrap(), [1, 2, 1, 2, 1, 2, 0, 0]);
        assert_eq!(result(Some("another"), &[0]), None);
    }
}
