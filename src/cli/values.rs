//! The words that name the values of enums on the command line, with their help.

use crate::{
    export::modulefile::Language,
    pack,
    recipe::{Origin, packaging::Ecosystem},
    root::Isolation,
    toolchain::ToolchainKind,
};
use clap::{ValueEnum, builder::PossibleValue};

/// Does what deriving `ValueEnum` would, for an enum of a module that does not know clap.
macro_rules! values {
    ($name:ty { $($variant:ident => $value:expr,)* }) => {
        impl ValueEnum for $name {
            fn value_variants<'a>() -> &'a [Self] {
                &[$(Self::$variant),*]
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                match self {
                    $(Self::$variant => Some($value),)*
                }
            }
        }
    };
}

fn word(name: &'static str) -> PossibleValue {
    PossibleValue::new(name)
}

values!(Origin {
    Upstream => word("upstream"),
    Debian => word("debian"),
});

values!(ToolchainKind {
    Pinned => word("pinned").help("LLVM, CMake and a sysroot from conda-forge, the same on every machine"),
    Host => word("host").help("The machine's own /usr"),
});

values!(Isolation {
    Environment => word("environment").help("None of the caller's variables"),
    Landlock => word("landlock").help("Also no access to files that are not the build's"),
    Mounts => word("mounts").help("Also fixed paths, and none of the host's processes"),
    Namespaces => word("namespaces").help("Also no network"),
});

values!(Ecosystem {
    Rpm => word("rpm").help("Spec files for Fedora"),
    Easybuild => word("easybuild").help("Easyconfigs"),
    Guix => word("guix").help("A Guix module"),
});

values!(Language {
    Lua => word("lua").alias("lmod").help("For Lmod"),
    Tcl => word("tcl").help("For Environment Modules"),
});

values!(pack::Format {
    Tar => word("tar").help("One folder, compressed as the file's name says: .tar, .tar.gz or .tar.zst"),
    Oci => word("oci").help("An OCI image layout in a tar file, with the tree at --at"),
    Wheel => word("wheel").help("A Python wheel, which makes the frameworks beside it load the libraries of --only"),
});
