//! One package's spec file, and its paths as rpm's macros. Other files here write its sections.

use super::{
    build_systems::{self, Macros},
    syntax::escape,
};
use crate::{
    build_system::{self, BuildSystem},
    export::{
        archive::{Archive, folder},
        export_plan::ExportPlan,
        places::{Places, after_folder},
        text::Text,
        versions::ReleaseCode,
    },
    plan::{NodeId, Package},
    recipe::{Version, packaging::Rpm, schema::System},
};
use anyhow::Result;
use std::collections::BTreeSet;

pub const TARGETS: &str = "%{gpu_targets}";
pub const TARGETS_WITH_COMMAS: &str = "%{gpu_targets_commas}";

/// The macros that Fedora's ROCm specs define.
pub const RELEASE: ReleaseCode = ReleaseCode {
    version: "%{rocm_version}",
    series: "%{rocm_release}",
};

/// The release of Fedora's ROCm, in the spec of a package that is of another release.
pub const BASE_RELEASE: &str = "%{base_rocm_version}";

pub struct SpecFile<'a> {
    pub export: &'a ExportPlan,
    pub id: NodeId,
    pub table: Rpm,
    pub archives: Vec<Archive<'a>>,
}

impl<'a> SpecFile<'a> {
    pub fn new(export: &'a ExportPlan, id: NodeId) -> Result<Self> {
        Ok(Self {
            export,
            id,
            table: export.rpm_table(id),
            archives: export.archives(id)?,
        })
    }

    pub fn package(&self) -> &Package {
        self.export.package(self.id)
    }

    pub fn build_system(&self) -> &'static BuildSystem {
        build_system::describe(self.package().steps.system)
    }

    pub fn macros(&self) -> Option<Macros> {
        let prefix = self.private_prefix(self.id);
        build_systems::macros(self.package().steps.system, prefix.as_deref())
    }

    /// A package's version without any `-`, at which rpm would end it.
    pub fn version(&self, of: NodeId) -> String {
        self.export.package(of).version.as_str().replace('-', "_")
    }

    /// `text`, with a macro for the package's version in it.
    pub fn versioned(&self, text: &str) -> String {
        let mut text = Text::literal(text).versioned(&self.version(self.id), "%{version}");
        if self.export.is_part_of_rocm(self.id) {
            text = text.versioned(self.package().version.series().as_str(), RELEASE.series);
        }
        text.joined(escape)
    }

    /// A package's version in a tag: the macro for ROCm's, if it is that.
    pub fn version_in_tag(&self, of: NodeId) -> String {
        let (version, release) = (self.version(of), self.export.release_of(self.id));
        match self.export.is_part_of_rocm(of) && release.is_some_and(|it| it.as_str() == version) {
            true => RELEASE.version.into(),
            false => version,
        }
    }

    /// Fedora's macro for the GPU targets, if the export leaves the targets to Fedora.
    pub fn gpu_list(&self) -> Option<&'static str> {
        let own = self
            .export
            .known(self.id)
            .and_then(|it| it.gpu_list.as_ref());
        let list = own.or(self.export.data().rocm.gpu_list.as_ref())?;
        self.export.leaves_targets.then_some(list)
    }

    /// Each archive once: two folders of one monorepo come from one file.
    pub fn distinct_archives(&self) -> Vec<&Archive<'_>> {
        let mut seen = BTreeSet::new();
        let mut distinct = Vec::new();
        for archive in &self.archives {
            if seen.insert(&archive.name) {
                distinct.push(archive);
            }
        }
        distinct
    }

    /// The prefix of a package that does not go in `/usr`.
    pub fn private_prefix(&self, of: NodeId) -> Option<String> {
        if self.export.is_supplied(of) {
            return None;
        }
        self.export.rpm_table(of).prefix
    }

    pub fn subdir(&self) -> Option<&str> {
        folder(&self.export.package(self.id).steps.subdir)
    }
}

impl Places for SpecFile<'_> {
    fn export(&self) -> &ExportPlan {
        self.export
    }

    fn prefix(&self, of: NodeId, rest: &str) -> Result<Text> {
        if let Some(prefix) = self.private_prefix(of) {
            return Ok(Text::path(prefix).and(rest));
        }
        let mut folders = vec![
            ("bin", "%{_bindir}"),
            ("include", "%{_includedir}"),
            ("share", "%{_datadir}"),
            ("lib64", "%{_libdir}"),
        ];
        match self.export.package(of).steps.system {
            // A script chooses its own folders.
            System::Script if !self.export.is_supplied(of) => {}
            System::Python => folders.push(("lib/python", "%{python3_sitelib}")),
            _ => folders.push(("lib", "%{_libdir}")),
        }
        for (folder, name) in folders {
            if let Some(inside) = after_folder(rest, folder) {
                return Ok(Text::path(name).and(inside));
            }
        }
        Ok(Text::path("%{_prefix}").and(rest))
    }

    fn source(&self) -> Text {
        Text::path("%{_builddir}/%{buildsubdir}")
    }

    fn build(&self) -> Text {
        let Some(name) = self.macros().and_then(|macros| macros.build_folder) else {
            return self.source().and("/.build");
        };
        self.source()
            .under(self.subdir())
            .and("/")
            .then(Text::path(name))
    }

    fn targets(&self, commas: bool) -> Text {
        Text::list(if commas { TARGETS_WITH_COMMAS } else { TARGETS })
    }

    fn version_code(&self, package: &str, version: &Version) -> Result<Option<String>> {
        let is_own = package == self.package().name && self.version(self.id) == version.as_str();
        Ok(if self.export.is_release_of(self.id, package, version) {
            Some(RELEASE.version.into())
        } else if is_own {
            Some("%{version}".into())
        } else {
            let is_base = self.export.own_release.as_ref() == Some(version);
            let is_of_rocm = |id| self.export.is_part_of_rocm(id);
            (is_base && self.export.lookup(package).is_some_and(is_of_rocm))
                .then(|| BASE_RELEASE.into())
        })
    }

    fn own_compiler(&self, name: &str) -> Option<Text> {
        let path = self.export.data().rocm.compilers.get(name)?;
        self.export.only.then(|| Text::path(path))
    }

    /// Fedora's lists bring their own quotes.
    fn targets_in_flag(&self) -> Text {
        self.gpu_list().map_or(self.targets(false), Text::path)
    }
}
