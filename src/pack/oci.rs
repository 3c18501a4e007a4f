//! Writes a file tree as an image in the OCI image layout, which `docker load` reads too.

use super::{
    base_image::{ARCHITECTURE, BaseImage},
    base_tree::BaseTree,
    image_name::ImageName,
    layer,
};
use crate::{
    digest::Digest,
    environment::activation::{Activation, LIBRARY_PATH},
    files,
};
use anyhow::{Context, Result};
use flate2::write::GzEncoder;
use fs_err as fs;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::{
    collections::BTreeMap,
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

const LAYER_TYPE: &str = "application/vnd.oci.image.layer.v1.tar";
const CONFIG_TYPE: &str = "application/vnd.oci.image.config.v1+json";
const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";

/// What container runtimes take for an image that sets no PATH.
const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Default)]
pub struct ImageOptions {
    pub name: ImageName,
    pub labels: BTreeMap<String, String>,
    /// The archive of an image to build on.
    pub base: Option<PathBuf>,
}

pub struct Contents<'a> {
    pub tree: &'a Path,
    pub activation: Activation,
    /// The image has no ld.so.cache to find these by.
    pub library_folders: Vec<String>,
    pub description: String,
}

/// A reference to a blob.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    annotations: BTreeMap<&'static str, String>,
    digest: String,
    media_type: String,
    size: u64,
}

impl Descriptor {
    fn path(&self) -> String {
        format!("blobs/{}", self.digest.replace(':', "/"))
    }
}

/// An image's configuration, with the fields that rocbuild adds to.
#[derive(Serialize, Deserialize)]
struct ImageConfig {
    #[serde(default)]
    config: RunConfig,
    rootfs: RootFs,
    #[serde(skip_serializing_if = "Option::is_none")]
    history: Option<Vec<Value>>,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct RunConfig {
    env: Option<Vec<String>>,
    labels: Option<BTreeMap<String, String>>,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

#[derive(Serialize, Deserialize)]
struct RootFs {
    diff_ids: Vec<String>,
    #[serde(rename = "type")]
    kind: String,
}

/// Makes the folder `layout`, with the tree as one layer over those of the base.
pub fn write_layout(
    contents: &Contents,
    base: Option<BaseImage>,
    options: &ImageOptions,
    layout: &Path,
) -> Result<()> {
    fs::create_dir_all(layout.join("blobs/sha256"))?;
    let mut layers = Vec::new();
    let rootfs = json!({ "type": "layers", "diff_ids": [] });
    let mut config = json!({ "architecture": ARCHITECTURE, "os": "linux", "rootfs": rootfs });
    let mut base_tree = BaseTree::default();
    if let Some(base) = base {
        for layer in &base.layers {
            layers.push(add_layer(layout, layer)?);
        }
        config = base.config;
        base_tree = base.tree;
    }
    let mut config: ImageConfig =
        serde_json::from_value(config).context("the base image's configuration is damaged")?;
    let (layer, uncompressed) = add_tree(layout, contents.tree, &base_tree)?;
    layers.push(layer);
    config
        .rootfs
        .diff_ids
        .push(format!("sha256:{uncompressed}"));
    if let Some(history) = &mut config.history {
        history.push(json!({ "created_by": "rocbuild pack" }));
    }
    config.config.env = Some(variables(
        config.config.env.take().unwrap_or_default(),
        contents,
    ));
    let labels = config.config.labels.get_or_insert_default();
    labels.insert(
        "org.opencontainers.image.description".into(),
        contents.description.clone(),
    );
    labels.extend(options.labels.clone());
    write_indexes(
        layout,
        add_json(layout, CONFIG_TYPE, &config)?,
        &layers,
        &options.name,
    )
}

fn write_indexes(
    layout: &Path,
    config: Descriptor,
    layers: &[Descriptor],
    name: &ImageName,
) -> Result<()> {
    let manifest = json!({ "schemaVersion": 2, "mediaType": MANIFEST_TYPE, "config": config, "layers": layers });
    let mut named = add_json(layout, MANIFEST_TYPE, &manifest)?;
    named
        .annotations
        .insert("org.opencontainers.image.ref.name", name.tag.clone());
    named
        .annotations
        .insert("io.containerd.image.name", name.in_full());
    let layer_paths: Vec<_> = layers.iter().map(Descriptor::path).collect();
    for (file, content) in [
        (
            "index.json",
            json!({ "schemaVersion": 2, "manifests": [named] }),
        ),
        ("oci-layout", json!({ "imageLayoutVersion": "1.0.0" })),
        // Docker reads only this one, unless it keeps its images in containerd.
        (
            "manifest.json",
            json!([{ "Config": config.path(), "RepoTags": [name.to_string()], "Layers": layer_paths }]),
        ),
    ] {
        fs::write(layout.join(file), content.to_string())?;
    }
    Ok(())
}

/// The base image's variables, with the environment's on top.
fn variables(base: Vec<String>, contents: &Contents) -> Vec<String> {
    let mut variables = BTreeMap::from([("PATH".to_owned(), USUAL_PATH.to_owned())]);
    for (name, value) in base.iter().filter_map(|line| line.split_once('=')) {
        variables.insert(name.into(), value.into());
    }
    if !contents.library_folders.is_empty() {
        variables.insert(LIBRARY_PATH.into(), contents.library_folders.join(":"));
    }
    let earlier = |name: &str| {
        variables
            .get(name)
            .filter(|it| !it.is_empty())
            .map(Into::into)
    };
    for (name, value) in contents.activation.values(earlier) {
        variables.insert(name, value.to_string_lossy().into_owned());
    }
    variables
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect()
}

/// Returns the layer, and the digest that it has when it is not compressed.
fn add_tree(layout: &Path, tree: &Path, base: &BaseTree) -> Result<(Descriptor, Digest)> {
    let plain = layout.with_file_name("layer.tar");
    let mut file = BufWriter::new(fs::File::create(&plain)?);
    layer::write(tree, base, &mut file)?;
    file.flush()?;
    let layer = add_blob(layout, &format!("{LAYER_TYPE}+gzip"), |blob| {
        let mut encoder = GzEncoder::new(blob, Default::default());
        std::io::copy(&mut fs::File::open(&plain)?, &mut encoder)?;
        encoder.finish()?;
        Ok(())
    })?;
    Ok((layer, Digest::of_file(&plain)?))
}

fn add_layer(layout: &Path, path: &Path) -> Result<Descriptor> {
    let content = files::map(path)?;
    let compression = match *content {
        [0x1f, 0x8b, ..] => "+gzip",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => "+zstd",
        _ => "",
    };
    add_blob(layout, &format!("{LAYER_TYPE}{compression}"), |blob| {
        Ok(blob.write_all(&content)?)
    })
}

fn add_json(layout: &Path, media_type: &str, content: &impl Serialize) -> Result<Descriptor> {
    add_blob(layout, media_type, |file| {
        Ok(serde_json::to_writer(file, content)?)
    })
}

/// Stores what `write` writes under its digest.
fn add_blob(
    layout: &Path,
    media_type: &str,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<Descriptor> {
    let partial = layout.join("partial");
    let mut file = BufWriter::new(fs::File::create(&partial)?);
    write(&mut file)?;
    file.flush()?;
    let descriptor = Descriptor {
        annotations: BTreeMap::new(),
        digest: format!("sha256:{}", Digest::of_file(&partial)?),
        media_type: media_type.to_owned(),
        size: fs::metadata(&partial)?.len(),
    };
    fs::rename(&partial, layout.join(descriptor.path()))?;
    Ok(descriptor)
}
