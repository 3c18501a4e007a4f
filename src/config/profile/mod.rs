//! Profiles: layers of choices about versions, options, the toolchain, GPUs and externals.

mod merged;
pub mod schema;

pub use merged::Profile;

use crate::{
    document::{Document, SearchPath},
    recipe::Version,
    suggest,
};
use anyhow::{Result, bail};
use include_dir::{Dir, include_dir};
use schema::ProfileFile;
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/profiles");

const MAX_LAYERS: usize = 256;

/// The built-in profiles, and those in the user's folders.
pub struct Profiles {
    files: SearchPath,
}

impl Profiles {
    pub fn new(folders: &[PathBuf]) -> Result<Self> {
        let files = SearchPath::new("profiles", &BUILT_IN, folders)?;
        Ok(Self { files })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.files.names()
    }

    /// One profile by itself, without what it inherits.
    pub fn file(&self, name: &str) -> Result<ProfileFile> {
        self.find(name, Path::new(""))?.parse()
    }

    /// The profile for the newest release that is not newer than an installed ROCm.
    pub fn for_rocm(&self, installed: &Version) -> Option<&str> {
        let releases = self
            .names()
            .filter_map(|name| Some((self.file(name).ok()?.for_rocm?, name)));
        releases
            .filter(|(release, _)| installed.compare_to_pattern(release).is_ge())
            .max()
            .map(|(_, name)| name)
    }

    /// Lays over the default profile, in order: `release`, a lock's choices, and the named profiles.
    pub fn layer(
        &self,
        release: Option<&str>,
        locked: Option<(ProfileFile, &Arc<Document>)>,
        names: &[String],
    ) -> Result<Profile> {
        let mut layering = Layering {
            profiles: self,
            profile: Profile::default(),
            children: Vec::new(),
            layers: 0,
        };
        layering.add_named(merged::DEFAULT)?;
        if let Some(name) = release {
            layering.add_named(name)?;
        }
        for chosen in layering.profile.versions.values_mut() {
            chosen.is_implicit = true;
        }
        if let Some((choices, document)) = locked {
            // An option that is newer than the lock keeps its default, whatever profiles now say.
            for package in choices.options.keys() {
                layering.profile.options.remove(package);
            }
            layering.profile.apply(&document.label, choices, document)?;
        }
        for name in names {
            layering.add_named(name)?;
        }
        Ok(layering.profile)
    }

    /// A profile by its name, or else by its path from `folder`.
    fn find(&self, name: &str, folder: &Path) -> Result<Arc<Document>> {
        if let Some(document) = self.files.read(name)? {
            return Ok(document);
        }
        let path = folder.join(name);
        if name.contains('/') || name.ends_with(".toml") || path.is_file() {
            return Document::read(&path);
        }
        let otherwise = "`rocbuild list --kind profiles` shows them; a file's path works too";
        let hint = suggest::did_you_mean(name, self.names(), otherwise);
        bail!(diagnostic!("there is no profile `{name}`").hint(hint))
    }
}

struct Layering<'a> {
    profiles: &'a Profiles,
    profile: Profile,
    /// The profiles whose parents are being added, to notice a circle.
    children: Vec<String>,
    layers: usize,
}

impl Layering<'_> {
    fn add_named(&mut self, name: &str) -> Result<()> {
        self.add(name, &self.profiles.find(name, Path::new(""))?)
    }

    fn add(&mut self, name: &str, document: &Arc<Document>) -> Result<()> {
        let file: ProfileFile = document.parse()?;
        self.layers += 1;
        if self.children.contains(&document.label) || self.layers > MAX_LAYERS {
            let error =
                diagnostic!("profiles inherit in a circle, or make more than {MAX_LAYERS} layers")
                    .hint("remove one `inherits`");
            return Err(document.error_at(&["inherits"], error));
        }
        self.children.push(document.label.clone());
        let folder = document.path.as_deref().and_then(Path::parent);
        for parent in file.inherits.iter() {
            let found = self.profiles.find(parent, folder.unwrap_or(Path::new("")));
            let found = found.map_err(|error| document.error_at(&["inherits"], error))?;
            self.add(parent, &found)?;
        }
        self.children.pop();
        self.profile.apply(name, file, document)
    }
}
