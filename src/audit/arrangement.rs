//! The rule for giving a consumer our libraries: its process has those libraries and one HIP
//! runtime, which is the consumer's own if it has one.
//!
//! The consumer's runtime is loaded first, so that our libraries bind to it by soname. Our libraries
//! come next. Then each name and path by which the consumer would open its own copy of them gets an
//! [alias](crate::elf::alias), so that its copy is never loaded. If our libraries cannot run like
//! that, the result is a `Misfit`.
//!
//! `run --for` carries an `Arrangement` out with LD_PRELOAD, and `audit --for` judges by it. A wheel
//! meets its framework only after it is installed, so `pack/hook/loading.py` takes the same steps
//! there, from the same `frameworks.toml`. `tests/cli/frameworks.rs` holds all three to one verdict.

use super::{
    closure::{Ahead, Alias, Closure, Member, User},
    finding::{Finding, Level},
    frameworks::Frameworks,
    linking,
    needs::Consumer,
    object::{Object, family, open},
    opening::copies,
    rebuild::{Cause, Runtime},
    symbols::symbols_of,
    undefined,
};
use crate::{
    files,
    host::{
        Machine,
        loader::{Loader, Search, Via},
    },
    text::listed,
};
use anyhow::Result;
use std::{
    path::{Path, PathBuf},
    rc::Rc,
};

/// One of our libraries, which is to take the place of the consumer's.
pub struct Replacement {
    pub(super) object: Rc<Object>,
    pub(super) symbol_prefixes: Vec<String>,
}

impl Replacement {
    pub fn open(path: &Path, symbol_prefixes: &[String]) -> Result<Self> {
        Ok(Self {
            object: open(path)?,
            symbol_prefixes: symbol_prefixes.to_vec(),
        })
    }

    pub fn family(&self) -> String {
        self.object.family()
    }
}

pub struct Arrangement {
    pub ahead: Ahead,
    /// The consumer's own HIP.
    pub runtime: Option<PathBuf>,
    pub misfit: Option<Misfit>,
}

/// Why a library of ours cannot serve the consumer.
pub struct Misfit {
    pub library: String,
    pub detail: String,
    pub cause: Cause,
    /// What to build the library on.
    pub runtime: Runtime,
}

/// The consumer as it loads with none of our libraries.
struct Alone<'a> {
    consumer: &'a Consumer,
    search: Search<'a>,
    users: Vec<(User, Closure)>,
    runtime: Option<Rc<Object>>,
}

/// The runtime that the consumer finds with the variables of `machine` counts as its own.
pub fn arrange(
    consumer: &Consumer,
    libraries: &[Replacement],
    machine: &Machine,
) -> Result<Arrangement> {
    let alone = Alone::of(consumer, libraries, machine);
    let mut ahead = Ahead::default();
    if let Some(runtime) = &alone.runtime {
        ahead.files.push(runtime.path.clone());
        for library in libraries {
            alone.add_dependencies(&library.object, runtime, &mut ahead);
        }
    }
    for library in libraries {
        ahead.files.push(library.object.path.clone());
        alone.add_aliases(&library.object, &mut ahead);
    }
    let mut misfit = None;
    for library in libraries {
        if misfit.is_none() {
            misfit = alone.misfit(library, &ahead)?;
        }
    }
    Ok(Arrangement {
        ahead,
        runtime: alone.runtime.map(|runtime| runtime.path.clone()),
        misfit,
    })
}

fn soname(object: &Object) -> String {
    let soname = object.dynamic.soname.clone();
    soname.unwrap_or_else(|| files::name_of(&object.path))
}

/// Whether two names are of one major version. A name with no version agrees with any.
fn agree(one: &str, other: &str) -> bool {
    fn major(name: &str) -> Option<&str> {
        name.split_once(".so.")?.1.split('.').next()
    }
    major(one).zip(major(other)).is_none_or(|(a, b)| a == b)
}

fn needed_name<'a>(object: &'a Object, library: &str) -> Option<&'a String> {
    let mut needed = object.dynamic.needed.iter();
    needed.find(|name| family(name) == library)
}

