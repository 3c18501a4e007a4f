//! The symbols that a file or one of its libraries needs, and that nothing defines.

use super::{
    closure::{Closure, Member},
    finding::{Finding, Topic},
    object::Object,
    symbols::symbols_of,
};
use crate::{elf::symbols::Symbol, files, text::listed};
use anyhow::Result;
use std::collections::HashMap;

const MOST_NAMED: usize = 8;

/// `providers` holds every file that is loaded in the process, including the closure's members.
pub fn symbols(closure: &Closure, providers: &[&Object]) -> Result<Vec<Finding>> {
    of_members(closure, closure.members.iter(), providers)
}

/// What the root itself misses.
pub fn symbols_of_root(closure: &Closure) -> Result<Vec<Finding>> {
    let members = closure.members.iter();
    let root = members.filter(|member| member.object.identity == closure.root.identity);
    of_members(closure, root, &Vec::from_iter(closure.objects()))
}

fn of_members<'a>(
    closure: &Closure,
    members: impl Iterator<Item = &'a Member>,
    providers: &[&Object],
) -> Result<Vec<Finding>> {
    // A library that failed to load might have defined any symbol.
    if !closure.failures.is_empty() {
        return Ok(Vec::new());
    }
    let contents = providers
        .iter()
        .map(|object| files::map(&object.path))
        .collect::<Result<Vec<_>>>()?;
    let mut versions = HashMap::<_, Vec<_>>::new();
    for (object, data) in providers.iter().zip(&contents) {
        for symbol in symbols_of(object, data)?.defined {
            versions
                .entry(symbol.name)
                .or_default()
                .push(symbol.version);
        }
    }
    let is_supplied = |needed: &Symbol| {
        let suits = |version: &Option<&[u8]>| {
            version.is_none() || needed.version.is_none() || *version == needed.version
        };
        // The interpreter supplies these to a Python module.
        let is_pythons = needed.name.starts_with(b"Py") || needed.name.starts_with(b"_Py");
        is_pythons
            || versions
                .get(needed.name)
                .is_some_and(|defined| defined.iter().any(suits))
    };
    let mut findings = Vec::new();
    for member in members {
        let data = files::map(&member.object.path)?;
        let mut needed = symbols_of(&member.object, &data)?.needed;
        needed.retain(|symbol| !is_supplied(symbol) && !lacks_whole_version(closure, symbol));
        if !needed.is_empty() {
            findings.push(finding(member, &needed));
        }
    }
    Ok(findings)
}

/// Whether the symbol's library lacks the symbol's version altogether. The check of symbol versions
/// already reports that.
fn lacks_whole_version(closure: &Closure, symbol: &Symbol) -> bool {
    let library = symbol
        .library
        .and_then(|name| closure.named(&String::from_utf8_lossy(name)));
    library
        .zip(symbol.version)
        .is_some_and(|(library, version)| {
            let defined = &library.object.dynamic.defined_versions;
            !defined.is_empty() && defined.iter().all(|name| name.as_bytes() != version)
        })
}

fn finding(member: &Member, needed: &[Symbol]) -> Finding {
    let label = |symbol: &Symbol| {
        let parts = Vec::from_iter([symbol.name].into_iter().chain(symbol.version));
        String::from_utf8_lossy(&parts.join(&b'@')).into_owned()
    };
    let mut list = listed(needed.iter().take(MOST_NAMED).map(label));
    if needed.len() > MOST_NAMED {
        list += &format!(" and {} more", needed.len() - MOST_NAMED);
    }
    let detail = format!(
        "{} needs {list}, which nothing that is loaded defines",
        member.object.path.display()
    );
    // A few system libraries expect the calling program to define some functions.
    let finding = match member.via.is_from_host() {
        true => Finding::warning(Topic::Symbol, detail),
        false => Finding::problem(Topic::Symbol, detail),
    };
    finding.hint("use the libraries that it was built with; if a program supplies them, name that with --for")
}
