//! Reads an image that `docker save`, `podman save` or skopeo wrote to a file.

use super::base_tree::BaseTree;
use crate::{digest::Digest, files, source};
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use std::path::{Path, PathBuf};

pub const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") {
    "arm64"
} else {
    "amd64"
};

/// How many indexes may lead to one another.
const MAX_DEPTH: usize = 4;

pub struct BaseImage {
    /// The configuration stays untyped, so that the fields that rocbuild does not know are kept.
    pub config: serde_json::Value,
    /// The lowest first.
    pub layers: Vec<PathBuf>,
    pub tree: BaseTree,
}

/// An image's configuration and layers.
type Parts = (serde_json::Value, Vec<PathBuf>);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DockerEntry {
    config: PathBuf,
    layers: Vec<PathBuf>,
}

/// An OCI index, or an image's manifest.
#[derive(Deserialize)]
struct Listing {
    #[serde(default)]
    manifests: Vec<Reference>,
    config: Option<Reference>,
    #[serde(default)]
    layers: Vec<Reference>,
}

#[derive(Deserialize)]
struct Reference {
    digest: String,
    platform: Option<Platform>,
}

#[derive(Deserialize)]
struct Platform {
    architecture: String,
}

impl BaseImage {
    /// Unpacks the archive into `folder`.
    pub fn read(archive: &Path, folder: &Path) -> Result<Self> {
        source::unpack(archive, None, folder, None)?;
        let (config, layers) = if folder.join("manifest.json").exists() {
            Self::of_docker(folder)?
        } else if folder.join("index.json").exists() {
            Self::of_oci(folder)?
        } else {
            bail!(
                diagnostic!("it is not an image").hint("`podman save` or `docker save` writes one")
            );
        };
        ensure!(
            config["os"] == "linux" && config["architecture"] == ARCHITECTURE,
            "it is for {} on {}, and the environment for linux on {ARCHITECTURE}",
            config["os"],
            config["architecture"]
        );
        let count = config["rootfs"]["diff_ids"].as_array().map(Vec::len);
        ensure!(
            count == Some(layers.len()),
            "its configuration does not list its layers"
        );
        Ok(Self {
            config,
            tree: BaseTree::of(&layers)?,
            layers,
        })
    }

    fn of_docker(folder: &Path) -> Result<Parts> {
        let entries: Vec<DockerEntry> = read_json(&folder.join("manifest.json"))?;
        let [entry] = entries.as_slice() else {
            bail!(diagnostic!("it holds {} images", entries.len()).hint("save only one"));
        };
        let layers = entry.layers.iter().map(|layer| within(folder, layer));
        Ok((
            read_json(&within(folder, &entry.config)?)?,
            layers.collect::<Result<_>>()?,
        ))
    }

    fn of_oci(folder: &Path) -> Result<Parts> {
        let mut listing: Listing = read_json(&folder.join("index.json"))?;
        for _ in 0..MAX_DEPTH {
            if let Some(config) = &listing.config {
                let layers = listing.layers.iter().map(|layer| blob(folder, layer));
                return Ok((
                    read_json(&blob(folder, config)?)?,
                    layers.collect::<Result<_>>()?,
                ));
            }
            let suits = |entry: &Reference| {
                entry
                    .platform
                    .as_ref()
                    .is_none_or(|it| it.architecture == ARCHITECTURE)
            };
            listing.manifests.retain(suits);
            let [only] = listing.manifests.as_slice() else {
                let count = listing.manifests.len();
                bail!(
                    diagnostic!("it holds {count} images for {ARCHITECTURE}").hint("save only one")
                );
            };
            listing = read_json(&blob(folder, only)?)?;
        }
        bail!("its indexes lead to no image")
    }
}

/// Layers may be links to one another, but not to the host's files.
fn within(folder: &Path, name: &Path) -> Result<PathBuf> {
    let path = fs_err::canonicalize(folder.join(name))?;
    ensure!(
        path.starts_with(files::resolve(folder)),
        "`{}` leads outside the archive",
        name.display()
    );
    Ok(path)
}

fn blob(folder: &Path, reference: &Reference) -> Result<PathBuf> {
    let name = &reference.digest;
    let path = within(folder, &Path::new("blobs").join(name.replace(':', "/")))?;
    ensure!(
        *name == format!("sha256:{}", Digest::of_file(&path)?),
        "its blob {name} is damaged"
    );
    Ok(path)
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&fs_err::read(path)?)
        .with_context(|| format!("its {} is damaged", files::name_of(path)))
}
