//! Incremental builds of a local checkout.
//!
//! The checkout is only read. Its output has no key, so no plan reuses it and no cache gets it.

use crate::builder::steps::phase::Phase;
use crate::builder::{
    Builder,
    record::diagnosis,
    record::log::{Activity, Log},
    schedule::jobserver::Jobserver,
    steps::device_links,
    steps::systems,
    unit::Unit,
    usage,
    workspace::Workspace,
};
use crate::{
    digest::Digest,
    files,
    plan::Plan,
    root::{Area, state},
    source,
};
use anyhow::{Result, ensure};
use fs_err as fs;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

pub struct Checkout {
    pub folder: PathBuf,
    /// Whether to apply the recipe's patches and substitutions to the copy.
    pub edit: bool,
}

/// A digest of each file as it was last handed to the build.
#[derive(Default, Serialize, Deserialize)]
struct Synced {
    files: BTreeMap<PathBuf, Digest>,
}

impl Builder<'_> {
    /// Returns the outputs by node, with the checkout's in place of the package's.
    pub fn develop(
        &self,
        plan: &Plan,
        index: usize,
        checkout: &Checkout,
    ) -> Result<Vec<Option<Digest>>> {
        self.with_job(plan, index, |unit| {
            let (root, node) = (unit.store.root, &plan.nodes[index]);
            let checkout_path = checkout.folder.as_os_str().as_bytes();
            let identity = Digest::of_value(&(node.key, checkout_path, unit.setup.isolation));
            let _lock = root.lock_item(&identity.to_string(), "another build of this checkout")?;
            let folder = root.area(Area::Develop).join(format!(
                "{}-{}",
                node.package.name,
                identity.short()
            ));
            let mut log = Log::start(root, node, Activity::Developing, false)?;
            let output = self.build_checkout(unit, &folder, checkout, &mut log);
            let mut outputs = unit.outputs.to_vec();
            outputs[index] =
                Some(output.map_err(|error| diagnosis::explain(&node.package, &log, error))?);
            Ok(outputs)
        })
    }

    fn build_checkout(
        &self,
        unit: &Unit,
        folder: &Path,
        checkout: &Checkout,
        log: &mut Log,
    ) -> Result<Digest> {
        let (package, scratch) = (unit.package(), unit.store.root.scratch()?);
        // A cache of its own, so that nothing of the checkout's reaches another build.
        let mut workspace = Workspace::new(unit, folder);
        let shared = std::mem::replace(&mut workspace.link_cache, folder.join("link-cache"));
        device_links::seed(&shared, &workspace.link_cache)?;
        files::remove(&workspace.destination())?;
        let job_bytes = usage::expected(unit.store.root, package).job_bytes;
        let jobs = usage::fitting(self.jobs, job_bytes, unit.setup.memory.as_ref());
        let jobserver = Jobserver::new(scratch.path(), jobs)?;
        let mut slots = jobserver.all();
        if systems::shares_jobs(unit.setup, package) {
            slots.shrink_to(1);
        }

        // Edits and `before` scripts cannot be applied twice, so they work on a fresh copy.
        let staged = workspace.with_source(scratch.path().join("source"));
        log.phase(Phase::Copy)?;
        self.stage(unit, checkout, &staged.source)?;
        if checkout.edit {
            log.phase(Phase::Patch)?;
            source::adapt(package, &staged.source, &|template| {
                workspace.setup.layout.render(template, package)
            })?;
        }
        unit.run_steps(
            &staged,
            log,
            &slots,
            |step| Ok(step.phase == Phase::Prepare),
        )?;
        sync(
            &staged.source,
            &workspace.source,
            &folder.join("synced.json"),
        )?;
        unit.run_steps(&workspace, log, &slots, |step| {
            Ok(step.phase != Phase::Prepare)
        })?;
        unit.store.publish(&unit.finish(&workspace, log)?)
    }

    /// The checkout stands for the first source; the others are unpacked as usual, beneath it.
    fn stage(&self, unit: &Unit, checkout: &Checkout, to: &Path) -> Result<()> {
        let package = unit.package();
        fs::create_dir_all(to)?;
        for other in package.sources.iter().skip(1) {
            let archive = self.fetcher.location(package, &other.location)?;
            source::unpack(&archive, other.from.as_deref(), to, other.into.as_deref())?;
        }
        let first = package.sources.first();
        let inner = first.and_then(|first| Some(checkout.folder.join(first.from.as_ref()?)));
        let from = inner
            .filter(|inner| inner.is_dir())
            .unwrap_or(checkout.folder.clone());
        let into = Path::new(
            first
                .and_then(|first| first.into.as_deref())
                .unwrap_or_default(),
        );

        let is_source =
            |path: &Path| !path.ends_with(".git") && !path.join("CMakeCache.txt").exists();
        let entries = walkdir::WalkDir::new(&from).min_depth(1).into_iter();
        for entry in entries.filter_entry(|entry| is_source(entry.path())) {
            let entry = entry?;
            let destination = files::inside(to, &into.join(entry.path().strip_prefix(&from)?))?;
            if entry.file_type().is_file() || entry.file_type().is_symlink() {
                copy(entry.path(), &destination)?;
            } else if entry.file_type().is_dir() {
                ensure!(
                    !destination.is_symlink(),
                    "{} is a link in another source",
                    entry.path().display()
                );
                fs::create_dir_all(destination)?;
            }
        }
        Ok(())
    }
}