impl<'a> Alone<'a> {
    fn of(consumer: &'a Consumer, libraries: &[Replacement], machine: &Machine) -> Self {
        let replaced = Vec::from_iter(libraries.iter().map(Replacement::family));
        let mut search = Search::new(machine, Loader::of_host());
        let preloads = search.preload.split([' ', ':']);
        let others = preloads.filter(|entry| !replaced.contains(&family(entry)));
        search.preload = Vec::from_iter(others).join(":");
        let loaded = |user: User| {
            let closure = Closure::of_user(&user, &Ahead::default(), &search);
            (user, closure)
        };
        let users = replaced
            .iter()
            .flat_map(|library| consumer.users_of(library, machine));
        let users = Vec::from_iter(users.map(loaded));

        let hip = Frameworks::known().hip();
        let is_found_by_setting = |via: Via| via.is_from_host() || via == Via::LibraryPath;
        let own = |closure: &Closure| {
            let copy = *closure.copies_of(hip).first()?;
            // The host's HIP is not the consumer's if only the copy that we replace needs it.
            let calls_it =
                |it: &Object| !replaced.contains(&it.family()) && needed_name(it, hip).is_some();
            let is_setting = is_found_by_setting(copy.via);
            (!is_setting || closure.objects().any(calls_it))
                .then(|| (is_setting, copy.object.clone()))
        };
        // A runtime that the consumer has fixed comes first, since the others will reuse it.
        let found = users.iter().filter_map(|(_, closure)| own(closure));
        let runtime = found.min_by_key(|(is_setting, _)| *is_setting).or_else(|| {
            let mut callers = consumer.users_of(hip, machine).into_iter();
            callers.find_map(|user| own(&loaded(user).1))
        });
        Self {
            consumer,
            users,
            runtime: runtime
                .map(|(_, object)| object)
                .filter(|_| !replaced.iter().any(|library| library == hip)),
            search,
        }
    }

    /// Takes from beside the runtime whatever else `library` needs, so that the library's own run
    /// path is not used.
    fn add_dependencies(&self, library: &Rc<Object>, runtime: &Object, ahead: &mut Ahead) {
        let mut folders = vec![runtime.folder().to_owned()];
        for (user, _) in &self.users {
            folders.extend(user.opening.folders.iter().cloned());
        }
        let known = Frameworks::known();
        let own = Closure::of(library.clone(), &self.search);
        for needed in &library.dynamic.needed {
            let name = family(needed);
            let is_system = own.named(needed).is_some_and(|it| it.via.is_from_host());
            if is_system && !known.is_runtime(&name) {
                continue;
            }
            let in_use = self.users.iter().flat_map(|(_, it)| it.copies_of(&name));
            let in_use = in_use.filter(|_| name != known.hip());
            let beside = copies(&name, &folders);
            let mut candidates = in_use
                .map(|member| member.object.clone())
                .chain(beside.iter().filter_map(|path| open(path).ok()));
            let serves =
                |it: &Rc<Object>| agree(&soname(it), needed) || known.any_soname.contains(&name);
            let Some(copy) = candidates.find(serves) else {
                continue;
            };
            if name != known.hip() && !ahead.files.contains(&copy.path) {
                ahead.files.push(copy.path.clone());
            }
            ahead.add_alias(Alias {
                name: needed.clone(),
                target: soname(&copy),
            });
        }
    }

    fn add_aliases(&self, library: &Object, ahead: &mut Ahead) {
        let name = library.family();
        for (user, closure) in &self.users {
            let linked = closure.objects().flat_map(|it| &it.dynamic.needed);
            let asked = linked.chain(&user.opening.names).cloned();
            let paths = copies(&name, &user.opening.folders);
            let paths = paths.iter().flat_map(|path| self.consumer.spellings(path));
            for other in asked.chain(paths).filter(|other| family(other) == name) {
                ahead.add_alias(Alias {
                    name: other,
                    target: soname(library),
                });
            }
        }
    }

