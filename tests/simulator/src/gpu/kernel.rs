//! Reads a dispatch packet and its kernel's descriptor, and sets up waves as they ask.
//!
//! The packet is HSA's `hsa_kernel_dispatch_packet_t`. The descriptor and the initial registers are
//! described in LLVM's "User Guide for AMDGPU Backend".

use super::Processor;
use super::memory::{GlobalMemory, STACK_RESOURCE};
use super::wave::{EXEC, FIRST_ACCUMULATOR, JUNK, MAX_LANES, Wave, join, low_bits, split};
use anyhow::{Result, ensure};

const MAX_GROUP_SIZE: u64 = 1024;
const MAX_LDS_SIZE: u32 = 64 << 10;
const MAX_STACK_SIZE: u32 = 256 << 10;
/// A kernel with preloaded arguments begins with code that loads them, for older firmware.
const PRELOAD_PROLOGUE_SIZE: u64 = 256;

pub struct Kernel {
    processor: Processor,
    grid_size: [u32; 3],
    group_size: [u32; 3],
    stack_size: u32,
    pub lds_size: u32,
    entry: u64,
    descriptor: Descriptor,
    /// The first scalar registers, which are the same in every wave.
    user_scalars: Vec<u32>,
}

/// The words of a kernel descriptor that matter here.
struct Descriptor {
    entry_offset: u64,
    resources1: u32,
    resources2: u32,
    resources3: u32,
    properties: u32,
}

fn field(word: u32, first_bit: u32, bits: u32) -> u32 {
    word >> first_bit & low_bits(bits) as u32
}

fn flag(word: u32, bit: usize) -> bool {
    word >> bit & 1 == 1
}

impl Descriptor {
    fn read(address: u64, global: &GlobalMemory) -> Result<Self> {
        let mut words = [0; 16];
        global.read_words(address, &mut words)?;
        Ok(Self {
            entry_offset: join(words[4], words[5]),
            resources3: words[11],
            resources1: words[12],
            resources2: words[13],
            properties: words[14],
        })
    }

    fn lane_count(&self, processor: Processor) -> usize {
        let wants_wave32 = flag(self.properties, 10);
        if processor.is_rdna() && wants_wave32 {
            32
        } else {
            64
        }
    }

    fn vector_limit(&self, processor: Processor) -> usize {
        let in_eights = processor.is_cdna2_or_later() || self.lane_count(processor) == 32;
        let granule = if in_eights { 8 } else { 4 };
        let count = (field(self.resources1, 0, 6) as usize + 1) * granule;
        let accumulators = if processor.is_cdna2_or_later() {
            count.saturating_sub((field(self.resources3, 0, 6) as usize + 1) * 4)
        } else if processor == Processor::Gfx908 {
            count
        } else {
            0
        };
        match accumulators {
            0 => count,
            _ => FIRST_ACCUMULATOR + accumulators,
        }
    }

    fn user_scalar_count(&self) -> usize {
        field(self.resources2, 1, 5) as usize
    }

    /// The offset and the number of the words of arguments that are preloaded.
    fn preloaded_arguments(&self) -> (u64, usize) {
        let (offset, count) = (field(self.properties, 23, 9), field(self.properties, 16, 7));
        (offset.into(), count as usize)
    }

    fn wants_stack_offset(&self) -> bool {
        flag(self.resources2, 0)
    }

    fn wants_group_id(&self, axis: usize) -> bool {
        flag(self.resources2, 7 + axis)
    }

    fn wants_group_info(&self) -> bool {
        flag(self.resources2, 10)
    }

    fn work_item_id_count(&self) -> usize {
        field(self.resources2, 11, 2) as usize + 1
    }
}

