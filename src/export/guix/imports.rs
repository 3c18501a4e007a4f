//! The module's header, which imports what its definitions use.

use super::{
    names::{CHANNEL, Input},
    scheme::{Code, form, marked},
};
use crate::export::export_plan::ExportPlan;
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, BTreeSet};

/// Words that a package's definition uses, which a variable of the same name would hide.
const RESERVED: &str = "arguments commit description inputs license list name origin package \
    properties revision source version";

/// Each of Guix's modules that only some definitions need, and words that show such a need.
const OPTIONAL: [(&str, &[&str]); 5] = [
    (
        "amd-gpu",
        &[
            "#$(current-amd-gpu-",
            "#$(string-join (current-amd-gpu-",
            "`((amd-gpu-targets",
        ],
    ),
    ("download", &["url-fetch"]),
    ("gexp", &["#~", "#$"]),
    ("git-download", &["git-fetch"]),
    ("utils", &["#$(cc-for-target)", "(version-major+minor"]),
];

pub struct Imports {
    pub build_systems: BTreeSet<&'static str>,
    /// The variables to take from each module under `(gnu packages)`.
    packages: BTreeMap<String, BTreeSet<String>>,
    /// Whether imports use `#:select`. A whole stack needs that, since it defines some variables
    /// that `(gnu packages rocm)` also has.
    selects: bool,
}

impl Imports {
    pub fn new(export: &ExportPlan) -> Self {
        Self {
            build_systems: BTreeSet::new(),
            packages: BTreeMap::new(),
            selects: !export.only,
        }
    }

    pub fn add(&mut self, input: &Input) {
        if let Some(module) = &input.module {
            let variables = self.packages.entry(module.clone()).or_default();
            variables.insert(input.variable.clone());
        }
    }

    pub fn header(&self, module: &str, defined: Vec<String>, body: &[Code]) -> Result<Code> {
        let mut taken: BTreeSet<_> = RESERVED.split(' ').map(str::to_owned).collect();
        taken.extend(self.packages.values().flatten().cloned());
        for name in defined {
            ensure!(
                name.contains(|c: char| c.is_ascii_alphabetic()) && taken.insert(name.clone()),
                diagnostic!("the Guix module cannot define a package called {name}")
                    .hint("set another `name` in its [packaging.guix]")
            );
        }
        let mut modules = vec!["((guix licenses) #:prefix license:)".into()];
        modules.extend(
            self.build_systems
                .iter()
                .map(|name| form!["guix", "build-system", *name]),
        );
        let uses = |word: &str| body.iter().any(|code| code.uses(word));
        let mut names = BTreeSet::from(["packages"]);
        for (name, words) in OPTIONAL {
            if words.iter().any(|word| uses(word)) {
                names.insert(name);
            }
        }
        modules.extend(names.into_iter().map(|name| form!["guix", name]));
        if uses("search-patches") {
            modules.push("((gnu packages) #:select (search-patches))".into());
        }
        for (module, variables) in &self.packages {
            let name = form!["gnu", "packages", module.as_str()];
            let variables = form![].with(variables.iter().map(|name| name.as_str().into()));
            modules.push(if self.selects {
                form![name, marked("#:select ", variables)]
            } else {
                name
            });
        }
        let uses = modules
            .into_iter()
            .map(|module| marked("#:use-module ", module));
        Ok(form!["define-module", form![CHANNEL, module]].with(uses))
    }
}
