//! Tests of the real binary. They drive the programs that `tests/run.sh` installs, and apt, and
//! reach no server but their own.

mod auditing;
mod authoring;
mod building;
mod caching;
mod catalogue;
mod choosing;
mod concurrent;
mod debian;
mod diagnostics;
mod environments;
mod export_substitutions;
mod exporting;
mod externals;
mod fetching;
mod freshness;
mod isolation;
mod limits;
mod locking;
mod module;
mod overriding;
mod patching;
mod planning;
mod projects;
mod released;
mod reproducing;
mod scheduling;
mod shipping;
mod slurm;
mod snapshots;
mod structure;
mod support;
mod targets;
mod testing;
mod unpacking;
