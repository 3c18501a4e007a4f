//! How much memory this process may use.

use super::{Machine, processes::kibibytes};
use std::{fs::read_to_string, path::Path};

#[derive(Clone)]
pub struct Limit {
    pub bytes: u64,
    pub set_by: &'static str,
}

/// The smallest of the machine's memory, the Slurm job's, and the limits of this cgroup and its ancestors.
pub fn limit(machine: &Machine) -> Option<Limit> {
    let total = kibibytes(
        &read_to_string("/proc/meminfo").unwrap_or_default(),
        "MemTotal:",
    );
    let physical = total.map(|bytes| Limit {
        bytes,
        set_by: "the machine",
    });
    let slurm = slurm_limit(machine).map(|bytes| Limit {
        bytes,
        set_by: "the Slurm job",
    });
    let membership = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let cgroup = cgroup_limit(&machine.sysfs().join("fs/cgroup"), &membership);
    let cgroup = cgroup.map(|bytes| Limit {
        bytes,
        set_by: "a cgroup",
    });
    physical
        .into_iter()
        .chain(cgroup)
        .chain(slurm)
        .min_by_key(|limit| limit.bytes)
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

fn cgroup_limit(mount: &Path, membership: &str) -> Option<u64> {
    let hierarchies = membership.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        match controllers {
            "" => Some((mount.to_owned(), group, "memory.max")),
            _ if controllers.split(',').any(|name| name == "memory") => {
                Some((mount.join("memory"), group, "memory.limit_in_bytes"))
            }
            _ => None,
        }
    });
    let files = hierarchies.flat_map(|(top, group, file)| {
        Path::new(group)
            .ancestors()
            .map(move |ancestor| top.join(ancestor).join(file))
    });
    files
        .filter_map(|file| read_to_string(file).ok()?.trim().parse().ok())
        .min()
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
