//! A shell in a package's build sandbox.

use crate::builder::{
    Builder, executor::local::kept_build, record::log::Log, steps::systems, workspace::Workspace,
};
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
        self.with_job(plan, index, |unit| {
            let (root, package, node) = (unit.store.root, unit.package(), &plan.nodes[index]);
            let ((failed, visit), scratch) = (kept_build::visit(root, package)?, root.scratch()?);
            let mut workspace = Workspace::new(unit, &failed);
            if !fresh && workspace.is_for(node.key) {
                event::note(format!(
                    "this is the failed build of {package}; --fresh starts anew"
                ));
            } else {
                drop(visit);
                workspace = Workspace::new(unit, scratch.path());
                let archives = self.fetcher.package(package)?;
                unit.prepare_source(
                    &workspace,
                    &mut Log::unsaved(scratch.path(), package)?,
                    &archives,
                )?;
            }
            let mut sandbox = workspace.build_sandbox(self.jobs)?;
            if command.is_empty() {
                event::status("the build runs these commands:");
                for step in systems::steps(&workspace.setup, package, Some(self.jobs)) {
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
                .interactive(&workspace.setup.layout.project(package), command)
                .run()?
                .status)
        })
    }
}
