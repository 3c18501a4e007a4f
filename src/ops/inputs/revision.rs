//! What `--with-commit` is given: a commit of the package's own repository, or of a fork.

use crate::files;
use anyhow::{Result, bail};
use regex::Regex;
use std::path::Path;

/// The fork, if one is named, and the reference. `base` is the folder that a path starts from.
pub fn parse(text: &str, base: &Path) -> Result<(Option<String>, String)> {
    let text = text.trim();
    let page = Regex::new(
        r"^(\w+://.+?)/(?:-/)?(?:(pulls?|merge_requests)/(\d+)(?:/(?:files|commits|diffs))?|(?:pull/\d+/)?commits?/([0-9a-fA-F]+))/?(?:#.*)?$",
    );
    if let Some(parts) = page.expect("valid").captures(text) {
        let reference = match parts.get(2).map(|kind| kind.as_str()) {
            Some("merge_requests") => format!("merge-requests/{}/head", &parts[3]),
            Some(_) => format!("pull/{}/head", &parts[3]),
            None => parts[4].into(),
        };
        return Ok((Some(parts[1].into()), reference));
    }
    // The name of a branch may hold `#`, but no `:`, and cannot start as a path does.
    let (place, reference) = text.split_once('#').unwrap_or((text, ""));
    let folder = files::normalize(&std::path::absolute(base.join(place))?);
    let fork = if place.contains(':') {
        place.to_owned()
    } else if place.starts_with(['/', '.'])
        || !place.is_empty() && !reference.is_empty() && folder.is_dir()
    {
        // It need not exist: a lock and a mirror may have its commit.
        format!("file://{}", folder.display())
    } else {
        return Ok((None, text.into()));
    };
    if reference.trim().is_empty() {
        bail!(
            diagnostic!("a repository is named, but no commit of it")
                .hint("add #REF, such as #HEAD")
        );
    }
    Ok((Some(fork), reference.trim().into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fork_is_told_from_a_reference() {
        let fork = Some("https://forge.example/me/a");
        for (text, expected) in [
            ("fix#12", (None, "fix#12")),
            (" pull/7 ", (None, "pull/7")),
            ("https://forge.example/me/a#fix#12", (fork, "fix#12")),
            (
                "https://forge.example/me/a/pull/7/files",
                (fork, "pull/7/head"),
            ),
            (
                "https://forge.example/me/a/pull/7#note-1",
                (fork, "pull/7/head"),
            ),
            (
                "https://forge.example/me/a/pull/7/commits/abc123",
                (fork, "abc123"),
            ),
            (
                "https://forge.example/me/a/-/merge_requests/7",
                (fork, "merge-requests/7/head"),
            ),
            ("https://forge.example/me/a/commit/abc123", (fork, "abc123")),
            (
                "git@forge.example:me/a#v1",
                (Some("git@forge.example:me/a"), "v1"),
            ),
            ("../usr#v1", (Some("file:///usr"), "v1")),
        ] {
            let (fork, reference) = parse(text, "/etc".as_ref()).unwrap();
            assert_eq!((fork.as_deref(), reference.as_str()), expected);
        }
        assert!(parse("https://forge.example/me/a", "/".as_ref()).is_err());
    }
}
