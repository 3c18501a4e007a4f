//! Changes that a user makes to one package, with all that they name read in.

use crate::{digest::Digest, files, recipe::Version, text};
use base64::{DecodeError, Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize, Serializer};
use std::{collections::BTreeMap, path::PathBuf};

/// By package.
pub type Overrides = BTreeMap<String, Override>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Override {
    /// The repository that was named in place of the recipe's.
    #[serde(
        skip_serializing_if = "Option::is_none",
        serialize_with = "optional_public_url"
    )]
    pub fork: Option<String>,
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
    /// Where the package is in the commit or the folder. If this is absent, the commit or the folder
    /// stands for the first source, and nothing else changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<Layout>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<PatchFile>,
}

/// What was found in a commit or a folder. Paths are relative to that, and absent for its top.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Layout {
    /// The one of the recipe's repositories that has the commit.
    #[serde(
        skip_serializing_if = "Option::is_none",
        serialize_with = "optional_public_url"
    )]
    pub repository: Option<String>,
    /// The package's main folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// The version that the source states, in upstream's own numbering.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Part>,
}

/// What takes the place of one of the recipe's later sources.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// That of the recipe's source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub into: Option<String>,
    /// Present for another folder of the same repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    #[serde(flatten)]
    pub supply: Supply,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Supply {
    /// The part's folder. A local one has the digest of its archive.
    Folder {
        #[serde(skip_serializing_if = "Option::is_none")]
        sha256: Option<Digest>,
    },
    /// The part's folder should be there, and is not.
    Missing,
    Submodule {
        #[serde(serialize_with = "public_url")]
        url: String,
        commit: String,
    },
    /// Its files come with the folder above it.
    Inside,
}

/// An override is stored in locks, which others read.
fn public_url<S: Serializer>(url: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&text::without_passwords(url))
}

fn optional_public_url<S: Serializer>(
    url: &Option<String>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    url.as_deref()
        .map(text::without_passwords)
        .serialize(serializer)
}

/// A local folder, and the digest of the archive that is made of the package's main folder in it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Folder {
    pub path: PathBuf,
    pub sha256: Digest,
    /// The caches, mirrors and modulefiles in it, relative to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excluded: Vec<PathBuf>,
}

impl Folder {
    /// A folder of its layout, and what is excluded from that.
    pub fn part(&self, inner: Option<&str>) -> (PathBuf, Vec<PathBuf>) {
        let path = files::normalize(&self.path.join(inner.unwrap_or_default()));
        let excluded = self.excluded.iter().map(|it| self.path.join(it));
        let excluded = excluded.filter_map(|it| Some(it.strip_prefix(&path).ok()?.to_owned()));
        let excluded = excluded.collect();
        (path, excluded)
    }
}

impl Override {
    pub fn replaces_source(&self) -> bool {
        self.reference.is_some() || self.commit.is_some() || self.source.is_some()
    }

    /// The version that the commit or the folder states.
    pub fn stated_version(&self) -> Option<&Version> {
        self.layout.as_ref()?.version.as_ref()
    }

    /// Lays `upper` on top. What is here already is not added twice, so a command may repeat the
    /// flags that its lock was made with.
    pub fn overlay(&mut self, upper: Self) {
        if upper.replaces_source() {
            self.reference = upper.reference;
            self.commit = upper.commit;
            self.source = upper.source;
            self.fork = upper.fork;
            self.layout = upper.layout;
        }
        self.pin = upper.pin.or(self.pin.take());
        let repeated = Vec::from_iter(with_values(&upper.flags));
        let kept = with_values(&self.flags).filter(|flag| !repeated.contains(flag));
        self.flags = kept.flatten().cloned().collect();
        self.flags.extend(upper.flags);
        let is_new = |patch: &PatchFile| self.patches.iter().all(|old| old.text != patch.text);
        let added: Vec<_> = upper.patches.into_iter().filter(is_new).collect();
        self.patches.extend(added);
    }

    /// A few words for each change.
    pub fn describe(&self) -> Vec<String> {
        let commit = self.reference.as_ref().or(self.commit.as_ref());
        let mut words = Vec::from_iter(commit.map(|commit| format!("commit {commit}")));
        if let Some((first, fork)) = words.first_mut().zip(self.fork.as_ref()) {
            *first += &format!(" of {}", text::without_passwords(fork));
        }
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

/// Each flag, together with its value if that is the next argument, as in `-D NAME=ON`.
pub fn with_values(flags: &[String]) -> impl Iterator<Item = &[String]> {
    flags.chunk_by(|flag, next| {
        let is_bare = flag.starts_with("--") && !flag.contains('=')
            || flag.starts_with('-') && flag.len() == 2;
        is_bare && !next.starts_with('-')
    })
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
