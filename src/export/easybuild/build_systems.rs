//! EasyBuild's easyblock for each build system, and the flags that it has parameters for.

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

/// A flag that EasyBuild's tests forbid in `configopts`, since the easyblock has a parameter for it.
pub struct FlagParameter {
    /// The ways to write the flag, up to its value.
    pub spellings: &'static [&'static str],
    pub key: &'static str,
    /// The tests also forbid stating the easyblock's default.
    pub default: &'static str,
}

pub fn flag_parameters(system: System) -> &'static [FlagParameter] {
    match system {
        System::Cmake => &[
            FlagParameter {
                spellings: &["-DCMAKE_BUILD_TYPE=", "-DCMAKE_BUILD_TYPE:STRING="],
                key: "build_type",
                default: "Release",
            },
            FlagParameter {
                spellings: &["-DCMAKE_INSTALL_LIBDIR=", "-DCMAKE_INSTALL_LIBDIR:PATH="],
                key: "install_libdir",
                default: "lib",
            },
        ],
        System::Meson => &[FlagParameter {
            spellings: &["--buildtype=", "-Dbuildtype="],
            key: "build_type",
            default: "",
        }],
        _ => &[],
    }
}
