//! Whether this machine can build and run ROCm, and what to do where it cannot.

use crate::{
    builder::isolation::Support,
    host::{Machine, gpu, loader, memory, rocm::InstalledRocm},
    plan,
    profile::Profile,
    recipe::{Catalog, Origin},
    root::Root,
    source::debian,
    text::listed,
    toolchain::{Toolchain, host_tool},
};
use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;
use rustix::fs::{Access, access, statvfs};
use serde::Serialize;
use std::path::Path;

/// What the baseline stack takes for one GPU target, with some to spare.
const ENOUGH_MEMORY: u64 = 4 << 30;
const ENOUGH_DISK: u64 = 6 << 30;

pub struct Patient<'a> {
    pub machine: &'a Machine,
    pub root: &'a Root,
    pub catalog: &'a Catalog,
    pub profile: &'a Profile,
    pub toolchain: &'a Toolchain,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Warning,
    /// No build can succeed.
    Problem,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Problem => "problem",
        }
    }
}

#[derive(Serialize)]
pub struct Finding {
    pub subject: &'static str,
    pub level: Level,
    pub detail: String,
    pub remedies: Vec<String>,
}

/// Describes what is well, or fails with what is not and its hints.
type Probe = fn(&Patient) -> Result<String>;

pub fn examine(patient: &Patient) -> Vec<Finding> {
    let may_fall_back = patient.root.least_isolation <= Support::probe(None).isolation;
    let probes: [(_, _, Probe); 9] = [
        ("GPUs", Level::Warning, gpus),
        ("memory", Level::Warning, memory),
        ("root", Level::Problem, root),
        ("disk", Level::Warning, disk),
        (
            "sandbox",
            if may_fall_back {
                Level::Warning
            } else {
                Level::Problem
            },
            sandbox,
        ),
        ("tools", Level::Problem, tools),
        ("sources", Level::Warning, sources),
        ("installed ROCm", Level::Ok, installed_rocm),
        ("host libraries", Level::Warning, opened_libraries),
    ];
    let finding = |(subject, level, probe): (_, _, Probe)| match probe(patient) {
        Ok(detail) => Finding {
            subject,
            level: Level::Ok,
            detail,
            remedies: Vec::new(),
        },
        Err(error) => {
            let text = error
                .chain()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join("\n");
            let detail: Vec<_> = text
                .lines()
                .filter(|line| !line.starts_with("hint: "))
                .collect();
            let remedies = text
                .lines()
                .filter_map(|line| line.strip_prefix("hint: "))
                .map(String::from);
            Finding {
                subject,
                level,
                detail: detail.join(": "),
                remedies: remedies.collect(),
            }
        }
    };
    probes.into_iter().map(finding).collect()
}

fn gpus(patient: &Patient) -> Result<String> {
    let gpus = gpu::detect(patient.machine)?;
    ensure!(
        !gpus.is_empty() || !patient.machine.is_slurm_login_node(),
        "none found, on what looks like a Slurm login node\nhint: name the compute nodes' GPUs with --gpu"
    );
    ensure!(
        !gpus.is_empty(),
        "none found, so builds are for {} unless told otherwise\n\
         hint: name the target with --gpu; if this machine has an AMD GPU, load the amdgpu driver",
        patient.profile.fallback_gpu
    );
    let (_, explanation) = plan::gpu::choose(&gpus)?;
    ensure!(
        access("/dev/kfd", Access::READ_OK | Access::WRITE_OK).is_ok(),
        "{} found, and {explanation}; but this user cannot open /dev/kfd, so only building will work\n\
         hint: join the `render` group, or pass /dev/kfd and /dev/dri to the container",
        gpus.len()
    );
    Ok(format!("{} found, and {explanation}", gpus.len()))
}

fn memory(patient: &Patient) -> Result<String> {
    let limit = memory::limit(patient.machine).context("unknown\nhint: set the jobs with -j")?;
    let (cores, jobs) = (patient.machine.cores(), patient.machine.default_jobs());
    let detail = format!(
        "{}, set by {}; {cores} cores; -j defaults to {jobs}",
        HumanBytes(limit.bytes),
        limit.set_by
    );
    ensure!(
        limit.bytes >= ENOUGH_MEMORY,
        "{detail}\nhint: RCCL needs about 4 GiB; build one GPU target with -j1"
    );
    Ok(detail)
}

