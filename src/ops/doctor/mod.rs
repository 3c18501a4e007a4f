//! Whether this machine can build and run ROCm, and what to do where it cannot.

mod finding;
mod libraries;
mod network;

pub use finding::{Finding, Level};

use super::{faulty, inputs::Inputs};
use crate::{
    builder::isolation::Support,
    diagnostic::{Diagnose, Diagnostic, Hint, Kind, rocbuild},
    host::{gpu, loader, memory, rocm::InstalledRocm},
    plan,
    recipe::Origin,
    root::Root,
    text::listed,
    toolchain::{Toolchain, host::HostTools},
};
use anyhow::{Result, bail, ensure};
use indicatif::HumanBytes;
use rustix::fs::{Access, StatVfsMountFlags, access, statvfs};
use serde::Serialize;
use std::path::Path;

/// What the baseline stack takes for one GPU target, with some to spare.
const ENOUGH_MEMORY: u64 = 4 << 30;
const ENOUGH_DISK: u64 = 6 << 30;

#[derive(Serialize)]
pub struct Report {
    pub findings: Vec<Finding>,
}

impl Report {
    pub fn failure(&self) -> Option<Diagnostic> {
        if self
            .findings
            .iter()
            .all(|finding| finding.level != Level::Problem)
        {
            return None;
        }
        Some(diagnostic!("this machine cannot build as it is").kind(Kind::CheckFailed))
    }
}

/// `prefix` is the environment whose libraries count.
pub fn run(inputs: &Inputs, prefix: Option<&Path>) -> Result<Report> {
    let root = inputs.state.root()?;
    inputs.state.catalog()?;
    let may_do_without_namespaces = root.least_isolation <= Support::probe(None).isolation;
    let sandbox_level = if may_do_without_namespaces {
        Level::Warning
    } else {
        Level::Problem
    };
    let mut findings = vec![
        Finding::new("GPUs", Level::Warning, gpus(inputs)),
        Finding::new("memory", Level::Warning, memory(inputs)),
        Finding::new("root", Level::Problem, writable_root(root)),
        Finding::new("disk", Level::Warning, disk(root)),
        Finding::new("sandbox", sandbox_level, sandbox(inputs)),
        Finding::new("tools", Level::Problem, tools(inputs)),
        Finding::new("sources", Level::Warning, sources(inputs)),
        Finding::new("installed ROCm", Level::Ok, installed_rocm(inputs)),
        Finding::new("host libraries", Level::Warning, opened_libraries(inputs)),
    ];
    // The usual environment need not exist, but one that was named must.
    let opened = match faulty::open_environment(inputs.state, prefix) {
        Err(_) if prefix.is_none() => None,
        opened => Some(opened?),
    };
    if let Some((environment, _)) = &opened {
        let check = libraries::check(inputs.state, environment);
        findings.push(Finding::new("libraries", Level::Warning, check));
    }
    findings.extend(network::findings(inputs, opened.as_ref())?);
    Ok(Report { findings })
}

fn gpus(inputs: &Inputs) -> Result<String> {
    let gpu::Detection { gpus, unidentified } = gpu::detect(&inputs.state.machine)?;
    ensure!(
        unidentified.is_empty(),
        Diagnostic::new(unidentified.join("; ")).hint("name the target with --gpu")
    );
    if gpus.is_empty() && inputs.state.machine.is_slurm_login_node() {
        bail!(
            diagnostic!("none found, on what looks like a Slurm login node")
                .hint("name the compute nodes' GPUs with --gpu")
        );
    }
    if gpus.is_empty() {
        let fallback = &inputs.config.profile.fallback_gpu;
        bail!(
            diagnostic!("none found, so builds are for {fallback} unless told otherwise").hint(
                "name the target with --gpu; if this machine has an AMD GPU, load the amdgpu driver"
            )
        );
    }
    let found = format!(
        "{} found, and {}",
        gpus.len(),
        plan::gpu::choose(&gpus)?.explanation
    );
    ensure!(
        access("/dev/kfd", Access::READ_OK | Access::WRITE_OK).is_ok(),
        diagnostic!("{found}; but this user cannot open /dev/kfd, so only building will work")
            .hint("join the `render` group, or pass /dev/kfd and /dev/dri to the container")
    );
    Ok(found)
}

fn memory(inputs: &Inputs) -> Result<String> {
    let machine = &inputs.state.machine;
    let limit = memory::limit(machine)
        .or_diagnose(|| diagnostic!("unknown").hint("set the jobs with -j"))?;
    let detail = format!(
        "{}, set by {}; {} cores; -j defaults to {}",
        HumanBytes(limit.bytes),
        limit.set_by,
        machine.cores(),
        machine.default_jobs()
    );
    ensure!(
        limit.bytes >= ENOUGH_MEMORY,
        Diagnostic::new(detail).hint("RCCL needs about 4 GiB; build one GPU target with -j1")
    );
    Ok(detail)
}

