//! The versions that an exported file states once, so that a packager's next bump changes one line.

use super::{export_plan::ExportPlan, text::Text};
use crate::{plan::NodeId, recipe::Version};

/// An ecosystem's expressions for ROCm's release.
pub struct ReleaseCode<'a> {
    pub version: &'a str,
    /// Its first two numbers, after which the monorepo's tags are named.
    pub series: &'a str,
}

impl ReleaseCode<'_> {
    /// `text`, with these expressions wherever it holds `release` or its series.
    pub fn put_in(&self, text: &str, release: &Version) -> Text {
        Text::literal(text)
            .versioned(release.as_str(), self.version)
            .versioned(release.series().as_str(), self.series)
    }
}

impl ExportPlan {
    /// Whether the package's version is that of a ROCm release.
    pub fn is_part_of_rocm(&self, id: NodeId) -> bool {
        let recipe = self.package(id).recipe.as_ref();
        recipe.is_some_and(|recipe| !recipe.release_source.is_empty())
    }

    /// The ROCm release that a package is part of, or else the one that it is built on.
    pub fn release_of(&self, id: NodeId) -> Option<&Version> {
        if self.is_part_of_rocm(id) {
            return Some(&self.package(id).version);
        }
        let planned = || {
            Some(
                &self
                    .package(self.lookup(&self.data().rocm.package)?)
                    .version,
            )
        };
        self.own_release.as_ref().or_else(planned)
    }

    /// Whether `version` of the package `name` is the release that the file of package `id` states.
    /// An ecosystem bumps all its packages of a series together, so there the series is enough.
    pub fn is_release_of(&self, id: NodeId, name: &str, version: &Version) -> bool {
        let is_same = |release: &Version| {
            release == version || (self.only && release.series() == version.series())
        };
        self.lookup(name)
            .is_some_and(|other| self.is_part_of_rocm(other))
            && self.release_of(id).is_some_and(is_same)
    }
}