fn existing_ancestor(root: &Root) -> &Path {
    root.path()
        .ancestors()
        .find(|path| path.exists())
        .unwrap_or(Path::new("/"))
}

fn root(patient: &Patient) -> Result<String> {
    let (path, folder) = (
        patient.root.path().display(),
        existing_ancestor(patient.root),
    );
    ensure!(
        folder.is_dir() && access(folder, Access::WRITE_OK).is_ok(),
        "{path} cannot be written\nhint: name another folder with --root or ROCBUILD_ROOT"
    );
    Ok(path.to_string())
}

fn disk(patient: &Patient) -> Result<String> {
    let system = statvfs(existing_ancestor(patient.root))?;
    let free = system.f_bavail * system.f_frsize;
    let detail = format!("{} free", HumanBytes(free));
    ensure!(
        free >= ENOUGH_DISK,
        "{detail}\nhint: the toolchain and RCCL take about 6 GiB; run `rocbuild gc`, or move --root"
    );
    Ok(detail)
}

fn sandbox(patient: &Patient) -> Result<String> {
    let pinned = match patient.toolchain {
        Toolchain::Pinned(pinned) => Some(pinned.folder(patient.root)),
        Toolchain::Host => None,
    };
    let bwrap = patient
        .machine
        .program("bwrap")
        .or(pinned.map(|folder| folder.join("bin/bwrap")));
    if bwrap.as_ref().is_some_and(|path| !path.exists()) {
        return Ok("not tried: bubblewrap will come with the toolchain".into());
    }
    let Support {
        isolation,
        obstacle,
    } = Support::probe(bwrap.as_deref());
    obstacle
        .map_or(Ok(()), Err)
        .with_context(|| format!("isolation is only `{isolation}`"))?;
    Ok("bubblewrap can make namespaces".into())
}

fn tools(patient: &Patient) -> Result<String> {
    let Toolchain::Pinned(pinned) = patient.toolchain else {
        let mut missing: Vec<_> = ["cc", "c++", "cmake"]
            .into_iter()
            .filter(|tool| host_tool(tool).is_none())
            .collect();
        missing.extend(
            host_tool("ninja")
                .or(host_tool("make"))
                .is_none()
                .then_some("ninja"),
        );
        ensure!(
            missing.is_empty(),
            "/usr lacks {}\nhint: install them, or use `--toolchain pinned`",
            listed(missing)
        );
        return Ok("the host's compiler, CMake and build tool are there".into());
    };
    let state = match patient.machine.program("micromamba") {
        _ if pinned.folder(patient.root).exists() => "installed".into(),
        Some(path) => format!("to be installed by {}", path.display()),
        None => "to be installed, after fetching micromamba".into(),
    };
    Ok(format!("pinned toolchain ({}), {state}", pinned.summary))
}

fn sources(patient: &Patient) -> Result<String> {
    ensure!(
        patient.origin == Origin::Upstream || debian::archive_url(patient.machine).is_some(),
        "from Debian, but apt is not set up for Debian\nhint: use `--sources upstream`, or a `--mirror`"
    );
    Ok(format!("from {}", patient.origin.name()))
}

fn installed_rocm(patient: &Patient) -> Result<String> {
    Ok(
        match InstalledRocm::find(patient.machine, patient.catalog) {
            Ok(rocm) => {
                format!(
                    "{} in {}; builds see it only with --rocm",
                    rocm.version,
                    rocm.path.display()
                )
            }
            Err(_) => "none, and none is needed".into(),
        },
    )
}

/// Recipes name the host's libraries that their packages open by name at run time.
fn opened_libraries(patient: &Patient) -> Result<String> {
    let (mut found, mut missing) = (Vec::new(), Vec::new());
    for name in patient.catalog.names() {
        for library in &patient.catalog.get(name)?.check.opens {
            match library
                .names
                .iter()
                .find_map(|soname| loader::find(patient.machine, soname))
            {
                Some(path) => found.push(format!("{name} will find {}", path.display())),
                None => missing.push(format!(
                    "{name} will not find {}\nhint: {}",
                    library.names.join(" or "),
                    library.remedy
                )),
            }
        }
    }
    ensure!(missing.is_empty(), missing.join("\n"));
    Ok(listed(found))
}
