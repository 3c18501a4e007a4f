//! A file that every push leaves in its cache.
//!
//! Many servers answer 403, or with a web page, both for a missing file and to a reader whom they
//! keep out. A reader who can get the marker is not being kept out.

use super::backend::Backend;
use crate::root::{Scratch, state};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::io::Read;

const NAME: &str = "rocbuild-cache.json";
const MAX_BYTES: u64 = 4096;

#[derive(Serialize, Deserialize)]
struct Marker {}

pub fn is_readable(backend: &Backend) -> bool {
    let read = |input: &mut dyn Read| {
        let text = std::io::read_to_string(input.take(MAX_BYTES))?;
        state::decode::<Marker>(text.as_bytes(), NAME)
    };
    matches!(backend.get(NAME, read), Ok(Some(_)))
}

pub fn ensure_present(backend: &Backend, scratch: &Scratch) -> Result<()> {
    if !is_readable(backend) {
        let file = scratch.path().join(NAME);
        fs_err::write(&file, state::encode(&Marker {})?)?;
        backend.put(NAME, &file, true)?;
    }
    Ok(())
}
