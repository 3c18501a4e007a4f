//! A recipe as it is written. The doc comments here become the JSON Schema's descriptions.

pub use super::conditional::{Files, Flags, Folder, Script, Variable};
use super::{
    condition::Condition, origin::Origin, packaging::Packaging, requirement::Requirement,
    source_version::SourceVersion, template::Template, value::Value, version::Version,
};
use crate::{
    diagnostic::Diagnostic,
    digest::Digest,
    document::{
        Document, Place,
        shorthand::{Entry, List, Shorthand},
    },
    gpu::Target,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

/// The option that every recipe with `[build] test` has.
pub const RUN_TESTS: &str = "run-tests";

/// A rocbuild recipe: how to build one package, for all its versions.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecipeFile {
    pub package: About,
    #[serde(default)]
    pub versions: BTreeMap<Version, RecipeVersion>,
    /// Sources in ROCm's releases. Each release that has the first gives a version.
    #[serde(default)]
    pub release_source: Vec<ReleaseSource>,
    /// How a commit or a checkout states its version, which then picks one of the versions above.
    pub source_version: Option<SourceVersion>,
    #[serde(default)]
    pub options: BTreeMap<String, OptionSpec>,
    #[serde(default)]
    pub depends: Depends,
    /// Marks a package with device code.
    pub gpu: Option<Gpu>,
    /// For a runtime with no device code of its own: the GPUs that it can drive. A version that no entry covers is not limited.
    #[serde(default)]
    pub runs_on: Vec<MoreTargets>,
    /// What the package's library offers, for `--for` to choose a version by.
    pub api: Option<Api>,
    /// Combinations that cannot be built.
    #[serde(default)]
    pub conflict: Vec<Conflict>,
    /// Earlier builds that users are warned of.
    #[serde(default)]
    pub faulty: Vec<Faulty>,
    #[serde(default)]
    pub build: Build,
    /// Quick checks of the host, before the build. They change no output.
    #[serde(default)]
    pub probe: Vec<Probe>,
    #[serde(default)]
    pub patch: Vec<Patch>,
    #[serde(default)]
    pub substitute: Vec<Substitute>,
    #[serde(default)]
    pub export: Export,
    #[serde(default)]
    pub check: Check,
    /// What `rocbuild doctor` says about the package on this machine.
    #[serde(default)]
    pub doctor: Vec<DoctorScript>,
    /// What `rocbuild test` runs. It changes no output.
    pub test: Option<Test>,
    /// What the build takes, until it has been measured. It changes no output.
    #[serde(default)]
    pub resources: Vec<Resources>,
    /// How to recognise the package in an installed ROCm.
    pub external: Option<External>,
    /// What `export` needs to know. It changes no build.
    #[serde(default)]
    pub packaging: Packaging,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct About {
    /// The file's name without `.toml`.
    pub name: String,
    pub summary: Option<String>,
    /// An SPDX expression.
    pub license: Option<String>,
    pub description: Option<String>,
    pub homepage: Option<String>,
    /// Another recipe, or a base, to start from. Its own name means the one that this file lies over.
    pub inherits: Option<String>,
    /// More files of this recipe, relative to its folder. Each is added after those before it.
    #[serde(default)]
    pub include: Vec<String>,
    /// Its versions are ROCm's releases, and `--rocm` takes the one that is installed.
    #[serde(default)]
    pub follows_rocm: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReleaseSource {
    /// `ARCHIVE` or `ARCHIVE/FOLDER`. Of several, the first that a release has is taken.
    pub folder: List<String>,
    /// Put it in this subfolder of the source folder.
    pub into: Option<String>,
    /// Only these releases.
    pub versions: Option<Requirement>,
    pub when: Option<Condition>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecipeVersion {
    #[serde(default)]
    pub sources: Vec<Source>,
    pub status: Option<Status>,
    /// The only origin of sources that the status holds for.
    pub built_from: Option<Origin>,
    /// It is tried, oldest first, when the default version lacks a GPU target or a symbol.
    #[serde(default)]
    pub fallback: bool,
    /// The processors that this version supports.
    pub gpu_targets: Option<Vec<Target>>,
    /// Processors for which this version is built only if it is named. They get a fallback otherwise.
    #[serde(default)]
    pub by_name_for: Vec<Target>,
    /// This version's own defaults for options.
    #[serde(default)]
    pub defaults: BTreeMap<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It was written from upstream's facts, and never built.
    #[serde(alias = "written")]
    Untested,
    /// The project's own checks build it.
    Built,
    /// The project's own checks build it, and run it on simulated GPUs.
    Simulated,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Untested => "untested",
            Self::Built => "built",
            Self::Simulated => "simulated",
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub url: Option<String>,
    pub sha256: Option<Digest>,
    /// A repository, to be given with `commit` or `branch`.
    pub git: Option<String>,
    pub commit: Option<String>,
    /// A moving branch, which leaves the package unpinned.
    pub branch: Option<String>,
    /// The NAR hash of the checked-out commit.
    pub tree_sha256: Option<Digest>,
    /// Take only this folder of the archive.
    pub from: Option<String>,
    /// Put it in this subfolder of the source folder.
    pub into: Option<String>,
    pub debian: Option<DebianFile>,
    pub when: Option<Condition>,
    /// The release's file, for a source that comes from one.
    #[serde(skip)]
    pub listed_in: Option<Arc<Document>>,
}

impl Source {
    /// Those of upstream's archive and of Debian's.
    pub fn digests(&self) -> impl Iterator<Item = Digest> {
        self.sha256.into_iter().chain(self.debian_digest())
    }

    pub fn debian_digest(&self) -> Option<Digest> {
        self.debian.as_ref()?.sha256.or(self.sha256)
    }

    pub fn is_branch(&self) -> bool {
        self.git.is_some() && self.commit.is_none()
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DebianFile {
    /// The source package that has this `.orig` archive.
    pub source: Option<String>,
    /// The binary package that is this `.deb`.
    pub binary: Option<String>,
    pub suite: String,
    /// By default, that of upstream's archive.
    pub sha256: Option<Digest>,
    pub from: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OptionSpec {
    pub help: Option<String>,
    /// Its type is the option's type.
    pub default: Value,
    pub values: Option<Vec<Value>>,
    /// Where this does not hold, only the default is accepted.
    pub when: Option<Condition>,
    /// Older versions lack the option: it keeps its default, and their locks do not list it.
    pub since: Option<Version>,
}

impl OptionSpec {
    pub fn new(default: Value) -> Self {
        Self {
            help: None,
            default,
            values: None,
            when: None,
            since: None,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Depends {
    /// Present while building.
    pub build: Vec<Entry<Dependency>>,
    /// Present while building, installed with the package, and loaded by it.
    pub run: Vec<Entry<Dependency>>,
    /// Present while building, and installed for those who compile against the package.
    pub dev: Vec<Entry<Dependency>>,
    /// Inherited dependencies to drop.
    pub without: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dependency {
    pub name: String,
    pub version: Option<Requirement>,
    #[serde(default)]
    pub options: BTreeMap<String, Value>,
    pub when: Option<Condition>,
}

impl Shorthand for Dependency {
    fn expand(name: &str) -> Result<Self, Diagnostic> {
        Ok(Self {
            name: name.trim().into(),
            ..Self::default()
        })
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Gpu {
    /// The supported processors; any, if absent.
    pub targets: Option<Vec<Target>>,
    /// More processors, which only some versions support.
    #[serde(default)]
    pub also: Vec<MoreTargets>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MoreTargets {
    pub versions: Requirement,
    pub targets: Vec<Target>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Api {
    /// The library's file name, without `.so` and a version.
    pub library: String,
    /// How its symbols start. One that starts so and that `has` does not list is in no version.
    #[serde(default)]
    pub symbol_prefixes: Vec<String>,
    pub has: Vec<ApiPart>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApiPart {
    /// All, if absent.
    pub versions: Option<Requirement>,
    pub soname: Option<String>,
    #[serde(default)]
    pub symbols: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Conflict {
    pub when: Condition,
    pub why: String,
    pub remedy: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Faulty {
    pub versions: Requirement,
    /// The first of the patches that fixed them. A build that has this patch is not faulty.
    pub before_patch: String,
    /// What such a build does wrong.
    pub why: String,
}

/// Of the entries whose conditions hold, the last one to state a number gives it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resources {
    /// How long the build takes.
    pub seconds: Option<u32>,
    /// The memory of the largest compiler.
    pub job_mib: Option<u32>,
    /// The memory of the largest link. With less, the build is refused.
    pub link_mib: Option<u32>,
    /// The disk that the build takes. With less, it is refused.
    pub disk_mib: Option<u32>,
    /// The size of its sources, for `plan` to estimate.
    pub download_mib: Option<u32>,
    /// The size of what it installs, for `plan` to estimate.
    pub output_mib: Option<u32>,
    /// How to make do with less, for the refusal to say.
    pub remedy: Option<String>,
    pub when: Option<Condition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum System {
    Cmake,
    Autotools,
    Meson,
    Python,
    Script,
    Bundle,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Build {
    pub system: Option<System>,
    /// The folder of the source that holds the build files. Of several whose conditions hold, the last.
    pub subdir: List<Entry<Folder>>,
    /// Arguments to the configure step.
    pub flags: Vec<Entry<Flags>>,
    /// The C++ compiler, in place of the toolchain's.
    pub compiler: Option<Template>,
    /// Programs whose runs are cached, by file name. What they write must follow from their arguments, variables and input files. It changes no output.
    pub pure_tools: Vec<String>,
    pub env: BTreeMap<String, Entry<Variable>>,
    pub before: List<Entry<Script>>,
    pub script: List<Entry<Script>>,
    /// Upstream's own tests. They run before installing, if the option `run-tests` is on.
    pub test: List<Entry<Script>>,
    pub after: List<Entry<Script>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    /// A unified diff in `patches/`.
    pub file: String,
    pub why: Option<String>,
    pub when: Option<Condition>,
    #[serde(skip)]
    pub place: Option<Place>,
    /// Present if a lock supplies it, in place of the file.
    #[serde(skip)]
    pub text: Option<Vec<u8>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Substitute {
    /// Globs, each of which must match a file.
    pub files: List<String>,
    /// Literal text.
    pub find: Option<String>,
    /// A regular expression, applied to each line.
    pub regex: Option<String>,
    pub replace: Template,
    pub why: Option<String>,
    pub when: Option<Condition>,
    #[serde(skip)]
    pub place: Option<Place>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Export {
    /// Variables for dependents' builds and for environments.
    pub vars: BTreeMap<String, Entry<Variable>>,
    /// The same, put in front of a colon-separated list.
    pub paths: BTreeMap<String, Entry<Variable>>,
    /// More places in the tree where dependents' builds find headers and libraries.
    pub prefixes: Vec<String>,
    /// Files for environments alone, by path, in which @GPU_TARGETS@ stands for their processors.
    pub files: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Check {
    /// Paths that the package must install.
    pub files: Vec<Entry<Files>>,
    /// Shell commands that must succeed.
    pub commands: List<Entry<Script>>,
    /// Globs of the files that must hold code for exactly the requested GPU targets.
    pub device_code: Vec<Entry<Files>>,
    /// Sonames that the package may take from the host.
    pub host_libraries: Vec<String>,
    /// Globs of ELF files that are neither changed nor checked.
    pub foreign: Vec<String>,
    /// The host's libraries that the package opens at run time, for `doctor` to look for.
    pub opens: Vec<Opened>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Opened {
    /// The names that it tries.
    pub names: List<String>,
    /// What to do if the host has none of them.
    pub remedy: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct External {
    /// The package is there if any of these globs matches.
    pub files: Vec<String>,
    /// Whether a ROCm without the package is unusable.
    #[serde(default)]
    pub required: bool,
    /// More globs to hide from builds that use another ROCm.
    #[serde(default)]
    pub hide: Vec<String>,
    /// Folders elsewhere on the host that builds must see, if they exist.
    #[serde(default)]
    pub folders: Vec<PathBuf>,
    /// Variables to export. Each is a shell script that gets $PREFIX, and prints the value or nothing.
    #[serde(default)]
    pub vars: BTreeMap<String, String>,
    /// The same, put in front of a colon-separated list.
    #[serde(default)]
    pub paths: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Probe {
    /// A shell script, which runs in the build's sandbox.
    pub run: Template,
    /// What to do if it fails.
    pub remedy: String,
    pub when: Option<Condition>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Test {
    /// Files in `tests/` beside the recipe, to copy to the folder that the script runs in.
    #[serde(default)]
    pub files: Vec<String>,
    /// A shell script. It gets the environment's variables, $PREFIX and each $OPTION_NAME.
    pub run: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DoctorScript {
    pub subject: String,
    /// A shell script in `doctor/` beside the recipe. It prints the finding; if it fails, the remedies too.
    pub script: String,
}
