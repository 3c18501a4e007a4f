//! What would make the loader refuse a closure.

use super::{
    Finding,
    closure::{Closure, Failure},
    object::Object,
};
use crate::{host::loader::Loader, recipe::Version, text::listed};
use std::collections::BTreeMap;

pub fn faults(closure: &Closure, loader: &Loader) -> Vec<Finding> {
    let versions = closure
        .members
        .iter()
        .flat_map(|m| missing_versions(&m.object, closure));
    let failures = closure.failures.iter().map(unresolved);
    interpreter(&closure.root, loader)
        .into_iter()
        .chain(failures)
        .chain(versions)
        .collect()
}

/// The oldest glibc that has every symbol version that `object` asks for.
pub fn glibc(object: &Object) -> Option<Version> {
    let release = |(_, version): &(String, String)| match version.strip_prefix("GLIBC_")? {
        "ABI_DT_RELR" => "2.36".parse().ok(),
        number => number
            .parse()
            .ok()
            .filter(|_| number.starts_with(|c: char| c.is_ascii_digit())),
    };
    required_versions(object).filter_map(release).max()
}

fn required_versions(object: &Object) -> impl Iterator<Item = &(String, String)> {
    object
        .dynamic
        .versions
        .iter()
        .filter(|need| !object.dynamic.weak_versions.contains(need))
}

fn interpreter(program: &Object, loader: &Loader) -> Option<Finding> {
    let path = program.interpreter.as_ref()?;
    let asks = format!(
        "{} asks for the loader {}",
        program.path.display(),
        path.display()
    );
    let Ok(real) = path.canonicalize() else {
        return Some(Finding::problem(
            "unresolved",
            format!("{asks}, which is not there"),
        ));
    };
    let is_hosts = loader
        .path
        .as_ref()
        .and_then(|path| path.canonicalize().ok())
        == Some(real);
    let detail = format!("{asks}, whose cache and default folders may differ from the host's");
    (!is_hosts).then(|| Finding::warning("loader", detail))
}

fn unresolved(
    Failure {
        name,
        needed_by,
        cause,
    }: &Failure,
) -> Finding {
    let fate = cause.as_ref().map_or("is not found".into(), |why| {
        format!("cannot be read: {why}")
    });
    let Some(user) = needed_by else {
        return Finding::warning("preload", format!("the preloaded {name} {fate}"));
    };
    Finding::problem(
        "unresolved",
        format!("{} needs {name}, which {fate}", user.display()),
    )
    .hint(match cause {
        Some(_) => "replace or remove that file",
        None => "install it, or add its folder to LD_LIBRARY_PATH",
    })
}

fn missing_versions(object: &Object, closure: &Closure) -> Vec<Finding> {
    let mut missing = BTreeMap::<_, Vec<_>>::new();
    for (library, version) in required_versions(object) {
        let Some(provider) = closure.named(library).map(|member| &member.object) else {
            continue;
        };
        // The loader accepts a library that has no versions at all.
        let defined = &provider.dynamic.defined_versions;
        if !defined.is_empty() && !defined.contains(version) {
            missing.entry(&provider.path).or_default().push(version);
        }
    }
    let findings = missing.into_iter().map(|(provider, versions)| {
        let (user, provider) = (object.path.display(), provider.display());
        let detail = format!("{user} needs {}, which {provider} lacks", listed(versions));
        Finding::problem("symbol-version", detail)
            .hint("use a newer copy of that library, or rebuild against this one")
    });
    findings.collect()
}
