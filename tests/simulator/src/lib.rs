//! Simulated AMD GPUs, on which the real ROCm runtime and RCCL run unchanged.
//!
//! The `gpusim` program starts a command in a sandbox whose `/sys` and `/dev` describe the GPUs
//! (`machine`), and preloads this library into it. In each process the library answers the
//! runtime's `ioctl` calls as the kernel would (`driver`). One thread takes packets from the
//! process's queues (`firmware`), and hands each kernel to an interpreter (`gpu`).

mod driver;
mod firmware;
pub mod gpu;
pub mod machine;
mod mapping;
mod preload;
