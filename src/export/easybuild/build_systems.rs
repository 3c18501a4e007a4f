//! EasyBuild's easyblock for each build system.

use crate::recipe::schema::System;

/// EasyBuild's variant of `CMakeMake` for ROCm. It passes the GPU targets itself.
pub const ROCM_COMPONENT: &str = "ROCmComponent";

/// `uses_rocm` says that the package is compiled for GPUs, in a ROCm toolchain.
pub fn easyblock(system: System, uses_rocm: bool) -> &'static str {
    match system {
        System::Cmake if uses_rocm => ROCM_COMPONENT,
        System::Cmake => "CMakeMake",
        System::Autotools => "ConfigureMake",
        System::Meson => "MesonNinja",
        System::Python => "PythonPackage",
        System::Script => "Binary",
        System::Bundle => "Bundle",
    }
}
