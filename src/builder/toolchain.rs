//! Installs the pinned toolchain with micromamba.

use super::{Builder, micromamba::Micromamba, sandbox::layout::Layout};
use crate::{
    diagnostic::{
        self, Diagnose, Hint, Kind,
        event::{self, Task},
        rocbuild,
    },
    digest::Digest,
    files,
    host::Machine,
    root::lock::Lock,
    source::Fetcher,
    text,
    toolchain::{
        Toolchain,
        pinned::{Adjustments, CondaPackage, Pinned},
    },
};
use anyhow::{Context, Result, anyhow, ensure};
use fs_err as fs;
use std::path::{Path, PathBuf};

impl Builder<'_> {
    /// Installs all that builds with the pinned toolchain use, so that they can run offline later.
    pub fn install_toolchain(&self) -> Result<()> {
        self.install_for_sandbox()?;
        self.install_jemalloc();
        Ok(())
    }

    /// Installs the pinned toolchain, if the root lacks it, and returns its folder. With the host's
    /// toolchain, this does nothing and returns `None`.
    pub(super) fn install_for_sandbox(&self) -> Result<Option<PathBuf>> {
        let Toolchain::Pinned(pinned) = self.toolchain else {
            return Ok(None);
        };
        let folder = pinned.folder(self.fetcher.root);
        let seen_at = Layout::fixed(self.toolchain.kind()).toolchain;
        self.install_at(pinned, &folder, &seen_at)?;
        Ok(Some(folder))
    }

    /// Installs a copy that runs where it is, for builds without namespaces. The folder is named
    /// after the root's path, so a root that has moved gets a new copy.
    pub(super) fn install_in_place(&self, pinned: &Pinned) -> Result<PathBuf> {
        let usual = files::resolve(&pinned.folder(self.fetcher.root));
        let folder = usual.with_file_name(Digest::of(usual.as_os_str().as_encoded_bytes()).short());
        self.install_at(pinned, &folder, &folder)?;
        Ok(folder)
    }

    fn install_at(&self, pinned: &Pinned, folder: &Path, seen_at: &Path) -> Result<()> {
        let _lock = self.lock_toolchains()?;
        if !folder.exists() {
            let task = Task::start(format!("installing the toolchain: {}", pinned.summary));
            create(pinned, folder, seen_at, self.machine, &self.fetcher).or_diagnose(|| {
                diagnostic!("cannot install the pinned toolchain").kind(Kind::Fetch)
            })?;
            let time = text::duration(task.elapsed());
            event::status(format!("installed the toolchain in {time}"));
        }
        Ok(())
    }

    /// jemalloc only saves time, so a root or a mirror that lacks it is no reason to fail offline.
    pub(super) fn install_jemalloc(&self) {
        let (Toolchain::Pinned(pinned), false) = (self.toolchain, self.plain_clang) else {
            return;
        };
        let folder = pinned.jemalloc_folder(self.fetcher.root);
        let alone = Pinned {
            packages: vec![pinned.jemalloc.clone()],
            setup: Adjustments::default(),
            ..Pinned::built_in()
        };
        let outcome = self
            .lock_toolchains()
            .and_then(|_lock| match folder.exists() {
                true => Ok(()),
                false => create(&alone, &folder, &folder, self.machine, &self.fetcher),
            });
        if let Err(error) = outcome {
            let reason = diagnostic::brief(&error);
            event::note(format!("compiles do without jemalloc: {reason}"));
        }
    }

    fn lock_toolchains(&self) -> Result<Lock> {
        let root = self.fetcher.root;
        root.lock_item("toolchain", "another process's toolchain")
    }
}

/// Makes `folder` with the packages of `pinned`, which then work at the path `seen_at`.
fn create(
    pinned: &Pinned,
    folder: &Path,
    seen_at: &Path,
    machine: &Machine,
    fetcher: &Fetcher,
) -> Result<()> {
    ensure!(
        std::env::consts::ARCH == "x86_64",
        diagnostic!("it runs only on x86-64").hint("use `--toolchain host`")
    );
    let scratch = fetcher.root.scratch()?;
    let work = scratch.path();
    let mut missing = Vec::new();
    for package in &pinned.packages {
        if fetcher.held(package.sha256, package.file_name())?.is_none() {
            missing.push(package);
        }
    }
    ensure!(
        !fetcher.offline || missing.is_empty(),
        diagnostic!(
            "--offline was given, and {} of its packages are in neither the download cache nor a mirror",
            missing.len()
        )
        .hint(Hint::run("run {} with a network first, or use `--toolchain host`", rocbuild("fetch").same_packages()))
    );
    let program = match machine.program("micromamba") {
        Some(path) => path,
        None => fetch_micromamba(pinned, work, fetcher)?,
    };
    let micromamba = Micromamba {
        program,
        work,
        machine,
    };
    if !missing.is_empty() {
        download(&micromamba, &pinned.channel, &missing, fetcher)?;
    }

    let mut urls = Vec::new();
    for package in &pinned.packages {
        let file = fetcher.held(package.sha256, package.file_name())?;
        let file = file.with_context(|| format!("{} is gone", package.path))?;
        urls.push(named_link(
            &file,
            &work.join("channel").join(&package.path),
        )?);
    }
    let prefix = work.join("prefix");
    micromamba.install(&urls, &prefix, seen_at)?;
    adjust(&prefix, &pinned.setup)?;
    files::create_parent(folder)?;
    files::sync_tree(&prefix)?;
    Ok(fs::rename(prefix, folder)?)
}

