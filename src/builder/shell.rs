//! A shell in a package's build sandbox.

use super::{Builder, failed, log::Log, systems, workspace::Workspace};
use crate::{event, plan::Plan};
use anyhow::Result;
use std::process::ExitStatus;

impl Builder<'_> {
    /// Runs `command`, or else a shell, where the package's steps would run. Unless `fresh`, that is
    /// among the files of its failed build, if there is one.
    pub fn shell(
        &self,
        plan: &Plan,
        index: usize,
        fresh: bool,
        command: &[String],
    ) -> Result<ExitStatus> {
        self.with_job(plan, index, |job| {
            let (root, package, node) = (job.store.root, job.package(), &plan.nodes[index]);
            let ((failed, visit), scratch) = (failed::visit(root, package)?, root.scratch()?);
            let mut workspace = Workspace::new(job, &failed);
            if !fresh && workspace.is_for(node.key) {
                event::note(format!(
                    "this is the failed build of {package}; --fresh starts anew"
                ));
            } else {
                drop(visit);
                workspace = Workspace::new(job, scratch.path());
                let archives = self.fetcher.package(package)?;
                job.prepare_source(
                    &workspace,
                    &mut Log::unsaved(scratch.path(), package)?,
                    &archives,
                )?;
            }
            let mut sandbox = workspace.build_sandbox(self.jobs)?;
            if command.is_empty() {
                event::status("the build runs these commands:");
                for step in systems::steps(&workspace.site, package, Some(self.jobs)) {
                    event::status(format!("  {step}"));
                }
                let terminal = self
                    .machine
                    .variable("TERM")
                    .map(|name| name.to_string_lossy().into_owned());
                sandbox.set(
                    &terminal
                        .map(|name| ("TERM".to_owned(), name))
                        .into_iter()
                        .collect(),
                );
            }
            Ok(sandbox
                .interactive(&workspace.site.layout.project(package), command)
                .run()?
                .status)
        })
    }
}
