//! The digests that name builds and their results. `docs/architecture.md` says what each covers.

use crate::digest::Digest;
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// Declares a digest with a type of its own, so that it cannot be taken for another kind.
macro_rules! digest_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Digest);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = <Digest as FromStr>::Err;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    };
}

digest_type! {
    /// All that goes into a package, with its dependencies' input keys. It is known before any build.
    InputKey
}

digest_type! {
    /// The same, with what the dependencies gave in place of how they were made.
    BuildKey
}

digest_type! {
    /// Either key: the store and caches keep a record under both.
    RecordKey
}

digest_type! {
    /// The digest of an output's file tree.
    OutputId
}

impl InputKey {
    pub fn new(digest: Digest) -> Self {
        Self(digest)
    }

    pub fn digest(self) -> Digest {
        self.0
    }

    pub fn short(self) -> String {
        self.0.short()
    }
}

impl BuildKey {
    pub fn new(digest: Digest) -> Self {
        Self(digest)
    }
}

impl OutputId {
    pub fn new(digest: Digest) -> Self {
        Self(digest)
    }

    pub fn digest(self) -> Digest {
        self.0
    }
}

impl RecordKey {
    pub fn short(self) -> String {
        self.0.short()
    }
}

impl From<InputKey> for RecordKey {
    fn from(key: InputKey) -> Self {
        Self(key.0)
    }
}

impl From<BuildKey> for RecordKey {
    fn from(key: BuildKey) -> Self {
        Self(key.0)
    }
}
