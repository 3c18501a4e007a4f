//! Predicts whether a library or program will work on this machine, without running it.

mod activation;
pub mod arrangement;
mod closure;
mod consumer;
mod consumer_audit;
mod device;
mod finding;
mod fit;
pub mod frameworks;
mod linking;
mod mixing;
mod needs;
mod object;
mod opening;
pub mod rebuild;
mod remedies;
mod side_files;
mod symbols;
mod undefined;

pub use activation::framework_warnings;
pub use closure::Ahead;
pub use finding::{Finding, Level, Verdict};
pub use needs::Consumer;
pub use object::{family, shared_libraries};

use crate::{
    config::profile::Profiles,
    gpu::GpuChoice,
    host::{
        Machine,
        loader::{Loader, Search, Via},
    },
    recipe::{Catalog, Version},
};
use anyhow::{Context, Result};
use closure::Closure;
use consumer::Prediction;
use consumer_audit::ConsumerAudit;
use device::DeviceCode;
use mixing::RocmLibraries;
use object::open;
use serde::Serialize;
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    rc::Rc,
};

#[derive(Serialize)]
pub struct Audit {
    pub file: PathBuf,
    #[serde(flatten)]
    pub device: DeviceCode,
    /// The oldest glibc that the file itself loads on.
    pub glibc: Option<Version>,
    /// The oldest glibc for the file and its libraries, leaving out the host's own libraries.
    pub glibc_with_libraries: Option<Version>,
    pub libraries: Vec<Library>,
    /// The first of `consumers`.
    pub consumer: Option<Prediction>,
    /// One prediction if the consumer is a file. If the consumer is a folder, one for each file in
    /// it that links to the library.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub consumers: Vec<Prediction>,
    pub findings: Vec<Finding>,
    pub verdict: Verdict,
}

#[derive(Serialize)]
pub struct Library {
    pub name: String,
    pub path: Option<PathBuf>,
    pub via: Option<Via>,
    /// The ROCm release that the library belongs to, if that is known.
    pub rocm: Option<Version>,
}

pub struct Auditor<'a> {
    pub machine: &'a Machine,
    pub catalog: &'a Catalog,
    pub gpu: &'a GpuChoice,
    pub profiles: &'a Profiles,
    /// The environment that the audited file is in, if it is in one.
    pub prefix: Option<&'a Path>,
}

impl Auditor<'_> {
    pub fn audit(&self, file: &Path, consumer: Option<&Path>) -> Result<Audit> {
        let failed = |path: &Path| format!("cannot audit {}", path.display());
        let search = Search::new(self.machine, Loader::of_host());
        let rocm = RocmLibraries::new(self.catalog);
        let mut findings = Vec::new();

        let root = open(file).with_context(|| failed(file))?;
        let gpus = device::gpus(self.machine, self.gpu)?;
        let device = device::examine(&root.path, self.machine, &gpus, &mut findings)
            .with_context(|| failed(file))?;
        let replaced = consumer.map(|_| root.family());
        let faults = |closure: &Closure| {
            let mut faults = linking::faults(closure, search.loader);
            faults.extend(rocm.mixed(closure, replaced.as_deref()));
            faults
        };

        let mut consumers = Vec::new();
        let mut under_consumer = None;
        let mut beside = Vec::new();
        let alone = Closure::of(root.clone(), &search);
        if let Some(path) = consumer {
            let audit = ConsumerAudit {
                machine: self.machine,
                catalog: self.catalog,
                profiles: self.profiles,
                prefix: self.prefix,
                search: &search,
                rocm: &rocm,
            };
            for (prediction, theirs) in audit.run(&alone, path, &mut findings)? {
                findings.extend(faults(&theirs));
                let others = theirs
                    .members
                    .iter()
                    .filter(|it| it.object.family() != root.family());
                beside.extend(others.map(|member| member.object.clone()));
                if theirs.holds(&root) || prediction.is_audited {
                    // Loaded by its consumer, a library may find dependencies that it would not
                    // find alone.
                    under_consumer = Some(theirs);
                }
                consumers.push(prediction);
            }
        }
        let providers: Vec<_> = alone
            .objects()
            .chain(beside.iter().map(Rc::as_ref))
            .collect();
        findings.extend(undefined::symbols(&alone, &providers)?);
        let closure = under_consumer.unwrap_or(alone);
        findings.extend(faults(&closure));
        for object in closure
            .objects()
            .filter(|object| object.identity != root.identity)
        {
            findings.extend(device::of_library(&object.path, self.machine, &gpus));
        }
        findings.sort();
        findings.dedup();

        let brought = closure
            .members
            .iter()
            .filter(|member| !member.via.is_from_host());
        Ok(Audit {
            verdict: Verdict::of(&findings),
            device,
            glibc: linking::glibc(&root),
            glibc_with_libraries: brought
                .filter_map(|member| linking::glibc(&member.object))
                .max(),
            libraries: libraries(&closure, &rocm),
            file: root.path.clone(),
            consumer: consumers.first().cloned(),
            consumers,
            findings,
        })
    }
}

fn libraries(closure: &Closure, rocm: &RocmLibraries) -> Vec<Library> {
    let mut libraries = Vec::new();
    for member in &closure.members {
        if member.via != Via::Named {
            libraries.push(Library {
                name: member.names[0].clone(),
                path: Some(member.object.path.clone()),
                via: Some(member.via),
                rocm: rocm.release(&member.object),
            });
        }
    }
    let missing: BTreeSet<_> = closure
        .failures
        .iter()
        .map(|failure| &failure.name)
        .collect();
    for name in missing {
        libraries.push(Library {
            name: name.clone(),
            path: None,
            via: None,
            rocm: None,
        });
    }
    libraries
}