/// Copies a link, or a file with its time.
fn copy(from: &Path, to: &Path) -> Result<()> {
    files::remove(to)?;
    files::create_parent(to)?;
    if from.is_symlink() {
        return Ok(fs::os::unix::fs::symlink(fs::read_link(from)?, to)?);
    }
    fs::copy(from, to)?;
    fs::File::open(to)?
        .file()
        .set_modified(fs::metadata(from)?.modified()?)?;
    files::set_mode(to, if is_executable(from)? { 0o755 } else { 0o644 })
}

fn is_executable(path: &Path) -> Result<bool> {
    Ok(fs::metadata(path)?.permissions().mode() & 0o100 != 0)
}

/// Brings `to` up to date, touching only what changed and keeping what builds have made there.
fn sync(from: &Path, to: &Path, record: &Path) -> Result<()> {
    let old: Synced = state::read(record)?.unwrap_or_default();
    let mut new = Synced::default();
    for (name, kind) in files::walk(from)? {
        let path = from.join(&name);
        let digest = match fs::read_link(&path) {
            _ if kind.is_dir() => Digest::of_value(&"folder"),
            Ok(target) => Digest::of_value(&target.as_os_str().as_bytes()),
            Err(_) => Digest::of_value(&(Digest::of_file(&path)?, is_executable(&path)?)),
        };
        new.files.insert(name, digest);
    }
    // If this run is killed, the next must not trust the record for a file that was touched.
    let is_same = |name: &PathBuf| old.files.get(name) == new.files.get(name);
    let unsure = old.files.iter().map(|(name, digest)| {
        (
            name.clone(),
            if is_same(name) {
                *digest
            } else {
                Digest::of("")
            },
        )
    });
    state::write(
        record,
        &Synced {
            files: unsure.collect(),
        },
    )?;
    fs::create_dir_all(to)?;
    for name in old.files.keys().rev().filter(|name| !is_same(name)) {
        files::remove(&files::inside(to, name)?)?;
    }
    // Newer than all that was built, and in the checkout's own order: it may hold stale objects.
    let (now, mut copied) = (SystemTime::now(), BTreeMap::<_, Vec<_>>::new());
    for name in new.files.keys() {
        let (source, destination) = (from.join(name), files::inside(to, name)?);
        if is_same(name) && destination.symlink_metadata().is_ok() {
            continue;
        }
        if source.is_dir() && !source.is_symlink() {
            fs::create_dir_all(destination)?;
        } else {
            copy(&source, &destination)?;
            if !source.is_symlink() {
                copied
                    .entry(fs::metadata(source)?.modified()?)
                    .or_default()
                    .push(destination);
            }
        }
    }
    for (rank, paths) in (0..).zip(copied.values()) {
        for path in paths {
            fs::File::open(path)?
                .file()
                .set_modified(now + Duration::from_nanos(rank))?;
        }
    }
    state::write(record, &new)
}
