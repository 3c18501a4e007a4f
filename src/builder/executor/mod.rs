//! Where builds run: on this machine, or as Slurm jobs.

pub mod local;
pub mod slurm;
