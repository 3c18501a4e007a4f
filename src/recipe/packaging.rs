//! A recipe's `[packaging]` table: what other ecosystems call things. Only exports read it.

use super::{
    condition::Condition,
    conditional::{Files, Flags, Variable},
    template::Template,
    version::Version,
};
use crate::{
    diagnostic::Diagnostic,
    digest::Digest,
    document::shorthand::{Entry, List, Shorthand},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ecosystem {
    /// Spec files for Fedora
    Rpm,
    /// Easyconfigs
    Easybuild,
    /// A Guix module
    Guix,
}

impl Ecosystem {
    pub const ALL: [Self; 3] = [Self::Rpm, Self::Easybuild, Self::Guix];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rpm => "rpm",
            Self::Easybuild => "easybuild",
            Self::Guix => "guix",
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Packaging {
    /// Replaces the package's description, which may mention rocbuild.
    pub description: Option<String>,
    /// Why upstream's tests are not run.
    pub why_no_tests: Option<String>,
    /// Which part of the package is under each of its licences.
    pub license_breakdown: Option<String>,
    /// The single top folder of the first source, if that is an archive that no forge has generated.
    pub top_folder: Option<Template>,
    /// Like `[export] vars`, for variables that a single merged prefix does not need.
    pub vars: BTreeMap<String, Entry<Variable>>,
    /// The tools that the build takes from rocbuild's toolchain, such as `perl` and `pkg-config`.
    pub build: List<Entry<Names>>,
    /// Those that it needs at run time too.
    pub run: List<Entry<Names>>,
    /// Which of CMake's `GPU_TARGETS` and `AMDGPU_TARGETS` the project reads. By default it gets both.
    pub gpu_variables: Option<List<Entry<Names>>>,
    pub rpm: Option<Rpm>,
    pub easybuild: Option<EasyBuild>,
    pub guix: Option<Guix>,
}

/// Names, or `{ names = […], when = "…" }`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Names {
    pub names: List<String>,
    pub when: Option<Condition>,
}

impl Shorthand for Names {
    fn expand(name: &str) -> Result<Self, Diagnostic> {
        Ok(Self {
            names: List(vec![name.into()]),
            when: None,
        })
    }
}

/// A command in an ecosystem's own syntax, or `{ run = "…", when = "…" }`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NativeCommand {
    pub run: String,
    pub when: Option<Condition>,
}

impl Shorthand for NativeCommand {
    fn expand(command: &str) -> Result<Self, Diagnostic> {
        Ok(Self {
            run: command.into(),
            when: None,
        })
    }
}

/// The keys that every ecosystem's table has.
pub struct Common<'a> {
    pub name: &'a Option<String>,
    pub provided: &'a [Entry<Names>],
    pub folders: &'a BTreeMap<String, String>,
    pub build: &'a [Entry<Names>],
    pub run: &'a [Entry<Names>],
    pub without: &'a [Entry<Names>],
    pub flags: &'a [Entry<Flags>],
}

/// Defines an ecosystem's table. Serde cannot both flatten shared keys and deny unknown ones.
macro_rules! table {
    ($name:ident { $($own:tt)* }) => {
        #[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            /// The package's name there.
            pub name: Option<String>,
            /// The ecosystem's own packages that replace this one.
            pub provided: List<Entry<Names>>,
            /// For a folder of this package, the matching folder of the first `provided` package.
            pub folders: BTreeMap<String, String>,
            /// The ecosystem's own packages that the build needs.
            pub build: List<Entry<Names>>,
            /// Those that it needs at run time too.
            pub run: List<Entry<Names>>,
            /// Dependencies to leave out.
            pub without: List<Entry<Names>>,
            /// More arguments to the configure step.
            pub flags: Vec<Entry<Flags>>,
            $($own)*
        }

        impl $name {
            fn common(&self) -> Common<'_> {
                let Self { name, provided, folders, build, run, without, flags, .. } = self;
                Common { name, provided, folders, build, run, without, flags }
            }

            /// A child recipe is another package, so it inherits neither `name` nor `provided`.
            fn for_child(self) -> Self {
                Self { name: None, provided: List::default(), ..self }
            }
        }
    };
}

