//! The programs that build systems need, and the packages that supply them in each ecosystem.

/// A list is empty where the ecosystem supplies the tool without being asked.
pub struct Tool {
    pub rpm: &'static [&'static str],
    pub easybuild: &'static [&'static str],
    /// Each is `MODULE VARIABLE`.
    pub guix: &'static [&'static str],
}

pub const COMPILER: Tool = Tool {
    rpm: &["gcc-c++"],
    easybuild: &[],
    guix: &[],
};

pub const MAKE: Tool = Tool {
    rpm: &["make"],
    easybuild: &[],
    guix: &[],
};

pub const CMAKE: Tool = Tool {
    rpm: &["cmake", "ninja-build"],
    easybuild: &["CMake"],
    guix: &[],
};

pub const AUTOTOOLS: Tool = Tool {
    rpm: &["autoconf", "automake", "libtool"],
    easybuild: &["Autotools"],
    guix: &[
        "autotools autoconf",
        "autotools automake",
        "autotools libtool",
    ],
};

pub const MESON: Tool = Tool {
    rpm: &["meson"],
    easybuild: &["Meson", "Ninja"],
    guix: &[],
};

pub const PIP: Tool = Tool {
    rpm: &[
        "python3-devel",
        "python3-pip",
        "python3-setuptools",
        "python3-wheel",
    ],
    easybuild: &[],
    guix: &[
        "python-build python-setuptools",
        "python-build python-wheel",
    ],
};
