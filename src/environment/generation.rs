//! What one generation of an environment holds.

use crate::{
    build_system::PYTHON_FOLDER,
    digest::Digest,
    event,
    plan::{DependencyKind, Plan, package::Exports},
    recipe::{Template, template::Part},
    store::{Output, Store},
    suggest,
    text::listed,
};
use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::Path,
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Generation {
    /// The path that its text files name.
    pub prefix: std::path::PathBuf,
    /// The packages that the user asked for; the rest are here for their sake.
    pub requested: BTreeSet<String>,
    pub packages: BTreeMap<String, Member>,
    /// For each requested package, the lock file of the plan that installed it.
    #[serde(default)]
    pub locks: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub version: String,
    /// Absent for an external.
    pub output: Option<Digest>,
    pub gpu_targets: Vec<String>,
    /// The packages that it may load.
    pub run: Vec<String>,
    /// The packages that are here for those who compile against it.
    pub dev: Vec<String>,
    pub exports: Exports,
}

impl Member {
    fn needs(&self) -> impl Iterator<Item = &String> {
        self.run.iter().chain(&self.dev)
    }
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.gpu_targets.is_empty() {
            true => f.write_str(&self.version),
            false => write!(f, "{} for {}", self.version, self.gpu_targets.join(", ")),
        }
    }
}

/// The variables that make a shell use an environment.
#[derive(Default, Serialize)]
pub struct Activation {
    pub vars: BTreeMap<String, String>,
    /// Entries to put in front of colon-separated lists.
    pub paths: BTreeMap<String, Vec<String>>,
}

