//! Git commits, kept in the download cache as archives of their trees.

use super::Fetcher;
use crate::{
    child,
    digest::{Digest, Hasher},
    files,
    report::Task,
    root::{Area, Root, state},
};
use anyhow::{Context, Result, ensure};
use fs_err as fs;
use serde::{Deserialize, Serialize};
use std::{
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
};

#[derive(Serialize, Deserialize)]
struct Checkout {
    archive: Digest,
    tree_sha256: Digest,
}

fn record(root: &Root, commit: &str) -> PathBuf {
    root.area(Area::Downloads).join(format!("git-{commit}.json"))
}

/// The tree hash of a commit that has been fetched.
pub fn tree_hash(root: &Root, commit: &str) -> Result<Option<Digest>> {
    Ok(state::read::<Checkout>(&record(root, commit))?.map(|checkout| checkout.tree_sha256))
}

pub fn archive(
    fetcher: &Fetcher,
    url: &str,
    commit: &str,
    expected: Option<Digest>,
) -> Result<PathBuf> {
    let known: Option<Checkout> = state::read(&record(fetcher.root, commit))?;
    let held = known.as_ref().map(|known| fetcher.held(known.archive, commit)).transpose()?;
    let (path, actual) = match held.flatten().zip(known) {
        Some((path, known)) => (path, known.tree_sha256),
        None => download(fetcher, url, commit)?,
    };
    ensure!(
        expected.is_none_or(|expected| expected == actual),
        "the tree_sha256 is wrong\nexpected {}\n     got {actual}\nhint: check the commit, then correct the recipe",
        expected.unwrap_or(actual)
    );
    Ok(path)
}

fn download(fetcher: &Fetcher, url: &str, commit: &str) -> Result<(PathBuf, Digest)> {
    ensure!(
        !fetcher.offline || url.starts_with("file:") || url.starts_with('/'),
        "--offline was given, and this commit is not in the download cache\nhint: run `rocbuild fetch` with a network first"
    );
    let _task = Task::start(format!("cloning {}", crate::report::without_passwords(url)));
    let scratch = fetcher.root.scratch()?;
    let (repository, tree) = (scratch.path().join("git"), scratch.path().join("tree"));
    fs::create_dir(&tree)?;
    let git = |args: &[&str]| {
        let command = child::command("git", args)
            .dir(&tree)
            .env("GIT_DIR", &repository)
            .env("GIT_WORK_TREE", &tree)
            .env("GIT_TERMINAL_PROMPT", "0");
        child::output("git", &command)
    };
    git(&[
        "init",
        "--quiet",
        if commit.len() == 64 { "--object-format=sha256" } else { "--quiet" },
    ])?;
    // Not every server hands out a commit by its id.
    git(&["fetch", "--quiet", "--depth=1", "--", url, commit])
        .or_else(|_| git(&["fetch", "--quiet", "--", url, "+refs/*:refs/all/*"]))?;
    // The user's settings for line ends and filters must not change the files.
    let checkout =
        ["-c", "core.autocrlf=false", "-c", "core.eol=lf", "-c", "core.hooksPath=/dev/null"];
    let filters = [
        "-c",
        "filter.lfs.smudge=",
        "-c",
        "filter.lfs.process=",
        "-c",
        "filter.lfs.required=false",
    ];
    git(&[&checkout[..], &filters, &["checkout", "--quiet", "--detach", commit]].concat())
        .context("the repository has no such commit")?;

    let mut nar = Nar(Hasher::default());
    nar.strings(&[b"nix-archive-1"]);
    nar.node(&tree)?;
    let tree_sha256 = nar.0.finish();
    let file = scratch.path().join("tree.tar");
    let mut tar = tar::Builder::new(fs::File::create(&file)?);
    tar.mode(tar::HeaderMode::Deterministic);
    tar.follow_symlinks(false);
    tar.append_dir("tree", &tree)?;
    for (path, _) in files::walk(&tree)? {
        tar.append_path_with_name(tree.join(&path), Path::new("tree").join(path))?;
    }
    tar.finish()?;
    let archive = Digest::of_file(&file)?;
    let path = fetcher.adopt(&file, archive)?;
    state::write(&record(fetcher.root, commit), &Checkout { archive, tree_sha256 })?;
    Ok((path, tree_sha256))
}

/// Hashes a tree in the Nix archive format, as `guix hash -r` does.
struct Nar(Hasher);

impl Nar {
    fn strings(&mut self, strings: &[&[u8]]) {
        for string in strings {
            self.0.update(&(string.len() as u64).to_le_bytes());
            self.0.update(string);
            self.0.update(&[0; 8][..string.len().next_multiple_of(8) - string.len()]);
        }
    }

    fn node(&mut self, path: &Path) -> Result<()> {
        let metadata = fs::symlink_metadata(path)?;
        self.strings(&[b"(", b"type"]);
        if metadata.is_symlink() {
            self.strings(&[b"symlink", b"target", fs::read_link(path)?.as_os_str().as_bytes()]);
        } else if metadata.is_dir() {
            self.strings(&[b"directory"]);
            for child in files::children(path)? {
                let name = child.file_name().unwrap_or_default().as_bytes();
                self.strings(&[b"entry", b"(", b"name", name, b"node"]);
                self.node(&child)?;
                self.strings(&[b")"]);
            }
        } else {
            self.strings(&[b"regular"]);
            if metadata.permissions().mode() & 0o100 != 0 {
                self.strings(&[b"executable", b""]);
            }
            self.strings(&[b"contents", &fs::read(path)?]);
        }
        self.strings(&[b")"]);
        Ok(())
    }
}
