//! Profiles: layers of choices about versions, options, the toolchain, GPUs and externals.

pub mod schema;

use crate::{
    diagnostic::Diagnostic,
    document::{Document, shelf::Shelf},
    gpu::{GpuChoice, Targets},
    recipe::{self, Value, Version},
    suggest,
    toolchain::ToolchainKind,
};
use anyhow::{Error, Result, bail};
use include_dir::{Dir, include_dir};
use schema::{External, ProfileFile, VersionChoice};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

static PROFILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/profiles");

/// The layer that lies under all others.
pub const DEFAULT: &str = "baseline";

const MAX_LAYERS: usize = 256;

/// A choice, and the file that made it.
#[derive(Clone)]
pub struct Chosen<T> {
    pub value: T,
    pub profile: String,
    document: Arc<Document>,
}

impl<T> Chosen<T> {
    pub fn error_at(&self, path: &[&str], message: impl Into<Diagnostic>) -> Error {
        self.document.error_at(path, message)
    }

    /// Whether the default profile, which nobody asked for, is speaking of a user's own recipe.
    pub fn is_unasked(&self, recipe: &recipe::Recipe) -> bool {
        self.profile == DEFAULT && self.is_built_in() && recipe.document().path.is_some()
    }

    pub fn is_built_in(&self) -> bool {
        self.document.path.is_none()
    }
}

/// What all the layers say together.
#[derive(Clone, Default)]
pub struct Profile {
    pub toolchain: ToolchainKind,
    pub gpu: GpuChoice,
    pub fallback_gpu: Targets,
    pub max_glibcxx: Option<Version>,
    pub easybuild_gcccore: Option<Version>,
    pub versions: BTreeMap<String, Chosen<VersionChoice>>,
    pub options: BTreeMap<String, BTreeMap<String, Chosen<Value>>>,
    pub replace: BTreeMap<String, Chosen<String>>,
    pub pins: BTreeMap<String, String>,
    pub externals: BTreeMap<String, External>,
}

pub struct Profiles {
    shelf: Shelf,
}

impl Profiles {
    pub fn new(folders: &[PathBuf]) -> Result<Self> {
        Ok(Self {
            shelf: Shelf::new("profiles", &PROFILES, folders)?,
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.shelf.names()
    }

    /// One profile by itself, without what it inherits.
    pub fn file(&self, name: &str) -> Result<ProfileFile> {
        self.find(name, Path::new(""))?.parse()
    }

    /// The profile that suits an installed ROCm best, if one is written for it or an earlier one.
    pub fn for_rocm(&self, installed: &Version) -> Option<&str> {
        let stated = self
            .names()
            .filter_map(|name| Some((self.file(name).ok()?.for_rocm?, name)));
        stated
            .filter(|(version, _)| installed.compare_to_pattern(version).is_ge())
            .max()
            .map(|(_, name)| name)
    }

    /// Lays over the default profile, in order: `release`, the choices of a lock file, and the named profiles.
    pub fn layer(
        &self,
        release: Option<&str>,
        locked: Option<(ProfileFile, &Arc<Document>)>,
        names: &[String],
    ) -> Result<Profile> {
        let mut layering = Layering::default();
        for name in [DEFAULT].into_iter().chain(release) {
            layering.add(self, name, &self.find(name, Path::new(""))?)?;
        }
        if let Some((choices, document)) = locked {
            layering.profile.apply(&document.label, choices, document)?;
        }
        for name in names {
            layering.add(self, name, &self.find(name, Path::new(""))?)?;
        }
        Ok(layering.profile)
    }

    fn find(&self, name: &str, folder: &Path) -> Result<Arc<Document>> {
        if let Some(document) = self.shelf.read(name)? {
            return Ok(document);
        }
        let path = folder.join(name);
        if name.contains('/') || name.ends_with(".toml") || path.is_file() {
            return Document::read(&path);
        }
        let otherwise = "`rocbuild list --kind profiles` shows them; a file's path works too";
        bail!(
            "there is no profile `{name}`\n{}",
            suggest::hint(name, self.names(), otherwise)
        )
    }
}

#[derive(Default)]
struct Layering {
    profile: Profile,
    heirs: Vec<String>,
    layers: usize,
}

impl Layering {
    fn add(&mut self, profiles: &Profiles, name: &str, document: &Arc<Document>) -> Result<()> {
        let file: ProfileFile = document.parse()?;
        self.layers += 1;
        if self.heirs.contains(&document.label) || self.layers > MAX_LAYERS {
            let message = format!(
                "profiles inherit in a circle, or make more than {MAX_LAYERS} layers\nhint: remove one `inherits`"
            );
            return Err(document.error_at(&["inherits"], message));
        }
        self.heirs.push(document.label.clone());
        let folder = document
            .path
            .as_deref()
            .and_then(Path::parent)
            .unwrap_or(Path::new(""));
        for parent in file.inherits.iter() {
            let found = profiles.find(parent, folder);
            let found = found.map_err(|error| document.error_at(&["inherits"], error))?;
            self.add(profiles, parent, &found)?;
        }
        self.heirs.pop();
        self.profile.apply(name, file, document)
    }
}

impl Profile {
    fn apply(&mut self, name: &str, file: ProfileFile, document: &Arc<Document>) -> Result<()> {
        fn chosen<T>(value: T, name: &str, document: &Arc<Document>) -> Chosen<T> {
            Chosen {
                value,
                profile: name.to_owned(),
                document: document.clone(),
            }
        }
        self.toolchain = file.toolchain.unwrap_or(self.toolchain);
        if let Some(gpu) = file.gpu {
            self.gpu = gpu
                .join(",")
                .parse()
                .map_err(|e| document.error_at(&["gpu"], e))?;
        }
        if let Some(fallback) = file.fallback_gpu {
            self.fallback_gpu =
                Targets::new(fallback.0).map_err(|e| document.error_at(&["fallback_gpu"], e))?;
        }
        self.easybuild_gcccore = file.easybuild_gcccore.or(self.easybuild_gcccore.take());
        self.max_glibcxx = file.max_glibcxx.or(self.max_glibcxx.take());
        for (package, version) in file.versions {
            self.versions
                .insert(package, chosen(version.0, name, document));
        }
        for (package, options) in file.options {
            let options = options
                .into_iter()
                .map(|(key, v)| (key, chosen(v, name, document)));
            self.options.entry(package).or_default().extend(options);
        }
        for (package, other) in file.replace {
            match package == other {
                true => self.replace.remove(&package),
                false => self.replace.insert(package, chosen(other, name, document)),
            };
        }
        for (package, commit) in file.pins {
            if !recipe::is_commit(&commit) {
                let message = "this is not a full commit id\nhint: `git rev-parse REF` prints it";
                return Err(document.error_at(&["pins", &package], message));
            }
            self.pins.insert(package, commit);
        }
        for (package, external) in file.externals {
            for (key, path) in external
                .paths
                .iter()
                .map(|path| ("paths", path))
                .chain([("prefix", &external.prefix)])
            {
                if !path.is_absolute() {
                    let message = "this path is not absolute\nhint: start it with /";
                    return Err(document.error_at(&["externals", &package, key], message));
                }
            }
            self.externals.insert(package, external);
        }
        Ok(())
    }
}
