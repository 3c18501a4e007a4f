//! Profiles: layers of choices about versions, options, the toolchain, GPUs and externals.

mod merged;
mod release;
pub mod schema;

pub use merged::{Chosen, Profile};

use crate::{
    diagnostic::{Hint, rocbuild, suggest},
    document::{Document, SearchPath},
    recipe::Version,
};
use anyhow::{Result, bail};
use include_dir::{Dir, include_dir};
use release::ReleaseVersions;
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
    releases: ReleaseVersions,
}

impl Profiles {
    pub fn new(folders: &[PathBuf], recipe_folders: &[PathBuf]) -> Result<Self> {
        Ok(Self {
            files: SearchPath::new("profiles", &BUILT_IN, folders)?,
            releases: ReleaseVersions::new(recipe_folders),
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.files.names()
    }

    /// One profile by itself, without what it inherits.
    pub fn file(&self, name: &str) -> Result<ProfileFile> {
        self.find(name, Path::new(""))?.parse()
    }

    /// The version that a profile itself gives a package, from upstream's sources.
    pub fn version_in(&self, name: &str, package: &str) -> Option<Version> {
        let document = self.find(name, Path::new("")).ok()?;
        let mut file = document.parse().ok()?;
        self.releases.add_to(&mut file, &document).ok()?;
        Some(file.versions.remove(package)?.0.upstream)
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

    pub fn layering_over(&self, profile: Profile) -> Layering<'_> {
        Layering {
            profiles: self,
            profile,
            users_texts: Vec::new(),
            children: Vec::new(),
            layers: 0,
        }
    }

    /// Starts with the default profile, and `release` over it.
    pub fn layering(&self, release: Option<&str>) -> Result<Layering<'_>> {
        let mut layering = self.layering_over(Profile::default());
        layering.add_named(merged::DEFAULT)?;
        if let Some(name) = release {
            layering.add_named(name)?;
        }
        for chosen in layering.profile.versions.values_mut() {
            chosen.is_implicit = true;
        }
        Ok(layering)
    }

    /// `rocm-X.Y.Z` needs no file: it is that release, over the profile of its series or an earlier one.
    fn of_release(&self, release: &Version) -> Arc<Document> {
        let parents = toml::Value::from(Vec::from_iter(self.for_rocm(release)));
        let text = format!("inherits = {parents}\nrelease = \"{release}\"\n");
        Document::new(format!("<built-in>/profiles/rocm-{release}"), None, &text)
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
        if let Some(release) = name.strip_prefix("rocm-").and_then(|it| it.parse().ok())
            && self.releases.has(&release)?
        {
            return Ok(self.of_release(&release));
        }
        let otherwise = Hint::run(
            "{} shows them; a file's path works too",
            rocbuild("list").flag("kind", "profiles"),
        );
        let hint = suggest::did_you_mean(name, self.names(), otherwise);
        bail!(diagnostic!("there is no profile `{name}`").hint(hint))
    }
}

/// Profiles that are being laid one over another.
#[derive(Clone)]
pub struct Layering<'a> {
    profiles: &'a Profiles,
    pub profile: Profile,
    /// The text of each inherited profile that is not built in.
    pub users_texts: Vec<String>,
    /// The profiles whose parents are being added, to notice a circle.
    children: Vec<String>,
    layers: usize,
}

impl Layering<'_> {
    pub fn add_named(&mut self, name: &str) -> Result<()> {
        let document = self.profiles.find(name, Path::new(""))?;
        self.add(name, document.parse()?, &document)
    }

    /// Lays down what `file` inherits, and then the file.
    pub fn add(
        &mut self,
        name: &str,
        mut file: ProfileFile,
        document: &Arc<Document>,
    ) -> Result<()> {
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
            if found.path.is_some() {
                self.users_texts.push(found.text.to_string());
            }
            self.add(parent, found.parse()?, &found)?;
        }
        self.children.pop();
        self.profiles.releases.add_to(&mut file, document)?;
        self.profile.apply(name, file, document)
    }
}
