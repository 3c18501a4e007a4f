//! Takes one package from its sources to the store.

use super::{kept_build, resume::Unfinished};
use crate::{
    builder::{
        compile_cache::variable,
        output::{check, fixup, libraries::Libraries, provenance},
        reporting::{
            diagnosis::{self, Cause, Diagnosis},
            log::{Activity, Log},
            trace::Trace,
        },
        sandbox::layout::Layout,
        schedule::{forecast, jobserver::Slots},
        steps::{flags, interception, omission, phase::Phase, preload, step::Step, systems},
        unit::Unit,
        workspace::Workspace,
    },
    diagnostic::{Diagnose, event},
    digest::key::{BuildKey, OutputId},
    files,
    plan::DependencyKind,
    store::{Output, Record, compare::Digests, manifest::Manifest},
    text,
    toolchain::Toolchain,
};
use anyhow::Result;
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::PoisonError,
    thread,
};

/// How a unit came by its output.
#[derive(Clone, Copy, PartialEq)]
pub enum Made {
    Built,
    Downloaded,
    Kept,
}

impl Unit<'_> {
    /// Gets the output into the store, and sees that it has passed the package's current checks.
    pub fn realize(
        &self,
        archives: &[PathBuf],
        slots: &Slots,
        trace: &mut Trace,
    ) -> Result<(OutputId, Made)> {
        let package = self.package();
        let holder = format!("another process's build of {package}");
        let _lock = self
            .store
            .root
            .lock_item(&self.key().to_string(), &holder)?;
        let (mut record, made) = match self.store.find(self.key())? {
            Some(record) => (self.recheck(record, trace)?, Made::Kept),
            None => {
                let build_key = self.plan.build_key(self.id, |other| self.outputs[other]);
                let build_key = build_key.expect("dependencies come first");
                let (record, made) = match self.find_equivalent(build_key)? {
                    Some((record, made)) => {
                        event::status(format!(
                            "kept {package}: all that its build would see is unchanged"
                        ));
                        (self.recheck(record, trace)?, made)
                    }
                    None => (
                        self.build_record(build_key, archives, slots, trace)?,
                        Made::Built,
                    ),
                };
                self.store.register(build_key, &record)?;
                (record, made)
            }
        };
        // The input key does not fix the bytes of the dependencies. So the record is only as
        // trustworthy as the dependencies' records, and it takes over their signers.
        for id in self.plan.direct(self.id, DependencyKind::Build) {
            if let Some(input) = self.store.record(self.plan.nodes[id].key)? {
                record.signers.extend(input.signers);
            }
        }
        self.store.register(self.key(), &record)?;
        Ok((record.output, made))
    }

    /// The record of a build that saw the same files, from the store or a cache.
    fn find_equivalent(&self, key: BuildKey) -> Result<Option<(Record, Made)>> {
        if let Some(record) = self.store.find(key)? {
            return Ok(Some((record, Made::Kept)));
        }
        // An offer that turns out bad is not made again, so the loop ends.
        while let Some(offer) = self.caches.find(key, self.package()) {
            if let Some(record) = self.caches.take(&offer, self.package(), self.store)? {
                return Ok(Some((record, Made::Downloaded)));
            }
        }
        Ok(None)
    }

    /// Runs the checks if they have changed since the record was made, and returns a current one.
    fn recheck(&self, old: Record, trace: &mut Trace) -> Result<Record> {
        if old.checks != forecast::checks_digest(self.plan, self.id) {
            self.attempt(Activity::Checking, None, trace, |workspace, log| {
                self.check(workspace, log, &self.store.output(old.output)?)
            })?;
        }
        Ok(Record {
            signers: old.signers,
            ..self.record(old.output, old.provenance)
        })
    }

    fn build_record(
        &self,
        key: BuildKey,
        archives: &[PathBuf],
        slots: &Slots,
        trace: &mut Trace,
    ) -> Result<Record> {
        let unfinished = Unfinished::of(self, key);
        let unfinished = unfinished.as_ref();
        let (output, omissions) =
            self.attempt(Activity::Building, unfinished, trace, |workspace, log| {
                let output = self.build(workspace, log, unfinished, archives, slots)?;
                Ok((output, omission::noted(workspace.folder)?))
            })?;
        let manifest = self.store.output(output)?.manifest;
        Ok(Record {
            signers: std::mem::take(&mut trace.signers),
            ..self.record(output, provenance::statement(self, &manifest, &omissions))
        })
    }

    fn record(&self, output: OutputId, provenance: serde_json::Value) -> Record {
        let package = self.package();
        Record {
            name: package.name.clone(),
            version: package.version.to_string(),
            output,
            checks: forecast::checks_digest(self.plan, self.id),
            provenance,
            signers: BTreeSet::new(),
        }
    }

    /// Runs `work` with a workspace and a log, and explains it if it fails.
    fn attempt<T>(
        &self,
        activity: Activity,
        unfinished: Option<&Unfinished>,
        trace: &mut Trace,
        work: impl FnOnce(&Workspace, &mut Log) -> Result<T>,
    ) -> Result<T> {
        let root = self.store.root;
        let package = self.package();
        let scratch = root.scratch()?;
        let (folder, resumed) = match unfinished {
            Some(unfinished) => (unfinished.folder.as_path(), unfinished.open()?),
            None => (scratch.path(), false),
        };
        let mut log = Log::start(self, activity, resumed)?;
        let (outcome, cause) = match work(&Workspace::new(self, folder), &mut log) {
            Ok(value) => (Ok(value), None),
            Err(error) => {
                let Diagnosis { error, cause } =
                    diagnosis::explain(self.plan, self.id, &mut log, error);
                (Err(error), cause)
            }
        };
        *trace = std::mem::take(&mut log.trace);
        trace.out_of_memory = cause == Some(Cause::OutOfMemory);

        // Errors are ignored from here on, since they must not hide the outcome.
        let is_partial = resumed || trace.used_cache;
        let is_whole = outcome.is_ok() && !is_partial && activity == Activity::Building;
        if is_whole || is_partial || trace.out_of_memory {
            let time = is_whole.then(|| log.elapsed());
            trace.measured = Some(trace.usage(time));
        }
        let will_resume =
            unfinished.is_some() && trace.out_of_memory && log.current_phase == Phase::Build;
        if !will_resume {
            let keep = outcome.is_err() && log.has_run_commands() && cause != Some(Cause::DiskFull);
            let _ = kept_build::replace(root, package, keep.then_some(folder));
            let is_in_scratch = || {
                unfinished.is_none() || std::fs::rename(folder, scratch.path().join("done")).is_ok()
            };
            if outcome.is_ok() && is_in_scratch() {
                trace.work_folder = Some(scratch);
            } else {
                let _ = files::remove(folder);
            }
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
    ) -> Result<OutputId> {
        let package = self.package();
        // A resumed build skips the steps before the build phase.
        let mut skipping = log.trace.resumed;
        if skipping {
            event::note(format!("{package} goes on where it was cut off"));
        } else {
            workspace.label(self.key())?;
            thread::scope(|threads| {
                // This only gets ahead: `run_steps` asks again, and reports an edited dependency.
                let _ = thread::Builder::new().spawn_scoped(threads, || self.rehash_inputs());
                workspace.prepare_source(log, archives)
            })?;
        }
        self.run_steps(workspace, log, slots, |step| {
            if step.phase == Phase::Build {
                skipping = false;
            }
            if let Some(unfinished) = unfinished {
                unfinished.enter(step.phase)?;
            }
            Ok(!skipping)
        })?;
        interception::keep_list_of_results(workspace, &log.trace)?;
        let output = self.finish(workspace, log)?;
        log.phase(Phase::Store)?;
        let id = self.store.publish(&output)?;
        let time = text::duration(log.elapsed());
        event::status(format!("built {package} in {time}"));
        Ok(id)
    }

    /// Runs those of the package's steps for which `admit` returns true.
    pub fn run_steps(
        &self,
        workspace: &Workspace,
        log: &mut Log,
        slots: &Slots,
        mut admit: impl FnMut(&Step) -> Result<bool>,
    ) -> Result<()> {
        let package = self.package();
        let layout = &workspace.setup.layout;
        log.phase(Phase::SetUp)?;
        self.rehash_inputs()?;
        let mut sandbox = workspace.build_sandbox(slots.count)?;
        preload::add(workspace, &mut sandbox, log)?;
        let shares_jobs = systems::shares_jobs(self.setup, package);
        if shares_jobs {
            let path = sandbox.share(&slots.server.path, &layout.jobserver);
            let flags = format!("-j{} --jobserver-auth=fifo:{path}", slots.server.jobs);
            sandbox.set_variable("MAKEFLAGS", flags);
            sandbox.set_variable(variable::JOBSERVER, path);
        }
        if self.intercepts_clang() {
            interception::set_up(workspace, &mut sandbox, slots, &mut log.trace)?;
        }
        for probe in &package.probes {
            let step = Step::shell(Phase::Probe, layout.render(&probe.run, package));
            if admit(&step)? {
                log.run(&sandbox, &layout.project(package), &step)
                    .or_diagnose(|| diagnostic!("a probe failed").hint(&probe.remedy))?;
            }
        }
        let jobs = (!shares_jobs).then_some(slots.count);
        let steps = systems::steps(&workspace.setup, package, jobs);
        let project = layout.project(package);
        let mut following = None;
        for (index, step) in steps.iter().enumerate() {
            let prepared = following.take();
            if admit(step)? {
                let next = steps.get(index + 1);
                following = log.run_in_series(&sandbox, &project, step, prepared, next)?;
                if step.phase == Phase::Configure {
                    flags::report_untaken(workspace, &log.path)?;
                }
            }
        }
        interception::report(workspace, log)
    }

    /// Fails if a dependency's files have been edited, since the build's key would not show that.
    /// Each output is hashed once in a run.
    fn rehash_inputs(&self) -> Result<()> {
        let mut rehashed = self
            .setup
            .rehashed
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        for id in self
            .plan
            .present_in_build(self.id)
            .into_iter()
            .filter_map(|id| self.outputs[id])
        {
            if !rehashed.contains(&id) {
                self.store
                    .ensure_unedited(&self.store.output(id)?, &mut Digests::default())?;
                rehashed.insert(id);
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
        let inputs = self.outputs_of(&self.plan.present_in_build(self.id))?;
        for (_, input) in &inputs {
            // An environment's hard link lets a file be edited while the build reads it.
            self.store.ensure_unedited(input, &mut Digests::quick())?;
        }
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
        let package = self.package();
        let layout = &workspace.setup.layout;
        log.phase(Phase::Check)?;
        self.with_libraries(&self.setup.layout, &output.tree, |libraries| {
            check::files(package, output, libraries)
        })?;
        if package.checks.commands.is_empty() {
            return Ok(());
        }
        let sandbox = workspace.check_sandbox(output)?;
        for command in &package.checks.commands {
            let step = Step::shell(Phase::Check, layout.render(command, package));
            log.run(&sandbox, &layout.prefix, &step)?;
        }
        Ok(())
    }

    fn with_libraries(
        &self,
        layout: &Layout,
        own: &Path,
        work: impl FnOnce(&Libraries) -> Result<()>,
    ) -> Result<()> {
        let loaded = self.plan.loaded_by(self.id);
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
            host_toolchain: matches!(self.setup.toolchain, Toolchain::Host(_)),
        })
    }
}
