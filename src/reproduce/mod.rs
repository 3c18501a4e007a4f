//! Builds packages a second time in other surroundings, and compares.

mod explain;

use crate::{
    builder::{Builder, SandboxSetup},
    child,
    digest::Digest,
    files,
    plan::Plan,
    root::{Area, Root},
    store::{
        self, Output, Store,
        manifest::{self, Change, Difference},
    },
};
use anyhow::{Context, Result, ensure};
use fs_err as fs;
use serde::Serialize;
use std::{
    collections::BTreeSet,
    ffi::OsString,
    path::{Path, PathBuf},
};

/// Another user id needs no privilege inside a user namespace.
const ANOTHER_USER: &str = "--unshare-user --uid 4321 --gid 4321 --dev-bind / / --die-with-parent";
const OTHER_SETTINGS: [(&str, &str); 4] = [
    ("TZ", "Pacific/Kiritimati"),
    ("LANG", "fr_CH.UTF-8"),
    ("LC_ALL", "fr_CH.UTF-8"),
    ("USER", "another"),
];

#[derive(Serialize)]
pub struct Verdict {
    pub name: String,
    pub version: String,
    pub first: Digest,
    pub second: Digest,
    pub differences: Vec<Explained>,
    /// The two trees, if they differ. The second stays until `gc`.
    pub trees: Option<[PathBuf; 2]>,
}

#[derive(Serialize)]
pub struct Explained {
    #[serde(flatten)]
    pub difference: Difference,
    pub details: Vec<String>,
}

/// `again` is a command line that builds `subjects`, and takes `--root` and `-j` at its end.
pub fn run(
    builder: &Builder,
    plan: &Plan,
    subjects: &BTreeSet<usize>,
    again: Vec<OsString>,
) -> Result<Vec<Verdict>> {
    let first = Store {
        root: builder.fetcher.root,
    };
    let present: BTreeSet<_> = subjects
        .iter()
        .flat_map(|index| plan.present_in_build(*index))
        .collect();
    let bwrap = SandboxSetup::prepare(builder)?.bwrap.context("without namespaces a build's paths depend on its root, so two builds differ\nhint: `rocbuild doctor` gives the remedy")?;
    builder.realize(plan, present.union(subjects).copied())?;
    for index in subjects {
        builder.fetcher.package(&plan.nodes[*index].package)?;
    }

    let scratch = first.root.scratch()?;
    let root = second_root(
        first.root,
        &scratch.path().join("another/and/much/longer/root"),
    )?;
    let second = Store { root: &root };
    for index in present.difference(subjects) {
        copy(plan.nodes[*index].key, first, second)?;
    }
    let jobs = if builder.jobs < 4 {
        builder.jobs + 1
    } else {
        builder.jobs - 1
    };
    let start = ANOTHER_USER
        .split(' ')
        .chain(["/bin/sh", "-c", r#"umask 077; exec "$@""#, "sh"]);
    let end = [
        "--root".into(),
        root.path().into(),
        format!("-j{jobs}").into(),
    ];
    let command = child::command(&bwrap, start.map(OsString::from).chain(again).chain(end));
    let command = OTHER_SETTINGS
        .iter()
        .fold(command, |command, (name, value)| command.env(name, value));
    ensure!(
        command.stdout_null().unchecked().run()?.status.success(),
        "the second build failed"
    );
    subjects
        .iter()
        .map(|index| compare(plan.nodes[*index].key, first, second))
        .collect()
}

/// An empty root that shares what was downloaded, and keeps its logs with the first's.
fn second_root(first: &Root, path: &Path) -> Result<Root> {
    let second = Root::open(path)?;
    drop(second.begin_work()?);
    first
        .origin()?
        .map(|origin| second.remember_origin(origin))
        .transpose()?;
    for (area, inner) in [
        (Area::Downloads, ""),
        (Area::Toolchains, ""),
        (Area::Logs, ".second"),
    ] {
        let shared = first.area(area).join(inner);
        fs::create_dir_all(&shared)?;
        fs::os::unix::fs::symlink(shared, second.area(area))?;
    }
    Ok(second)
}

fn copy(key: Digest, from: Store, to: Store) -> Result<()> {
    let Some(record) = from.find(key)? else {
        return Ok(());
    };
    let (output, scratch) = (from.intact(record.output)?, to.root.scratch()?);
    let tree = scratch.path().join("tree");
    store::merge(&[(&record.name, &output)], &tree, None)?;
    to.publish(&Output {
        tree,
        manifest: output.manifest,
    })?;
    to.register(key, &record)
}

fn compare(key: Digest, first: Store, second: Store) -> Result<Verdict> {
    let find = |store: Store| {
        store
            .find(key)?
            .context("the recipes changed between the two builds")
    };
    let (record, again) = (find(first)?, find(second)?);
    let (one, other) = (first.intact(record.output)?, second.output(again.output)?);
    let explained = |difference: Difference| {
        let (a, b) = (
            one.tree.join(&difference.path),
            other.tree.join(&difference.path),
        );
        let comparable = difference.change == Change::Changed
            && [&a, &b].iter().all(|p| p.is_file() && !p.is_symlink());
        let details = if comparable {
            explain::details(&files::map(&a)?, &files::map(&b)?)
        } else {
            Vec::new()
        };
        Ok(Explained {
            difference,
            details,
        })
    };
    let differences = manifest::differences(&one.manifest.entries, &other.manifest.entries);
    let differences: Vec<_> = differences
        .into_iter()
        .map(explained)
        .collect::<Result<_>>()?;
    let mut trees = None;
    if !differences.is_empty() {
        let kept = first
            .root
            .area(Area::Failed)
            .join(".second")
            .join(&record.name);
        files::remove(&kept)?;
        store::merge(&[(&record.name, &other)], &kept, None)?;
        trees = Some([one.tree, kept]);
    }
    let (name, version) = (record.name, record.version);
    Ok(Verdict {
        name,
        version,
        first: record.output,
        second: again.output,
        differences,
        trees,
    })
}
