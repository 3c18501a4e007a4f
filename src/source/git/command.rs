//! Runs git.

use crate::{diagnostic::event::Task, host::child, text::secrets};
use anyhow::{Context, Result, ensure};
use std::{
    io::{BufRead, BufReader},
    path::Path,
};

const QUOTED_LINES: usize = 8;

/// The user's settings for line ends, hooks and submodules must not change what is
/// checked out, and git must leave nothing running.
const PLAIN: &str = "core.autocrlf=false core.eol=lf core.hooksPath=/dev/null \
    core.attributesFile=/dev/null core.symlinks=true core.sparseCheckout=false core.fsmonitor=false \
    submodule.recurse=false \
    fetch.recurseSubmodules=no fetch.fsckObjects=false gc.auto=0 maintenance.auto=false \
    pack.packSizeLimit=0 fetch.unpackLimit=1";

/// Git sets these for its hooks, and they would lead to the user's own repository.
const REPOSITORY_VARIABLES: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
];

/// A server sends parts of a commit only if it is set up to. For a local one, that is up to us.
const LOCAL_SERVER: &str =
    "git -c uploadpack.allowFilter=true -c uploadpack.allowAnySHA1InWant=true upload-pack";

fn git<'a>(settings: &'a str, args: &[&'a str]) -> duct::Expression {
    let settings = settings.split_whitespace().flat_map(|it| ["-c", it]);
    let command = child::interactive("git", settings.chain(args.iter().copied()));
    // Some of git's errors are told apart by their text.
    command.env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C")
}

fn without_repository(command: duct::Expression) -> duct::Expression {
    let names = REPOSITORY_VARIABLES.iter();
    names.fold(command, |command, name| command.env_remove(name))
}

/// Git on the repository in `git_dir`, with the user's proxies and credentials.
pub(super) fn command(git_dir: &Path, args: &[&str]) -> duct::Expression {
    let command = git(PLAIN, args).env("GIT_DIR", git_dir);
    without_repository(command.env("GIT_ATTR_NOSYSTEM", "1"))
}

/// Git in a folder of the user's own checkout, with the user's settings.
pub fn in_checkout(folder: &Path, args: &[&str]) -> duct::Expression {
    let command = git("core.fsmonitor=false", args).dir(folder);
    without_repository(command).stdin_null()
}

/// The records of a command that was given `-z`.
pub fn records(command: &duct::Expression) -> Result<Vec<Vec<u8>>> {
    let captured = command.stdout_capture().stderr_capture().unchecked();
    let output = captured.run().context("cannot run git")?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "git failed: {}", errors.trim());
    let records = output.stdout.split(|byte| *byte == 0);
    Ok(records.filter(|it| !it.is_empty()).map(Vec::from).collect())
}

/// Names `url` as the remote that `fetch` uses.
pub(super) fn set_remote(git_dir: &Path, url: &str) -> Result<()> {
    let set = |key: &str, value: &str| {
        let config = command(git_dir, &["config", "--", key, value]);
        child::output("git", &config.stdin_null())
    };
    // A lock hides a URL's login, which git's own credential helpers then supply.
    let url = &secrets::without_hidden_login(url);
    set("remote.origin.url", url)?;
    if is_local(url) {
        set("remote.origin.uploadpack", LOCAL_SERVER)?;
    }
    Ok(())
}

/// Fetches the ids or refspecs in `wanted`, one a line, and shows git's progress in `task`.
pub(super) fn fetch(git_dir: &Path, options: &[&str], wanted: &str, task: &Task) -> Result<()> {
    let start = ["fetch", "--progress", "--no-tags", "--stdin"];
    let fetch = command(git_dir, &[&start, options, &["origin"]].concat());
    let fetch = fetch.stdin_bytes(wanted).stderr_to_stdout().unchecked();
    let running = fetch.reader().context("cannot run git")?;
    let mut errors = Vec::new();
    // Git ends a line of progress with a carriage return.
    for piece in BufReader::new(&running).split(b'\r') {
        for line in String::from_utf8_lossy(&piece?).lines().map(str::trim) {
            match steps(line) {
                Some(steps) => task.update(line, Some(steps)),
                None if !line.is_empty() => errors.push(line.to_owned()),
                None => {}
            }
        }
    }
    let has_succeeded = running.try_wait()?.is_some_and(|it| it.status.success());
    let last = &errors[errors.len().saturating_sub(QUOTED_LINES)..];
    ensure!(has_succeeded, "git failed: {}", last.join("\n"));
    Ok(())
}

/// The two numbers of a line such as `Receiving objects:  40% (2/5), 1.20 MiB`.
fn steps(line: &str) -> Option<(u64, u64)> {
    let counts = line.split_once("% (")?.1.split_once(')')?.0;
    let (done, total) = counts.split_once('/')?;
    Some((done.parse().ok()?, total.parse().ok()?))
}

/// Makes an empty repository that can hold ids as long as `id`.
pub(super) fn init(git_dir: &Path, id: &str) -> Result<()> {
    let hash = if id.len() == 64 { "sha256" } else { "sha1" };
    let command = command(git_dir, &["init", "--quiet", "--bare", "--template="]);
    child::output("git", &command.env("GIT_DEFAULT_HASH", hash).stdin_null())?;
    Ok(())
}

pub fn is_local(url: &str) -> bool {
    url.starts_with("file:") || url.starts_with('/')
}
