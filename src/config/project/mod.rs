//! `rocbuild.toml`: what a site or a team installs, and with which settings.

mod layer;
pub mod schema;

pub use layer::Layer;

use super::Settings;
use crate::{
    diagnostic::{Kind, event, suggest},
    digest::Digest,
    document::Document,
    host::Machine,
    recipe,
    text::listed,
};
use anyhow::{Result, bail, ensure};
use schema::ProjectFile;
use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

pub const FILE_NAME: &str = "rocbuild.toml";

/// Where `mirror create` and `module` write when they are told no folder.
pub const MIRROR_FOLDER: &str = "mirror";
pub const MODULES_FOLDER: &str = "modulefiles";

/// The prefix of a project that names none.
const DEFAULT_PREFIX: &str = "env";

/// A project, as one of its environments sees it.
#[derive(Clone)]
pub struct Project {
    pub folder: PathBuf,
    pub label: String,
    /// Whether it was found above the current folder, where the user may not expect it.
    pub is_from_above: bool,
    /// The names of all its environments.
    pub environments: Vec<String>,
    /// The one that is in use. With several to choose from, there may be none.
    pub environment: Option<String>,
    /// The top level, then that environment.
    pub layers: Vec<Layer>,
}

impl Project {
    /// The project that the flags name, or else the nearest one.
    pub fn find(flags: &Settings, machine: &Machine) -> Result<Option<Self>> {
        let path = match &flags.project {
            Some(path) if path.is_dir() => Some(path.join(FILE_NAME)),
            Some(path) => Some(path.clone()),
            None if flags.no_project => None,
            None => nearest(),
        };
        let Some(path) = path else {
            ensure!(
                flags.environment.is_none(),
                diagnostic!("an environment is named, but there is no {FILE_NAME}")
                    .kind(Kind::Usage)
                    .hint(
                        "name the project with --project, or the environment's path with --prefix"
                    )
            );
            return Ok(None);
        };
        Ok(Some(Self {
            is_from_above: flags.project.is_none() && path != Path::new(FILE_NAME),
            ..Self::read(&path, flags.environment.as_deref(), machine)?
        }))
    }

    fn read(path: &Path, wanted: Option<&str>, machine: &Machine) -> Result<Self> {
        let document = Document::read(path)?;
        let file: ProjectFile = document.parse()?;
        let mut folder = std::path::absolute(path)?;
        folder.pop();
        let environments = Vec::from_iter(file.environments.keys().cloned());
        let environment = match (wanted, environments.as_slice()) {
            (Some(name), _) if !file.environments.contains_key(name) => {
                let known = format!("it has: {}", listed(&environments));
                let error = diagnostic!("there is no environment `{name}`")
                    .hint(suggest::did_you_mean(name, &environments, &known));
                return Err(document.error_at(&["environments"], error));
            }
            (Some(name), _) => Some(name.to_owned()),
            (None, [only]) => Some(only.clone()),
            (None, _) => None,
        };
        let mut layers = vec![Layer::new(&file, document.clone(), &folder, machine)?];
        // All are read, so that a mistake shows whichever is in use.
        for (name, table) in &file.environments {
            let section = document.section(&["environments", name]);
            if !recipe::is_name(name) {
                let error =
                    diagnostic!("bad environment name").hint("use letters, digits and - _ . +");
                return Err(section.error_at(&[], error));
            }
            if !table.environments.is_empty() {
                let error =
                    diagnostic!("environments cannot be nested").hint("move it to the top level");
                return Err(section.error_at(&["environments"], error));
            }
            let layer = Layer::new(table, section.into(), &folder, machine)?;
            if environment.as_ref() == Some(name) {
                layers.push(layer);
            }
        }
        Ok(Self {
            folder,
            label: document.label.clone(),
            is_from_above: false,
            environments,
            environment,
            layers,
        })
    }

    /// Whether it has several environments, and none was chosen.
    pub fn needs_choice(&self) -> bool {
        self.environment.is_none() && !self.environments.is_empty()
    }

    /// Says that the project applies, if the user may not know that.
    pub fn announce(&self) {
        if self.is_from_above {
            let note = diagnostic!("using {}, from a folder above this one", self.label);
            event::note(note.hint("--no-project leaves it out"));
        }
    }

    pub fn ensure_chosen(&self) -> Result<()> {
        if !self.needs_choice() {
            return Ok(());
        }
        bail!(
            diagnostic!(
                "{} has several environments: {}",
                self.label,
                listed(&self.environments)
            )
            .kind(Kind::Usage)
            .hint("choose one with --env NAME")
        )
    }

    /// The layer whose `packages` count.
    pub fn listing(&self) -> Option<&Layer> {
        self.layers.iter().rfind(|layer| layer.packages.is_some())
    }

    pub fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        for layer in &self.layers {
            settings = settings.overlay(layer.settings.clone());
        }
        if self.listing().is_some() && settings.prefix.is_none() {
            settings.prefix = Some(self.folder.join(DEFAULT_PREFIX));
        }
        if let (Some(name), [_, own]) = (&self.environment, self.layers.as_slice())
            && own.settings.prefix.is_none()
        {
            let top = settings.prefix.unwrap_or(self.folder.join(DEFAULT_PREFIX));
            let mut prefix = top.components().as_path().as_os_str().to_owned();
            prefix.push(format!("-{name}"));
            settings.prefix = Some(prefix.into());
        }
        settings
    }

    pub fn lock_path(&self) -> PathBuf {
        let name = match &self.environment {
            Some(name) => format!("rocbuild.{name}.lock"),
            None => "rocbuild.lock".into(),
        };
        Path::new(&self.label).with_file_name(name)
    }

    /// Stands for all that the file says about the plan, so that a lock can tell when that changes.
    pub fn digest(&self, inherited: &[String]) -> Digest {
        let layers: Vec<_> = self.layers.iter().map(|layer| layer.digest).collect();
        Digest::of_value(&(layers, inherited))
    }
}

/// Anyone may write to a folder such as /tmp, so a file further up counts only if it is the user's
/// own or root's.
fn nearest() -> Option<PathBuf> {
    if Path::new(FILE_NAME).exists() {
        return Some(FILE_NAME.into());
    }
    let current = std::env::current_dir().ok()?;
    let path = current
        .ancestors()
        .map(|folder| folder.join(FILE_NAME))
        .find(|path| path.exists())?;
    let user = rustix::process::geteuid().as_raw();
    let is_trusted = [path.metadata(), path.symlink_metadata()]
        .iter()
        .all(|metadata| {
            metadata
                .as_ref()
                .is_ok_and(|it| [0, user].contains(&it.uid()))
        });
    if !is_trusted {
        event::warn(
            diagnostic!(
                "{} is not used, since it belongs to another user",
                path.display()
            )
            .hint("to use it, name it with --project"),
        );
    }
    is_trusted.then_some(path)
}
