//! Incremental builds of a local checkout.
//!
//! The checkout is only read. Its output has no key, so no plan reuses it and no cache gets it.

use super::incremental;
use crate::{
    builder::{
        Builder,
        reporting::{
            diagnosis,
            log::{Activity, Log},
            missing,
        },
        schedule::jobserver::{Jobserver, Slots, TokenPool},
        steps::{device_jobs, phase::Phase, systems},
        unit::Unit,
        usage,
        workspace::Workspace,
    },
    digest::{Digest, key::OutputId},
    files,
    plan::{NodeId, NodeMap, Plan},
    root::Area,
    source,
};
use anyhow::{Result, ensure};
use fs_err as fs;
use std::{
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

pub struct Checkout {
    pub folder: PathBuf,
    /// Whether to apply the recipe's patches and substitutions to the copy.
    pub edit: bool,
}

impl Builder<'_> {
    /// Returns the outputs by node, with the checkout's in place of the package's.
    pub fn develop(
        &self,
        plan: &Plan,
        id: NodeId,
        checkout: &Checkout,
    ) -> Result<NodeMap<Option<OutputId>>> {
        self.with_unit(plan, id, |unit| {
            let root = unit.store.root;
            let node = unit.node();
            let checkout_path = checkout.folder.as_os_str().as_bytes();
            let identity = Digest::of_value(&(node.key, checkout_path, unit.setup.isolation));
            let _lock = root.lock_item(&identity.to_string(), "another build of this checkout")?;
            let folder = root.area(Area::Develop).join(format!(
                "{}-{}",
                node.package.name,
                identity.short()
            ));
            let mut log = Log::start(unit, Activity::Developing, false)?;
            let output = self.build_checkout(unit, &folder, checkout, &mut log);
            let mut outputs = unit.outputs.clone();
            outputs[id] = Some(output.map_err(|error| {
                let error = diagnosis::explain(unit.plan, id, &mut log, error).error;
                missing::name_suppliers(error, &log.trace, self.catalog, unit.plan, id)
            })?);
            Ok(outputs)
        })
    }

    fn build_checkout(
        &self,
        unit: &Unit,
        folder: &Path,
        checkout: &Checkout,
        log: &mut Log,
    ) -> Result<OutputId> {
        let package = unit.package();
        let scratch = unit.store.root.scratch()?;
        // The checkout gets a compile cache of its own, so that its results reach no other build.
        let mut workspace = Workspace::new(unit, folder);
        let shared = std::mem::replace(&mut workspace.compile_cache, folder.join("compile-cache"));
        device_jobs::seed(&shared, &workspace.compile_cache)?;
        files::remove(&workspace.destination())?;
        let job_bytes = usage::expected(unit.store.root, package).job_bytes;
        let jobs = usage::fitting(self.jobs, job_bytes, unit.setup.memory.as_ref());
        let jobserver = Jobserver::new(scratch.path(), jobs)?;
        let mut slots = Slots {
            server: &jobserver,
            count: jobserver.jobs,
        };
        if systems::shares_jobs(unit.setup, package) {
            slots.count = 1;
            jobserver.pipe.put(jobserver.jobs - 1);
        }

        // Edits and `before` scripts cannot be applied twice, so they work on a fresh copy.
        let staged = workspace.with_source(scratch.path().join("source"));
        log.phase(Phase::Copy)?;
        self.stage(unit, checkout, &staged.source)?;
        if checkout.edit {
            log.phase(Phase::Patch)?;
            staged.patch()?;
            source::substitute(package, &staged.source, &|template| {
                workspace.setup.layout.render(template, package)
            })?;
        }
        unit.run_steps(
            &staged,
            log,
            &slots,
            |step| Ok(step.phase == Phase::Prepare),
        )?;
        incremental::sync(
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

        let entries = walkdir::WalkDir::new(&from).min_depth(1).into_iter();
        for entry in entries.filter_entry(|entry| source::folder::is_source(entry.path())) {
            let entry = entry?;
            let destination = files::inside(to, &into.join(entry.path().strip_prefix(&from)?))?;
            if entry.file_type().is_file() || entry.file_type().is_symlink() {
                incremental::copy(entry.path(), &destination)?;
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
