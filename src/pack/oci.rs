//! Writes a file tree as an image in the OCI image layout.
//!
//! An image's digest covers its JSON, so reordering the fields here would change every digest.

use crate::{digest::Digest, environment::generation::Activation, store::archive};
use anyhow::Result;
use fs_err as fs;
use serde::Serialize;
use std::{
    collections::BTreeMap,
    io::{BufWriter, Write},
    path::Path,
};

const LAYER_TYPE: &str = "application/vnd.oci.image.layer.v1.tar";
const CONFIG_TYPE: &str = "application/vnd.oci.image.config.v1+json";
const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const SCHEMA_VERSION: u32 = 2;
const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") {
    "arm64"
} else {
    "amd64"
};

/// A reference to a blob.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    annotations: BTreeMap<&'static str, &'static str>,
    digest: String,
    media_type: &'static str,
    size: u64,
}

#[derive(Serialize)]
struct ImageConfig {
    architecture: &'static str,
    config: RunConfig,
    os: &'static str,
    rootfs: RootFs,
}

#[derive(Serialize)]
struct RunConfig {
    #[serde(rename = "Env")]
    env: Vec<String>,
}

#[derive(Serialize)]
struct RootFs {
    diff_ids: Vec<String>,
    #[serde(rename = "type")]
    kind: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ImageManifest {
    config: Descriptor,
    layers: Vec<Descriptor>,
    media_type: &'static str,
    schema_version: u32,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ImageIndex {
    manifests: Vec<Descriptor>,
    schema_version: u32,
}

/// Makes the folder `layout`, with `image` as its one layer.
pub fn write_layout(
    image: &Path,
    activation: &Activation,
    library_folders: &[String],
    layout: &Path,
) -> Result<()> {
    let layer = add_blob(layout, LAYER_TYPE, |file| {
        archive::write_tar(image, "".as_ref(), file)
    })?;
    let config = ImageConfig {
        architecture: ARCHITECTURE,
        config: RunConfig {
            env: variables(activation, library_folders),
        },
        os: "linux",
        rootfs: RootFs {
            diff_ids: vec![layer.digest.clone()],
            kind: "layers",
        },
    };
    let manifest = ImageManifest {
        config: add_json(layout, CONFIG_TYPE, &config)?,
        layers: vec![layer],
        media_type: MANIFEST_TYPE,
        schema_version: SCHEMA_VERSION,
    };
    let mut tagged = add_json(layout, MANIFEST_TYPE, &manifest)?;
    tagged
        .annotations
        .insert("org.opencontainers.image.ref.name", "latest");
    let index = ImageIndex {
        manifests: vec![tagged],
        schema_version: SCHEMA_VERSION,
    };
    fs::write(layout.join("index.json"), serde_json::to_vec(&index)?)?;
    fs::write(
        layout.join("oci-layout"),
        r#"{"imageLayoutVersion":"1.0.0"}"#,
    )?;
    Ok(())
}

fn variables(activation: &Activation, library_folders: &[String]) -> Vec<String> {
    let mut variables = Vec::new();
    for (name, value) in &activation.vars {
        variables.push(format!("{name}={value}"));
    }
    for (name, entries) in &activation.paths {
        variables.push(format!("{name}={}", entries.join(":")));
    }
    // The image has no ld.so.cache to find these by.
    if !library_folders.is_empty() {
        variables.push(format!("LD_LIBRARY_PATH={}", library_folders.join(":")));
    }
    variables
}

fn add_json(
    layout: &Path,
    media_type: &'static str,
    content: &impl Serialize,
) -> Result<Descriptor> {
    add_blob(layout, media_type, |file| {
        Ok(serde_json::to_writer(file, content)?)
    })
}

/// Stores what `write` writes under its digest.
fn add_blob(
    layout: &Path,
    media_type: &'static str,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<Descriptor> {
    let blobs = layout.join("blobs/sha256");
    fs::create_dir_all(&blobs)?;
    let partial = layout.join("partial");
    let mut file = BufWriter::new(fs::File::create(&partial)?);
    write(&mut file)?;
    file.flush()?;
    let digest = Digest::of_file(&partial)?;
    let size = fs::metadata(&partial)?.len();
    fs::rename(&partial, blobs.join(digest.to_string()))?;
    Ok(Descriptor {
        annotations: BTreeMap::new(),
        digest: format!("sha256:{digest}"),
        media_type,
        size,
    })
}