impl Generation {
    /// Adds a plan's packages in place of those with their names. Returns warnings of what that upsets.
    pub fn add(&mut self, plan: &Plan, outputs: &[Option<Digest>]) -> Vec<String> {
        let (mut added, mut replaced, mut warnings) =
            (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for index in plan.installed() {
            let package = &plan.nodes[index].package;
            let named = |wanted| {
                let of_kind = package
                    .depends
                    .iter()
                    .filter(move |(_, kind)| *kind == wanted);
                of_kind.map(|(name, _)| name.clone()).collect()
            };
            let targets = package
                .gpu_targets
                .iter()
                .flat_map(|targets| targets.iter());
            let mut member = Member {
                version: package.version.to_string(),
                output: outputs[index],
                gpu_targets: targets.map(ToString::to_string).collect(),
                run: named(DependencyKind::Run),
                dev: named(DependencyKind::Dev),
                exports: package.exports.clone(),
            };
            // The programs of /usr are on PATH already, and must not come first.
            let programs = package
                .external
                .as_ref()
                .map(|external| external.prefix.join("bin"));
            if let Some(folder) =
                programs.filter(|folder| folder.is_dir() && folder != Path::new("/usr/bin"))
            {
                member
                    .exports
                    .paths
                    .entry("PATH".into())
                    .or_insert(Template::literal(folder.to_string_lossy()));
            }
            let (name, new) = (&package.name, member.to_string());
            if let Some(old) = self
                .packages
                .insert(name.clone(), member)
                .filter(|old| old.output != outputs[index])
            {
                replaced.insert(name);
                if self.requested.contains(name) && !plan.requested.contains(&index) {
                    warnings.push(format!(
                        "the {name} {old} that you installed is replaced by another build, {new}\n\
                         hint: to keep yours, name it and its options in the same `install`"
                    ));
                }
            }
            added.insert(&package.name);
        }
        self.requested.extend(
            plan.requested
                .iter()
                .map(|index| plan.nodes[*index].package.name.clone()),
        );
        self.drop_unneeded();
        let kept = self
            .packages
            .iter()
            .filter(|(name, _)| !added.contains(name));
        let stale = |(name, member): (&String, &Member)| {
            let other = member.run.iter().find(|other| replaced.contains(other))?;
            Some(format!(
                "{name} was built against another {other}; install it again"
            ))
        };
        warnings.into_iter().chain(kept.filter_map(stale)).collect()
    }

    pub fn has_same_content(&self, other: &Self) -> bool {
        (&self.prefix, &self.requested, &self.packages)
            == (&other.prefix, &other.requested, &other.packages)
    }

    /// The output of each member that has one, with its name.
    pub fn outputs(&self, store: Store) -> Result<Vec<(&str, Output)>> {
        let built = self
            .packages
            .iter()
            .filter_map(|(name, member)| Some((name.as_str(), member.output?)));
        let missing = |name| {
            format!(
                "{name} is missing\nhint: use the root that built it, or run `rocbuild verify --repair`"
            )
        };
        built
            .map(|(name, output)| Ok((name, store.output(output).with_context(|| missing(name))?)))
            .collect()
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

    /// Leaves out what is here only for compiling.
    pub fn keep_only_loaded(&mut self) {
        self.packages
            .values_mut()
            .for_each(|member| member.dev.clear());
        self.drop_unneeded();
    }

    pub fn remove(&mut self, names: &[String]) -> Result<()> {
        if let Some(name) = names.iter().find(|name| !self.packages.contains_key(*name)) {
            let otherwise = format!("it has: {}", listed(&self.requested));
            bail!(
                "{name} is not in this environment\n{}",
                suggest::hint(name, self.packages.keys(), &otherwise)
            );
        }
        let before = self.requested.len();
        self.requested.retain(|name| !names.contains(name));
        self.drop_unneeded();
        for name in names
            .iter()
            .filter(|name| self.packages.contains_key(*name))
        {
            let users = self
                .packages
                .iter()
                .filter(|(_, member)| member.needs().any(|other| other == name));
            let users = listed(users.map(|(user, _)| user));
            if self.requested.len() == before {
                bail!("{name} is needed by {users}\nhint: uninstall that instead");
            }
            event::note(format!("{name} stays, since it is needed by {users}"));
        }
        Ok(())
    }

    fn drop_unneeded(&mut self) {
        let (mut needed, mut pending) = (BTreeSet::new(), Vec::from_iter(self.requested.clone()));
        while let Some(name) = pending.pop() {
            if let Some(member) = self
                .packages
                .get(&name)
                .filter(|_| needed.insert(name.clone()))
            {
                pending.extend(member.needs().cloned());
            }
        }
        self.packages.retain(|name, _| needed.contains(name));
        self.locks.retain(|name, _| self.requested.contains(name));
    }

    /// For the generation's files, which are in `tree`, as seen at `prefix`.
    pub fn activation(&self, prefix: &Path, tree: &Path) -> Activation {
        let text = |path: &Path| path.display().to_string();
        let mut activation = Activation::default();
        let mut prepend = |name: &str, value: String| {
            let list = activation.paths.entry(name.to_owned()).or_default();
            list.extend(Some(value).filter(|value| !list.contains(value)));
        };
        prepend("PATH", text(&prefix.join("bin")));
        prepend("CMAKE_PREFIX_PATH", text(prefix));
        for (name, folder) in [
            ("PKG_CONFIG_PATH", "lib/pkgconfig"),
            ("PKG_CONFIG_PATH", "share/pkgconfig"),
            ("PYTHONPATH", PYTHON_FOLDER),
            ("PATH", &format!("{PYTHON_FOLDER}/bin")),
        ] {
            if tree.join(folder).is_dir() {
                prepend(name, text(&prefix.join(folder)));
            }
        }
        let exports = || self.packages.values().map(|member| &member.exports);
        let render = |value: &Template| value.render(|_: &Part| text(prefix));
        for (name, value) in exports().flat_map(|exports| &exports.paths) {
            prepend(name, render(value));
        }
        let vars = exports().flat_map(|exports| &exports.vars);
        activation.vars = vars
            .map(|(name, value)| (name.clone(), render(value)))
            .collect();
        activation
    }
}
