//! Changes that a user makes to one package, with all that they name read in.

use crate::digest::Digest;
use base64::{DecodeError, Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::PathBuf};

/// By package.
pub type Overrides = BTreeMap<String, Override>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Override {
    /// The tag, branch or short id that was given for `commit`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// A full id. It is absent until `reference` has been looked up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The commit of `--pin`. The planner gives it to a branch, or else makes it `commit`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Folder>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<PatchFile>,
}

/// A local folder, and the digest of the archive that is made of it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Folder {
    pub path: PathBuf,
    pub sha256: Digest,
    /// The caches, mirrors and modulefiles in it, relative to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excluded: Vec<PathBuf>,
}

impl Override {
    pub fn replaces_source(&self) -> bool {
        self.reference.is_some() || self.commit.is_some() || self.source.is_some()
    }

    /// Lays `upper` on top. What is here already is not added twice, so a command may repeat the
    /// flags that its lock was made with.
    pub fn overlay(&mut self, upper: Self) {
        if upper.replaces_source() {
            self.reference = upper.reference;
            self.commit = upper.commit;
            self.source = upper.source;
        }
        self.pin = upper.pin.or(self.pin.take());
        self.flags.retain(|flag| !upper.flags.contains(flag));
        self.flags.extend(upper.flags);
        let is_new = |patch: &PatchFile| self.patches.iter().all(|old| old.text != patch.text);
        let added: Vec<_> = upper.patches.into_iter().filter(is_new).collect();
        self.patches.extend(added);
    }

    /// A few words for each change.
    pub fn describe(&self) -> Vec<String> {
        let commit = self.reference.as_ref().or(self.commit.as_ref());
        let mut words = Vec::from_iter(commit.map(|commit| format!("commit {commit}")));
        if let Some(folder) = &self.source {
            words.push(format!("source {}", folder.path.display()));
        }
        words.extend(
            self.patches
                .iter()
                .map(|patch| format!("patch {}", patch.name)),
        );
        words.extend(self.flags.iter().map(|flag| format!("flag {flag}")));
        words
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "StoredPatch", into = "StoredPatch")]
pub struct PatchFile {
    pub name: String,
    pub text: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredPatch {
    name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    text: String,
    /// In place of a text that is not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
}

impl From<PatchFile> for StoredPatch {
    fn from(PatchFile { name, text }: PatchFile) -> Self {
        let (text, base64) = match String::from_utf8(text) {
            Ok(text) => (text, None),
            Err(error) => (
                String::new(),
                Some(BASE64_STANDARD.encode(error.as_bytes())),
            ),
        };
        Self { name, text, base64 }
    }
}

impl TryFrom<StoredPatch> for PatchFile {
    type Error = DecodeError;

    fn try_from(stored: StoredPatch) -> Result<Self, DecodeError> {
        let text = match stored.base64 {
            Some(encoded) => BASE64_STANDARD.decode(encoded)?,
            None => stored.text.into_bytes(),
        };
        Ok(Self {
            name: stored.name,
            text,
        })
    }
}
