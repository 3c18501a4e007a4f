//! A shell in a package's build sandbox.

use crate::{
    builder::{
        Builder, executor::local::kept_build, reporting::log::Log, steps::systems,
        workspace::Workspace,
    },
    diagnostic::event,
    plan::{NodeId, Plan},
};
use anyhow::Result;
use std::process::ExitStatus;

impl Builder<'_> {
    /// Runs `command`, or else a shell, where the package's steps would run. Unless `fresh`, that is
    /// among the files of its failed build, if there is one.
    pub fn shell(
        &self,
        plan: &Plan,
        id: NodeId,
        fresh: bool,
        command: &[String],
    ) -> Result<ExitStatus> {
        self.with_unit(plan, id, |unit| {
            let package = unit.package();
            let (failed, visit) = kept_build::visit(unit.store.root, package)?;
            let scratch = unit.store.root.scratch()?;
            let mut workspace = Workspace::new(unit, &failed);
            if !fresh && workspace.is_for(unit.key()) {
                event::note(format!(
                    "this is the failed build of {package}; --fresh starts anew"
                ));
            } else {
                drop(visit);
                workspace = Workspace::new(unit, scratch.path());
                let archives = self.fetcher.package(package)?;
                workspace.prepare_source(&mut Log::unsaved(scratch.path(), package)?, &archives)?;
            }
            let mut sandbox = workspace.build_sandbox(self.jobs)?;
            if command.is_empty() {
                event::status("the build runs these commands:");
                for step in systems::steps(&workspace.setup, package, Some(self.jobs)) {
                    event::status(format!("  {step}"));
                }
                if let Some(terminal) = self.machine.variable("TERM") {
                    sandbox.set_variable("TERM", terminal.to_string_lossy());
                }
            }
            Ok(sandbox
                .interactive(&workspace.setup.layout.project(package), command)
                .run()?
                .status)
        })
    }
}
