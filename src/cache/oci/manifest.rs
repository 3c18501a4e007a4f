//! The manifest of an artifact with one file. Its media types are the defaults of ORAS, since some
//! registries take only types that they know.

use crate::digest::Digest;
use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const MEDIA_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
pub const CONFIG: &[u8] = b"{}";

const TITLE: &str = "org.opencontainers.image.title";
const CREATED: &str = "org.opencontainers.image.created";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    schema_version: u32,
    media_type: String,
    config: Blob,
    layers: [Blob; 1],
    annotations: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Blob {
    media_type: String,
    digest: String,
    pub size: u64,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    annotations: BTreeMap<String, String>,
}

impl Blob {
    pub fn sha256(&self) -> Result<Digest> {
        let digest = self
            .digest
            .strip_prefix("sha256:")
            .and_then(|it| it.parse().ok());
        digest.context("the manifest names its file by no sha256")
    }
}

impl Manifest {
    pub fn new(name: &str, sha256: Digest, size: u64, created: Timestamp) -> Self {
        Self {
            schema_version: 2,
            media_type: MEDIA_TYPE.into(),
            config: Blob {
                media_type: "application/vnd.unknown.config.v1+json".into(),
                digest: format!("sha256:{}", Digest::of(CONFIG)),
                size: CONFIG.len() as u64,
                annotations: BTreeMap::new(),
            },
            layers: [Blob {
                media_type: "application/vnd.oci.image.layer.v1.tar".into(),
                digest: format!("sha256:{sha256}"),
                size,
                annotations: [(TITLE.into(), name.into())].into(),
            }],
            annotations: [(CREATED.into(), created.to_string())].into(),
        }
    }

    pub fn file(&self) -> &Blob {
        &self.layers[0]
    }

    pub fn created(&self) -> Result<Timestamp> {
        let created = self.annotations.get(CREATED).and_then(|it| it.parse().ok());
        created.context("the manifest has no time")
    }
}
