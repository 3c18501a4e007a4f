//! How a source tree states its version, so that a commit or a checkout gets the recipe that fits it.

use super::version::Version;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceVersion {
    /// The file that states the version, relative to the top of the package's source.
    pub file: String,
    /// A regular expression for that file's text. Its groups, joined with dots, are the version.
    pub regex: String,
    /// What each series of the recipe's versions states, if upstream numbers its source differently.
    #[serde(default)]
    pub states: BTreeMap<Version, Version>,
}

impl SourceVersion {
    /// The version in the text of the file.
    pub fn read(&self, text: &str) -> Option<Version> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let groups = Regex::new(&self.regex)
            .expect("validated")
            .captures(&text)?;
        let parts = groups.iter().skip(1).flatten().map(|group| group.as_str());
        Vec::from_iter(parts).join(".").parse().ok()
    }

    /// What the source of one of the recipe's versions states.
    fn stated_by<'a>(&'a self, version: &'a Version) -> Option<&'a Version> {
        if self.states.is_empty() {
            return Some(version).filter(|version| !version.is_branch());
        }
        // A longer pattern sorts after its series, so the most exact one is found.
        let mut newest_first = self.states.iter().rev();
        let entry = newest_first.find(|(series, _)| version.compare_to_pattern(series).is_eq());
        entry.map(|(_, stated)| stated)
    }

    /// Those of `versions` that fit a source which states `stated`, the best last. Between two
    /// releases, the earlier one fits. Before the first release, that one does. A release whose
    /// number is not known fits unless the numbers of its neighbours rule it out.
    pub fn fitting<'a>(
        &'a self,
        versions: impl Iterator<Item = &'a Version>,
        stated: &Version,
    ) -> Vec<&'a Version> {
        let releases = Vec::from_iter(versions.filter(|version| !version.is_branch()));
        let order = |it: &'a Version| Some(self.stated_by(it)?.compare_to_pattern(stated));
        let numbers = || releases.iter().filter_map(|it| self.stated_by(it));
        let reached = numbers().filter(|number| number.compare_to_pattern(stated).is_le());
        let Some(nearest) = reached.max().or(numbers().min()) else {
            return Vec::new();
        };
        let is_possible = |version: &&Version| {
            // An earlier release states more than the source does, or a later one states less.
            let rules_out =
                |other: &&'a Version| order(other) == Some(Version::cmp(version, other));
            self.stated_by(version).is_none() && !releases.iter().any(rules_out)
        };
        let possible = releases.iter().copied().filter(is_possible);
        let is_nearest = |version: &&Version| self.stated_by(version) == Some(nearest);
        let known = releases.iter().copied().filter(is_nearest);
        match numbers().all(|number| number.compare_to_pattern(stated).is_lt()) {
            true => known.chain(possible).collect(),
            false => possible.chain(known).collect(),
        }
    }

    /// The number of the newest release, if that number is known, and `stated` is beyond it.
    pub fn passed_by<'a>(
        &'a self,
        versions: impl Iterator<Item = &'a Version>,
        stated: &Version,
    ) -> Option<&'a Version> {
        let newest = versions.filter(|version| !version.is_branch()).max()?;
        self.stated_by(newest)
            .filter(|number| number.compare_to_pattern(stated).is_lt())
    }
}
