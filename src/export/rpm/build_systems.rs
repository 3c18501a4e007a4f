//! Fedora's macros for each build system.

use crate::{build_system, recipe::schema::System};
use anyhow::{Result, ensure};

pub struct Macros {
    /// Absent if the build system has no such step, and so takes no flags.
    pub configure: Option<String>,
    pub build: &'static str,
    pub install: &'static str,
    /// The name of the folder in which the macros build, if that is not the source's.
    pub build_folder: Option<&'static str>,
    /// Whether the macros can install somewhere other than `/usr`.
    supports_prefix: bool,
}

pub fn ensure_supports_prefix(system: System) -> Result<()> {
    ensure!(
        macros(system, None).is_none_or(|macros| macros.supports_prefix),
        diagnostic!("Fedora's macros for this build system install into /usr only")
            .hint("remove `prefix` from [packaging.rpm]")
    );
    Ok(())
}

/// `None` where the recipe's own scripts do the work. `prefix` is given if it is not `/usr`.
pub fn macros(system: System, prefix: Option<&str>) -> Option<Macros> {
    match system {
        System::Cmake => Some(Macros {
            configure: Some(cmake(prefix)),
            build: "%cmake_build",
            install: "%cmake_install",
            build_folder: Some("%{__cmake_builddir}"),
            supports_prefix: true,
        }),
        System::Autotools => Some(Macros {
            configure: Some(match prefix {
                Some(prefix) => format!("./configure --prefix={prefix} --libdir={prefix}/lib"),
                None => "%configure".into(),
            }),
            build: "%make_build",
            install: "%make_install",
            build_folder: None,
            supports_prefix: true,
        }),
        System::Meson => Some(Macros {
            configure: Some("%meson".into()),
            build: "%meson_build",
            install: "%meson_install",
            build_folder: Some("%{_vpath_builddir}"),
            supports_prefix: false,
        }),
        System::Python => Some(Macros {
            configure: None,
            build: "%pyproject_wheel",
            install: "%pyproject_install",
            build_folder: None,
            supports_prefix: false,
        }),
        System::Script | System::Bundle => None,
    }
}

fn cmake(prefix: Option<&str>) -> String {
    let mut lines = vec!["%cmake -G Ninja".to_owned()];
    if let Some(build_type) = build_system::describe(System::Cmake).build_type {
        lines.push(format!("-DCMAKE_BUILD_TYPE={build_type}"));
    }
    lines.push(match prefix {
        Some(prefix) => format!("-DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_INSTALL_PREFIX={prefix}"),
        None => "-DCMAKE_INSTALL_LIBDIR=%{_lib}".into(),
    });
    lines.join(" \\\n    ")
}