    fn misfit(&self, library: &Replacement, ahead: &Ahead) -> Result<Option<Misfit>> {
        let (name, consumer) = (library.family(), self.consumer.path.display());
        let hip = Frameworks::known().hip();
        let ours = needed_name(&library.object, hip);
        let theirs = match &self.runtime {
            Some(runtime) => vec![soname(runtime)],
            None => self.consumer.sonames_of(hip).into_iter().collect(),
        };
        let other = ours.and_then(|ours| theirs.iter().find(|it| !agree(it, ours)));
        let misfit = |detail, cause| {
            Ok(Some(Misfit {
                library: name.clone(),
                detail,
                cause,
                runtime: Runtime {
                    soname: other.or(theirs.first()).or(ours).cloned(),
                    file: self.runtime.as_ref().map(|it| it.path.clone()),
                },
            }))
        };
        if let Some((ours, other)) = ours.zip(other) {
            let has = match &self.runtime {
                Some(runtime) => format!("has {other} ({})", runtime.path.display()),
                None => format!("needs {other}"),
            };
            let detail = format!("this {name} needs {ours}, but {consumer} {has}");
            return misfit(detail, Cause::MajorVersion);
        }
        let lacking = self.lacking(library)?;
        if !lacking.is_empty() {
            let detail = format!(
                "this {name} lacks {}, which {consumer} needs",
                listed(lacking)
            );
            return misfit(detail, Cause::LibraryTooOld);
        }
        let mut search = self.search.clone();
        if self.runtime.is_none() {
            let folder = library.object.folder().display();
            let list = format!("{folder}:{}", search.library_path);
            search.library_path = list.trim_end_matches(':').to_owned();
        }
        for (user, without) in &self.users {
            let with = Closure::of_user(user, ahead, &search);
            if let Some((one, other)) = two_runtimes(&with) {
                let (one, other) = (one.object.path.display(), other.object.path.display());
                let detail = format!("{consumer} would have two runtimes: {one} and {other}");
                return misfit(detail, Cause::TwoRuntimes);
            }
            let earlier = linking::version_faults(without);
            let mut faults = linking::version_faults(&with).into_iter();
            if let Some(fault) = faults.find(|fault| !earlier.contains(fault)) {
                return misfit(fault.detail, Cause::RuntimeTooOld);
            }
        }
        if let Some(runtime) = &self.runtime
            && let Some(fault) = faults_on_runtime(&library.object, ahead, &search)?
        {
            let runtime = runtime.path.display();
            let detail = format!("this {name} cannot run on {runtime}: {}", fault.detail);
            return misfit(detail, Cause::RuntimeTooOld);
        }
        Ok(None)
    }

    /// The sonames and symbols that the consumer asks of this library, and that it lacks.
    fn lacking(&self, library: &Replacement) -> Result<Vec<String>> {
        let needs = self
            .consumer
            .needs_of(&library.family(), &library.symbol_prefixes)?;
        let mut needs = needs.unwrap_or_default();
        let own = soname(&library.object);
        needs.sonames.retain(|needed| !agree(needed, &own));
        let data = files::map(&library.object.path)?;
        for symbol in symbols_of(&library.object, &data)?.defined {
            needs.symbols.remove(&*String::from_utf8_lossy(symbol.name));
        }
        Ok(needs.sonames.into_iter().chain(needs.symbols).collect())
    }
}

fn two_runtimes(closure: &Closure) -> Option<(&Member, &Member)> {
    let mut libraries = Frameworks::known().runtime.iter();
    libraries.find_map(|library| match closure.copies_of(library)[..] {
        [one, other, ..] => Some((one, other)),
        _ => None,
    })
}

/// The first thing that `library` would miss, with all of `ahead` loaded before it.
fn faults_on_runtime(
    library: &Rc<Object>,
    ahead: &Ahead,
    search: &Search,
) -> Result<Option<Finding>> {
    let user = User {
        object: library.clone(),
        opening: Default::default(),
    };
    let closure = Closure::of_user(&user, ahead, search);
    let mut faults = linking::unresolved_for(library, &closure);
    faults.extend(undefined::symbols_of_root(&closure)?);
    Ok(faults.into_iter().find(|it| it.level == Level::Problem))
}
