//! Which copy of a library a consumer will use, and how to make it use the audited one.

use super::{
    Finding,
    closure::{Closure, Member, Search, Via},
    mixing::RocmLibraries,
    object::{Object, family},
    symbols,
};
use crate::{digest::Digest, text::listed};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

/// How many symbols a warning names.
const EXAMPLES: usize = 5;

#[derive(Serialize)]
pub struct Prediction {
    pub file: PathBuf,
    /// The copy whose symbols the consumer gets.
    pub loads: Option<PathBuf>,
    pub via: Option<Via>,
    /// Whether that is the audited file, or has the same bytes.
    pub is_audited: bool,
    pub missing_symbols: BTreeSet<String>,
}

pub fn predict(
    own: &Closure,
    theirs: &Closure,
    search: &Search,
    rocm: &RocmLibraries,
) -> Result<(Prediction, Vec<Finding>)> {
    let (library, name) = (&*own.root, own.root.family());
    let (file, consumer) = (library.path.display(), theirs.root.path.display());
    ensure!(
        library.interpreter.is_none() && library.machine.is_some(),
        "{file} is not a shared library\nhint: write `rocbuild audit LIBRARY --for CONSUMER`"
    );
    ensure!(
        theirs.root.machine == library.machine && theirs.root.family() != name,
        "{consumer} cannot be a consumer of {file}\nhint: name a program or library that links to it"
    );

    let copies = copies(theirs, &name);
    let is_audited = copies
        .first()
        .is_some_and(|copy| is_same(&copy.object, library));
    let mut findings = Vec::new();
    if is_audited {
        findings.extend(copies[1..].iter().map(|copy| {
            let detail = format!(
                "{} is loaded too, behind {file}",
                copy.object.path.display()
            );
            Finding::warning("choice", detail).hint(replacement(&copy.object, library))
        }));
    } else {
        let detail = match copies.first() {
            Some(copy) => {
                format!(
                    "{consumer} will load {}, not {file}",
                    copy.object.path.display()
                )
            }
            None if theirs
                .failures
                .iter()
                .any(|failure| family(&failure.name) == name) =>
            {
                format!("{consumer} will not find {file}")
            }
            None => {
                format!("{consumer} does not link to {name}, nor do the libraries found for it")
            }
        };
        let remedies = remedies(library, theirs, search, rocm);
        findings.push(Finding {
            remedies,
            ..Finding::problem("choice", detail)
        });
    }

    let symbols::Lacking {
        missing,
        unexplained,
    } = symbols::lacking(own, theirs)?;
    if !missing.is_empty() {
        let detail = format!(
            "{file} lacks symbols that {consumer} needs: {}",
            listed(&missing)
        );
        let hint = format!("build the version of {name} that the consumer was built for");
        findings.push(Finding::problem("symbol", detail).hint(hint));
    }
    if !unexplained.is_empty() {
        let (count, some) = (unexplained.len(), listed(unexplained.iter().take(EXAMPLES)));
        let detail =
            format!("no library found has {count} of the symbols of {consumer}, such as {some}");
        findings.push(Finding::warning("symbol", detail));
    }
    let prediction = Prediction {
        file: theirs.root.path.clone(),
        loads: copies.first().map(|copy| copy.object.path.clone()),
        via: copies.first().map(|copy| copy.via),
        is_audited,
        missing_symbols: missing,
    };
    Ok((prediction, findings))
}

/// The loaded copies of a library; the first one's symbols win.
fn copies<'a>(closure: &'a Closure, name: &str) -> Vec<&'a Member> {
    let is_copy = |member: &&Member| {
        member.object.family() == name || member.names.iter().any(|asked| family(asked) == name)
    };
    closure.members.iter().filter(is_copy).collect()
}

fn is_same(one: &Object, other: &Object) -> bool {
    let size = |object: &Object| object.path.metadata().map(|metadata| metadata.len()).ok();
    let digest = |object: &Object| Digest::of_file(&object.path).ok();
    one.identity == other.identity
        || size(one) == size(other) && digest(one).is_some_and(|own| Some(own) == digest(other))
}

/// Each setting is offered only if the search, done again with it, ends at `library`.
fn remedies(
    library: &Object,
    theirs: &Closure,
    search: &Search,
    rocm: &RocmLibraries,
) -> Vec<String> {
    let name = library.family();
    let before = |first: &Path, rest: &str| match rest {
        "" => first.display().to_string(),
        _ => format!("{}:{rest}", first.display()),
    };
    let library_path = before(library.folder(), &search.library_path);
    let preload = before(&library.path, &search.preload);
    let trials = [
        (
            "LD_LIBRARY_PATH",
            library_path.clone(),
            Search {
                library_path,
                ..search.clone()
            },
        ),
        (
            "LD_PRELOAD",
            preload.clone(),
            Search {
                preload,
                ..search.clone()
            },
        ),
    ];
    let (mut remedies, mut is_clean) = (Vec::new(), false);
    for (variable, value, search) in trials {
        let outcome = Closure::of(theirs.root.clone(), &search);
        let copies = copies(&outcome, &name);
        let is_unmet = outcome
            .failures
            .iter()
            .any(|f| f.needed_by.is_some() && family(&f.name) == name);
        if is_unmet
            || copies
                .first()
                .is_none_or(|copy| copy.object.identity != library.identity)
        {
            continue;
        }
        let mixed = rocm
            .mixed(&outcome, Some(&name))
            .into_iter()
            .map(|finding| finding.detail);
        let second = copies
            .get(1)
            .map(|c| format!("{} is still loaded", c.object.path.display()));
        let catches: Vec<_> = second.into_iter().chain(mixed).collect();
        is_clean |= catches.is_empty();
        let setting = format!("run it with {variable}={}", quoted(&value));
        remedies.push([vec![setting], catches].concat().join("; but "));
    }
    if !is_clean {
        remedies.extend(
            copies(theirs, &name)
                .first()
                .map(|old| replacement(&old.object, library)),
        );
    }
    if remedies.is_empty() {
        let asked = theirs
            .failures
            .iter()
            .map(|f| &f.name)
            .find(|asked| family(asked) == name);
        remedies.extend(
            asked.map(|asked| format!("it asks for {asked}: build a version of that name")),
        );
    }
    remedies
}

fn replacement(old: &Object, new: &Object) -> String {
    let [old, new] = [old, new].map(|object| quoted(&object.path.display().to_string()));
    format!("replace that copy, and audit again: ln --backup --symbolic {new} {old}")
}

fn quoted(text: &str) -> String {
    shlex::try_quote(text).map_or(text.into(), Into::into)
}
