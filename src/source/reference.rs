//! Finds the commit that a tag, a branch or a short id stands for.

use super::git;
use crate::{
    diagnostic::{Diagnose, Kind, event::Task},
    host::child,
    text::{self, listed},
};
use anyhow::{Result, bail, ensure};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

/// Git takes no shorter id.
const SHORTEST_ID: usize = 4;

pub fn resolve_commit(url: &str, reference: &str, offline: bool) -> Result<String> {
    ensure!(
        !offline || git::is_local(url),
        diagnostic!("--offline was given, so `{reference}` cannot be looked up")
            .hint("give the full commit id")
    );
    let shown = text::without_passwords(url);
    let _task = Task::start(format!("looking {reference} up in {shown}"));
    let scratch = tempfile::tempdir()?;
    let commits = candidates(url, reference, scratch.path())
        .or_diagnose(|| diagnostic!("cannot look `{reference}` up in {shown}").kind(Kind::Fetch))?;
    match commits.as_slice() {
        [commit] => Ok(commit.clone()),
        [] => bail!(
            diagnostic!("{shown} has no commit, tag or branch `{reference}`")
                .hint("for a commit that is only in your clone, use --with-source")
        ),
        _ => bail!(
            diagnostic!(
                "`{reference}` is ambiguous in {shown}: it may be {}",
                listed(commits)
            )
            .hint("give the full commit id")
        ),
    }
}

fn candidates(url: &str, reference: &str, git_dir: &Path) -> Result<Vec<String>> {
    let git = |args: &[&str]| child::output("git", &git::command(git_dir, args).stdin_null());
    let listing = git(&["ls-remote", "--", url])?;
    let mut ids = BTreeMap::new();
    for (id, name) in listing.lines().filter_map(|line| line.split_once('\t')) {
        // The line with this ending comes second, and has the commit of an annotated tag.
        ids.insert(name.trim_end_matches("^{}"), id);
    }
    let names =
        ["", "refs/", "refs/tags/", "refs/heads/"].map(|start| format!("{start}{reference}"));
    let named = names.iter().filter_map(|name| ids.get(name.as_str()));
    let mut commits: BTreeSet<_> = named.map(ToString::to_string).collect();

    let is_id = reference.len() >= SHORTEST_ID && reference.chars().all(|c| c.is_ascii_hexdigit());
    if is_id && let Some(any_id) = ids.values().next() {
        git::init(git_dir, any_id)?;
        // A server that cannot leave the trees out sends them, with a warning.
        git(&["remote", "add", "--", "origin", url])?;
        git(&["fetch", "--quiet", "--tags", "--filter=tree:0", "origin"])?;
        let start = reference.to_lowercase();
        let all = git(&["rev-list", "--all"])?;
        commits.extend(
            all.lines()
                .filter(|id| id.starts_with(&start))
                .map(String::from),
        );
    }
    Ok(commits.into_iter().collect())
}
