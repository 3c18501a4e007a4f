//! The commands that each build system runs.

use super::step::Step;
use crate::builder::steps::phase::Phase;
use crate::builder::{sandbox::layout::Layout, sandbox::setup::SandboxSetup};
use crate::{
    plan::Package,
    recipe::{Template, schema::System},
    toolchain::{Toolchain, host_tool},
};
use std::path::Path;

/// Where Python packages go in the prefix, whatever the interpreter's version.
pub const PYTHON_FOLDER: &str = "lib/python";

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Ninja,
    Make,
}

/// What runs the package's compilers, where that is known.
pub fn tool(site: &SandboxSetup, package: &Package) -> Option<Tool> {
    let is_pinned = matches!(site.toolchain, Toolchain::Pinned(_));
    match package.steps.system {
        System::Cmake if is_pinned || host_tool("ninja").is_some() => Some(Tool::Ninja),
        System::Meson => Some(Tool::Ninja),
        System::Cmake | System::Autotools => Some(Tool::Make),
        System::Python | System::Script | System::Bundle => None,
    }
}

/// Whether the package's build tool takes its jobs from the jobserver.
pub fn shares_jobs(site: &SandboxSetup, package: &Package) -> bool {
    // The pinned Ninja and Make are new enough; the host's may not be.
    matches!(site.toolchain, Toolchain::Pinned(_)) && tool(site, package).is_some()
}

/// The steps in order. `jobs` is absent when the jobserver hands them out.
pub fn steps(site: &SandboxSetup, package: &Package, jobs: Option<usize>) -> Vec<Step> {
    let (layout, own) = (&site.layout, &package.steps);
    let scripts = |phase, scripts: &[Template]| {
        scripts
            .iter()
            .map(|script| Step::shell(phase, layout.render(script, package)))
            .collect::<Vec<_>>()
    };
    let setup = Commands {
        layout,
        project: text(&layout.project(package)),
        build: text(&layout.build),
        prefix: text(&layout.prefix),
        flags: own
            .flags
            .iter()
            .map(|flag| layout.render(flag, package))
            .collect(),
        jobs: jobs.map(|jobs| format!("-j{jobs}")).into_iter().collect(),
        sees_host: site.bwrap.is_none() && site.pinned_folder.is_some(),
    };
    let main = match own.system {
        System::Cmake if tool(site, package) == Some(Tool::Ninja) => {
            setup.cmake(package, "Ninja", "ninja")
        }
        System::Cmake => setup.cmake(package, "Unix Makefiles", "make"),
        System::Autotools => setup.autotools(),
        System::Meson => setup.meson(),
        System::Python => setup.python(),
        System::Script => scripts(Phase::Build, &own.script),
        System::Bundle => Vec::new(),
    };
    scripts(Phase::Prepare, &own.before)
        .into_iter()
        .chain(main)
        .chain(scripts(Phase::Finish, &own.after))
        .collect()
}

fn step(phase: Phase, start: &[&str], rest: &[String]) -> Step {
    Step {
        phase,
        command: start
            .iter()
            .map(|word| word.to_string())
            .chain(rest.iter().cloned())
            .collect(),
    }
}

fn text(path: &Path) -> String {
    path.display().to_string()
}

struct Commands<'a> {
    layout: &'a Layout,
    project: String,
    build: String,
    prefix: String,
    flags: Vec<String>,
    jobs: Vec<String>,
    /// Whether the host's packages are in sight, though the build must not use them.
    sees_host: bool,
}

impl Commands<'_> {
    fn cmake(&self, package: &Package, generator: &str, program: &str) -> Vec<Step> {
        let mut flags = vec![
            "-DCMAKE_BUILD_TYPE=Release".into(),
            format!("-DCMAKE_INSTALL_PREFIX={}", self.prefix),
            "-DCMAKE_INSTALL_LIBDIR=lib".into(),
            "-DFETCHCONTENT_FULLY_DISCONNECTED=ON".into(),
        ];
        if self.sees_host {
            flags.push("-DCMAKE_IGNORE_PREFIX_PATH=/;/usr;/usr/local;/opt;/opt/rocm".into());
        }
        if let Some(targets) = &package.gpu_targets {
            // Releases differ in which name they read, and build every target if theirs is unset.
            flags.extend(
                ["GPU_TARGETS", "AMDGPU_TARGETS"]
                    .map(|name| format!("-D{name}={}", targets.joined(";"))),
            );
        }
        flags.extend(self.flags.iter().cloned());
        let configure = [
            "cmake",
            "--no-warn-unused-cli",
            "-S",
            &self.project,
            "-B",
            &self.build,
            "-G",
            generator,
        ];
        vec![
            step(Phase::Configure, &configure, &flags),
            // Not through `cmake --build`, whose start costs more than a small build.
            step(Phase::Build, &[program, "-C", &self.build], &self.jobs),
            step(Phase::Install, &["cmake", "--install", &self.build], &[]),
        ]
    }

    fn autotools(&self) -> Vec<Step> {
        let (prefix, libdir) = (
            format!("--prefix={}", self.prefix),
            format!("--libdir={}/lib", self.prefix),
        );
        let destination = format!("DESTDIR={}", self.layout.destination.display());
        vec![
            Step::shell(
                Phase::Configure,
                "test -f configure || autoreconf -fi".into(),
            ),
            step(
                Phase::Configure,
                &["./configure", &prefix, &libdir],
                &self.flags,
            ),
            step(Phase::Build, &["make"], &self.jobs),
            step(
                Phase::Install,
                &["make", "-j1", "install", &destination],
                &[],
            ),
            // They name the build's paths, and the linker does without them.
            Step::shell(
                Phase::Install,
                r#"find "$DESTDIR" -name '*.la' -delete"#.into(),
            ),
        ]
    }

    fn meson(&self) -> Vec<Step> {
        let prefix = format!("--prefix={}", self.prefix);
        let setup = [
            "meson",
            "setup",
            &self.build,
            &self.project,
            &prefix,
            "--libdir=lib",
        ];
        let setup = [
            &setup[..],
            &["--buildtype=release", "--wrap-mode=nodownload"],
        ]
        .concat();
        vec![
            step(Phase::Configure, &setup, &self.flags),
            step(Phase::Build, &["ninja", "-C", &self.build], &self.jobs),
            step(
                Phase::Install,
                &["meson", "install", "--no-rebuild", "-C", &self.build],
                &[],
            ),
        ]
    }

    fn python(&self) -> Vec<Step> {
        let target = format!(
            "{}{}/{PYTHON_FOLDER}",
            self.layout.destination.display(),
            self.prefix
        );
        let pip = "python3 -m pip install --no-index --no-deps --no-build-isolation --no-compile --no-cache-dir";
        let pip: Vec<_> = pip.split(' ').chain(["--target", &target, "."]).collect();
        vec![
            step(Phase::Build, &pip, &self.flags),
            // pip's note of the source folder, which will not exist.
            Step::shell(
                Phase::Install,
                r#"find "$DESTDIR" -name direct_url.json -delete"#.into(),
            ),
        ]
    }
}
