//! The record of one generation of an environment. The packages in it are its *members*.

use crate::{
    diagnostic::{Diagnose, Diagnostic, Hint, event, rocbuild, suggest},
    digest::key::OutputId,
    plan::{DependencyKind, NodeMap, Package, Plan, package::Exports},
    recipe::Template,
    store::{Output, Store},
    text::listed,
};
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::{Path, PathBuf},
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Generation {
    /// The prefix that is written into the generation's text files.
    pub prefix: PathBuf,
    /// The packages that the user asked for; the rest are their dependencies.
    pub requested: BTreeSet<String>,
    pub packages: BTreeMap<String, Member>,
    /// The installs that the members came from, oldest first.
    #[serde(default)]
    pub installs: Vec<Install>,
    /// Older records have no `installs`, and hold a lock for each requested package here.
    #[serde(default, skip_serializing)]
    locks: BTreeMap<String, String>,
    /// When it was made, in UTC.
    pub created: Option<String>,
    pub command: Option<String>,
    /// The generation that was current when it was made.
    pub previous: Option<u32>,
    /// Whether the CMake files and scripts were adjusted to the prefix. Older releases did not
    /// adjust them.
    #[serde(default)]
    pub is_adjusted: bool,
    /// In the environment `PREFIX@N`, which never changes, this is `N`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frozen_from: Option<u32>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Install {
    /// The text of the plan's lock file.
    pub lock: String,
    /// The members that this install added.
    pub packages: BTreeSet<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub version: String,
    /// Absent for an external.
    pub output: Option<OutputId>,
    pub gpu_targets: Vec<String>,
    /// The member's `run` dependencies, whose libraries it may load.
    pub run: Vec<String>,
    /// The member's `dev` dependencies, which users need to compile against it.
    pub dev: Vec<String>,
    pub exports: Exports,
    /// The files that the recipe's `[export] files` adds to the environment: each path and its
    /// text.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
}

impl Member {
    fn new(package: &Package, output: Option<OutputId>) -> Self {
        let dependencies = |wanted| {
            let of_kind = package.depends.iter().filter(|(_, kind)| *kind == wanted);
            of_kind.map(|(name, _)| name.clone()).collect()
        };
        let gpu_targets = match &package.gpu_targets {
            Some(targets) => targets.iter().map(ToString::to_string).collect(),
            None => Vec::new(),
        };
        let mut exports = package.exports.clone();
        if let Some(external) = &package.external {
            let programs = external.prefix.join("bin");
            // The programs of /usr are on PATH already, and must not come first.
            if programs.is_dir() && programs != Path::new("/usr/bin") {
                let folder = Template::literal(programs.to_string_lossy());
                exports.paths.entry("PATH".into()).or_insert(folder);
            }
        }
        Self {
            version: package.version.to_string(),
            output,
            gpu_targets,
            run: dependencies(DependencyKind::Run),
            dev: dependencies(DependencyKind::Dev),
            exports,
            files: BTreeMap::new(),
        }
    }

    fn needs(&self) -> impl Iterator<Item = &String> {
        self.run.iter().chain(&self.dev)
    }
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.version)?;
        if !self.gpu_targets.is_empty() {
            write!(f, " for {}", self.gpu_targets.join(", "))?;
        }
        Ok(())
    }
}

impl Generation {
    /// Brings an older record's locks into `installs`.
    pub(super) fn migrated(mut self) -> Self {
        let mut owners = BTreeMap::<_, BTreeSet<_>>::new();
        for (name, lock) in std::mem::take(&mut self.locks) {
            owners.entry(lock).or_default().insert(name);
        }
        for (lock, mut packages) in owners {
            // Such a record does not say which plan a dependency came from.
            let names = self.packages.keys();
            packages.extend(
                names
                    .filter(|name| !self.requested.contains(*name))
                    .cloned(),
            );
            self.installs.push(Install { lock, packages });
        }
        self
    }

    /// Adds a plan's packages, replacing members of the same names. `lock` is kept so that a repair
    /// can rebuild the packages. Returns warnings about members that were here before.
    pub fn add(
        &mut self,
        plan: &Plan,
        outputs: &NodeMap<Option<OutputId>>,
        lock: Option<&str>,
    ) -> Vec<Diagnostic> {
        let mut added = BTreeSet::new();
        let mut replaced = BTreeSet::new();
        let mut warnings = Vec::new();
        for id in plan.installed() {
            let name = &plan.package(id).name;
            let new = Member::new(plan.package(id), outputs[id]);
            if let Some(old) = self.packages.get(name)
                && old.output != new.output
            {
                replaced.insert(name);
                if self.requested.contains(name) && !plan.requested.contains(&id) {
                    let warning = diagnostic!(
                        "the {name} {old} that you installed is replaced by another build, {new}"
                    );
                    warnings.push(
                        warning
                            .hint("to keep yours, name it and its options in the same `install`"),
                    );
                }
            }
            self.packages.insert(name.clone(), new);
            added.insert(name);
        }
        self.add_files(plan);
        self.add_install(lock, added.iter().copied().cloned().collect());
        for id in &plan.requested {
            self.requested.insert(plan.package(*id).name.clone());
        }
        self.drop_unneeded();
        for (name, member) in &self.packages {
            if !added.contains(name)
                && let Some(other) = member.run.iter().find(|other| replaced.contains(other))
            {
                warnings.push(diagnostic!(
                    "{name} was built against another {other}; install it again"
                ));
            }
        }
        warnings
    }

