//! Which copy of a library a consumer will use.

use super::{
    arrangement::Arrangement,
    closure::{Closure, User},
    finding::{Finding, Topic},
    mixing::RocmLibraries,
    object::Object,
    rebuild::Cause,
    remedies, symbols,
};
use crate::{
    diagnostic::Hint,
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

/// What the predictions for all of a consumer's files have in common.
pub struct Question<'a> {
    /// The audited library, as it loads alone.
    pub own: &'a Closure,
    pub arrangement: &'a Arrangement,
    /// The commands of rocbuild's that carry the arrangement out.
    pub commands: Vec<Hint>,
    pub search: &'a Search<'a>,
    pub rocm: &'a RocmLibraries,
    /// The command that builds a library that fits, if this one does not.
    pub rebuild: Option<Hint>,
}

pub fn predict(
    question: &Question,
    user: &User,
    theirs: &Closure,
    findings: &mut Vec<Finding>,
) -> Result<Prediction> {
    let Question {
        own,
        arrangement,
        search,
        rocm,
        ..
    } = question;
    let library = &*own.root;
    let name = library.family();
    let file = library.path.display();
    let consumer = theirs.root.path.display();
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
        if let Some(runtime) = &arrangement.runtime
            && !remedies::has_only(theirs, Some(runtime))
        {
            let runtime = runtime.display();
            let detail = format!("{consumer} will not run on its own runtime alone, {runtime}");
            let hints = question.commands.iter().cloned();
            findings.push(hints.fold(Finding::problem(Topic::Mixed, detail), Finding::hint));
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
        let mut hints = question.commands.clone();
        // No setting helps a library that does not fit, and another finding says so.
        if arrangement
            .misfit
            .as_ref()
            .is_none_or(|it| it.cause == Cause::LibraryTooOld)
        {
            let ways = remedies::ways_to_load(library, (user, theirs), arrangement, search, rocm);
            hints.extend(ways.into_iter().map(Hint::from));
        }
        let problem = Finding::problem(Topic::Choice, detail);
        findings.push(hints.into_iter().fold(problem, Finding::hint));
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
        let hint = question.rebuild.clone().unwrap_or_else(|| {
            format!("build the version of {name} that the consumer was built for").into()
        });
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
