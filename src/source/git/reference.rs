//! Finds the commit that a tag, a branch, a pull request or a short id stands for.

use super::command::{self, command};
use crate::{
    diagnostic::{Diagnose, Kind, event::Task},
    host::child,
    text::{self, listed},
};
use anyhow::{Result, ensure};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

/// Git takes no shorter id.
const SHORTEST_ID: usize = 4;
/// Git prints no shorter id. One of this length that starts a ref's commit is taken for that commit.
const USUAL_ID: usize = 7;

/// The histories that a short id is looked for in. A fork's commit is only in the second.
const HISTORIES: [&str; 2] = [
    "+refs/heads/*:refs/heads/*\n+refs/tags/*:refs/tags/*",
    "+refs/pull/*/head:refs/pull/*/head\n+refs/merge-requests/*/head:refs/merge-requests/*/head",
];

/// Absent if the repository has no such thing.
pub fn resolve_commit(url: &str, reference: &str, offline: bool) -> Result<Option<String>> {
    ensure!(
        !offline || command::is_local(url),
        diagnostic!("--offline was given, so `{reference}` cannot be looked up")
            .hint("give the full commit id")
    );
    let shown = text::without_passwords(url);
    let task = Task::start(format!("looking {reference} up in {shown}"));
    let scratch = tempfile::tempdir()?;
    let mut commits = candidates(url, reference, scratch.path(), &task)
        .or_diagnose(|| diagnostic!("cannot look `{reference}` up in {shown}").kind(Kind::Fetch))?;
    ensure!(
        commits.len() <= 1,
        diagnostic!(
            "`{reference}` is ambiguous in {shown}: it may be {}",
            listed(commits)
        )
        .hint("give the full commit id")
    );
    Ok(commits.pop_first())
}

fn candidates(url: &str, reference: &str, git_dir: &Path, task: &Task) -> Result<BTreeSet<String>> {
    let git = |args: &[&str]| child::output("git", &command(git_dir, args).stdin_null());
    let listing = git(&["ls-remote", "--", url])?;
    let mut ids = BTreeMap::new();
    for (id, name) in listing.lines().filter_map(|line| line.split_once('\t')) {
        // The line with this ending comes second, and has the commit of an annotated tag.
        ids.insert(name.trim_end_matches("^{}"), id);
    }
    let names = [
        reference.to_owned(),
        format!("refs/{reference}"),
        format!("refs/{reference}/head"),
        format!("refs/tags/{reference}"),
        format!("refs/heads/{reference}"),
    ];
    let named = names.iter().filter_map(|name| ids.get(name.as_str()));
    let mut commits: BTreeSet<_> = named.map(ToString::to_string).collect();

    let is_id = reference.len() >= SHORTEST_ID && reference.chars().all(|c| c.is_ascii_hexdigit());
    let Some(any_id) = ids.values().next().filter(|_| is_id) else {
        return Ok(commits);
    };
    let start = reference.to_lowercase();
    let is_meant = |id: &&str| id.starts_with(&start);
    if reference.len() >= USUAL_ID && ids.values().any(is_meant) {
        commits.extend(ids.values().copied().filter(is_meant).map(String::from));
        return Ok(commits);
    }
    command::init(git_dir, any_id)?;
    command::set_remote(git_dir, url)?;
    let has_requests = ids
        .keys()
        .any(|name| name.starts_with("refs/pull/") || name.starts_with("refs/merge-requests/"));
    for history in &HISTORIES[..1 + usize::from(has_requests)] {
        // A server that cannot leave the trees out sends them, with a warning.
        command::fetch(git_dir, &["--filter=tree:0"], history, task)?;
        let all = git(&["rev-list", "--all"])?;
        commits.extend(all.lines().filter(is_meant).map(String::from));
        if !commits.is_empty() {
            break;
        }
    }
    Ok(commits)
}
