//! How much memory this process may use.

use super::{Machine, processes::kibibytes};
use std::{fs::read_to_string, path::Path};

/// What one compiler may take; the largest in the baseline stack takes 1.5 GB.
pub const MEMORY_PER_JOB: u64 = 2 << 30;

#[derive(Clone)]
pub struct Limit {
    pub bytes: u64,
    pub set_by: &'static str,
}

/// The smallest of the machine's memory, the Slurm job's, and the limits of this cgroup and its ancestors.
pub fn limit(machine: &Machine) -> Option<Limit> {
    let meminfo = read_to_string("/proc/meminfo").unwrap_or_default();
    let membership = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let cgroups = machine.sysfs().join("fs/cgroup");
    let mut limits = Vec::new();
    for (bytes, set_by) in [
        (kibibytes(&meminfo, "MemTotal:"), "the machine"),
        (cgroup_limit(&cgroups, &membership), "a cgroup"),
        (slurm_limit(machine), "the Slurm job"),
    ] {
        if let Some(bytes) = bytes {
            limits.push(Limit { bytes, set_by });
        }
    }
    limits.into_iter().min_by_key(|limit| limit.bytes)
}

impl Machine {
    /// A job for each core, as far as the memory allows.
    pub fn default_jobs(&self) -> usize {
        let Some(limit) = limit(self) else {
            return self.cores();
        };
        let fitting = (limit.bytes / MEMORY_PER_JOB) as usize;
        fitting.clamp(1, self.cores())
    }
}

/// Not every cluster enforces this with a cgroup. Zero means all of the node's memory.
fn slurm_limit(machine: &Machine) -> Option<u64> {
    machine.variable("SLURMD_NODENAME")?;
    let number = |name| machine.variable(name)?.to_str()?.parse::<u64>().ok();
    let for_cpus = || number("SLURM_MEM_PER_CPU")?.checked_mul(number("SLURM_CPUS_ON_NODE")?);
    number("SLURM_MEM_PER_NODE")
        .or_else(for_cpus)
        .filter(|size| *size > 0)?
        .checked_mul(1 << 20)
}

/// `membership` has a line `ID:CONTROLLERS:/GROUP` for each hierarchy; version 2 names no controller.
fn cgroup_limit(mount: &Path, membership: &str) -> Option<u64> {
    let mut files = Vec::new();
    for line in membership.lines() {
        let fields = line
            .split_once(':')
            .and_then(|(_, rest)| rest.split_once(":/"));
        let Some((controllers, group)) = fields else {
            continue;
        };
        for ancestor in Path::new(group).ancestors() {
            if controllers.is_empty() {
                files.push(mount.join(ancestor).join("memory.max"));
            } else if controllers.split(',').any(|name| name == "memory") {
                files.push(
                    mount
                        .join("memory")
                        .join(ancestor)
                        .join("memory.limit_in_bytes"),
                );
            }
        }
    }
    let number_in = |file| read_to_string(file).ok()?.trim().parse().ok();
    files.iter().filter_map(number_in).min()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::write_atomically;

    #[test]
    fn an_ancestors_limit_counts_in_both_versions() {
        let mount = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("job/memory.max", "3000\n"),
            ("job/step/memory.max", "max\n"),
            ("memory/job/memory.limit_in_bytes", "2000\n"),
            (
                "memory/job/step/memory.limit_in_bytes",
                "9223372036854771712\n",
            ),
        ] {
            write_atomically(&mount.path().join(file), text).unwrap();
        }
        assert_eq!(cgroup_limit(mount.path(), "0::/job/step\n"), Some(3000));
        assert_eq!(
            cgroup_limit(mount.path(), "5:cpu:/\n4:memory:/job/step\n"),
            Some(2000)
        );
        assert_eq!(cgroup_limit(mount.path(), "0::/other\n"), None);
    }
}
