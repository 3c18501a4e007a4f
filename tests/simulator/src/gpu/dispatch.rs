//! A kernel that is running: the groups that have started, and those that are still to come.

use super::memory::GlobalMemory;
use super::{AddressSpace, Fault, Progress, code::Code, group::Group, kernel::Kernel};
use std::fmt::Write;

/// The groups of an RCCL kernel wait for their peers, so all of them must run at once.
const RESIDENT_GROUPS: usize = 128;
/// A wave may leave its polling loop by a jump back, so one idle step proves nothing.
const IDLE_STEPS_BEFORE_WAITING: u32 = 2;

pub struct Dispatch {
    kernel: Kernel,
    late_stores: bool,
    random: fastrand::Rng,
    groups: Vec<Group>,
    started_groups: u64,
    idle_steps: u32,
    instructions: u64,
}

impl Dispatch {
    pub(super) fn new(kernel: Kernel, late_stores: bool, random: fastrand::Rng) -> Self {
        Self {
            kernel,
            late_stores,
            random,
            groups: Vec::new(),
            started_groups: 0,
            idle_steps: 0,
            instructions: 0,
        }
    }

    pub(super) fn step(
        &mut self,
        code: &mut Code,
        global: &GlobalMemory,
    ) -> Result<Progress, Fault> {
        let group_count = self.kernel.group_count();
        while self.groups.len() < RESIDENT_GROUPS && self.started_groups < group_count {
            let (number, random) = (self.started_groups, self.random.fork());
            self.groups
                .push(Group::new(&self.kernel, number, self.late_stores, random));
            self.started_groups += 1;
        }

        self.random.shuffle(&mut self.groups);
        let mut worked = false;
        for group in &mut self.groups {
            worked |= group.step(code, global, &mut self.instructions)?;
        }
        self.groups.retain(|group| !group.has_ended());

        self.idle_steps = if worked {
            0
        } else {
            self.idle_steps.saturating_add(1)
        };
        Ok(
            if self.groups.is_empty() && self.started_groups == group_count {
                Progress::Done
            } else if self.idle_steps >= IDLE_STEPS_BEFORE_WAITING {
                Progress::Waiting
            } else {
                Progress::Worked
            },
        )
    }

    /// A line for each wave, with its state and its function. Neighbours that agree share a line.
    pub fn describe_waves(&self, space: &dyn AddressSpace) -> String {
        let mut groups: Vec<&Group> = self.groups.iter().collect();
        groups.sort_by_key(|group| group.number);
        let mut text = String::new();
        for group in groups {
            let mut first = 0;
            for alike in group.describe_waves(space).chunk_by(|a, b| a == b) {
                let waves = match alike.len() {
                    1 => format!("wave {first}"),
                    count => format!("waves {first} to {}", first + count - 1),
                };
                writeln!(text, "group {}, {waves}: {}", group.number, alike[0])
                    .expect("a string takes any text");
                first += alike.len();
            }
        }
        text
    }

    /// How many instructions the waves have executed.
    pub fn instructions(&self) -> u64 {
        self.instructions
    }
}