/// The root's folder, or the one that it will be made in.
fn existing_ancestor(root: &Root) -> &Path {
    root.path()
        .ancestors()
        .find(|path| path.exists())
        .unwrap_or(Path::new("/"))
}

fn writable_root(root: &Root) -> Result<String> {
    let path = root.path().display();
    let folder = existing_ancestor(root);
    ensure!(
        folder.is_dir() && access(folder, Access::WRITE_OK).is_ok(),
        diagnostic!("{path} cannot be written")
            .hint("name another folder with --root or ROCBUILD_ROOT")
    );
    ensure!(
        !statvfs(folder)?.f_flag.contains(StatVfsMountFlags::NOEXEC),
        diagnostic!("{path} is on a file system that is mounted noexec, so no build can run there")
            .hint("name another folder with --root or ROCBUILD_ROOT")
    );
    Ok(path.to_string())
}

fn disk(root: &Root) -> Result<String> {
    let system = statvfs(existing_ancestor(root))?;
    let free = system.f_bavail * system.f_frsize;
    let detail = format!("{} free", HumanBytes(free));
    ensure!(
        free >= ENOUGH_DISK,
        Diagnostic::new(detail).hint(Hint::run(
            "the toolchain and RCCL take about 6 GiB; run {}, or move --root",
            rocbuild("gc")
        ))
    );
    Ok(detail)
}

fn sandbox(inputs: &Inputs) -> Result<String> {
    let mut bwrap = inputs.state.machine.program("bwrap");
    if bwrap.is_none()
        && let Toolchain::Pinned(pinned) = &inputs.toolchain
    {
        let of_toolchain = pinned.folder(inputs.state.root()?).join("bin/bwrap");
        if !of_toolchain.exists() {
            return Ok("not tried: bubblewrap will come with the toolchain".into());
        }
        bwrap = Some(of_toolchain);
    }
    let Support {
        isolation,
        obstacle,
    } = Support::probe(bwrap.as_deref());
    match obstacle {
        Some(obstacle) => Err(obstacle.context(format!("isolation is only `{isolation}`"))),
        None => Ok("bubblewrap can make namespaces".into()),
    }
}

fn tools(inputs: &Inputs) -> Result<String> {
    let pinned = match &inputs.toolchain {
        Toolchain::Pinned(pinned) => pinned,
        Toolchain::Host(tools) => return host_tools(tools),
    };
    let state = if pinned.folder(inputs.state.root()?).exists() {
        "installed".into()
    } else if let Some(micromamba) = inputs.state.machine.program("micromamba") {
        format!("to be installed by {}", micromamba.display())
    } else {
        "to be installed, after fetching micromamba".into()
    };
    Ok(format!("pinned toolchain ({}), {state}", pinned.summary))
}

fn host_tools(tools: &HostTools) -> Result<String> {
    let mut missing = vec!["cc", "c++", "cmake"];
    missing.retain(|tool| tools.tool(tool).is_none());
    if tools.tool("ninja").is_none() && tools.tool("make").is_none() {
        missing.push("ninja");
    }
    ensure!(
        missing.is_empty(),
        diagnostic!("/usr lacks {}", listed(missing))
            .hint("install them, load CMake as a module, or use `--toolchain pinned`")
    );
    Ok("the host's compiler, CMake and build tool are there".into())
}

fn sources(inputs: &Inputs) -> Result<String> {
    Ok(match inputs.origin() {
        Origin::Debian if inputs.state.fetcher()?.debian.apt.is_set_up() => {
            "from Debian, through apt"
        }
        Origin::Debian => "from Debian, over HTTPS",
        Origin::Upstream => "from upstream; `--sources debian` gives the files that were tested",
    }
    .into())
}

fn installed_rocm(inputs: &Inputs) -> Result<String> {
    let Ok(rocm) = InstalledRocm::find(&inputs.state.machine, inputs.state.catalog()?) else {
        return Ok("none, and none is needed".into());
    };
    Ok(format!(
        "{} in {}; builds see it only with --rocm",
        rocm.version,
        rocm.path.display()
    ))
}

/// Recipes name the host's libraries that their packages open by name at run time.
fn opened_libraries(inputs: &Inputs) -> Result<String> {
    let catalog = inputs.state.catalog()?;
    let mut found = Vec::new();
    let mut missing = Vec::new();
    let mut hints = Vec::new();
    for name in catalog.names() {
        for library in &catalog.get(name)?.check.opens {
            match library
                .names
                .iter()
                .find_map(|soname| loader::find(&inputs.state.machine, soname))
            {
                Some(path) => found.push(format!("{name} will find {}", path.display())),
                None => {
                    missing.push(format!(
                        "{name} will not find {}",
                        library.names.join(" or ")
                    ));
                    hints.push(Hint::from(&library.remedy));
                }
            }
        }
    }
    if !missing.is_empty() {
        let message = Diagnostic::new(missing.join("; "));
        bail!(Diagnostic { hints, ..message });
    }
    Ok(listed(found))
}
