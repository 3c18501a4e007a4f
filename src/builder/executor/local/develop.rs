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
        steps::{interception, phase::Phase, systems},
        unit::Unit,
        usage,
        workspace::Workspace,
    },
    config::overrides::Override,
    digest::{Digest, key::OutputId},
    files,
    plan::{NodeId, NodeMap, Plan, package::Location},
    root::Area,
    source::{self, folder::Listing},
};
use anyhow::Result;
use fs_err as fs;
use std::{
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

pub struct Checkout {
    pub folder: PathBuf,
    /// The folder and its layout, as `--with-source` would give them.
    pub source: Override,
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
        interception::seed(&shared, &workspace.compile_cache)?;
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
            staged.substitute(&workspace.setup.layout)?;
        }
        source::ensure_no_pointers(package, &staged.source)?;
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

    /// Copies the checkout's folders to `to`, with their times, over the package's other sources.
    fn stage(&self, unit: &Unit, checkout: &Checkout, to: &Path) -> Result<()> {
        let package = unit.package();
        fs::create_dir_all(to)?;
        let mut folders = Vec::new();
        for source in package.sources_from(&checkout.source)? {
            let (from, into) = (source.from.as_deref(), source.into.as_deref());
            if let Location::Folder { path, .. } = &source.location {
                folders.push((
                    Listing::of(path, &[])?,
                    PathBuf::from(into.unwrap_or_default()),
                ));
            } else {
                let archive = self.fetcher.part(package, &source.location, from)?;
                source::unpack(&archive, from, to, into)?;
            }
        }
        for (listing, into) in folders {
            listing.name_what_is_left_out();
            for name in listing.files.keys() {
                let destination = files::inside(to, &into.join(name))?;
                incremental::copy(&listing.folder.join(name), &destination)?;
            }
        }
        Ok(())
    }
}
