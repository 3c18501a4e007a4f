//! A package's compile results in a cache, for patched and bisected builds to start from.
//!
//! Such a build has a key that nobody has pushed. So the results are kept under what a patch leaves
//! as it is, the package's *variant*, and each push replaces the last. That only picks the archive:
//! each result in it has a key of its own. Each signing key has its own entry, so that no signer
//! replaces another's.

use super::{
    Caches, RuledOut,
    entry::{Archive, Claim},
    push::{Pusher, WRITE_ROUNDS, not_given_back},
};
use crate::{
    diagnostic::{
        brief,
        event::{self, Task},
    },
    digest::Digest,
    files,
    plan::{NodeId, Package, Plan},
    root::{Root, state},
    source::refusal,
    store::Signer,
};
use anyhow::{Result, bail, ensure};
use fs_err as fs;
use minisign::PublicKey;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

pub(super) const FOLDER: &str = "compiles";

#[derive(Serialize, Deserialize)]
pub(super) struct CompilesEntry {
    pub variant: Digest,
    pub name: String,
    pub version: String,
    pub archive: Archive,
}

/// Results that a trusted key has signed, unpacked.
pub struct SignedResults {
    /// Later results of the same variant and signer take its place, in the same parent folder.
    pub folder: PathBuf,
    pub signer: Signer,
}

pub fn variant(plan: &Plan, id: NodeId) -> Digest {
    let package = plan.package(id);
    Digest::of_value(&(
        &package.name,
        package.version.to_string(),
        &package.options,
        &package.gpu_targets,
        &plan.toolchain,
    ))
}

fn slot(variant: Digest, signer: &PublicKey) -> Digest {
    Digest::of_value(&(variant, signer.to_base64()))
}

fn entry_name(slot: Digest) -> String {
    format!("{FOLDER}/{slot}.json")
}

impl Pusher<'_> {
    pub fn push_compiles(&self, plan: &Plan, id: NodeId, results: &Path) -> Result<()> {
        let package = plan.package(id);
        let _task = Task::start(format!("pushing the compiles of {package}"));
        let scratch = self.store.root.scratch()?;
        let entry = CompilesEntry {
            variant: variant(plan, id),
            name: package.name.clone(),
            version: package.version.to_string(),
            archive: self.put_archive(results, &scratch)?,
        };
        let name = entry_name(slot(
            entry.variant,
            &PublicKey::from_secret_key(self.secret)?,
        ));
        let comment = format!("compiles of {package} variant:{}", entry.variant);
        // The jobs of a CI matrix push the same variants at the same time. That can leave one job's
        // entry beside another's signature, so the pair is read back.
        for _ in 0..WRITE_ROUNDS {
            self.put_signed(&name, &state::encode(&entry)?, &comment, true, &scratch)?;
            if self.has_compiles(plan, id)? {
                return Ok(());
            }
            // A prune may have taken the archive for an older entry's.
            if self.backend.size(&entry.archive.name())?.is_none() {
                self.put_archive(results, &scratch)?;
            }
        }
        bail!(not_given_back())
    }

    /// Whether the cache has results for the package that this key has signed, and their archive.
    pub fn has_compiles(&self, plan: &Plan, id: NodeId) -> Result<bool> {
        let (variant, signer) = (variant(plan, id), PublicKey::from_secret_key(self.secret)?);
        let claim = Claim::fetch_named(self.backend, &entry_name(slot(variant, &signer)))?;
        match claim.and_then(|claim| verify(&claim, &signer, variant).ok()) {
            Some(archive) => Ok(self.backend.size(&archive.name())? == Some(archive.size)),
            None => Ok(false),
        }
    }
}

impl Caches {
    /// For each trusted key, the results in the first cache that has good ones. They are unpacked
    /// below `top`, unless they are there already. A fault is a warning, since the build can compile.
    pub fn compiles(&self, plan: &Plan, id: NodeId, root: &Root, top: &Path) -> Vec<SignedResults> {
        let (package, variant) = (plan.package(id), variant(plan, id));
        let of_signer = |signer: &PublicKey| {
            let slot = slot(variant, signer);
            let name = entry_name(slot);
            (0..self.backends.len()).find_map(|cache| {
                let claim = self.fetch_compiles(cache, &name, package)?;
                let from = &self.backends[cache].label;
                let taken = verify(&claim, signer, variant).and_then(|archive| {
                    let parent = top.join(slot.to_string());
                    let folder = parent.join(archive.sha256.to_string());
                    if !folder.is_dir() {
                        let scratch = root.scratch()?;
                        let task = Task::start(format!("downloading the compiles of {package}"));
                        let tree = self.download(cache, &name, archive, scratch.path(), &task)?;
                        replace_children(&parent, &tree, &folder)?;
                    }
                    Ok(folder)
                });
                let warn = |fault: &anyhow::Error| {
                    let reason = brief(fault);
                    event::warn(format!(
                        "refusing the compiles of {package} from {from}: {reason}"
                    ));
                };
                Some(SignedResults {
                    folder: taken.inspect_err(warn).ok()?,
                    signer: self.signer(signer),
                })
            })
        };
        self.trusted.iter().filter_map(of_signer).collect()
    }

    /// The search for the package itself has told of a cache that denies access.
    fn fetch_compiles(&self, cache: usize, name: &str, package: &Package) -> Option<Claim> {
        if self.ruled_out().contains(&RuledOut::Cache(cache)) {
            return None;
        }
        let fetched = Claim::fetch_named(&self.backends[cache], name);
        let fetched = fetched.inspect_err(|error| self.warn_of_failure(cache, package, error));
        fetched.ok()?.filter(|it| !refusal::is_web_page(&it.text))
    }
}

fn verify(claim: &Claim, signer: &PublicKey, variant: Digest) -> Result<Archive> {
    claim.signer(std::slice::from_ref(signer))?;
    let entry: CompilesEntry = state::decode(&claim.text, "it")?;
    ensure!(
        entry.variant == variant,
        "it was swapped: it is signed for another build, of {} {}",
        entry.name,
        entry.version
    );
    Ok(entry.archive)
}

/// Moves `tree` to `folder`, which is then all that `parent` holds.
fn replace_children(parent: &Path, tree: &Path, folder: &Path) -> Result<()> {
    fs::create_dir_all(parent)?;
    // Another build may have unpacked the same archive.
    if let Err(error) = fs::rename(tree, folder)
        && !folder.is_dir()
    {
        return Err(error.into());
    }
    for older in files::children(parent)?.iter().filter(|it| *it != folder) {
        files::discard(older, || Ok(()))?;
    }
    Ok(())
}
