//! The lock that a command works with.

use super::file::{LockFile, LockedPackage};
use crate::{
    diagnostic::{Diagnostic, Hint, rocbuild},
    digest::Digest,
    document::{Document, shorthand::Entry},
    recipe::{
        DependencyKind, Recipe,
        location::{Location, Source},
        schema::{self, DebianFile, Dependency, OptionSpec, RecipeFile},
    },
};
use anyhow::{Error, Result, ensure};
use serde::{Deserialize, Serialize};
use std::{path::Path, sync::Arc};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum LockPolicy {
    /// `lock PKG…` starts afresh.
    Ignore,
    /// Plain `lock` keeps the choices, and takes today's recipes.
    Renew,
    /// Other verbs follow a project's lock, and let flags depart from it.
    Prefer,
    /// Under `--locked`, a plan that differs from the lock is an error.
    Enforce,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Lock {
    /// How messages name the lock.
    pub label: String,
    pub file: LockFile,
    pub policy: LockPolicy,
    /// False if a project's file supersedes the lock.
    pub is_followed: bool,
    /// For errors to quote. It is empty in a process that was handed the configuration.
    #[serde(skip)]
    pub document: Arc<Document>,
}

impl Lock {
    /// The lock at `path`, if the policy has a use for it. `project` is the digest of the project's
    /// choices, if there is a project that lists packages.
    pub fn open(path: &Path, policy: LockPolicy, project: Option<Digest>) -> Result<Option<Self>> {
        let is_wanted = match policy {
            LockPolicy::Ignore => false,
            LockPolicy::Renew => path.exists(),
            LockPolicy::Prefer => project.is_some() && path.exists(),
            LockPolicy::Enforce => true,
        };
        if !is_wanted {
            return Ok(None);
        }
        let writer = match project {
            Some(_) => rocbuild("lock"),
            None => rocbuild("lock").argument("PKG").same_packages(),
        };
        ensure!(
            path.exists(),
            diagnostic!("--locked was given, but there is no {}", path.display())
                .hint(Hint::run("{} writes it", writer))
        );
        let lock = LockFile::read(path)
            .and_then(|(file, document)| Self::new(file, document, policy, project));
        lock.map(Some)
            .map_err(|error| Self::with_remedy(path, &error).into())
    }

    /// The error for a lock that cannot be read. Such a lock is neither passed over nor overwritten,
    /// since its choices would be lost.
    pub fn with_remedy(path: &Path, error: &Error) -> Diagnostic {
        let error = Diagnostic::of(error);
        error.hint(match LockFile::merge_sides(path) {
            Ok(Some(_)) => Hint::run("{} merges the two sides", rocbuild("lock")),
            _ => Hint::from(format!(
                "restore {}, or delete it to choose afresh",
                path.display()
            )),
        })
    }

    /// Checks the recipes in `file` by the rules of any other recipe.
    pub fn new(
        file: LockFile,
        document: Arc<Document>,
        policy: LockPolicy,
        project: Option<Digest>,
    ) -> Result<Self> {
        let is_followed = match policy {
            LockPolicy::Ignore => false,
            LockPolicy::Renew => project.is_none(),
            LockPolicy::Prefer => file.project == project,
            // With `--locked`, a lock that was made from flags counts in a project too.
            LockPolicy::Enforce => file
                .project
                .zip(project)
                .is_none_or(|(old, new)| old == new),
        };
        let lock = Self {
            label: document.label.clone(),
            file,
            policy,
            is_followed,
            document,
        };
        // Renewing replaces the recipes, so it is the way out of a mistake in one.
        if policy != LockPolicy::Renew {
            for name in lock.file.recipes.keys() {
                lock.recipe(name)?;
            }
        }
        Ok(lock)
    }

    /// Whether a plan should be the locked one, as far as no flag says otherwise.
    pub fn is_binding(&self) -> bool {
        self.is_followed && self.policy != LockPolicy::Renew
    }

    /// The package's recipe as it was locked, with the locked version as its only one.
    pub fn recipe(&self, name: &str) -> Result<Option<Recipe>> {
        let lock = &self.file;
        let Some((copy, package)) = lock.recipes.get(name).zip(lock.packages.get(name)) else {
            return Ok(None);
        };
        let mut file = RecipeFile::from(copy.clone());
        add_choices(&mut file, package);
        let mut texts = lock.patches.get(name).into_iter().flatten();
        for patch in &mut file.patch {
            patch.text = texts.next().map(|stored| stored.text.clone());
        }
        let mut document = self.document.section(&["recipes", name]);
        // No file beside the lock belongs to the recipe.
        document.path = None;
        Recipe::from_values(name, file, document.into()).map(Some)
    }
}

fn add_choices(file: &mut RecipeFile, package: &LockedPackage) {
    let version = file.versions.entry(package.version.clone()).or_default();
    for source in &package.sources {
        version.sources.push(written(source.clone(), &package.pin));
    }
    for (name, value) in &package.options {
        file.options
            .insert(name.clone(), OptionSpec::new(value.clone()));
    }
    for dependency in &package.dependencies {
        let entries = match dependency.kind {
            DependencyKind::Build => &mut file.depends.build,
            DependencyKind::Dev => &mut file.depends.dev,
            DependencyKind::Run => &mut file.depends.run,
        };
        entries.push(Entry(Dependency {
            name: dependency.name.clone(),
            ..Dependency::default()
        }));
    }
}

/// A locked source as a recipe would write it.
fn written(source: Source, pin: &Option<String>) -> schema::Source {
    let mut written = schema::Source {
        from: source.from,
        into: source.into,
        ..schema::Source::default()
    };
    match source.location {
        Location::Url { url, sha256 } => (written.url, written.sha256) = (Some(url), Some(sha256)),
        // The lock's override takes the place of this source.
        Location::Folder { sha256, .. } => {
            (written.url, written.sha256) = (Some("file:///".into()), Some(sha256))
        }
        Location::Debian {
            package,
            binary,
            suite,
            sha256,
        } => {
            written.debian = Some(DebianFile {
                source: (!binary).then(|| package.clone()),
                binary: binary.then_some(package),
                suite,
                sha256: Some(sha256),
                from: None,
            })
        }
        Location::Commit {
            url,
            commit,
            tree_sha256,
        } => {
            (written.git, written.tree_sha256) = (Some(url), tree_sha256);
            // A pinned source stays a branch, for the lock's pin to give it the commit again.
            match pin.as_ref() == Some(&commit) {
                true => written.branch = Some(commit),
                false => written.commit = Some(commit),
            }
        }
        Location::Branch { url, branch } => {
            (written.git, written.branch) = (Some(url), Some(branch))
        }
    }
    written
}
