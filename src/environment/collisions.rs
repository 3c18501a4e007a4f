//! Finds packages that install the same file, before anything is built.
//!
//! The files of a package in the store are all known. Of any other package, only those that its
//! recipe promises in `[check] files` are; a collision among the rest shows when outputs are merged.

use super::generation::Generation;
use crate::{
    diagnostic::{Diagnostic, Kind},
    digest::key::OutputId,
    plan::Plan,
    store::{Store, manifest::Entry},
};
use anyhow::{Result, bail};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

/// A promised path may be a folder. These are the folders that many packages add to.
const SHARED_FOLDERS: &str = "bin sbin etc include lib lib64 lib/cmake lib/pkgconfig lib/python libexec \
    share share/cmake share/doc share/man share/pkgconfig";

/// The packages that install each path, with the entry if the package has been built.
#[derive(Default)]
struct Claims<'a> {
    files: BTreeMap<PathBuf, Vec<(&'a str, Option<Entry>)>>,
    folders: BTreeSet<PathBuf>,
}

impl<'a> Claims<'a> {
    fn add(
        &mut self,
        package: &'a str,
        output: Option<OutputId>,
        promised: &[String],
        store: Store,
    ) {
        let Some(output) = output.and_then(|id| store.output(id).ok()) else {
            for name in promised.iter().filter(|name| !name.ends_with('/')) {
                let path = Path::new(name);
                self.folders
                    .extend(path.ancestors().skip(1).map(Into::into));
                self.files
                    .entry(path.into())
                    .or_default()
                    .push((package, None));
            }
            return;
        };
        for (name, entry) in output.manifest.entries {
            if entry == Entry::Folder {
                self.folders.insert(name.into());
            } else {
                let claims = self.files.entry(name.into()).or_default();
                claims.push((package, Some(entry)));
            }
        }
    }

    /// Each pair of packages that collide, with the first of their common files. Files that are
    /// known to be equal do not collide.
    fn collisions(&self) -> BTreeMap<[&'a str; 2], &Path> {
        let mut collisions = BTreeMap::new();
        for (path, claims) in self.files.iter().filter(|(_, claims)| claims.len() > 1) {
            if self.folders.contains(path) || SHARED_FOLDERS.split_whitespace().any(|it| path == it)
            {
                continue;
            }
            for (position, (first, entry)) in claims.iter().enumerate() {
                for (second, other) in &claims[position + 1..] {
                    if first != second && (entry.is_none() || entry != other) {
                        collisions
                            .entry([*first, *second])
                            .or_insert(path.as_path());
                    }
                }
            }
        }
        collisions
    }
}

/// Refuses a plan whose packages collide with one another, or with the members that would stay in
/// `generation`. Packages that never meet in one tree may have the same files.
pub fn ensure_none(plan: &Plan, generation: &Generation, store: Store) -> Result<()> {
    let outputs = plan.map_nodes(|id| Some(store.find(plan.nodes[id].key).ok()??.output));
    let is_member = |id| {
        let member = generation.packages.get(&plan.package(id).name);
        member.is_some_and(|member| member.output.is_some() && member.output == outputs[id])
    };
    // An install with nothing to do should not read every manifest once more.
    if plan.installed().into_iter().all(is_member) {
        return Ok(());
    }
    let mut after = generation.clone();
    after.add(plan, &outputs, None);
    let installed = BTreeSet::from_iter(
        plan.installed()
            .into_iter()
            .map(|id| &plan.package(id).name),
    );

    let mut planned = Claims::default();
    for id in plan.ids() {
        let package = plan.package(id);
        if package.external.is_none() {
            planned.add(&package.name, outputs[id], &package.checks.files, store);
        }
    }
    for ([first, second], path) in planned.collisions() {
        let error = collision(first, second, path);
        let pair = [first, second].map(|name| plan.find(name).expect("it is in the plan"));
        if pair
            .iter()
            .all(|id| installed.contains(&plan.package(*id).name))
        {
            bail!(error.hint("install only one of them, or each with its own --prefix"));
        }
        let sees_both = |id: &_| plan.present_in_build(*id).is_superset(&pair.into());
        if let Some(id) = plan.ids().find(sees_both) {
            let dependent = &plan.package(id).name;
            bail!(error.hint(format!(
                "the build of {dependent} can depend on only one of them"
            )));
        }
    }
    if after.packages.len() == installed.len() {
        return Ok(());
    }

    let mut members = Claims::default();
    for (name, member) in &after.packages {
        let planned = plan.find(name).filter(|_| installed.contains(name));
        let promised = planned
            .map(|id| plan.package(id))
            .filter(|it| it.external.is_none());
        let promised = promised.map_or(&[][..], |package| &package.checks.files);
        members.add(name, member.output, promised, store);
    }
    if let Some(([first, second], path)) = members.collisions().pop_first() {
        let staying = if installed.iter().any(|name| *name == first) {
            second
        } else {
            first
        };
        bail!(collision(first, second, path).hint(format!(
            "{staying} is in this environment: uninstall it first, or use another --prefix"
        )));
    }
    Ok(())
}

fn collision(first: &str, second: &str, path: &Path) -> Diagnostic {
    diagnostic!("{first} and {second} both install {}", path.display()).kind(Kind::Plan)
}
