//! What a package's job asks Slurm for.

use crate::{host::MEMORY_PER_JOB, plan::package::Usage};
use indicatif::HumanBytes;
use std::fmt;

/// The login node's own cores say nothing about a compute node's.
const DEFAULT_CPUS: usize = 8;

/// The bytes that a package's build takes with this many jobs. A measurement only raises the
/// default, since samples miss a short-lived process.
pub fn memory(usage: Usage, cpus: usize) -> u64 {
    let compilers = usage
        .job_bytes
        .max(MEMORY_PER_JOB)
        .saturating_mul(cpus as u64);
    compilers.max(usage.link_bytes.saturating_add(usage.link_bytes / 4))
}

/// What one kind of compute node has.
pub struct NodeSize {
    pub cpus: usize,
    pub memory: u64,
}

#[derive(Debug, PartialEq)]
pub struct Resources {
    pub cpus: usize,
    /// In bytes; absent for all that the node has.
    pub memory: Option<u64>,
}

impl Resources {
    /// Asks for no more than some node has, since Slurm would refuse the job or never start it.
    /// `cpus` is the user's choice, which stands.
    pub fn fit(cpus: Option<usize>, sizes: &[NodeSize], memory: impl Fn(usize) -> u64) -> Self {
        let most = sizes
            .iter()
            .map(|size| size.cpus)
            .max()
            .unwrap_or(DEFAULT_CPUS);
        let cpus = cpus.unwrap_or(most.min(DEFAULT_CPUS));
        let room = sizes
            .iter()
            .filter(|size| size.cpus >= cpus)
            .map(|size| size.memory)
            .max();
        let memory = Some(memory(cpus)).filter(|bytes| room.is_none_or(|room| *bytes < room));
        Self { cpus, memory }
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{} CPU{} and ",
            self.cpus,
            if self.cpus == 1 { "" } else { "s" }
        )?;
        match self.memory {
            Some(bytes) => write!(f, "{}", HumanBytes(bytes)),
            None => f.write_str("all the node's memory"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_fits_some_node() {
        let fit = |cpus, sizes: &[(usize, u64)]| {
            let sizes = sizes
                .iter()
                .map(|&(cpus, memory)| NodeSize { cpus, memory });
            let fitted = Resources::fit(cpus, &Vec::from_iter(sizes), |cpus| 10 * cpus as u64);
            (fitted.cpus, fitted.memory)
        };
        assert_eq!(fit(None, &[]), (8, Some(80)));
        assert_eq!(fit(None, &[(2, 10), (64, 500)]), (8, Some(80)));
        assert_eq!(fit(None, &[(4, 500)]), (4, Some(40)));
        assert_eq!(fit(None, &[(2, 500), (8, 50)]), (8, None));
        assert_eq!(fit(Some(16), &[(4, 50)]), (16, Some(160)));
    }
}
