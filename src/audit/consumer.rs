//! Which copy of a library a consumer will use.

use super::{
    closure::Closure,
    finding::{Finding, Topic},
    mixing::RocmLibraries,
    object::Object,
    remedies, symbols,
};
use crate::{
    diagnostic::{Hint, rocbuild},
    digest::Digest,
    host::loader::{Search, Via},
    text::listed,
};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::{collections::BTreeSet, path::PathBuf};

/// How many symbols a warning names.
const EXAMPLES: usize = 5;

#[derive(Clone, Serialize)]
pub struct Prediction {
    pub file: PathBuf,
    /// The copy whose symbols the consumer gets.
    pub loads: Option<PathBuf>,
    pub via: Option<Via>,
    /// Whether the loaded copy is the audited file, or has the same bytes.
    pub is_audited: bool,
    pub missing_symbols: BTreeSet<String>,
}

pub fn predict(
    own: &Closure,
    theirs: &Closure,
    search: &Search,
    rocm: &RocmLibraries,
    findings: &mut Vec<Finding>,
) -> Result<Prediction> {
    let library = &*own.root;
    let name = library.family();
    let file = library.path.display();
    let consumer = theirs.root.path.display();
    ensure!(
        library.interpreter.is_none() && library.machine.is_some(),
        diagnostic!("{file} is not a shared library").hint(Hint::run(
            "write {}",
            rocbuild("audit")
                .argument("LIBRARY")
                .flag("for", "CONSUMER")
        ))
    );
    ensure!(
        theirs.root.machine == library.machine && theirs.root.family() != name,
        diagnostic!("{consumer} cannot be a consumer of {file}")
            .hint("name a program or library that links to it")
    );

    let copies = theirs.copies_of(&name);
    let is_audited = copies
        .first()
        .is_some_and(|copy| is_same(&copy.object, library));
    if is_audited {
        for copy in &copies[1..] {
            let detail = format!(
                "{} is loaded too, behind {file}",
                copy.object.path.display()
            );
            let remedy = remedies::replacement(&copy.object, library);
            findings.push(Finding::warning(Topic::Choice, detail).hint(remedy));
        }
    } else {
        let detail = if let Some(copy) = copies.first() {
            format!(
                "{consumer} will load {}, not {file}",
                copy.object.path.display()
            )
        } else if theirs.failures_of(&name).is_empty() {
            format!("{consumer} does not link to {name}, nor do the libraries found for it")
        } else {
            format!("{consumer} will not find {file}")
        };
        let ways = remedies::ways_to_load(library, theirs, search, rocm).into_iter();
        findings.push(ways.fold(Finding::problem(Topic::Choice, detail), Finding::hint));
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
        let hint = match rocm.package_of(&name) {
            Some(package) => {
                let install = rocbuild("install")
                    .argument(package)
                    .flag("for", theirs.root.path.display());
                Hint::run("{} picks a version that has them", install)
            }
            None => format!("build the version of {name} that the consumer was built for").into(),
        };
        findings.push(Finding::problem(Topic::Symbol, detail).hint(hint));
    }
    if !unexplained.is_empty() {
        let count = unexplained.len();
        let some = listed(unexplained.iter().take(EXAMPLES));
        let detail =
            format!("no library found has {count} of the symbols of {consumer}, such as {some}");
        findings.push(Finding::warning(Topic::Symbol, detail));
    }
    Ok(Prediction {
        file: theirs.root.path.clone(),
        loads: copies.first().map(|copy| copy.object.path.clone()),
        via: copies.first().map(|copy| copy.via),
        is_audited,
        missing_symbols: missing,
    })
}

/// Whether they are one file, or have the same bytes.
fn is_same(one: &Object, other: &Object) -> bool {
    if one.identity == other.identity {
        return true;
    }
    let size = |object: &Object| object.path.metadata().map(|metadata| metadata.len()).ok();
    let digest = |object: &Object| Digest::of_file(&object.path).ok();
    size(one) == size(other) && digest(one).is_some_and(|own| Some(own) == digest(other))
}
