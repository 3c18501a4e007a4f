//! The symbols that a consumer would be left without if a library took its old copy's place.

use super::{
    closure::Closure,
    object::{Object, family},
};
use crate::{
    elf::symbols::{self, Symbol},
    files,
};
use anyhow::{Context, Result};
use std::collections::{BTreeMap, BTreeSet, HashSet};

#[derive(Default)]
pub struct Lacking {
    /// Those that the library is meant to have.
    pub missing: BTreeSet<String>,
    /// Those that nothing has, and that the program which opens the consumer may supply.
    pub unexplained: BTreeSet<String>,
}

struct Need {
    name: Vec<u8>,
    version: Option<Vec<u8>>,
    is_met: bool,
    is_of_library: bool,
}

pub fn lacking(library: &Closure, consumer: &Closure) -> Result<Lacking> {
    let wanted = library.root.family();
    let (old, others): (Vec<&Object>, Vec<_>) = consumer
        .members
        .iter()
        .map(|member| &*member.object)
        .partition(|o| o.family() == wanted);
    let is_user = |object: &&&Object| {
        object.identity == consumer.root.identity
            || object
                .dynamic
                .needed
                .iter()
                .any(|name| family(name) == wanted)
    };

    let mut needs = BTreeMap::<Vec<u8>, Vec<Need>>::new();
    for user in others.iter().filter(is_user) {
        with_symbols(user, |symbols| {
            for Symbol {
                name,
                version,
                library,
            } in &symbols.needed
            {
                let asked = library.map(|name| family(&String::from_utf8_lossy(name)));
                // A version that is asked of another library is that library's business.
                if asked.as_ref().is_none_or(|asked| *asked == wanted) {
                    let (name, version) = (name.to_vec(), version.map(<[u8]>::to_vec));
                    let need = Need {
                        name,
                        version,
                        is_met: false,
                        is_of_library: asked.is_some(),
                    };
                    needs.entry(need.name.clone()).or_default().push(need);
                }
            }
        })?;
    }
    let mut mark = |object: &Object, note: fn(&mut Need)| {
        with_symbols(object, |symbols| {
            for symbol in &symbols.defined {
                let suits = |need: &&mut Need| {
                    need.version
                        .as_deref()
                        .zip(symbol.version)
                        .is_none_or(|(a, b)| a == b)
                };
                needs
                    .get_mut(symbol.name)
                    .into_iter()
                    .flatten()
                    .filter(suits)
                    .for_each(note);
            }
        })
    };
    let brought = library.members.iter().map(|member| &*member.object);
    let brought = brought
        .filter(|o| o.family() != wanted)
        .chain([&*library.root]);
    others
        .into_iter()
        .chain(brought)
        .try_for_each(|o| mark(o, |need| need.is_met = true))?;
    old.into_iter()
        .try_for_each(|object| mark(object, |need| need.is_of_library = true))?;

    let mut words = HashSet::new();
    with_symbols(&library.root, |symbols| {
        words.extend(
            symbols
                .defined
                .iter()
                .filter_map(|s| first_word(s.name))
                .map(<[u8]>::to_vec),
        );
    })?;
    // A whole program has nowhere else to get a symbol from.
    let is_whole = consumer.root.interpreter.is_some()
        && consumer
            .failures
            .iter()
            .all(|failure| family(&failure.name) == wanted);
    let mut lacking = Lacking::default();
    for need in needs.into_values().flatten().filter(|need| !need.is_met) {
        let is_alike = first_word(&need.name).is_some_and(|word| words.contains(word));
        let list = match need.is_of_library || is_alike || is_whole {
            true => &mut lacking.missing,
            false => &mut lacking.unexplained,
        };
        let parts: Vec<_> = [need.name].into_iter().chain(need.version).collect();
        list.insert(String::from_utf8_lossy(&parts.join(&b'@')).into_owned());
    }
    Ok(lacking)
}

fn with_symbols(object: &Object, visit: impl FnOnce(&symbols::Symbols)) -> Result<()> {
    let data = files::map(&object.path)?;
    let failed = || format!("cannot read the symbols of {}", object.path.display());
    visit(&symbols::read(&data).with_context(failed)?);
    Ok(())
}

/// The prefix by which a C library marks its names: the leading lower-case letters.
fn first_word(name: &[u8]) -> Option<&[u8]> {
    name.split(|byte| !byte.is_ascii_lowercase())
        .next()
        .filter(|word| !word.is_empty())
}
