//! Exports: recipes and modulefiles for other tools, which never call rocbuild.

mod archive;
mod dialect;
mod easybuild;
mod guix;
mod license;
pub mod modulefile;
mod rpm;
mod shell;
mod stack;
mod substitute;
mod text;

use crate::{
    digest::Digest,
    files,
    plan::{Plan, Request},
    recipe::{Version, packaging::Ecosystem},
};
use anyhow::{Result, ensure};
use stack::Stack;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

/// All that an export depends on, apart from the request.
pub struct Job<'a> {
    pub ecosystem: Ecosystem,
    pub plan: &'a dyn Fn(&Request) -> Result<Plan>,
    pub gcccore: Option<&'a Version>,
    /// The digest of each commit's archive, from the command line.
    pub checksums: BTreeMap<String, Digest>,
    /// The tree hash of a commit that has been fetched.
    pub tree_hash: &'a dyn Fn(&str) -> Result<Option<Digest>>,
}

/// Held in memory, so that a refused export writes nothing.
#[derive(Default)]
pub struct Files(BTreeMap<String, Vec<u8>>);

impl Files {
    fn add(&mut self, name: String, content: impl Into<Vec<u8>>) -> Result<()> {
        let content = content.into();
        ensure!(
            self.0.get(&name).is_none_or(|other| *other == content),
            "two different files would be called {name}\nhint: rename a patch, or a package in its [packaging] table"
        );
        self.0.insert(name, content);
        Ok(())
    }

    pub fn save(self, folder: &Path) -> Result<Vec<PathBuf>> {
        let save = |(name, content): (String, Vec<u8>)| {
            let path = folder.join(name);
            files::write_atomically(&path, content).map(|()| path)
        };
        self.0.into_iter().map(save).collect()
    }
}

pub fn generate(job: &Job, request: Request) -> Result<Files> {
    let stack = Stack::new(job, request)?;
    match job.ecosystem {
        Ecosystem::Rpm => rpm::generate(&stack),
        Ecosystem::Easybuild => easybuild::generate(job, &stack),
        Ecosystem::Guix => guix::generate(job, &stack),
    }
}
