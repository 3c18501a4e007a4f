//! Whether a library or program will work on this machine, told without running it.

mod closure;
mod consumer;
mod device;
mod linking;
mod mixing;
mod object;
mod side_files;
mod symbols;

use crate::{
    elf::{self, offload},
    files,
    gpu::GpuChoice,
    host::{Machine, loader::Loader},
    recipe::{Catalog, Version},
};
use anyhow::{Context, Result, ensure};
use closure::{Closure, Search, Via};
use consumer::Prediction;
use device::DeviceCode;
use mixing::RocmLibraries;
use object::Object;
use serde::Serialize;
use std::path::{Path, PathBuf};

#[derive(Serialize)]
pub struct Report {
    pub file: PathBuf,
    #[serde(flatten)]
    pub device: DeviceCode,
    /// The oldest glibc that the file itself loads on.
    pub glibc: Option<Version>,
    /// The same for it and its libraries, other than the host's own.
    pub glibc_with_libraries: Option<Version>,
    pub libraries: Vec<Library>,
    pub consumer: Option<Prediction>,
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Library {
    pub name: String,
    pub path: Option<PathBuf>,
    pub via: Option<Via>,
    /// The ROCm release that it belongs to, if that can be told.
    pub rocm: Option<Version>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Problem,
    Warning,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub level: Level,
    /// A fixed word for scripts to match.
    pub kind: &'static str,
    pub detail: String,
    pub remedies: Vec<String>,
}

impl Finding {
    fn problem(kind: &'static str, detail: String) -> Self {
        Self {
            level: Level::Problem,
            kind,
            detail,
            remedies: Vec::new(),
        }
    }

    fn warning(kind: &'static str, detail: String) -> Self {
        Self {
            level: Level::Warning,
            ..Self::problem(kind, detail)
        }
    }

    fn hint(mut self, remedy: impl Into<String>) -> Self {
        self.remedies.push(remedy.into());
        self
    }
}

pub struct Auditor<'a> {
    pub machine: &'a Machine,
    pub catalog: &'a Catalog,
    pub gpu: &'a GpuChoice,
}

impl Auditor<'_> {
    pub fn audit(&self, file: &Path, consumer: Option<&Path>) -> Result<Report> {
        let failed = |path: &Path| format!("cannot audit {}", path.display());
        let (loader, mut findings) = (Loader::of_host(), Vec::new());
        let (search, rocm) = (
            Search::new(self.machine, &loader),
            RocmLibraries::new(self.catalog),
        );

        let root = open(file).with_context(|| failed(file))?;
        let device = device::examine(&root.path, self.machine, self.gpu, &mut findings)
            .with_context(|| failed(file))?;
        let own = Closure::of(root.clone(), &search);
        let replaced = consumer.map(|_| root.family());
        let mut check = |closure: &Closure| {
            findings.extend(linking::faults(closure, &loader));
            findings.extend(rocm.mixed(closure, replaced.as_deref()));
        };

        let mut prediction = None;
        let mut theirs = None;
        if let Some(path) = consumer {
            let closure = Closure::of(open(path).with_context(|| failed(path))?, &search);
            prediction = Some(consumer::predict(&own, &closure, &search, &rocm)?);
            check(&closure);
            // Under its consumer, a library may find what it would not find alone.
            theirs = Some(closure).filter(|closure| closure.holds(&root));
        }
        if theirs.is_none() {
            check(&own);
        }
        let (consumer, more) = prediction.unzip();
        findings.extend(more.into_iter().flatten());
        findings.sort();
        findings.dedup();

        let closure = theirs.as_ref().unwrap_or(&own);
        let brought = closure
            .members
            .iter()
            .filter(|member| !member.via.is_hosts());
        Ok(Report {
            device,
            glibc: linking::glibc(&root),
            glibc_with_libraries: brought
                .filter_map(|member| linking::glibc(&member.object))
                .max(),
            libraries: libraries(closure, &rocm),
            file: root.path.clone(),
            consumer,
            findings,
        })
    }
}

/// A file that the user named.
fn open(path: &Path) -> Result<std::rc::Rc<Object>> {
    ensure!(
        fs_err::metadata(path)?.is_file(),
        "it is not a file\nhint: name a library or a program"
    );
    let data = files::map(path)?;
    ensure!(
        elf::machine(&data).is_some() || offload::is_container(&data),
        "it is not a 64-bit program or library for a CPU, nor an offload bundle\n\
         hint: for a script or a linker script, name the file that it leads to"
    );
    Object::read(path, &data)
}

fn libraries(closure: &Closure, rocm: &RocmLibraries) -> Vec<Library> {
    let found = closure
        .members
        .iter()
        .filter(|member| member.via != Via::Named);
    let found = found.map(|member| Library {
        name: member.names[0].clone(),
        path: Some(member.object.path.clone()),
        via: Some(member.via),
        rocm: rocm.release(&member.object),
    });
    let names = closure.failures.iter().map(|failure| failure.name.clone());
    let names = std::collections::BTreeSet::from_iter(names).into_iter();
    found
        .chain(names.map(|name| Library {
            name,
            path: None,
            via: None,
            rocm: None,
        }))
        .collect()
}
