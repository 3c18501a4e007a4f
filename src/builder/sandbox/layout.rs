//! The paths that a build sees.

use crate::{
    plan::Package,
    recipe::{Template, template::Part},
    toolchain::ToolchainKind,
};
use std::path::{Path, PathBuf};

#[derive(Clone)]
pub struct Layout {
    /// The folder that holds all the paths below, except the host's toolchain.
    /// No output may depend on anything in it.
    pub top: PathBuf,
    pub prefix: PathBuf,
    pub toolchain: PathBuf,
    pub source: PathBuf,
    pub build: PathBuf,
    pub destination: PathBuf,
    pub jobserver: PathBuf,
}

impl Layout {
    /// The same paths on every machine, so that outputs are the same too.
    pub fn fixed(toolchain: ToolchainKind) -> Self {
        let top = Path::new("/rocbuild");
        let toolchain = match toolchain {
            ToolchainKind::Pinned => top.join("toolchain"),
            ToolchainKind::Host => "/usr".into(),
        };
        Self::under(top, toolchain)
    }

    pub fn under(top: &Path, toolchain: PathBuf) -> Self {
        Self {
            top: top.to_owned(),
            prefix: top.join("prefix"),
            toolchain,
            source: top.join("source"),
            build: top.join("build"),
            destination: top.join("dest"),
            jobserver: top.join("jobserver"),
        }
    }

    /// Where the package's build files are.
    pub fn project(&self, package: &Package) -> PathBuf {
        package
            .steps
            .subdir
            .as_ref()
            .map_or(self.source.clone(), |subdir| self.source.join(subdir))
    }

    pub fn render(&self, template: &Template, package: &Package) -> String {
        template.render(|part| {
            let path = match part {
                Part::GpuTargets { commas } => {
                    let targets = package.gpu_targets.clone().unwrap_or_default();
                    return targets.joined(if *commas { "," } else { ";" });
                }
                Part::Prefix | Part::Dep(_) => &self.prefix,
                Part::Toolchain => &self.toolchain,
                Part::Source => &self.source,
                Part::Build => &self.build,
                Part::Text(_) | Part::Version(_) | Part::VersionOf { .. } | Part::Option(_) => {
                    unreachable!("bound by the planner")
                }
            };
            path.display().to_string()
        })
    }
}
