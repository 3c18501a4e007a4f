//! What an export is made from.

use super::packaging::Only;
use crate::{
    digest::Digest, plan::Planner, recipe::packaging::Ecosystem, root::Root, source::Fetcher,
};
use std::collections::BTreeMap;

/// All that an export depends on, apart from the request.
pub struct ExportInputs<'a> {
    pub ecosystem: Ecosystem,
    pub planner: Planner<'a>,
    pub only: Option<Only>,
    /// The digest of each commit's archive, from the command line.
    pub checksums: BTreeMap<String, Digest>,
    /// The root holds the tree hashes of fetched commits. An export that needs none needs no root.
    pub root: Option<&'a Root>,
    /// Present with `--with-sources`, which puts the archives beside the exported files.
    pub fetcher: Option<Fetcher<'a>>,
    /// Whether the user chose the GPU targets. If not, `--only` leaves them to the ecosystem.
    pub names_targets: bool,
}
