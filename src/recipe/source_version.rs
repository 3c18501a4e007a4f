//! How a source tree states its version, so that a commit or a checkout gets the recipe that fits it.

use super::version::Version;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceVersion {
    /// The file that states the version, relative to the package's own folder.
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

    /// Those of `versions` that fit a source which states `stated`. Between two releases, the
    /// earlier one fits. Before the first release, that one does.
    pub fn fitting<'a>(
        &'a self,
        versions: impl Iterator<Item = &'a Version>,
        stated: &Version,
    ) -> Vec<&'a Version> {
        let known = Vec::from_iter(versions.filter_map(|it| Some((it, self.stated_by(it)?))));
        let numbers = || known.iter().map(|(_, number)| *number);
        let reached = numbers().filter(|number| number.compare_to_pattern(stated).is_le());
        let nearest = reached.max().or(numbers().min());
        let fitting = known.iter().filter(|(_, number)| Some(*number) == nearest);
        fitting.map(|(version, _)| *version).collect()
    }
}
