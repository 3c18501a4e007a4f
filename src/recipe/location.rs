//! A source with one of its origins chosen, as plans and locks hold it.

use crate::{digest::Digest, text::secrets};
use serde::{Deserialize, Serialize};
use std::{fmt, path::PathBuf};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    #[serde(flatten)]
    pub location: Location,
    pub from: Option<String>,
    pub into: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase", deny_unknown_fields)]
pub enum Location {
    Url {
        url: String,
        sha256: Digest,
    },
    Debian {
        package: String,
        binary: bool,
        suite: String,
        sha256: Digest,
    },
    Commit {
        url: String,
        commit: String,
        tree_sha256: Option<Digest>,
    },
    /// A local folder, as an archive with this digest.
    Folder {
        #[serde(skip)]
        path: PathBuf,
        #[serde(skip)]
        excluded: Vec<PathBuf>,
        sha256: Digest,
    },
    /// Not pinned, so it cannot be fetched.
    Branch {
        url: String,
        branch: String,
    },
}

impl Source {
    /// Whether the two are equal but for the credentials in their URLs.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let (mut own, mut other) = (self.clone(), other.clone());
        if let (Some(own), Some(other)) = (own.location.url_mut(), other.location.url_mut())
            && secrets::is_same_address(own, other)
        {
            own.clone_from(other);
        }
        own == other
    }
}

/// A `from` or `into` in one spelling, with no `.` or spare `/`. Absent for the top.
pub fn inner_folder(written: Option<&str>) -> Option<String> {
    let parts = written?
        .split('/')
        .filter(|part| !matches!(*part, "" | "."));
    Some(Vec::from_iter(parts).join("/")).filter(|folder| !folder.is_empty())
}

impl Location {
    fn url_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Url { url, .. } | Self::Commit { url, .. } | Self::Branch { url, .. } => {
                Some(url)
            }
            Self::Debian { .. } | Self::Folder { .. } => None,
        }
    }

    /// What names the content, wherever it comes from.
    pub fn identity(&self) -> String {
        match self {
            Self::Url { sha256, .. }
            | Self::Debian { sha256, .. }
            | Self::Folder { sha256, .. } => sha256.to_string(),
            Self::Commit { commit, .. } => commit.clone(),
            Self::Branch { .. } => self.to_string(),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Url { url, .. } => f.write_str(url),
            Self::Debian { package, suite, .. } => write!(f, "Debian's {package} ({suite})"),
            Self::Commit { url, commit, .. } => write!(f, "{url} at {commit}"),
            Self::Folder { path, .. } => write!(f, "the folder {}", path.display()),
            Self::Branch { url, branch } => write!(f, "{url} at branch {branch} (unpinned)"),
        }
    }
}