table!(Rpm {
    /// An SPDX expression, in place of the package's.
    pub license: Option<String>,
    /// Globs in the source folder, for `%license`.
    pub license_files: List<Entry<Files>>,
    /// Globs in the source folder, for `%doc`.
    pub doc_files: List<Entry<Files>>,
    /// A private prefix, in rpm's syntax.
    pub prefix: Option<String>,
    /// Lines of `%files`, in rpm's syntax.
    pub files: Vec<Entry<Files>>,
    /// Lines of `%files devel`.
    pub devel_files: Vec<Entry<Files>>,
    /// Lines of `%files data`, a package with no architecture that the main one requires.
    pub data_files: Vec<Entry<Files>>,
    /// Lines of `%files test`.
    pub test_files: Vec<Entry<Files>>,
    /// Installed paths that go in no package, as the shell's globs with rpm's macros.
    pub remove: List<Entry<Files>>,
    /// Dependencies that neither the headers nor the CMake package name, so `-devel` does not require them.
    pub devel_without: List<Entry<Names>>,
    /// Other projects' code that the source holds and the build compiles in: `NAME` or `NAME = VERSION`.
    pub bundled: List<Entry<Names>>,
    /// False for a package with no machine code to take debugging information from.
    pub debuginfo: Option<bool>,
});

impl Rpm {
    /// The lists of the main package and of each subpackage.
    pub fn file_lists(&self) -> impl Iterator<Item = &[Entry<Files>]> {
        let lists = [
            &self.files,
            &self.devel_files,
            &self.data_files,
            &self.test_files,
        ];
        lists.into_iter().map(Vec::as_slice)
    }
}

table!(EasyBuild {
    /// EasyBuild's version for each of the package's, where they differ.
    pub versions: BTreeMap<Version, String>,
    pub versionsuffix: Option<Template>,
    pub moduleclass: Option<String>,
    /// Packages that are built as components of this one's Bundle.
    pub parts: Vec<String>,
    /// The toolchain whose compiler this package is.
    pub toolchain: Option<String>,
    /// Which of `[check] files` are folders.
    pub dirs: Vec<String>,
    /// In place of `[check] commands`. They run in an empty folder, with the module loaded.
    pub sanity_check_commands: List<Entry<NativeCommand>>,
    /// Commands that run after everything is installed.
    pub postinstallcmds: List<Entry<NativeCommand>>,
    /// The sha256 of the archive of each git commit.
    pub checksums: BTreeMap<String, Digest>,
});

table!(Guix {
    /// For an SPDX id: a variable of `(guix licenses)`, or the URL of a free licence.
    pub licenses: BTreeMap<String, String>,
    /// Guix's base32 hash of a tree, by its commit or by the sha256 of GitHub's archive of it.
    pub hashes: BTreeMap<String, String>,
});

impl Packaging {
    pub fn common(&self, ecosystem: Ecosystem) -> Option<Common<'_>> {
        match ecosystem {
            Ecosystem::Rpm => self.rpm.as_ref().map(Rpm::common),
            Ecosystem::Easybuild => self.easybuild.as_ref().map(EasyBuild::common),
            Ecosystem::Guix => self.guix.as_ref().map(Guix::common),
        }
    }

    pub fn inherited_by(mut self, child: Self) -> Self {
        self.vars.extend(child.vars);
        self.build.0.extend(child.build.0);
        self.run.0.extend(child.run.0);
        Self {
            description: child.description.or(self.description),
            why_no_tests: child.why_no_tests.or(self.why_no_tests),
            license_breakdown: child.license_breakdown.or(self.license_breakdown),
            top_folder: child.top_folder.or(self.top_folder),
            vars: self.vars,
            build: self.build,
            run: self.run,
            gpu_variables: child.gpu_variables.or(self.gpu_variables),
            rpm: child.rpm.or(self.rpm.map(Rpm::for_child)),
            easybuild: child.easybuild.or(self.easybuild.map(EasyBuild::for_child)),
            guix: child.guix.or(self.guix.map(Guix::for_child)),
        }
    }

    /// For a child with its parent's name, which keeps the parent's names elsewhere too.
    pub fn extended_by(self, mut child: Self) -> Self {
        child.rpm = child.rpm.or(self.rpm.clone());
        child.easybuild = child.easybuild.or(self.easybuild.clone());
        child.guix = child.guix.or(self.guix.clone());
        self.inherited_by(child)
    }
}
