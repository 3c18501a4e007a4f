//! Takes one package from its sources to the store.

use crate::builder::steps::phase::Phase;
use crate::builder::{
    executor::local::kept_build,
    executor::local::resume::Unfinished,
    output::check,
    output::fixup,
    output::libraries::Libraries,
    record::diagnosis,
    record::log::{Activity, Log},
    record::provenance,
    record::trace::Trace,
    sandbox::layout::Layout,
    schedule::forecast,
    schedule::jobserver::Slots,
    steps::clock,
    steps::device_links,
    steps::step::Step,
    steps::systems,
    unit::Unit,
    usage,
    workspace::Workspace,
};
use crate::{
    digest::Digest,
    event, files, source,
    store::{Output, Record, manifest::Manifest},
    text,
    toolchain::Toolchain,
};
use anyhow::Result;
use std::path::PathBuf;

/// How a job came by its output.
#[derive(Clone, Copy, PartialEq)]
pub enum Made {
    Built,
    Downloaded,
    Kept,
}

impl Unit<'_> {
    pub fn realize(
        &self,
        archives: &[PathBuf],
        slots: &Slots,
        trace: &mut Trace,
    ) -> Result<(Digest, Made)> {
        let (package, key) = (self.package(), self.plan.nodes[self.index].key);
        let holder = format!("another process's build of {package}");
        let _lock = self.store.root.lock_item(&key.to_string(), &holder)?;
        let (mut keys, mut made) = (vec![key], Made::Kept);
        let mut known = self.store.find(key)?;
        if known.is_none() {
            let build_key = self.plan.build_key(self.index, |other| self.outputs[other]);
            let build_key = build_key.expect("dependencies come first");
            keys.push(build_key);
            known = self.store.find(build_key)?;
            if known.is_none() {
                known = self.download(build_key)?;
                made = if known.is_some() {
                    Made::Downloaded
                } else {
                    Made::Built
                };
            }
            if known.is_some() {
                event::status(format!(
                    "kept {package}: all that its build would see is unchanged"
                ));
            }
        }
        let checks = forecast::checks_digest(self.plan, self.index);
        let output = match &known {
            Some(record) if record.checks == checks => record.output,
            Some(record) => self.attempt(Activity::Checking, None, trace, |workspace, log| {
                self.check(workspace, log, &self.store.output(record.output)?)
                    .map(|()| record.output)
            })?,
            None => {
                let unfinished = Unfinished::of(self, keys[1]);
                self.attempt(
                    Activity::Building,
                    unfinished.as_ref(),
                    trace,
                    |workspace, log| {
                        self.build(workspace, log, unfinished.as_ref(), archives, slots)
                    },
                )?
            }
        };
        let (name, version) = (package.name.clone(), package.version.to_string());
        let provenance =
            known.map_or_else(|| provenance::statement(self, output), |old| old.provenance);
        let record = Record {
            name,
            version,
            output,
            checks,
            provenance,
        };
        keys.iter()
            .rev()
            .try_for_each(|key| self.store.register(*key, &record))?;
        forecast::remember(self.plan, self.index, self.store)?;
        Ok((output, made))
    }

    /// The key's record, if a cache has its output.
    fn download(&self, key: Digest) -> Result<Option<Record>> {
        let mut record = None;
        while record.is_none()
            && let Some(offer) = self.caches.find(key, self.package())
        {
            record = self.caches.take(&offer, self.package(), self.store)?;
        }
        Ok(record)
    }

    /// Runs `work` with a workspace and a log, and explains it if it fails.
    fn attempt(
        &self,
        activity: Activity,
        unfinished: Option<&Unfinished>,
        trace: &mut Trace,
        work: impl FnOnce(&Workspace, &mut Log) -> Result<Digest>,
    ) -> Result<Digest> {
        let (root, package) = (self.store.root, self.package());
        let scratch = root.scratch()?;
        let folder = unfinished.map_or(scratch.path(), |unfinished| &unfinished.folder);
        let resumed = unfinished.map_or(Ok(false), Unfinished::open)?;
        let mut log = Log::start(root, &self.plan.nodes[self.index], activity, resumed)?;
        let outcome = work(&Workspace::new(self, folder), &mut log);
        *trace = std::mem::take(&mut log.trace);
        trace.out_of_memory = outcome
            .as_ref()
            .is_err_and(|error| diagnosis::is_out_of_memory(&log, error));
        let outcome = outcome.map_err(|error| diagnosis::explain(package, &log, error));

        // All that follows is a convenience, and must not hide the outcome.
        let is_whole = outcome.is_ok() && !resumed && activity == Activity::Building;
        if is_whole || resumed || trace.out_of_memory {
            let _ = usage::learn(root, package, trace, is_whole.then(|| log.elapsed()));
        }
        let keeps_failure = outcome
            .as_ref()
            .is_err_and(|error| log.has_run_commands() && !diagnosis::is_disk_full(error));
        if !(unfinished.is_some() && trace.out_of_memory && log.current_phase == Phase::Build) {
            let _ = kept_build::replace(root, package, Some(folder).filter(|_| keeps_failure));
            let _ = files::remove(folder);
        }
        outcome
    }

    fn build(
        &self,
        workspace: &Workspace,
        log: &mut Log,
        unfinished: Option<&Unfinished>,
        archives: &[PathBuf],
        slots: &Slots,
    ) -> Result<Digest> {
        let mut skipping = log.trace.resumed;
        if skipping {
            event::note(format!("{} goes on where it was cut off", self.package()));
        } else {
            workspace.label(self.plan.nodes[self.index].key)?;
            self.prepare_source(workspace, log, archives)?;
        }
        self.run_steps(workspace, log, slots, |step| {
            skipping &= step.phase != Phase::Build;
            unfinished
                .map(|unfinished| unfinished.enter(step.phase))
                .transpose()?;
            Ok(!skipping)
        })?;
        let output = self.finish(workspace, log)?;
        log.phase(Phase::Store)?;
        let digest = self.store.publish(&output)?;
        event::status(format!(
            "built {} in {}",
            self.package(),
            text::duration(log.elapsed())
        ));
        Ok(digest)
    }

    pub fn prepare_source(
        &self,
        workspace: &Workspace,
        log: &mut Log,
        archives: &[PathBuf],
    ) -> Result<()> {
        let (package, folder) = (self.package(), workspace.source.clone());
        fs_err::create_dir_all(&folder)?;
        log.phase(Phase::Unpack)?;
        source::unpack_all(package, archives, &folder)?;
        log.phase(Phase::Patch)?;
        source::adapt(package, &folder, &|template| {
            workspace.setup.layout.render(template, package)
        })?;
        if let Some(subdir) = package
            .steps
            .subdir
            .as_ref()
            .filter(|subdir| !folder.join(subdir).is_dir())
        {
            anyhow::bail!(
                "the source has no folder `{subdir}`\nhint: correct `subdir` in the recipe"
            );
        }
        source::level_times(&folder)
    }

    pub fn run_steps(
        &self,
        workspace: &Workspace,
        log: &mut Log,
        slots: &Slots,
        mut admit: impl FnMut(&Step) -> Result<bool>,
    ) -> Result<()> {
        let (package, layout) = (self.package(), &workspace.setup.layout);
        log.phase(Phase::SetUp)?;
        let mut sandbox = workspace.build_sandbox(slots.count)?;
        if self.setup.another_date {
            clock::set_back(&mut sandbox, log)?;
        }
        let shares_jobs = systems::shares_jobs(self.setup, package);
        if shares_jobs {
            let path = sandbox.share(&slots.server.path, &layout.jobserver);
            let flags = format!("-j{} --jobserver-auth=fifo:{path}", slots.server.jobs);
            sandbox.set(
                &[
                    ("MAKEFLAGS".into(), flags),
                    ("ROCBUILD_JOBSERVER".into(), path),
                ]
                .into(),
            );
        }
        if package.gpu_targets.is_some() {
            let jobs = if shares_jobs {
                slots.server.jobs
            } else {
                slots.count
            };
            device_links::intercept(workspace, &mut sandbox, jobs)?;
        }
        for step in systems::steps(
            &workspace.setup,
            package,
            (!shares_jobs).then_some(slots.count),
        ) {
            if admit(&step)? {
                log.run(&sandbox, &layout.project(package), &step)?;
            }
        }
        Ok(())
    }

    /// Fixes up, seals and checks what the steps installed.
    pub fn finish(&self, workspace: &Workspace, log: &mut Log) -> Result<Output> {
        let tree = workspace.installed();
        log.phase(Phase::FixUp)?;
        self.with_libraries(&workspace.setup.layout, &tree, |libraries| {
            fixup::apply(workspace, libraries)
        })?;
        // What a weakly isolated build let in may have reached its dependents.
        let inputs = self.outputs_of(&self.plan.present_in_build(self.index))?;
        let levels = inputs.iter().map(|(_, input)| input.manifest.isolation);
        let manifest = Manifest::seal(
            &tree,
            &self.setup.layout.prefix,
            levels.fold(self.setup.isolation, Ord::min),
        )?;
        let output = Output { tree, manifest };
        self.check(workspace, log, &output)?;
        Ok(output)
    }

    fn check(&self, workspace: &Workspace, log: &mut Log, output: &Output) -> Result<()> {
        let (package, layout) = (self.package(), &workspace.setup.layout);
        log.phase(Phase::Check)?;
        self.with_libraries(&self.setup.layout, &output.tree, |libraries| {
            check::files(package, output, libraries)
        })?;
        if package.checks.commands.is_empty() {
            return Ok(());
        }
        let sandbox = workspace.check_sandbox(output)?;
        package.checks.commands.iter().try_for_each(|command| {
            log.run(
                &sandbox,
                &layout.prefix,
                &Step::shell(Phase::Check, layout.render(command, package)),
            )
        })
    }

    fn with_libraries(
        &self,
        layout: &Layout,
        own: &std::path::Path,
        work: impl FnOnce(&Libraries) -> Result<()>,
    ) -> Result<()> {
        let loaded = self.plan.loaded_by(self.index);
        let trees: Vec<_> = loaded
            .iter()
            .filter_map(|i| Some(self.store.tree(self.outputs[*i]?)))
            .collect();
        work(&Libraries {
            layout,
            trees: trees.iter().map(PathBuf::as_path).chain([own]).collect(),
            packages: self
                .packages(&loaded)
                .into_iter()
                .chain([self.package()])
                .collect(),
            host_toolchain: matches!(self.setup.toolchain, Toolchain::Host),
        })
    }
}
