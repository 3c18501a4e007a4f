//! Starts a recipe from the URL of an archive.

use crate::{
    diagnostic::Diagnose,
    digest::Digest,
    event,
    recipe::{self, Version},
    source::{self, Fetcher},
    text,
};
use anyhow::Result;
use regex::Regex;
use std::path::Path;
use toml_edit::Value;

/// SPDX's word for a licence that nobody has looked up.
pub const UNKNOWN_LICENSE: &str = "NOASSERTION";

/// The file that indicates each build system, in order of preference.
const MARKER_FILES: [(&str, &str); 6] = [
    ("CMakeLists.txt", "cmake"),
    ("meson.build", "meson"),
    ("configure", "autotools"),
    ("configure.ac", "autotools"),
    ("pyproject.toml", "python"),
    ("setup.py", "python"),
];

const MAKE: &str =
    "script = '''\nmake -j\"$JOBS\"\nmake install PREFIX=\"$PREFIX\" DESTDIR=\"$DESTDIR\"\n'''\n";

pub struct Draft {
    pub name: String,
    pub version: Version,
    pub url: String,
}

impl Draft {
    /// What is not given is guessed from the URL.
    pub fn new(url: &str, name: Option<String>, version: Option<Version>) -> Result<Self> {
        let (guessed_name, guessed_version) = guess(url).unzip();
        let name = name
            .or(guessed_name)
            .filter(|name| recipe::is_name(name))
            .or_diagnose(|| {
                diagnostic!("there is no usable package name")
                    .hint("pass --name, with letters, digits and - _ . +")
            })?;
        let version = version
            .or_else(|| guessed_version?.parse().ok())
            .or_diagnose(|| diagnostic!("the URL shows no version").hint("pass --version"))?;
        Ok(Self {
            name,
            version,
            url: url.to_owned(),
        })
    }

    /// Downloads the archive, and returns a recipe for the build system that it uses.
    pub fn text(
        &self,
        fetcher: &Fetcher,
        summary: Option<&str>,
        license: Option<&str>,
    ) -> Result<String> {
        let (archive, digest) = fetcher.unverified(&self.name, &self.version, &self.url)?;
        let scratch = fetcher.root.scratch()?;
        let folder = scratch.path().join("source");
        source::unpack(&archive, None, &folder, None)?;
        Ok(self.render(
            digest,
            &folder,
            summary.unwrap_or(&self.name),
            license.unwrap_or(UNKNOWN_LICENSE),
        ))
    }

    fn render(&self, digest: Digest, folder: &Path, summary: &str, license: &str) -> String {
        let system = MARKER_FILES
            .iter()
            .find(|(file, _)| folder.join(file).exists())
            .map(|(_, system)| *system);
        // As TOML values, these are quoted and escaped.
        let name = Value::from(&self.name);
        let summary = Value::from(summary);
        let license = Value::from(license);
        let version = Value::from(self.version.as_str());
        let url = Value::from(&self.url);
        if self.url.as_str() != text::without_passwords(&self.url) {
            event::warn("the URL's credentials are now in the recipe");
        }
        format!(
            "[package]\nname = {name}\nsummary = {summary}\nlicense = {license}\n\n\
             [versions.{version}]\nsources = [{{ url = {url}, sha256 = \"{digest}\" }}]\n\n\
             [build]\nsystem = \"{}\"\n{}",
            system.unwrap_or("script"),
            if system.is_some() { "" } else { MAKE }
        )
    }
}

/// The name and version in a URL.
///
/// A forge names its archives after the tag alone, so there the name is the repository's.
fn guess(url: &str) -> Option<(String, String)> {
    let file = r"^(?:(.*?)[-_])?v?(\d+(?:\.\d+)*(?:[a-z]+\d*)?)(?:\.orig)?\.(?:tar(?:\.\w+)?|t[gbx]z2?|zip)$";
    let path = url.split(['?', '#']).next()?;
    let found = Regex::new(file)
        .expect("valid")
        .captures(path.rsplit('/').next()?)?;
    let repository = path
        .split_once("/archive/")
        .and_then(|(before, _)| before.trim_end_matches("/-").rsplit('/').next());
    let name_in_file = found.get(1).map_or("", |name| name.as_str());
    let name = repository.unwrap_or(name_in_file).to_lowercase();
    Some((name, found[2].to_owned()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_and_versions_are_read_from_urls() {
        for (path, name, version) in [
            (
                "dl/osu-micro-benchmarks-7.5.1.tar.gz",
                "osu-micro-benchmarks",
                "7.5.1",
            ),
            (
                "ROCm/rocPRIM/archive/refs/tags/rocm-6.4.1.tar.gz",
                "rocprim",
                "6.4.1",
            ),
            ("google/glog/archive/v0.7.1.zip?raw=1", "glog", "0.7.1"),
            ("group/tool/-/archive/2.0/tool-2.0.tar.bz2", "tool", "2.0"),
            ("hdf5_1.14rc2.tgz", "hdf5", "1.14rc2"),
        ] {
            let url = format!("https://example.org/{path}");
            assert_eq!(super::guess(&url), Some((name.into(), version.into())));
        }
    }
}
