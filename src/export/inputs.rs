//! What an export is made from.

use crate::{digest::Digest, plan::Planner, recipe::packaging::Ecosystem, root::Root};
use std::collections::BTreeMap;

/// All that an export depends on, apart from the request.
pub struct ExportInputs<'a> {
    pub ecosystem: Ecosystem,
    pub planner: Planner<'a>,
    /// The digest of each commit's archive, from the command line.
    pub checksums: BTreeMap<String, Digest>,
    /// It holds the tree hashes of fetched commits. An export that needs none works without it.
    pub root: Option<&'a Root>,
}
