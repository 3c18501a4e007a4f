//! What an export is made from.

use crate::{
    digest::Digest, plan::Planner, recipe::packaging::Ecosystem, root::Root, source::Fetcher,
};
use std::collections::BTreeMap;

/// All that an export depends on, apart from the request.
pub struct ExportInputs<'a> {
    pub ecosystem: Ecosystem,
    pub planner: Planner<'a>,
    /// The digest of each commit's archive, from the command line.
    pub checksums: BTreeMap<String, Digest>,
    /// It holds the tree hashes of fetched commits. An export that needs none works without it.
    pub root: Option<&'a Root>,
    /// Present if the archives are to lie beside the files.
    pub fetcher: Option<Fetcher<'a>>,
    /// Whether the user chose the GPU targets. If not, `--only` leaves them to the ecosystem.
    pub names_targets: bool,
}
