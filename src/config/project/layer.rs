//! The top level of a project file, or one environment, with its paths made absolute.

use super::schema::{ProjectFile, WrittenOverride};
use crate::{
    config::{
        Settings,
        profile::schema::{ProfileFile, VersionChoice},
    },
    digest::Digest,
    document::{Document, shorthand::Entry},
    host::Machine,
    recipe::Spec,
    text::address::Address,
};
use anyhow::Result;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(Clone)]
pub struct Layer {
    /// Its errors point into this layer's table.
    pub document: Arc<Document>,
    pub settings: Settings,
    pub profile: ProfileFile,
    pub packages: Option<Vec<Spec>>,
    pub overrides: BTreeMap<String, WrittenOverride>,
    /// Of the keys that bear on the plan, as they are written.
    pub(super) digest: Digest,
}

impl Layer {
    pub(super) fn new(
        file: &ProjectFile,
        document: Arc<Document>,
        folder: &Path,
        machine: &Machine,
    ) -> Result<Self> {
        let paths = Paths { folder, machine };
        let packages = packages(file, &document)?;
        let mut profile = file.profile();
        if profile.for_rocm.is_some() {
            let error = diagnostic!("`for_rocm` means nothing in a project")
                .hint("name an installed ROCm with `rocm`");
            return Err(document.error_at(&["for_rocm"], error));
        }
        // A version that `packages` names holds for every command, as one in `versions` does.
        for Spec { name, version } in packages.iter().flatten() {
            if let Some(version) = version {
                if file.versions.contains_key(name) {
                    let error =
                        diagnostic!("`packages` gives {name} a version too").hint("remove one");
                    return Err(document.error_at(&["versions", name], error));
                }
                profile
                    .versions
                    .insert(name.clone(), Entry(VersionChoice::same(version)));
            }
        }
        for external in profile.externals.values_mut() {
            for path in [&mut external.prefix]
                .into_iter()
                .chain(&mut external.paths)
            {
                *path = paths.path(&*path);
            }
        }
        for (key, folders) in [("recipes", &file.recipes), ("profiles", &file.profiles)] {
            if let Some(missing) = folders.iter().find(|folder| !paths.path(folder).is_dir()) {
                let error = diagnostic!("there is no folder `{missing}`")
                    .hint("make it, or remove it here");
                return Err(document.error_at(&[key], error));
            }
        }
        let mut overrides = file.overrides.clone();
        for (name, written) in &mut overrides {
            if written.commit.is_some() && written.source.is_some() {
                let error = diagnostic!("{name} has both a commit and a source").hint("remove one");
                return Err(document.error_at(&["override", name, "source"], error));
            }
            for path in written.patches.iter_mut().chain(&mut written.source) {
                *path = paths.path(&*path);
            }
        }
        Ok(Self {
            settings: settings(file, &paths),
            digest: digest(file),
            document,
            profile,
            packages,
            overrides,
        })
    }
}

fn packages(file: &ProjectFile, document: &Document) -> Result<Option<Vec<Spec>>> {
    let Some(written) = &file.packages else {
        return Ok(None);
    };
    let mut specs = Vec::new();
    for (index, text) in written.iter().enumerate() {
        let at_entry = |error| document.error_at(&["packages", &index.to_string()], error);
        specs.push(text.trim().parse().map_err(at_entry)?);
    }
    Ok(Some(specs))
}

fn settings(file: &ProjectFile, paths: &Paths) -> Settings {
    let locations = |list: &[String]| list.iter().map(|text| paths.location(text)).collect();
    Settings {
        root: file.root.as_ref().map(|root| paths.path(root)),
        prefix: file.prefix.as_ref().map(|prefix| paths.path(prefix)),
        recipe_folders: file.recipes.iter().map(|path| paths.path(path)).collect(),
        profile_folders: file.profiles.iter().map(|path| paths.path(path)).collect(),
        allow_untested_gpu: file.allow_untested_gpu,
        isolation: file.isolation,
        sources: file.sources,
        rocm: file.rocm.as_deref().map(|rocm| match rocm {
            "auto" => rocm.into(),
            _ => paths.path(rocm),
        }),
        mirrors: locations(&file.mirrors),
        caches: locations(&file.caches),
        project_keys: file.trust.iter().map(|key| paths.key(key)).collect(),
        ..Settings::default()
    }
}

fn digest(file: &ProjectFile) -> Digest {
    let versions: BTreeMap<_, _> = file
        .versions
        .iter()
        .map(|(name, choice)| (name, &choice.0))
        .collect();
    let request = (file.packages.as_deref(), &file.overrides, &*file.inherits);
    let host = (
        file.toolchain,
        file.gpu.as_deref(),
        file.sources,
        &file.rocm,
    );
    let choices = (
        versions,
        &file.options,
        &file.replace,
        &file.pins,
        &file.externals,
    );
    let digest = Digest::of_value(&(request, host, choices));
    match &file.release {
        Some(release) => Digest::of_value(&(digest, release)),
        None => digest,
    }
}

struct Paths<'a> {
    folder: &'a Path,
    machine: &'a Machine,
}

impl Paths<'_> {
    fn path(&self, written: impl AsRef<Path>) -> PathBuf {
        let written = written.as_ref();
        match (written.strip_prefix("~"), self.machine.variable("HOME")) {
            (Ok(rest), Some(home)) => Path::new(home).join(rest),
            _ => self.folder.join(written),
        }
    }

    /// A URL or a folder.
    fn location(&self, written: &str) -> String {
        match Address::of(written) {
            Address::Url(url) => url.to_owned(),
            Address::Folder(folder) => self.path(folder).display().to_string(),
        }
    }

    /// A key or its file.
    fn key(&self, written: &str) -> String {
        let path = self.path(written);
        if path.exists() {
            return path.display().to_string();
        }
        written.to_owned()
    }
}
