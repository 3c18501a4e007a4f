//! Where builds run: on this machine, or as Slurm jobs.

mod download;
pub mod local;
pub mod slurm;
