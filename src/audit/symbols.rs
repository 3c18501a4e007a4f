//! The symbols that a consumer would lack if the audited library replaced the copy that it has.

use super::{
    closure::Closure,
    object::{Object, family},
};
use crate::{
    elf::symbols::{self, Symbols},
    files,
};
use anyhow::{Context, Result};
use std::collections::{BTreeMap, BTreeSet, HashSet};

#[derive(Default)]
pub struct Lacking {
    /// Undefined symbols that the library is expected to define.
    pub missing: BTreeSet<String>,
    /// Other undefined symbols. The program that opens the consumer may define these.
    pub unexplained: BTreeSet<String>,
}

struct Need {
    name: Vec<u8>,
    version: Option<Vec<u8>>,
    is_met: bool,
    is_of_library: bool,
}

/// By the symbol's name.
type Needs = BTreeMap<Vec<u8>, Vec<Need>>;

pub fn lacking(library: &Closure, consumer: &Closure) -> Result<Lacking> {
    let wanted = library.root.family();
    let (old_copies, others): (Vec<&Object>, Vec<&Object>) = consumer
        .objects()
        .partition(|object| object.family() == wanted);

    let mut needs = Needs::new();
    for object in &others {
        let links_to_it = object
            .dynamic
            .needed
            .iter()
            .any(|name| family(name) == wanted);
        if links_to_it || object.identity == consumer.root.identity {
            add_needs(&mut needs, object, &wanted)?;
        }
    }
    let mut providers = others;
    providers.extend(library.objects().filter(|object| object.family() != wanted));
    providers.push(&library.root);
    for object in providers {
        mark_defined(&mut needs, object, |need| need.is_met = true)?;
    }
    for object in old_copies {
        mark_defined(&mut needs, object, |need| need.is_of_library = true)?;
    }

    let prefixes = name_prefixes(&library.root)?;
    // If the consumer is a program and all its other libraries loaded, nothing else can define a
    // symbol later.
    let is_whole = consumer.root.interpreter.is_some()
        && consumer
            .failures
            .iter()
            .all(|failure| family(&failure.name) == wanted);
    let mut lacking = Lacking::default();
    for need in needs.into_values().flatten().filter(|need| !need.is_met) {
        let is_alike = first_word(&need.name).is_some_and(|word| prefixes.contains(word));
        let mut label = String::from_utf8_lossy(&need.name).into_owned();
        if let Some(version) = &need.version {
            label += &format!("@{}", String::from_utf8_lossy(version));
        }
        if need.is_of_library || is_alike || is_whole {
            lacking.missing.insert(label);
        } else {
            lacking.unexplained.insert(label);
        }
    }
    Ok(lacking)
}

/// Adds the symbols that `user` may be expecting from the library of the family `wanted`.
fn add_needs(needs: &mut Needs, user: &Object, wanted: &str) -> Result<()> {
    let data = files::map(&user.path)?;
    for symbol in &symbols_of(user, &data)?.needed {
        // A versioned symbol names the library that must have it.
        let asked = symbol
            .library
            .map(|name| family(&String::from_utf8_lossy(name)));
        if asked.as_ref().is_some_and(|asked| asked != wanted) {
            continue;
        }
        needs.entry(symbol.name.to_vec()).or_default().push(Need {
            name: symbol.name.to_vec(),
            version: symbol.version.map(<[u8]>::to_vec),
            is_met: false,
            is_of_library: asked.is_some(),
        });
    }
    Ok(())
}

/// Calls `mark` for each needed symbol that `object` defines.
fn mark_defined(needs: &mut Needs, object: &Object, mark: fn(&mut Need)) -> Result<()> {
    let data = files::map(&object.path)?;
    for symbol in &symbols_of(object, &data)?.defined {
        for need in needs.get_mut(symbol.name).into_iter().flatten() {
            let versions_agree = match (&need.version, symbol.version) {
                (Some(needed), Some(defined)) => needed == defined,
                _ => true,
            };
            if versions_agree {
                mark(need);
            }
        }
    }
    Ok(())
}

fn name_prefixes(library: &Object) -> Result<HashSet<Vec<u8>>> {
    let data = files::map(&library.path)?;
    let symbols = symbols_of(library, &data)?;
    let words = symbols
        .defined
        .iter()
        .filter_map(|symbol| first_word(symbol.name));
    Ok(words.map(<[u8]>::to_vec).collect())
}

pub fn symbols_of<'a>(object: &Object, data: &'a [u8]) -> Result<Symbols<'a>> {
    symbols::read(data)
        .with_context(|| format!("cannot read the symbols of {}", object.path.display()))
}

/// The prefix by which a C library marks its names: the leading lower-case letters.
fn first_word(name: &[u8]) -> Option<&[u8]> {
    name.split(|byte| !byte.is_ascii_lowercase())
        .next()
        .filter(|word| !word.is_empty())
}