impl Kernel {
    pub fn read(
        processor: Processor,
        packet_address: u64,
        queue_address: u64,
        global: &GlobalMemory,
    ) -> Result<Self> {
        let mut packet = [0; 16];
        global.read_words(packet_address, &mut packet)?;
        let group_size = [packet[1] & 0xffff, packet[1] >> 16, packet[2] & 0xffff];
        let grid_size = [packet[3], packet[4], packet[5]];
        let (stack_size, lds_size) = (packet[6], packet[7]);
        let descriptor_address = join(packet[8], packet[9]);
        let arguments = join(packet[10], packet[11]);

        let work_items: u64 = group_size.map(u64::from).iter().product();
        ensure!(
            (1..=MAX_GROUP_SIZE).contains(&work_items),
            "a group cannot have the size {group_size:?}"
        );
        ensure!(
            lds_size <= MAX_LDS_SIZE,
            "a group cannot have {lds_size} bytes of LDS"
        );
        ensure!(
            stack_size <= MAX_STACK_SIZE,
            "a lane cannot have {stack_size} bytes of stack"
        );
        let descriptor = Descriptor::read(descriptor_address, global)?;
        ensure!(
            !descriptor.wants_group_info(),
            "the register of group info is not simulated"
        );

        let (dispatch_id, flat_scratch_base) = ([0; 2], [0; 2]);
        let offered: [&[u32]; 7] = [
            &STACK_RESOURCE,
            &split(packet_address),
            &split(queue_address),
            &split(arguments),
            &dispatch_id,
            &flat_scratch_base,
            &[stack_size],
        ];
        let mut user_scalars = Vec::new();
        for (bit, words) in offered.into_iter().enumerate() {
            if flag(descriptor.properties, bit) {
                user_scalars.extend(words);
            }
        }
        let mut entry = descriptor_address.wrapping_add(descriptor.entry_offset);
        let (offset, count) = descriptor.preloaded_arguments();
        if processor.is_cdna2_or_later() && count > 0 {
            let mut preloaded = vec![0; count];
            global.read_words(arguments.wrapping_add(4 * offset), &mut preloaded)?;
            user_scalars.extend(preloaded);
            entry = entry.wrapping_add(PRELOAD_PROLOGUE_SIZE);
        }
        user_scalars.resize(descriptor.user_scalar_count(), JUNK);

        Ok(Self {
            processor,
            grid_size,
            group_size,
            stack_size,
            lds_size,
            entry,
            descriptor,
            user_scalars,
        })
    }

    fn group_counts(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.grid_size[axis].div_ceil(self.group_size[axis]))
    }

    pub fn group_count(&self) -> u64 {
        let counts = self.group_counts().map(u64::from);
        counts.into_iter().fold(1, u64::saturating_mul)
    }

    /// The waves of a group, ready for their first instruction.
    pub fn waves(&self, group: u64) -> Vec<Wave> {
        let id = coordinates(group, self.group_counts());
        // The last group along an axis may be cut short.
        let size = [0, 1, 2].map(|axis| {
            let full = self.group_size[axis];
            full.min(self.grid_size[axis] - id[axis] * full)
        });
        let work_items = size.iter().product::<u32>() as usize;

        let mut scalars = self.user_scalars.clone();
        let axes = (0..3).filter(|&axis| self.descriptor.wants_group_id(axis));
        scalars.extend(axes.map(|axis| id[axis]));
        if self.descriptor.wants_stack_offset() && !self.processor.has_architected_flat_scratch() {
            // Each wave has a stack of its own, which starts at zero.
            scalars.push(0);
        }

        let lane_count = self.descriptor.lane_count(self.processor);
        let vector_limit = self.descriptor.vector_limit(self.processor);
        let start_wave = |index| {
            let first = index * lane_count;
            let active = lane_count.min(work_items - first);
            let mut wave = Wave::new(index, lane_count, vector_limit, self.stack_size);
            wave.pc = self.entry;
            wave.scalars[..scalars.len()].copy_from_slice(&scalars);
            wave.set_pair(EXEC, low_bits(active as u32));
            self.set_work_item_ids(&mut wave, first, size);
            wave
        };
        (0..work_items.div_ceil(lane_count))
            .map(start_wave)
            .collect()
    }

    fn set_work_item_ids(&self, wave: &mut Wave, first: usize, group_size: [u32; 3]) {
        let ids: [[u32; 3]; MAX_LANES] = std::array::from_fn(|lane| match group_size {
            [_, 1, 1] => [(first + lane) as u32, 0, 0],
            _ => coordinates((first + lane) as u64, group_size),
        });
        if self.processor.packs_work_item_ids() {
            wave.vectors
                .push(ids.map(|[x, y, z]| x | y << 10 | z << 20));
        } else {
            let axes = (0..3).take(self.descriptor.work_item_id_count());
            wave.vectors.extend(axes.map(|axis| ids.map(|id| id[axis])));
        }
    }
}

/// The place of the item with that number in a box, where x changes fastest.
fn coordinates(number: u64, size: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = size.map(u64::from);
    [
        number % width,
        number / width % height,
        number / width / height,
    ]
    .map(|each| each as u32)
}
