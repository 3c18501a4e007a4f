//! Guix's name for each build system.

use crate::recipe::schema::System;

/// The `NAME` in `(guix build-system NAME)` and in `NAME-build-system`.
pub fn name(system: System) -> &'static str {
    match system {
        System::Cmake => "cmake",
        System::Autotools | System::Script => "gnu",
        System::Meson => "meson",
        System::Python => "pyproject",
        System::Bundle => "trivial",
    }
}