fn fetch_micromamba(pinned: &Pinned, work: &Path, fetcher: &Fetcher) -> Result<PathBuf> {
    let download = fetcher
        .url(&pinned.micromamba.url, pinned.micromamba.sha256)
        .or_diagnose(|| {
            diagnostic!("cannot get micromamba").hint("install it yourself and put it on PATH")
        })?;
    let program = work.join("micromamba");
    fs::copy(download, &program)?;
    files::set_mode(&program, 0o755)?;
    Ok(program)
}

/// micromamba reads a package's name and version from its file's name.
fn named_link(file: &Path, link: &Path) -> Result<String> {
    files::create_parent(link)?;
    files::link_or_copy(file, link)?;
    let url = url::Url::from_file_path(link).map_err(|()| anyhow!("the root is not absolute"))?;
    Ok(url.into())
}

/// Gets packages into the download cache, which checks each digest.
fn download(
    micromamba: &Micromamba,
    channel: &str,
    packages: &[&CondaPackage],
    fetcher: &Fetcher,
) -> Result<()> {
    let server = micromamba.server()?;
    let server = server.trim_end_matches('/');
    let url = |package: &&CondaPackage| format!("{server}/{channel}/{}", package.path);
    let archives = micromamba.download(&Vec::from_iter(packages.iter().map(url)))?;
    for package in packages {
        let archive = archives
            .iter()
            .find(|path| path.ends_with(package.file_name()));
        let archive = archive.with_context(|| format!("micromamba left out {}", package.path))?;
        fetcher
            .downloads
            .add(archive, package.sha256)
            .with_context(|| package.path.clone())?;
    }
    Ok(())
}

fn adjust(prefix: &Path, setup: &Adjustments) -> Result<()> {
    for path in setup
        .remove
        .iter()
        .chain(setup.files.keys())
        .chain(setup.links.keys())
    {
        files::remove(&prefix.join(path))?;
    }
    for (path, text) in &setup.files {
        files::write_atomically(&prefix.join(path), text)?;
    }
    for (path, target) in &setup.links {
        fs::os::unix::fs::symlink(target, prefix.join(path))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{root::Root, toolchain::pinned::Download};

    const MOCK_MICROMAMBA: &str = r#"#!/bin/sh
if [ "$1" = config ]; then echo '{"channel_alias": "http://127.0.0.1:9"}'; exit; fi
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin" "$CONDA_PKGS_DIRS" && echo "$4" > "$2/relocated-to"
"#;

    /// Installs a toolchain of no packages on a machine without micromamba.
    fn install_with(served: &'static str) -> (tempfile::TempDir, Result<()>) {
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let url = format!("http://{}/micromamba-linux-64", server.server_addr());
        std::thread::spawn(move || {
            server
                .recv()
                .unwrap()
                .respond(tiny_http::Response::from_string(served))
                .unwrap();
        });
        let micromamba = Download {
            url,
            sha256: Digest::of(MOCK_MICROMAMBA),
        };
        let pinned = Pinned {
            micromamba,
            packages: Vec::new(),
            ..Pinned::built_in()
        };
        let top = tempfile::tempdir().unwrap();
        let (root, machine) = (Root::open(top.path()).unwrap(), Machine::default());
        let fetcher = Fetcher::new(&root, &machine, &[], false).unwrap();
        let outcome = create(
            &pinned,
            &top.path().join("tools"),
            Path::new("/seen"),
            &machine,
            &fetcher,
        );
        (top, outcome)
    }

    #[test]
    fn a_missing_micromamba_is_fetched_and_run() {
        let (top, outcome) = install_with(MOCK_MICROMAMBA);
        outcome.unwrap();
        assert_eq!(
            fs::read_to_string(top.path().join("tools/relocated-to")).unwrap(),
            "/seen\n"
        );
        assert!(top.path().join("tools/bin/clang.cfg").exists());
    }

    #[test]
    fn a_micromamba_with_another_digest_is_not_run() {
        let (top, outcome) = install_with("#!/bin/sh\nexit 0\n");
        assert!(
            format!("{:#}", outcome.unwrap_err())
                .contains(&Digest::of(MOCK_MICROMAMBA).to_string())
        );
        assert!(!top.path().join("tools").exists());
    }
}
