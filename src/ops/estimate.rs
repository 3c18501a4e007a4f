//! How long an install would take, and how much it would download and store.

use super::inputs::Inputs;
use crate::{
    builder::{
        forecast::{Action, Forecast},
        usage,
    },
    plan::{Package, Plan, package::Location},
    root::Area,
    source::git,
    toolchain::Toolchain,
};
use anyhow::Result;
use serde::Serialize;

/// Each figure leaves out what is not known.
#[derive(Default, Serialize)]
pub struct Estimate {
    pub seconds: u64,
    pub download_bytes: u64,
    /// What the root grows by, and the largest build folder.
    pub disk_bytes: u64,
    /// The packages for which some figure is not known.
    pub unknown: Vec<String>,
}

pub fn of(inputs: &Inputs, plan: &Plan, forecast: &Forecast) -> Result<Estimate> {
    let root = inputs.state.root()?;
    let mut estimate = Estimate::default();
    let mut largest_build = 0;
    for (id, action) in forecast.actions() {
        let package = plan.package(id);
        let resources = &package.resources;
        let (seconds, download) = match action {
            Action::Build(_) => {
                largest_build = largest_build.max(resources.disk_bytes);
                let download = if has_sources(inputs, package)? {
                    Some(0)
                } else {
                    resources.download_bytes
                };
                estimate.disk_bytes += download.unwrap_or(0);
                (usage::expected(root, package).seconds, download)
            }
            Action::Download(offer) => (Some(0.0), Some(offer.download_bytes())),
            Action::Recheck(_) | Action::Reuse(_) | Action::External => continue,
        };
        estimate.seconds += seconds.unwrap_or(0.0).ceil() as u64;
        estimate.download_bytes += download.unwrap_or(0);
        estimate.disk_bytes += resources.output_bytes.unwrap_or(0);
        if seconds.is_none() || download.is_none() || resources.output_bytes.is_none() {
            estimate.unknown.push(package.name.clone());
        }
    }
    estimate.disk_bytes += largest_build;
    if let Toolchain::Pinned(pinned) = &inputs.toolchain
        && forecast.builds().next().is_some()
        && !pinned.folder(root).exists()
    {
        estimate.download_bytes += pinned.download_mib << 20;
        estimate.disk_bytes += (pinned.download_mib + pinned.installed_mib) << 20;
    }
    Ok(estimate)
}

/// Whether none of them has to come over a network.
fn has_sources(inputs: &Inputs, package: &Package) -> Result<bool> {
    let root = inputs.state.root()?;
    let downloads = root.area(Area::Downloads);
    Ok(package.sources.iter().all(|source| match &source.location {
        Location::Url { url, .. } if url.starts_with("file:") => true,
        Location::Url { sha256, .. } | Location::Debian { sha256, .. } => {
            downloads.join(sha256.to_string()).exists()
        }
        Location::Commit { commit, .. } => {
            git::pack_path(root, commit, source.from.as_deref()).exists()
        }
        Location::Folder { .. } => true,
        Location::Branch { .. } => false,
    }))
}
