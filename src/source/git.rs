//! Git commits. The download cache keeps each as an archive of its tree, and as a pack of its
//! objects: git checks a pack against the commit's id, so a mirror need not be trusted.

use super::{Fetcher, http::NotFound, nar};
use crate::{
    child, diagnostic,
    digest::Digest,
    event::{self, Task},
    files,
    root::{Area, Root, state},
    store::archive::write_tar,
    text,
};
use anyhow::{Context, Result, ensure};
use fs_err as fs;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// The user's settings for line ends, hooks and large files must not change what is checked out.
const PLAIN_CHECKOUT: &str = "-c core.autocrlf=false -c core.eol=lf -c core.hooksPath=/dev/null \
    -c core.attributesFile=/dev/null -c core.symlinks=true \
    -c filter.lfs.smudge= -c filter.lfs.process= -c filter.lfs.required=false checkout --quiet --detach";

#[derive(Serialize, Deserialize)]
struct Checkout {
    archive: Digest,
    tree_sha256: Digest,
}

pub fn pack_path(root: &Root, commit: &str) -> PathBuf {
    root.area(Area::Downloads)
        .join(format!("git-{commit}.pack"))
}

fn record_path(root: &Root, commit: &str) -> PathBuf {
    pack_path(root, commit).with_extension("json")
}

/// The tree hash of a commit that has been fetched.
pub fn tree_hash(root: &Root, commit: &str) -> Result<Option<Digest>> {
    Ok(state::read::<Checkout>(&record_path(root, commit))?.map(|checkout| checkout.tree_sha256))
}

pub fn archive(
    fetcher: &Fetcher,
    url: &str,
    commit: &str,
    expected: Option<Digest>,
) -> Result<PathBuf> {
    let known: Option<Checkout> = state::read(&record_path(fetcher.root, commit))?;
    let held = known
        .as_ref()
        .map(|known| fetcher.held(known.archive, commit))
        .transpose()?;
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
    let (root, scratch) = (fetcher.root, fetcher.root.scratch()?);
    let repository = Repository {
        folder: scratch.path(),
        commit,
    };
    let (pack, file) = (scratch.path().join("pack"), scratch.path().join("tree.tar"));
    let mirrored = fetcher.mirrored(&files::name_of(&pack_path(root, commit)));
    let works = |url: &String| match fetcher
        .download(url, &pack)
        .and_then(|()| repository.load(&pack))
    {
        Err(error) if error.is::<NotFound>() => false,
        outcome => outcome
            .map_err(|error| event::warn(format!("skipping {url}: {}", diagnostic::brief(&error))))
            .is_ok(),
    };
    if !mirrored.iter().any(works) {
        ensure!(
            !fetcher.offline || url.starts_with("file:") || url.starts_with('/'),
            "--offline was given, and neither the download cache nor a mirror has this commit\n\
             hint: run `rocbuild fetch` with a network first"
        );
        let _task = Task::start(format!("cloning {}", text::without_passwords(url)));
        repository.fetch(url, &pack)?;
    }
    let tree_sha256 = nar::hash(&repository.tree())?;
    write_tar(
        &repository.tree(),
        "tree".as_ref(),
        &mut fs::File::create(&file)?,
    )?;
    let archive = Digest::of_file(&file)?;
    let path = fetcher.adopt(&file, archive)?;
    fs::rename(pack, pack_path(root, commit))?;
    state::write(
        &record_path(root, commit),
        &Checkout {
            archive,
            tree_sha256,
        },
    )?;
    Ok((path, tree_sha256))
}

struct Repository<'a> {
    folder: &'a Path,
    commit: &'a str,
}

impl Repository<'_> {
    fn tree(&self) -> PathBuf {
        self.folder.join("tree")
    }

    fn command(&self, args: &[&str]) -> duct::Expression {
        child::interactive("git", args)
            .dir(self.tree())
            .env("GIT_DIR", self.folder.join("git"))
            .env("GIT_WORK_TREE", self.tree())
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_ATTR_NOSYSTEM", "1")
    }

    fn git(&self, args: &[&str]) -> Result<String> {
        child::output("git", &self.command(args).stdin_null())
    }

    fn start_anew(&self) -> Result<()> {
        files::remove(&self.folder.join("git"))?;
        files::remove(&self.tree())?;
        fs::create_dir(self.tree())?;
        let format = (self.commit.len() == 64).then_some("--object-format=sha256");
        self.git(
            &["init", "--quiet", "--template="]
                .into_iter()
                .chain(format)
                .collect::<Vec<_>>(),
        )
        .map(drop)
    }

    fn check_out(&self) -> Result<()> {
        let args: Vec<_> = PLAIN_CHECKOUT
            .split_whitespace()
            .chain([self.commit])
            .collect();
        self.git(&args)
            .map(drop)
            .context("the repository has no such commit")
    }

    /// Checks the commit out from a pack.
    fn load(&self, pack: &Path) -> Result<()> {
        self.start_anew()?;
        child::output(
            "git",
            &self.command(&["index-pack", "--stdin"]).stdin_path(pack),
        )?;
        fs::write(
            self.folder.join("git/shallow"),
            format!("{}\n", self.commit),
        )?;
        // A checkout only warns of files that it cannot read.
        self.git(&["rev-list", "--objects", "--quiet", self.commit])?;
        self.check_out()
    }

    /// Checks the commit out from a server, and writes its pack.
    fn fetch(&self, url: &str, pack: &Path) -> Result<()> {
        self.start_anew()?;
        // Not every server hands out a commit by its id.
        self.git(&["fetch", "--quiet", "--depth=1", "--", url, self.commit])
            .or_else(|_| self.git(&["fetch", "--quiet", "--", url, "+refs/*:refs/all/*"]))?;
        self.check_out()?;
        let objects = self.git(&["rev-list", "--objects", "--no-walk", self.commit])?;
        let packing = self
            .command(&["pack-objects", "--quiet", "--stdout"])
            .stdin_bytes(objects);
        child::output("git", &packing.stdout_path(pack)).map(drop)
    }
}
