//! How much memory this process may use.

use super::Machine;
use procfs::{Current, Meminfo};
use std::{
    fs::read_to_string,
    path::{Path, PathBuf},
};

/// What one compiler may take; the largest in the baseline stack takes 1.5 GB.
pub const MEMORY_PER_JOB: u64 = 2 << 30;

#[derive(Clone)]
pub struct Limit {
    pub bytes: u64,
    pub set_by: &'static str,
}

/// The smallest of the machine's memory, the Slurm job's, and the limits of this cgroup and its ancestors.
pub fn limit(machine: &Machine) -> Option<Limit> {
    let total = Meminfo::current().ok().map(|memory| memory.mem_total);
    let membership = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let cgroups = machine.sysfs().join("fs/cgroup");
    let mut limits = Vec::new();
    for (bytes, set_by) in [
        (total, "the machine"),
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
        let cpus = self.cores().min(slurm_cpus(self).unwrap_or(usize::MAX));
        let Some(limit) = limit(self) else {
            return cpus;
        };
        let fitting = (limit.bytes / MEMORY_PER_JOB) as usize;
        fitting.clamp(1, cpus)
    }
}

/// Not every cluster binds a job to its CPUs.
fn slurm_cpus(machine: &Machine) -> Option<usize> {
    machine.variable("SLURMD_NODENAME")?;
    let number = |name| machine.variable(name)?.to_str()?.parse().ok();
    number("SLURM_CPUS_PER_TASK")
        .or_else(|| number("SLURM_CPUS_ON_NODE"))
        .filter(|cpus| *cpus > 0)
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

/// For each hierarchy with a memory controller, its top and the process's group in it. `membership`
/// has a line `ID:CONTROLLERS:/GROUP` for each; version 2 names no controller.
fn groups<'a>(mount: &Path, membership: &'a str) -> Vec<(PathBuf, &'a Path)> {
    let mut groups = Vec::new();
    for line in membership.lines() {
        match line
            .split_once(':')
            .and_then(|(_, rest)| rest.split_once(":/"))
        {
            Some(("", group)) => groups.push((mount.to_owned(), Path::new(group))),
            Some((controllers, group)) if controllers.split(',').any(|name| name == "memory") => {
                groups.push((mount.join("memory"), Path::new(group)));
            }
            _ => {}
        }
    }
    groups
}

/// Above `memory.high` nothing is killed, but the kernel slows the whole group to a crawl.
fn cgroup_limit(mount: &Path, membership: &str) -> Option<u64> {
    let mut limits = Vec::new();
    for (top, group) in groups(mount, membership) {
        for ancestor in group.ancestors() {
            for name in ["memory.max", "memory.high", "memory.limit_in_bytes"] {
                let text = read_to_string(top.join(ancestor).join(name)).unwrap_or_default();
                limits.extend(text.trim().parse::<u64>().ok());
            }
        }
    }
    limits.into_iter().min()
}

/// How many processes of this process's own cgroup the kernel has killed for lack of memory.
pub fn kills() -> Option<u64> {
    cgroup_kills(
        Path::new("/sys/fs/cgroup"),
        &read_to_string("/proc/self/cgroup").ok()?,
    )
}

fn cgroup_kills(mount: &Path, membership: &str) -> Option<u64> {
    for (top, group) in groups(mount, membership) {
        for name in ["memory.events", "memory.oom_control"] {
            if let Ok(text) = read_to_string(top.join(group).join(name)) {
                let count = text.lines().find_map(|line| line.strip_prefix("oom_kill "));
                return count?.parse().ok();
            }
        }
    }
    None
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
        write_atomically(&mount.path().join("job/step/memory.high"), "1000\n").unwrap();
        assert_eq!(cgroup_limit(mount.path(), "0::/job/step\n"), Some(1000));
    }

    #[test]
    fn a_neighbours_kills_do_not_count() {
        let mount = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("jobs/memory.events", "oom 9\noom_kill 9\n"),
            ("jobs/ours/memory.events", "oom 0\noom_kill 1\n"),
            (
                "memory/ours/memory.oom_control",
                "oom_kill_disable 0\noom_kill 2\n",
            ),
        ] {
            write_atomically(&mount.path().join(file), text).unwrap();
        }
        assert_eq!(cgroup_kills(mount.path(), "0::/jobs/ours\n"), Some(1));
        assert_eq!(
            cgroup_kills(mount.path(), "4:memory:/ours\n0::/\n"),
            Some(2)
        );
        assert_eq!(cgroup_kills(mount.path(), "0::/\n"), None);
    }
}
