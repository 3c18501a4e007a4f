//! What would make the loader refuse a closure.

use super::{
    closure::{Closure, LoadFailure},
    finding::{Finding, Topic},
    object::Object,
};
use crate::{host::loader::Loader, recipe::Version, text::listed};
use std::collections::BTreeMap;

pub fn faults(closure: &Closure, loader: &Loader) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(finding) = interpreter(&closure.root, loader) {
        findings.push(finding);
    }
    findings.extend(closure.failures.iter().map(unresolved));
    findings.extend(version_faults(closure));
    findings.extend(executable_stacks(closure));
    findings
}

/// The symbol versions that members ask of each other in vain.
pub fn version_faults(closure: &Closure) -> Vec<Finding> {
    let faults = |object| missing_versions(object, closure);
    closure.objects().flat_map(faults).collect()
}

/// The libraries that `object` itself needs, and does not get.
pub fn unresolved_for(object: &Object, closure: &Closure) -> Vec<Finding> {
    let failures = closure.failures.iter();
    let own = failures.filter(|it| it.needed_by.as_ref() == Some(&object.path));
    own.map(unresolved).collect()
}

/// From 2.41 on, glibc's dlopen refuses a library that would make the stack executable.
fn executable_stacks(closure: &Closure) -> Vec<Finding> {
    if closure.root.interpreter.is_some() {
        return Vec::new();
    }
    let libc = closure
        .named("libc.so.6")
        .map(|member| &member.object.dynamic);
    let mut versions = libc.into_iter().flat_map(|libc| &libc.defined_versions);
    let minor = |name: &str| name.strip_prefix("GLIBC_2.")?.parse::<u32>().ok();
    let is_refused = versions.any(|name| minor(name).is_some_and(|minor| minor >= 41));
    let finding = |object: &Object| {
        let path = object.path.display();
        let detail = format!(
            "{path} asks for an executable stack, so glibc 2.41 and later cannot open it with dlopen"
        );
        let finding = match is_refused {
            true => Finding::problem(Topic::Stack, detail),
            false => Finding::warning(Topic::Stack, detail),
        };
        finding.hint("link it with -z noexecstack, or run `patchelf --clear-execstack` on it")
    };
    closure
        .objects()
        .filter(|object| object.wants_executable_stack)
        .map(finding)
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
            Topic::Unresolved,
            format!("{asks}, which is not there"),
        ));
    };
    let hosts = loader
        .path
        .as_ref()
        .and_then(|path| path.canonicalize().ok());
    if hosts == Some(real) {
        return None;
    }
    let detail = format!("{asks}, whose cache and default folders may differ from the host's");
    Some(Finding::warning(Topic::Loader, detail))
}

fn unresolved(failure: &LoadFailure) -> Finding {
    let name = &failure.name;
    let (fate, remedy) = match &failure.cause {
        Some(cause) => (
            format!("cannot be read: {cause}"),
            "replace or remove that file",
        ),
        None => (
            "is not found".to_owned(),
            "install it, or add its folder to LD_LIBRARY_PATH",
        ),
    };
    let Some(user) = &failure.needed_by else {
        return Finding::warning(Topic::Preload, format!("the preloaded {name} {fate}"));
    };
    let detail = format!("{} needs {name}, which {fate}", user.display());
    Finding::problem(Topic::Unresolved, detail).hint(remedy)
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
        let user = object.path.display();
        let provider = provider.display();
        let detail = format!("{user} needs {}, which {provider} lacks", listed(versions));
        Finding::problem(Topic::SymbolVersion, detail)
            .hint("use a newer copy of that library, or rebuild against this one")
    });
    findings.collect()
}
