//! Device code that has been moved out of a library into `.kpack` side files.

use crate::gpu;
use anyhow::{Context, Result};
use serde::{Deserialize, de::IgnoredAny};
use std::collections::{BTreeMap, BTreeSet};

/// The section that a library has in place of its bundles.
pub const SECTION: &str = ".rocm_kpack_ref";
/// In a search path, the runtime puts a GPU's target id in place of this.
pub const PLACEHOLDER: &str = "@GFXARCH@";
const MAGIC: &[u8] = b"KPAK";

#[derive(Deserialize)]
pub struct Reference {
    /// Relative to the library's folder.
    #[serde(rename = "kpack_search_paths")]
    pub paths: Vec<String>,
    /// What side files call the library.
    kernel_name: String,
}

#[derive(Deserialize)]
struct Contents {
    /// By `LIBRARY#BUNDLE`, then by target.
    toc: BTreeMap<String, BTreeMap<String, IgnoredAny>>,
}

impl Reference {
    pub fn parse(section: &[u8]) -> Result<Self> {
        rmp_serde::from_slice(section).with_context(|| format!("its {SECTION} section is damaged"))
    }

    /// The targets for which a side file, which serves many libraries, has this library's code.
    pub fn targets_in(&self, side_file: &[u8]) -> Result<BTreeSet<String>> {
        // The magic, a version in four bytes, and the table's offset in eight.
        let offset = side_file
            .strip_prefix(MAGIC)
            .and_then(|rest| rest.get(4..)?.first_chunk());
        let offset = u64::from_le_bytes(*offset.context("this is not a kpack file")?);
        let table = usize::try_from(offset)
            .ok()
            .and_then(|offset| side_file.get(offset..));
        let contents: Contents = rmp_serde::from_slice(table.context("it is cut short")?)
            .context("its table of contents is damaged")?;
        let is_own =
            |key: &str| key.rsplit_once('#').map_or(key, |(name, _)| name) == self.kernel_name;
        let own = contents.toc.iter().filter(|(key, _)| is_own(key));
        Ok(own
            .flat_map(|(_, code)| code.keys())
            .map(|id| gpu::canonical(id))
            .collect())
    }
}
