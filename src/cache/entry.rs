//! A cache's signed statement that one key gives one output.

use super::{backend::Backend, keys};
use crate::{
    digest::{Digest, key::RecordKey},
    root::{Isolation, state},
    source::http::Unreachable,
    store::Record,
};
use anyhow::{Context, Result, bail, ensure};
use minisign::{PublicKey, SignatureBox};
use serde::{Deserialize, Serialize};
use std::io::{Cursor, Read};

const MAX_BYTES: u64 = 4 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct CacheEntry {
    pub key: RecordKey,
    pub record: Record,
    pub isolation: Isolation,
    /// The prefix that the output was built for.
    pub prefix: String,
    pub archive: Archive,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Archive {
    pub sha256: Digest,
    pub size: u64,
}

impl Archive {
    pub fn name(&self) -> String {
        format!("archives/{}.tar.zst", self.sha256)
    }
}

pub fn name(key: RecordKey) -> String {
    format!("entries/{key}.json")
}

pub fn signature_name(entry: &str) -> String {
    format!("{entry}.minisig")
}

/// An entry or a signature, if the cache has it.
pub fn read(backend: &Backend, name: &str) -> Result<Option<Vec<u8>>> {
    backend.get(name, |input| {
        let mut bytes = Vec::new();
        input
            .take(MAX_BYTES)
            .read_to_end(&mut bytes)
            .map_err(|error| Unreachable(error.into()))?;
        Ok(bytes)
    })
}

/// An entry as a cache has it, before its signature is checked.
pub struct Claim {
    pub text: Vec<u8>,
    signature: Option<Vec<u8>>,
}

impl Claim {
    pub fn fetch(backend: &Backend, key: RecordKey) -> Result<Option<Self>> {
        Self::fetch_named(backend, &name(key))
    }

    pub fn fetch_named(backend: &Backend, name: &str) -> Result<Option<Self>> {
        let Some(text) = read(backend, name)? else {
            return Ok(None);
        };
        let signature = read(backend, &signature_name(name))?;
        // Pruning deletes an entry before its signature.
        if signature.is_none() && read(backend, name)?.is_none() {
            return Ok(None);
        }
        Ok(Some(Self { text, signature }))
    }

    pub fn signature(&self) -> Result<SignatureBox> {
        let bytes = self.signature.as_ref().context("it is unsigned")?;
        SignatureBox::from_string(&String::from_utf8_lossy(bytes))
            .ok()
            .context("its signature is truncated or altered")
    }

    /// The trusted key that has signed this very text.
    pub fn signer<'a>(&self, trusted: &'a [PublicKey]) -> Result<&'a PublicKey> {
        let signature = self.signature()?;
        let signer = trusted
            .iter()
            .find(|public| public.keynum() == signature.keynum());
        let signer = signer.with_context(|| {
            format!(
                "it is signed by {}, which is not trusted",
                keys::id(signature.keynum())
            )
        })?;
        let text = Cursor::new(&self.text);
        if minisign::verify(signer, &signature, text, true, false, false).is_err() {
            let parsed = serde_json::from_slice::<serde_json::Value>(&self.text);
            if parsed.is_err_and(|error| error.is_eof()) {
                bail!("it was truncated after it was signed");
            }
            bail!("it was altered after it was signed");
        }
        Ok(signer)
    }

    /// The entry and its signer, if that is trusted and the entry is the one for `key`.
    pub fn verify<'a>(
        &self,
        key: RecordKey,
        trusted: &'a [PublicKey],
    ) -> Result<(CacheEntry, &'a PublicKey)> {
        let signer = self.signer(trusted)?;
        let entry: CacheEntry = state::decode(&self.text, "it")?;
        let Record { name, version, .. } = &entry.record;
        ensure!(
            entry.key == key,
            "it was swapped: it is signed for key {} of {name} {version}",
            entry.key.short()
        );
        ensure!(
            entry.isolation == Isolation::Namespaces,
            "it was built without namespaces"
        );
        Ok((entry, signer))
    }
}
