//! The module's header, which imports what its definitions use.

use super::{
    names::{CHANNEL, Input},
    scheme::{Code, form, marked},
};
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, BTreeSet};

/// Words that a package's definition uses, which a variable of the same name would hide.
const RESERVED: &str =
    "arguments description inputs license list name origin package properties source version";

#[derive(Default)]
pub struct Imports {
    pub build_systems: BTreeSet<&'static str>,
    /// The variables to take from each module under `(gnu packages)`.
    packages: BTreeMap<String, BTreeSet<String>>,
}

impl Imports {
    pub fn add(&mut self, input: &Input) {
        if let Some(module) = &input.module {
            let variables = self.packages.entry(module.clone()).or_default();
            variables.insert(input.variable.clone());
        }
    }

    /// Imports name each variable, since `(gnu packages rocm)` has some that this module defines.
    pub fn header(&self, module: &str, defined: impl Iterator<Item = String>) -> Result<Code> {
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
        modules.extend(
            ["download", "gexp", "git-download", "packages", "utils"]
                .map(|name| form!["guix", name]),
        );
        modules.push("((gnu packages) #:select (search-patches))".into());
        for (module, variables) in &self.packages {
            let variables = form![].with(variables.iter().map(|name| name.as_str().into()));
            modules.push(form![
                form!["gnu", "packages", module.as_str()],
                marked("#:select ", variables)
            ]);
        }
        let uses = modules
            .into_iter()
            .map(|module| marked("#:use-module ", module));
        Ok(form!["define-module", form![CHANNEL, module]].with(uses))
    }
}
