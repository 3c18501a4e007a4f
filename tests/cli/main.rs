//! Tests of the real binary. They need bubblewrap, a C and C++ compiler, CMake, Make, git, fish
//! and apt, and reach no server but their own.

mod authoring;
mod building;
mod catalogue;
mod concurrent;
mod debian;
mod diagnostics;
mod environments;
mod externals;
mod fetching;
mod freshness;
mod patching;
mod planning;
mod support;
mod targets;
mod unpacking;
