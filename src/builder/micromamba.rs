//! Runs micromamba, of whatever version and under whatever settings the user has.

use crate::{
    diagnostic::Diagnose,
    files,
    host::{Machine, child},
};
use anyhow::{Context, Result};
use fs_err as fs;
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

/// What newer versions print in place of a password or token.
const MASK: &str = "*****";

pub struct Micromamba<'a> {
    pub program: PathBuf,
    /// A scratch folder for all that it writes.
    pub work: &'a Path,
    pub machine: &'a Machine,
}

impl Micromamba<'_> {
    /// The server of the channels, which the user's settings may point at a site's mirror.
    pub fn server(&self) -> Result<String> {
        let settings = self.as_user(&["config", "list", "channel_alias", "--json"])?;
        let settings: serde_json::Value = serde_json::from_str(&settings)?;
        let server = settings["channel_alias"]
            .as_str()
            .context("micromamba names no channel server")?;
        if server.contains(MASK) {
            return self.server_with_secrets();
        }
        Ok(server.to_owned())
    }

    /// `config get` masks nothing, but reads only one file.
    fn server_with_secrets(&self) -> Result<String> {
        for name in ["MAMBA_CHANNEL_ALIAS", "CONDA_CHANNEL_ALIAS"] {
            if let Some(server) = self.machine.variable(name) {
                return Ok(server.to_string_lossy().into_owned());
            }
        }
        let home = self.machine.variable("HOME").cloned().unwrap_or_default();
        let sources = self.as_user(&["config", "sources"])?;
        for line in sources.lines().filter(|line| line.starts_with(['/', '~'])) {
            let file = match line.strip_prefix('~') {
                Some(rest) => format!("{}{rest}", home.display()),
                None => line.to_owned(),
            };
            if let Ok(text) = self.as_user(&["config", "get", "channel_alias", "--file", &file])
                && let Some(server) = text.trim().strip_prefix("channel_alias:")
            {
                return Ok(server.trim().trim_matches(['"', '\'']).to_owned());
            }
        }
        Err(
            diagnostic!("cannot find the file that sets conda's channel_alias")
                .hint("set CONDA_CHANNEL_ALIAS to the same address")
                .into(),
        )
    }

    /// Only downloads: the caller verifies, since versions before 2.1 cannot check a SHA-256. Returns
    /// every file that it left.
    pub fn download(&self, urls: &[String]) -> Result<Vec<PathBuf>> {
        let mut arguments = self.create_arguments(urls, &self.work.join("unused"))?;
        arguments.push("--download-only".into());
        self.as_user(&arguments).or_diagnose(|| {
            diagnostic!("cannot download its packages")
                .hint("check the network, or pass a `--mirror` that has the packages")
        })?;
        let entries = walkdir::WalkDir::new(self.work.join("downloads")).into_iter();
        entries
            .filter_entry(|entry| !entry.path().join("info/index.json").exists())
            .map(|entry| Ok(entry?.into_path()))
            .collect()
    }

    /// Installs local files. The user's settings are kept out, since some change what is installed.
    pub fn install(&self, urls: &[String], prefix: &Path, seen_at: &Path) -> Result<()> {
        let mut arguments = self.create_arguments(urls, prefix)?;
        arguments.extend(["--relocate-prefix".into(), seen_at.into()]);
        arguments.extend(["--no-pyc".into(), "--no-rc".into()]);
        let command = child::command(&self.program, arguments).full_env([
            ("PATH", "/usr/bin:/bin".into()),
            ("HOME", self.work.to_owned()),
            ("MAMBA_ROOT_PREFIX", self.work.join("mamba")),
            ("CONDA_PKGS_DIRS", self.work.join("packages")),
        ]);
        child::output("micromamba", &command)?;
        Ok(())
    }

    fn create_arguments(&self, urls: &[String], prefix: &Path) -> Result<Vec<OsString>> {
        let list = self.work.join("packages.txt");
        fs::write(&list, "")?;
        // A URL may hold a token.
        files::set_mode(&list, 0o600)?;
        fs::write(&list, format!("@EXPLICIT\n{}\n", urls.join("\n")))?;
        let mut arguments = Vec::from(["create", "--yes", "--quiet", "--file"].map(OsString::from));
        arguments.extend([list.into(), "--prefix".into(), prefix.into()]);
        Ok(arguments)
    }

    /// With the user's settings, such as proxies and certificates.
    fn as_user(&self, arguments: &[impl Into<OsString> + Clone]) -> Result<String> {
        // micromamba lists each environment it makes in the home folder unless told not to.
        let command = child::command(&self.program, arguments.iter().cloned())
            .env("MAMBA_ROOT_PREFIX", self.work.join("mamba"))
            .env("CONDA_PKGS_DIRS", self.work.join("downloads"))
            .env("XDG_CACHE_HOME", self.work.join("cache"))
            .env("MAMBA_REGISTER_ENVS", "false");
        child::output("micromamba", &command)
    }
}
