//! Git commits. The download cache keeps each as an archive of its tree, and as a pack of its
//! objects: git checks a pack against the commit's id, so a mirror need not be trusted.

use super::{downloads::Downloads, nar};
use crate::{
    diagnostic::{Hint, event::Task, rocbuild},
    digest::Digest,
    files,
    host::child,
    root::{Area, Root, state},
    store::archive::write_tar,
    text,
};
use anyhow::{Context, Result, bail, ensure};
use fs_err as fs;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// The user's settings for line ends, hooks and submodules must not change what is
/// checked out, and git must leave nothing running.
const PLAIN: &str = "core.autocrlf=false core.eol=lf core.hooksPath=/dev/null \
    core.attributesFile=/dev/null core.symlinks=true core.sparseCheckout=false core.fsmonitor=false \
    submodule.recurse=false \
    fetch.recurseSubmodules=no fetch.fsckObjects=false gc.auto=0 maintenance.auto=false \
    pack.packSizeLimit=0";

/// Git sets these for its hooks, and they would lead to the user's own repository.
const REPOSITORY_VARIABLES: [&str; 6] = [
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
];

/// Git on the repository in `git_dir`, with the user's proxies and credentials.
pub(super) fn command(git_dir: &Path, args: &[&str]) -> duct::Expression {
    let settings = PLAIN.split_whitespace().flat_map(|setting| ["-c", setting]);
    let mut command = child::interactive("git", settings.chain(args.iter().copied()))
        .env("GIT_DIR", git_dir)
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("GIT_ATTR_NOSYSTEM", "1");
    for name in REPOSITORY_VARIABLES {
        command = command.env_remove(name);
    }
    command
}

/// Makes an empty repository that can hold ids as long as `id`.
pub(super) fn init(git_dir: &Path, id: &str) -> Result<()> {
    let hash = if id.len() == 64 { "sha256" } else { "sha1" };
    let command = command(git_dir, &["init", "--quiet", "--bare", "--template="]);
    child::output("git", &command.env("GIT_DEFAULT_HASH", hash).stdin_null())?;
    Ok(())
}

pub(super) fn is_local(url: &str) -> bool {
    url.starts_with("file:") || url.starts_with('/')
}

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
    Ok(
        state::read_if_sound::<Checkout>(&record_path(root, commit))?
            .map(|checkout| checkout.tree_sha256),
    )
}

/// An archive of the commit's tree, whose NAR hash must be `expected` if that is given.
pub fn archive(
    downloads: &Downloads,
    url: &str,
    commit: &str,
    expected: Option<Digest>,
) -> Result<PathBuf> {
    let known: Option<Checkout> = state::read_if_sound(&record_path(downloads.root, commit))?;
    let (path, actual) = if let Some(known) = known
        && let Some(path) = downloads.find(known.archive, commit)?
    {
        (path, known.tree_sha256)
    } else {
        download(downloads, url, commit)?
    };
    if let Some(expected) = expected
        && expected != actual
    {
        bail!(
            diagnostic!("the tree_sha256 is wrong\nexpected {expected}\n     got {actual}")
                .hint("check the commit, then correct the recipe")
        );
    }
    Ok(path)
}

/// Returns the new archive, and the NAR hash of its tree.
fn download(downloads: &Downloads, url: &str, commit: &str) -> Result<(PathBuf, Digest)> {
    let root = downloads.root;
    let scratch = root.scratch()?;
    let repository = Repository {
        folder: scratch.path(),
        commit,
    };
    let pack = scratch.path().join("pack");
    let pack_name = files::name_of(&pack_path(root, commit));
    let is_mirrored = downloads.try_mirrors(&pack_name, &pack, || repository.load(&pack));
    if !is_mirrored {
        ensure!(
            !downloads.offline || is_local(url),
            diagnostic!(
                "--offline was given, and neither the download cache nor a mirror has this commit"
            )
            .hint(Hint::run(
                "run {} with a network first",
                rocbuild("fetch").same_packages()
            ))
        );
        let _task = Task::start(format!("cloning {}", text::without_passwords(url)));
        repository.fetch(url, &pack)?;
    }
    let file = scratch.path().join("tree.tar");
    let tree_sha256 = nar::hash(&repository.tree())?;
    write_tar(
        &repository.tree(),
        "tree".as_ref(),
        &mut fs::File::create(&file)?,
    )?;
    let archive = Digest::of_file(&file)?;
    let path = downloads.add(&file, archive)?;
    fs::File::open(&pack)?.sync_all()?;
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
        let args = [&["--work-tree=."], args].concat();
        command(&self.folder.join("git"), &args).dir(self.tree())
    }

    fn git(&self, args: &[&str]) -> Result<String> {
        child::output("git", &self.command(args).stdin_null())
    }

    fn init_empty(&self) -> Result<()> {
        files::remove(&self.folder.join("git"))?;
        files::remove(&self.tree())?;
        fs::create_dir(self.tree())?;
        init(&self.folder.join("git"), self.commit)?;
        // Filters are turned off, since they are programs that the user's own settings name.
        files::create_parent(&self.folder.join("git/info/attributes"))?;
        Ok(fs::write(
            self.folder.join("git/info/attributes"),
            "* -filter\n",
        )?)
    }

    fn check_out(&self) -> Result<()> {
        self.git(&["checkout", "--quiet", "--detach", self.commit])
            .context("the repository has no such commit")?;
        Ok(())
    }

    /// Checks the commit out from a pack.
    fn load(&self, pack: &Path) -> Result<()> {
        self.init_empty()?;
        child::output(
            "git",
            &self.command(&["index-pack", "--stdin"]).stdin_path(pack),
        )?;
        fs::write(
            self.folder.join("git/shallow"),
            format!("{}\n", self.commit),
        )?;
        // This fails if the pack lacks an object, where a checkout would only warn.
        self.git(&["rev-list", "--objects", "--quiet", self.commit])?;
        self.check_out()
    }

    /// Checks the commit out from a server, and writes its pack.
    fn fetch(&self, url: &str, pack: &Path) -> Result<()> {
        self.init_empty()?;
        // Not every server hands out a commit by its id, so fall back to fetching every ref.
        self.git(&["fetch", "--quiet", "--depth=1", "--", url, self.commit])
            .or_else(|_| self.git(&["fetch", "--quiet", "--", url, "+refs/*:refs/all/*"]))?;
        self.check_out()?;
        let objects = self.git(&["rev-list", "--objects", "--no-walk", self.commit])?;
        let packing = self
            .command(&["pack-objects", "--quiet", "--stdout"])
            .stdin_bytes(objects);
        child::output("git", &packing.stdout_path(pack))?;
        Ok(())
    }
}
