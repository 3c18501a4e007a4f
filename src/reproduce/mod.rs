//! Builds packages a second time in other surroundings, and compares.

mod explain;
mod verdict;

pub use verdict::Verdict;

use crate::{
    builder::{Builder, SandboxSetup},
    diagnostic::{Hint, rocbuild},
    digest::key::InputKey,
    host::child,
    plan::{NodeId, Plan},
    root::{Area, Root, Scratch},
    store::{self, Output, Store},
};
use anyhow::{Result, bail, ensure};
use fs_err as fs;
use std::{
    collections::BTreeSet,
    ffi::OsString,
    path::{Path, PathBuf},
};

/// bubblewrap's options for another user id, which needs no privilege inside a user namespace.
const ANOTHER_USER: &str = "--unshare-user --uid 4321 --gid 4321 --dev-bind / / --die-with-parent";
const ANOTHER_UMASK: [&str; 4] = ["/bin/sh", "-c", r#"umask 077; exec "$@""#, "sh"];
const OTHER_VARIABLES: [(&str, &str); 4] = [
    ("TZ", "Pacific/Kiritimati"),
    ("LANG", "fr_CH.UTF-8"),
    ("LC_ALL", "fr_CH.UTF-8"),
    ("USER", "another"),
];

/// A second root that has all that some packages need, but not those packages.
pub struct Rebuild<'a> {
    plan: &'a Plan,
    subjects: BTreeSet<NodeId>,
    first: Store<'a>,
    second: Root,
    bwrap: PathBuf,
    _scratch: Scratch,
}

impl<'a> Rebuild<'a> {
    /// Makes the first builds of `subjects` where they are missing, and sets up the second root.
    pub fn prepare(
        builder: &Builder<'a>,
        plan: &'a Plan,
        subjects: BTreeSet<NodeId>,
    ) -> Result<Self> {
        let Some(bwrap) = SandboxSetup::prepare(builder)?.bwrap else {
            bail!(
                diagnostic!(
                    "without namespaces a build's paths depend on its root, so two builds differ"
                )
                .hint(Hint::run("{} gives the remedy", rocbuild("doctor")))
            );
        };
        let needed: BTreeSet<_> = subjects
            .iter()
            .flat_map(|id| plan.present_in_build(*id))
            .collect();
        builder.realize(plan, needed.union(&subjects).copied())?;
        for id in &subjects {
            builder.fetcher.package(plan.package(*id))?;
        }

        let first = Store::new(builder.fetcher.root);
        let scratch = first.root.scratch()?;
        let second = second_root(
            first.root,
            &scratch.path().join("another/and/much/longer/root"),
        )?;
        for id in needed.difference(&subjects) {
            copy(plan.nodes[*id].key, first, Store::new(&second))?;
        }
        Ok(Self {
            plan,
            subjects,
            first,
            second,
            bwrap,
            _scratch: scratch,
        })
    }

    pub fn root(&self) -> &Root {
        &self.second
    }

    /// Runs the command that builds in the second root, as another user with other settings.
    pub fn run(&self, command: Vec<OsString>, input: String) -> Result<()> {
        let wrapper = ANOTHER_USER
            .split(' ')
            .chain(ANOTHER_UMASK)
            .map(OsString::from);
        let mut build = child::interactive(&self.bwrap, wrapper.chain(command));
        for (name, value) in OTHER_VARIABLES {
            build = build.env(name, value);
        }
        let ended = build.stdin_bytes(input).stdout_null().unchecked().run()?;
        ensure!(ended.status.success(), "the second build failed");
        Ok(())
    }

    pub fn compare(&self) -> Result<Vec<Verdict>> {
        let second = Store::new(&self.second);
        let keys = self.subjects.iter().map(|id| self.plan.nodes[*id].key);
        keys.map(|key| Verdict::of(key, self.first, second))
            .collect()
    }
}

/// An empty root that shares what was downloaded, and keeps its logs with the first's.
fn second_root(first: &Root, path: &Path) -> Result<Root> {
    let second = Root::open(path)?;
    let _lock = second.begin_work()?;
    for (area, subfolder) in [
        (Area::Downloads, ""),
        (Area::Toolchains, ""),
        (Area::Logs, ".second"),
    ] {
        let shared = first.area(area).join(subfolder);
        fs::create_dir_all(&shared)?;
        fs::os::unix::fs::symlink(shared, second.area(area))?;
    }
    Ok(second)
}

/// Copies a key's output and record. An external has neither.
fn copy(key: InputKey, from: Store, to: Store) -> Result<()> {
    let Some(record) = from.find(key)? else {
        return Ok(());
    };
    let output = from.intact(record.output)?;
    let scratch = to.root.scratch()?;
    let tree = scratch.path().join("tree");
    store::merge(&[(&record.name, &output)], &tree, None)?;
    to.publish(&Output {
        tree,
        manifest: output.manifest,
    })?;
    to.register(key, &record)
}
