//! Predicts whether a library or program will work on this machine, without running it.

pub mod arrangement;
mod closure;
mod consumer;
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

pub use closure::Ahead;
pub use finding::{Finding, Level, Verdict};
pub use needs::Consumer;
pub use object::{family, shared_libraries};

use crate::{
    config::profile::Profiles,
    diagnostic::{Hint, rocbuild},
    gpu::GpuChoice,
    host::{
        Machine,
        loader::{Loader, Search, Via},
    },
    recipe::{Catalog, Version},
};
use anyhow::{Context, Result, ensure};
use arrangement::{Arrangement, Replacement, arrange};
use closure::{Closure, User};
use consumer::{Prediction, Question};
use device::DeviceCode;
use finding::Topic;
use mixing::RocmLibraries;
use object::{Object, open};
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
            let (consumer, users) = self.read_consumer(path, &root)?;
            let arrangement = arrange(&consumer, &[self.replacement(root.clone())], self.machine)?;
            let question = Question {
                own: &alone,
                arrangement: &arrangement,
                commands: self.commands(&root, path, &users, &arrangement, &rocm),
                rebuild: self.rebuild(path, &arrangement, &rocm),
                search: &search,
                rocm: &rocm,
            };
            if let Some(misfit) = arrangement.misfit.as_ref().filter(|it| !it.is_too_old) {
                let problem = Finding::problem(Topic::Mixed, misfit.detail.clone());
                findings.push(
                    question
                        .rebuild
                        .iter()
                        .cloned()
                        .fold(problem, Finding::hint),
                );
            }
            for user in &users {
                let ahead = self.loaded_by_wheel(&consumer, user, &root.family(), &search)?;
                let theirs = Closure::of_user(user, &ahead, &search);
                let prediction = consumer::predict(&question, user, &theirs, &mut findings)?;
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

    /// The consumer, and its files that lead to `library`.
    fn read_consumer(&self, path: &Path, library: &Object) -> Result<(Consumer, Vec<User>)> {
        ensure!(
            library.interpreter.is_none() && library.machine.is_some(),
            diagnostic!("{} is not a shared library", library.path.display()).hint(Hint::run(
                "write {}",
                rocbuild("audit")
                    .argument("LIBRARY")
                    .flag("for", "CONSUMER")
            ))
        );
        let consumer = if path.is_dir() {
            Consumer::read(path, self.machine)?
        } else {
            let file = open(path).with_context(|| format!("cannot audit {}", path.display()))?;
            Consumer::of_file(path, file, self.machine)
        };
        let name = library.family();
        let users = consumer.users_of(&name, self.machine);
        ensure!(
            !users.is_empty(),
            diagnostic!("nothing in {} links to {name}", path.display())
                .hint("name the folder that holds the framework, such as a virtual environment")
        );
        Ok((consumer, users))
    }

    fn replacement(&self, object: Rc<Object>) -> Replacement {
        let mut apis = self.catalog.readable().filter_map(|it| it.api.clone());
        let api = apis.find(|api| api.library == object.family());
        Replacement {
            object,
            symbol_prefixes: api.map(|api| api.symbol_prefixes).unwrap_or_default(),
        }
    }

    /// What a wheel of `pack` loads before this file. The wheel stands aside for a preloaded copy.
    fn loaded_by_wheel(
        &self,
        consumer: &Consumer,
        user: &User,
        library: &str,
        search: &Search,
    ) -> Result<Ahead> {
        let mut preloads = search.preload.split([' ', ':']);
        match user.opening.wheel_library(library)? {
            Some(path) if !preloads.any(|entry| family(entry) == library) => {
                Ok(arrange(consumer, &[self.replacement(open(&path)?)], self.machine)?.ahead)
            }
            _ => Ok(Ahead::default()),
        }
    }

    /// The commands that give the consumer the audited library, if it fits and is an environment's.
    fn commands(
        &self,
        library: &Object,
        consumer: &Path,
        users: &[User],
        arrangement: &Arrangement,
        rocm: &RocmLibraries,
    ) -> Vec<Hint> {
        let Some(prefix) = self.prefix.filter(|_| arrangement.misfit.is_none()) else {
            return Vec::new();
        };
        let run = rocbuild("run")
            .flag("prefix", prefix.display())
            .flag("for", consumer.display());
        let mut hints = vec![Hint::run(
            "start it with {}, then `--` and its command",
            run,
        )];
        if let Some(package) = rocm.package_of(&library.family())
            && users.iter().all(|user| user.opening.site.is_some())
        {
            let pack = rocbuild("pack")
                .flag("prefix", prefix.display())
                .flag("format", "wheel")
                .flag("only", package)
                .flag("out", "dist");
            hints.push(Hint::run("or install the wheel that {} makes", pack));
        }
        hints
    }

    fn rebuild(
        &self,
        consumer: &Path,
        arrangement: &Arrangement,
        rocm: &RocmLibraries,
    ) -> Option<Hint> {
        let misfit = arrangement.misfit.as_ref()?;
        let mut install = rocbuild("install")
            .argument(rocm.package_of(&misfit.library)?)
            .flag("for", consumer.display());
        if let Some(prefix) = self.prefix {
            install = install.flag("prefix", prefix.display());
        }
        let runtime = misfit.runtime.as_ref();
        Some(rebuild::hint(install, runtime, self.catalog, self.profiles))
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
