//! `audit --for`: what each of a consumer's files loads, and whether the audited library fits them.

use super::{
    arrangement::{Arrangement, Replacement, arrange},
    closure::{Ahead, Closure, User},
    consumer::{Prediction, Question, predict},
    finding::{Finding, Topic},
    mixing::RocmLibraries,
    needs::Consumer,
    object::{Object, family, open},
    rebuild::{self, Cause},
};
use crate::{
    config::profile::Profiles,
    diagnostic::{Hint, rocbuild},
    host::{Machine, loader::Search},
    recipe::Catalog,
};
use anyhow::{Context, Result, ensure};
use std::{path::Path, rc::Rc};

pub struct ConsumerAudit<'a> {
    pub machine: &'a Machine,
    pub catalog: &'a Catalog,
    pub profiles: &'a Profiles,
    /// The environment that the audited library is in, if it is in one.
    pub prefix: Option<&'a Path>,
    pub search: &'a Search<'a>,
    pub rocm: &'a RocmLibraries,
}

impl ConsumerAudit<'_> {
    /// For each of the consumer's files that leads to the root of `own`, what that file loads.
    pub fn run(
        &self,
        own: &Closure,
        path: &Path,
        findings: &mut Vec<Finding>,
    ) -> Result<Vec<(Prediction, Closure)>> {
        let library = &own.root;
        let (consumer, users) = self.read_consumer(path, library)?;
        let outside = self.machine.without_own_environments();
        let arrangement = arrange(&consumer, &[self.replacement(library.clone())], &outside)?;
        let question = Question {
            own,
            arrangement: &arrangement,
            commands: self.commands(library, path, &users, &arrangement),
            rebuild: self.rebuild(path, &arrangement),
            search: self.search,
            rocm: self.rocm,
        };
        // Each prediction names the symbols that its own file misses.
        if let Some(misfit) = arrangement.misfit.as_ref()
            && misfit.cause != Cause::LibraryTooOld
        {
            let mut problem = Finding::problem(Topic::Mixed, misfit.detail.clone());
            problem.remedies.extend(question.rebuild.clone());
            findings.push(problem);
        }
        let mut outcomes = Vec::new();
        for user in &users {
            let ahead = self.loaded_by_wheel(&consumer, user, &library.family())?;
            let theirs = Closure::of_user(user, &ahead, self.search);
            outcomes.push((predict(&question, user, &theirs, findings)?, theirs));
        }
        Ok(outcomes)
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
    fn loaded_by_wheel(&self, consumer: &Consumer, user: &User, library: &str) -> Result<Ahead> {
        let mut preloads = self.search.preload.split([' ', ':']);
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
        if let Some(package) = self.rocm.package_of(&library.family())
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

    fn rebuild(&self, consumer: &Path, arrangement: &Arrangement) -> Option<Hint> {
        let misfit = arrangement.misfit.as_ref()?;
        let mut install = rocbuild("install")
            .argument(self.rocm.package_of(&misfit.library)?)
            .flag("for", consumer.display());
        if let Some(prefix) = self.prefix {
            install = install.flag("prefix", prefix.display());
        }
        Some(rebuild::hint(
            install,
            misfit.cause,
            &misfit.runtime,
            self.catalog,
            self.profiles,
        ))
    }
}
