//! Writes the first text of a recipe.

use super::start::Start;
use crate::{
    diagnostic::{Diagnose, event},
    recipe::{self, Version},
    source::Fetcher,
    text::listed,
};
use anyhow::Result;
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

/// How far down a CMake project is looked for, as in a monorepo's `projects/NAME`.
const DEEPEST_PROJECT: usize = 3;

pub struct Draft {
    pub name: String,
    version: Version,
    start: Start,
}

impl Draft {
    /// Guesses the name and the version from the source, where they are not given.
    pub fn new(start: Start, name: Option<String>, version: Option<Version>) -> Result<Self> {
        let (guessed_name, guessed_version) = start.guess();
        let name = name
            .or(guessed_name)
            .filter(|name| recipe::is_name(name))
            .or_diagnose(|| {
                diagnostic!("there is no usable package name")
                    .hint("pass --name, with letters, digits and - _ . +")
            })?;
        let version = version
            .or_else(|| guessed_version?.parse().ok())
            .or_diagnose(|| {
                diagnostic!("the source's name shows no version").hint("pass --version")
            })?;
        Ok(Self {
            name,
            version,
            start,
        })
    }

    /// Fetches the source, and returns a recipe for the build system that it uses.
    pub fn text(
        &self,
        fetcher: &Fetcher,
        summary: Option<&str>,
        license: Option<&str>,
    ) -> Result<String> {
        let scratch = fetcher.root.scratch()?;
        let folder = scratch.path().join("source");
        let source = self
            .start
            .unpack(&self.name, &self.version, fetcher, &folder)?;
        // As TOML values, these are quoted and escaped.
        let name = Value::from(&self.name);
        let summary = Value::from(summary.unwrap_or(&self.name));
        let license = Value::from(license.unwrap_or(UNKNOWN_LICENSE));
        let version = Value::from(self.version.as_str());
        let mut text =
            format!("[package]\nname = {name}\nsummary = {summary}\nlicense = {license}\n");
        if let Some(homepage) = self.start.homepage() {
            text += &format!("homepage = {}\n", Value::from(homepage));
        }
        text += &format!("\n[versions.{version}]\nsources = [{source}]\n\n[build]\n");
        Ok(text + &self.build_keys(&folder))
    }

    fn build_keys(&self, folder: &Path) -> String {
        if let Some((_, system)) = MARKER_FILES
            .iter()
            .find(|(file, _)| folder.join(file).exists())
        {
            return format!("system = \"{system}\"\n");
        }
        let has_makefile = ["Makefile", "makefile", "GNUmakefile"]
            .iter()
            .any(|file| folder.join(file).exists());
        let projects = cmake_projects(folder);
        let is_ours = |project: &&String| {
            let last = project.rsplit('/').next().unwrap_or(project).to_lowercase();
            self.name.ends_with(&last)
        };
        let Some(subdir) = projects
            .iter()
            .find(is_ours)
            .or(projects.first())
            .filter(|_| !has_makefile)
        else {
            if !has_makefile {
                event::warn("no build system was recognised, so `script` is only a guess");
            }
            return format!("system = \"script\"\n{MAKE}");
        };
        if projects.len() > 1 {
            event::note(format!(
                "`subdir` is {subdir}, one of the CMake projects {}",
                listed(&projects)
            ));
        }
        format!("system = \"cmake\"\nsubdir = {}\n", Value::from(subdir))
    }
}

/// The outermost subfolders that have a `CMakeLists.txt`, the shallowest first.
fn cmake_projects(top: &Path) -> Vec<String> {
    let mut projects = Vec::new();
    let walk = walkdir::WalkDir::new(top)
        .min_depth(1)
        .max_depth(DEEPEST_PROJECT);
    let mut entries = walk.sort_by_file_name().into_iter();
    while let Some(Ok(entry)) = entries.next() {
        if entry.file_type().is_dir() && entry.path().join("CMakeLists.txt").exists() {
            let relative = entry.path().strip_prefix(top).expect("below the top");
            projects.push(relative.display().to_string());
            entries.skip_current_dir();
        }
    }
    projects.sort_by_key(|project| project.matches('/').count());
    projects
}
