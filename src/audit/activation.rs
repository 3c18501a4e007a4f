//! What an environment's variables, with no `run --for` and no wheel, do to a Python framework.
//!
//! They put the environment first on `LD_LIBRARY_PATH`. So a framework that searches for ROCm leaves
//! its own runtime, and one that bundles ROCm never sees the environment's libraries.

use super::{
    closure::{Ahead, Closure, User},
    frameworks::Frameworks,
    object::{Object, family, open, shared_libraries},
    opening::{Opening, is_wheel},
};
use crate::{
    diagnostic::{Diagnostic, Hint, rocbuild},
    files,
    host::{
        Machine,
        loader::{Loader, Search},
    },
    recipe,
    text::listed,
};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    rc::Rc,
};

/// Relative to the prefix of a Python environment.
const SITE_FOLDERS: &str = "lib/python*/*-packages";

/// A warning for each framework of the Python environment `python` that would leave its own runtime,
/// or keep its own copy of a library of `prefix`. `activated` has the variables of `prefix`.
pub fn framework_warnings(python: &Path, prefix: &Path, activated: &Machine) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    let sites = expand(python, SITE_FOLDERS);
    for site in BTreeSet::from_iter(sites.iter().map(|site| files::resolve(site))) {
        let packages = files::children(&site).unwrap_or_default();
        if packages.iter().any(|package| is_wheel(package)) {
            continue;
        }
        for framework in &Frameworks::known().each {
            let patterns = framework.binaries.iter();
            let paths = patterns.flat_map(|pattern| expand(&site, pattern));
            let binaries = Vec::from_iter(paths.filter_map(|path| open(&path).ok()));
            let Some(effect) = effect(&binaries, prefix, activated) else {
                continue;
            };
            let run = rocbuild("run")
                .flag("prefix", prefix.display())
                .flag("for", python.display());
            let hint = Hint::run(
                "to give it this environment's libraries on its own runtime, start it with {}, then `--` and its command",
                run,
            );
            let (name, python) = (&framework.name, python.display());
            warnings.push(diagnostic!("{name} in {python} {effect}").hint(hint));
        }
    }
    warnings
}

fn effect(binaries: &[Rc<Object>], prefix: &Path, activated: &Machine) -> Option<String> {
    if binaries.is_empty() {
        return None;
    }
    let known = Frameworks::known();
    let tree = files::resolve(prefix);
    let is_ours = |object: &Object| files::resolve(&object.path).starts_with(&tree);
    let libraries = shared_libraries(prefix).unwrap_or_default();
    let offered = BTreeSet::from_iter(libraries.iter().map(|it| family(&files::name_of(it))));
    let outside = activated.without_own_environments();
    // A bundled library is never loaded alone: it gets what the files above it have loaded.
    let needed = BTreeSet::from_iter(binaries.iter().flat_map(|it| &it.dynamic.needed));
    let is_top = |it: &&Rc<Object>| {
        !needed.contains(&files::name_of(&it.path)) && !offered.contains(&it.family())
    };
    let mut kept = BTreeSet::new();
    for binary in binaries.iter().filter(is_top) {
        let with = closure(binary, activated);
        let (ours, theirs): (Vec<_>, Vec<_>) = with.objects().partition(|it| is_ours(it));
        if let Some(taken) = ours.iter().find(|it| known.is_runtime(&it.family()))
            && let Some(own) = closure(binary, &outside).copies_of(known.hip()).first()
            && !is_ours(&own.object)
        {
            return Some(format!(
                "has its own runtime, {}, but will load {} with this environment's variables",
                own.object.path.display(),
                taken.path.display()
            ));
        }
        let families = theirs.into_iter().map(Object::family);
        kept.extend(families.filter(|it| offered.contains(it) && !known.is_runtime(it)));
    }
    let prefix = prefix.display();
    (!kept.is_empty()).then(|| format!("will load its own {}, not {prefix}'s", listed(&kept)))
}

fn closure(binary: &Rc<Object>, machine: &Machine) -> Closure {
    let user = User {
        object: binary.clone(),
        opening: Opening::before(binary, machine),
    };
    let search = Search::new(machine, Loader::of_host());
    Closure::of_user(&user, &Ahead::default(), &search)
}

/// The paths below `top` that match a pattern. Walking a whole Python environment takes too long.
fn expand(top: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut paths = vec![top.to_owned()];
    for part in pattern.split('/') {
        let start = part.split('*').next().unwrap_or(part);
        let children = |folder: &PathBuf| files::children(folder).unwrap_or_default();
        paths = Vec::from_iter(paths.iter().flat_map(children));
        paths.retain(|path| files::name_of(path).starts_with(start));
        if !paths.is_empty() {
            let glob = recipe::glob(part).expect("valid");
            paths.retain(|path| glob.is_match(files::name_of(path)));
        }
    }
    paths
}