    fn add_install(&mut self, lock: Option<&str>, packages: BTreeSet<String>) {
        for install in &mut self.installs {
            install.packages.retain(|name| !packages.contains(name));
        }
        if let Some(lock) = lock {
            self.installs.push(Install {
                lock: lock.to_owned(),
                packages,
            });
        }
    }

    pub fn has_same_content(&self, other: &Self) -> bool {
        self.prefix == other.prefix
            && self.requested == other.requested
            && self.packages == other.packages
    }

    /// The outputs that the members have. Externals have none.
    pub fn output_ids(&self) -> impl Iterator<Item = OutputId> {
        self.packages.values().filter_map(|member| member.output)
    }

    /// The output of each member that has one, with its name.
    pub fn outputs(&self, store: Store) -> Result<Vec<(&str, Output)>> {
        let mut outputs = Vec::new();
        for (name, member) in &self.packages {
            let Some(id) = member.output else {
                continue;
            };
            let output = store.output(id).or_diagnose(|| {
                diagnostic!("{name} is missing").hint(Hint::run(
                    "use the root that built it, or run {}",
                    rocbuild("verify").switch("repair"),
                ))
            })?;
            outputs.push((name.as_str(), output));
        }
        Ok(outputs)
    }

    /// Gives each of the plan's members the files of its recipe's `[export] files`. In their text,
    /// `@GPU_TARGETS@` becomes the processors that any member has device code for. If no member has
    /// device code, the plan's targets are used.
    fn add_files(&mut self, plan: &Plan) {
        let targets = self
            .packages
            .values()
            .flat_map(|member| &member.gpu_targets);
        let mut processors: BTreeSet<_> = targets.filter_map(|id| id.split(':').next()).collect();
        if processors.is_empty() {
            for target in plan.gpu_targets.iter() {
                processors.insert(target.processor());
            }
        }
        let processors = Vec::from_iter(processors).join("\n");
        for package in plan.installed().into_iter().map(|id| plan.package(id)) {
            if package.external.is_none()
                && !processors.is_empty()
                && let Some(recipe) = &package.recipe
                && let Some(member) = self.packages.get_mut(&package.name)
            {
                for (path, text) in &recipe.export.files {
                    let text = text.replace("@GPU_TARGETS@", &processors);
                    member.files.insert(path.clone(), text);
                }
            }
        }
    }

    /// The files that members add to the environment, except at paths where an output has a file.
    pub fn added_files(&self, outputs: &[(&str, Output)]) -> BTreeMap<&String, &String> {
        let is_free = |path: &String| {
            let mut manifests = outputs.iter().map(|(_, output)| &output.manifest);
            manifests.all(|manifest| !manifest.entries.contains_key(path))
        };
        let files = self.packages.values().flat_map(|member| &member.files);
        files.filter(|(path, _)| is_free(path)).collect()
    }

    /// The requested packages with their versions, and the GPU targets.
    pub fn summary(&self) -> String {
        let requested = self
            .packages
            .iter()
            .filter(|(name, _)| self.requested.contains(*name));
        let mut summary =
            listed(requested.map(|(name, member)| format!("{name} {}", member.version)));
        if !self.gpu_targets().is_empty() {
            summary += &format!(" for {}", listed(self.gpu_targets()));
        }
        summary
    }

    pub fn gpu_targets(&self) -> BTreeSet<&str> {
        let targets = self
            .packages
            .values()
            .flat_map(|member| &member.gpu_targets);
        targets.map(String::as_str).collect()
    }

    /// The names of the members whose outputs are not in the store.
    pub fn lost_members(&self, store: Store) -> Vec<&str> {
        let mut lost = Vec::new();
        for (name, member) in &self.packages {
            if member.output.is_some_and(|id| !store.has(id)) {
                lost.push(name.as_str());
            }
        }
        lost
    }

    /// Drops the members that are only `dev` dependencies.
    pub fn keep_only_loaded(&mut self) {
        for member in self.packages.values_mut() {
            member.dev.clear();
        }
        self.drop_unneeded();
    }

    pub fn remove(&mut self, names: &[String]) -> Result<()> {
        if let Some(name) = names.iter().find(|name| !self.packages.contains_key(*name)) {
            let otherwise = format!("it has: {}", listed(&self.requested));
            let hint = suggest::did_you_mean(name, self.packages.keys(), &otherwise);
            bail!(diagnostic!("{name} is not in this environment").hint(hint));
        }
        let any_was_requested = names.iter().any(|name| self.requested.contains(name));
        self.requested.retain(|name| !names.contains(name));
        self.drop_unneeded();
        for name in names {
            if !self.packages.contains_key(name) {
                continue;
            }
            let users = listed(self.users_of(name));
            if !any_was_requested {
                bail!(diagnostic!("{name} is needed by {users}").hint("uninstall that instead"));
            }
            event::note(format!("{name} stays, since it is needed by {users}"));
        }
        Ok(())
    }

    /// The members that depend directly on the named one.
    fn users_of(&self, name: &str) -> impl Iterator<Item = &String> {
        self.packages
            .iter()
            .filter(move |(_, member)| member.needs().any(|other| other == name))
            .map(|(user, _)| user)
    }

    fn drop_unneeded(&mut self) {
        let mut needed = BTreeSet::new();
        let mut pending: Vec<String> = self.requested.iter().cloned().collect();
        while let Some(name) = pending.pop() {
            if let Some(member) = self.packages.get(&name)
                && needed.insert(name)
            {
                pending.extend(member.needs().cloned());
            }
        }
        self.packages.retain(|name, _| needed.contains(name));
        for install in &mut self.installs {
            install.packages.retain(|name| needed.contains(name));
        }
        self.installs.retain(|install| !install.packages.is_empty());
    }
}
