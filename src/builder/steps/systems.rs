//! A package's steps: its build system's commands, between the recipe's own scripts.

use super::{phase::Phase, step::Step};
use crate::{
    build_system::{self, Invocation, Runner, shell_command},
    builder::sandbox::setup::SandboxSetup,
    plan::Package,
    recipe::Template,
    toolchain::Toolchain,
};

/// What runs the package's compilers, where that is known.
pub fn runner(setup: &SandboxSetup, package: &Package) -> Option<Runner> {
    let has_ninja = || match setup.toolchain {
        Toolchain::Pinned(_) => true,
        Toolchain::Host(tools) => tools.tool("ninja").is_some(),
    };
    build_system::describe(package.steps.system).runner(has_ninja)
}

/// Whether the package's build tool takes its jobs from the jobserver.
pub fn shares_jobs(setup: &SandboxSetup, package: &Package) -> bool {
    // The pinned Ninja and Make are new enough; the host's may not be.
    matches!(setup.toolchain, Toolchain::Pinned(_)) && runner(setup, package).is_some()
}

/// The steps in order. `jobs` is absent when the jobserver hands them out.
pub fn steps(setup: &SandboxSetup, package: &Package, jobs: Option<usize>) -> Vec<Step> {
    let layout = &setup.layout;
    let render = |templates: &[Template]| -> Vec<String> {
        templates
            .iter()
            .map(|template| layout.render(template, package))
            .collect()
    };
    let invocation = Invocation {
        project: layout.project(package).display().to_string(),
        build: layout.build.display().to_string(),
        prefix: layout.prefix.display().to_string(),
        destination: layout.destination.display().to_string(),
        runner: runner(setup, package),
        jobs,
        gpu_targets: package
            .gpu_targets
            .as_ref()
            .map(|targets| targets.joined(";")),
        must_ignore_host: setup.bwrap.is_none() && setup.pinned_folder.is_some(),
        names_unused_flags: !package.overrides.flags.is_empty(),
        flags: render(&package.steps.flags),
        scripts: render(&package.steps.script),
    };
    let commands = build_system::describe(package.steps.system).commands(&invocation);

    let tests = render(&package.steps.test);
    let mut steps = Vec::new();
    for script in render(&package.steps.before) {
        steps.push(Step::shell(Phase::Prepare, script));
    }
    for (phase, commands) in [
        (Phase::Configure, commands.configure),
        (Phase::Build, commands.build),
        (
            Phase::Test,
            tests.iter().map(|script| shell_command(script)).collect(),
        ),
        (Phase::Install, commands.install),
    ] {
        for command in commands {
            steps.push(Step { phase, command });
        }
    }
    for script in render(&package.steps.after) {
        steps.push(Step::shell(Phase::Finish, script));
    }
    steps
}
