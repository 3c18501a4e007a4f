//! SHA-256 digests.

pub mod key;

use crate::diagnostic::Diagnostic;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use std::{fmt, io, path::Path, str::FromStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        let mut hasher = Hasher::default();
        hasher.update(bytes.as_ref());
        hasher.finish()
    }

    /// The digest of a value's JSON, which is canonical as long as its maps are ordered.
    pub fn of_value(value: &impl Serialize) -> Self {
        Self::of(serde_json::to_vec(value).expect("digested values have string keys"))
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        let mut hasher = Hasher::default();
        let mut file = io::BufReader::with_capacity(1 << 16, fs_err::File::open(path)?);
        io::copy(&mut file, &mut hasher)?;
        Ok(hasher.finish())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Enough of the digest to tell it from others by eye.
    pub fn short(&self) -> String {
        hex::encode(&self.0[..6])
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl FromStr for Digest {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text.trim(), &mut bytes).map_err(|_| {
            diagnostic!("a sha256 is 64 hexadecimal digits").hint("`sha256sum FILE` prints it")
        })?;
        Ok(Self(bytes))
    }
}

crate::document::string_type!(Digest);

#[derive(Default)]
pub struct Hasher(Sha256);

impl Hasher {
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finish(self) -> Digest {
        Digest(self.0.finalize().into())
    }
}

impl io::Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
