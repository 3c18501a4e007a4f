//! How to make a consumer use the audited copy of a library.

use super::{
    arrangement::Arrangement,
    closure::{Ahead, Closure, User},
    finding::Level,
    frameworks::Frameworks,
    mixing::RocmLibraries,
    object::Object,
};
use crate::{host::loader::Search, text::shell_word};
use std::path::Path;

/// A setting is suggested only if repeating the loader's search with that setting finds `library`,
/// on the runtime that the arrangement has.
pub fn ways_to_load(
    library: &Object,
    (user, consumer): (&User, &Closure),
    arrangement: &Arrangement,
    search: &Search,
    rocm: &RocmLibraries,
) -> Vec<String> {
    let mut with_path = search.clone();
    with_path.library_path = prepended(library.folder(), &search.library_path);
    let mut with_preload = search.clone();
    for file in arrangement.ahead.files.iter().rev() {
        with_preload.preload = prepended(file, &with_preload.preload);
    }

    let mut remedies = Vec::new();
    let mut has_clean_remedy = false;
    for (variable, value, trial) in [
        ("LD_LIBRARY_PATH", &with_path.library_path, &with_path),
        ("LD_PRELOAD", &with_preload.preload, &with_preload),
    ] {
        let outcome = Closure::of_user(user, &Ahead::default(), trial);
        if !uses(&outcome, library) || !has_only(&outcome, arrangement.runtime.as_deref()) {
            continue;
        }
        let drawbacks = drawbacks(&outcome, library, rocm);
        has_clean_remedy |= drawbacks.is_empty();
        let mut remedy = format!("run it with {variable}={}", shell_word(Path::new(value)));
        for drawback in drawbacks {
            remedy += &format!("; but {drawback}");
        }
        remedies.push(remedy);
    }
    let name = library.family();
    if !has_clean_remedy && let Some(old) = consumer.copies_of(&name).first() {
        remedies.push(replacement(&old.object, library));
    }
    if remedies.is_empty()
        && let Some(failure) = consumer.failures_of(&name).first()
    {
        remedies.push(format!(
            "it asks for {}: build a version of that name",
            failure.name
        ));
    }
    remedies
}

pub fn replacement(old: &Object, new: &Object) -> String {
    let old = shell_word(&old.path);
    let new = shell_word(&new.path);
    format!("replace that copy, and audit again: ln --backup --symbolic {new} {old}")
}

/// Whether the closure loads, and takes its symbols from this copy of the library.
fn uses(closure: &Closure, library: &Object) -> bool {
    let name = library.family();
    let failures = closure.failures_of(&name);
    if failures.iter().any(|failure| failure.needed_by.is_some()) {
        return false;
    }
    let copies = closure.copies_of(&name);
    copies
        .first()
        .is_some_and(|copy| copy.object.identity == library.identity)
}

/// Whether the closure has one HIP at most, which is `runtime` if the consumer has its own.
pub fn has_only(closure: &Closure, runtime: Option<&Path>) -> bool {
    let real = |path: &Path| path.canonicalize().ok();
    match closure.copies_of(Frameworks::known().hip())[..] {
        [] => true,
        [copy] => runtime.is_none_or(|runtime| real(runtime) == real(&copy.object.path)),
        _ => false,
    }
}

fn drawbacks(closure: &Closure, library: &Object, rocm: &RocmLibraries) -> Vec<String> {
    let name = library.family();
    let mut drawbacks = Vec::new();
    if let Some(second) = closure.copies_of(&name).get(1) {
        drawbacks.push(format!("{} is still loaded", second.object.path.display()));
    }
    for finding in rocm.mixed(closure, Some(&name)) {
        if finding.level == Level::Problem {
            drawbacks.push(finding.detail);
        }
    }
    drawbacks
}

fn prepended(first: &Path, list: &str) -> String {
    if list.is_empty() {
        first.display().to_string()
    } else {
        format!("{}:{list}", first.display())
    }
}
