//! Lays a few packages over a framework's image, on the runtime that the image has.

use super::{
    base_tree::{BaseTree, Kind},
    python::{Advice, PythonPackage},
};
use crate::{
    audit::{family, frameworks::Frameworks, shared_libraries},
    diagnostic::event,
    elf::dynamic,
    files, recipe,
    text::listed,
};
use anyhow::{Result, bail};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

/// Python reads `.pth` files only in folders of these names.
const SITE_FOLDERS: [&str; 2] = ["site-packages", "dist-packages"];

/// Writes into `image` what the wheel would install, beside each of the base's frameworks.
pub fn add_hooks(
    package: &PythonPackage,
    tree: &Path,
    advice: &Advice,
    base: &BaseTree,
    image: &Path,
) -> Result<()> {
    let sites = framework_sites(base)?;
    if sites.is_empty() {
        event::note(
            "the base image has no Python framework that rocbuild knows, so only programs that search for the packed libraries get them",
        );
    }
    for site in sites {
        package.write(tree, advice, &files::inside(image, site)?)?;
        event::status(format!(
            "the frameworks in /{} will load the packed {}",
            site.display(),
            package.main
        ));
    }
    Ok(())
}

/// A whole environment goes first on the image's LD_LIBRARY_PATH, and adds no hook.
pub fn warn_of_frameworks(base: &BaseTree) -> Result<()> {
    for site in framework_sites(base)? {
        event::warn(
            diagnostic!(
                "the frameworks in /{} will keep the libraries that they bundle, and take the others from the pack, its runtime too",
                site.display()
            )
            .hint("to give them a package on their own runtime, name it with --only"),
        );
    }
    Ok(())
}

/// The base's Python folders that hold a framework.
fn framework_sites(base: &BaseTree) -> Result<BTreeSet<&Path>> {
    let frameworks = Frameworks::known().each.iter();
    let patterns = frameworks.flat_map(|it| it.binaries.iter().chain(&it.opens_from));
    let in_site = patterns.filter(|pattern| !pattern.starts_with(['/', '$']));
    let globs: Vec<_> = in_site
        .map(|it| recipe::glob(it))
        .collect::<Result<_, _>>()?;
    let mut sites = BTreeSet::new();
    for (path, _) in base.entries() {
        let is_site = |folder: &&Path| SITE_FOLDERS.iter().any(|name| folder.ends_with(name));
        if let Some(site) = path.ancestors().find(is_site)
            && !sites.contains(site)
            && let Ok(inner) = path.strip_prefix(site)
            && globs.iter().any(|glob| glob.is_match(inner))
        {
            sites.insert(site);
        }
    }
    Ok(sites)
}

/// Refuses a base whose runtime is of another major version, and names the other libraries that
/// were left out of the pack and that the base lacks. The base's files are known only by name.
pub fn check_dependencies(tree: &Path, base: &BaseTree, advice: &Advice) -> Result<()> {
    let mut left_out = BTreeSet::new();
    for library in shared_libraries(tree)? {
        let needed = dynamic::read(&files::map(&library)?)?
            .unwrap_or_default()
            .needed;
        left_out.extend(needed.into_iter().filter(|name| {
            advice.suppliers.contains_key(name) && !tree.join("lib").join(name).exists()
        }));
    }
    let libraries = base.entries().filter(|(_, node)| node.kind != Kind::Folder);
    let mut paths: Vec<&PathBuf> = libraries.map(|(path, _)| path).collect();
    paths.retain(|path| files::name_of(path).contains(".so"));
    for soname in left_out {
        let own_family = family(&soname);
        let mut names = BTreeSet::from_iter(paths.iter().map(|path| files::name_of(path)));
        names.retain(|name| family(name) == own_family);
        if names.contains(&soname) {
            continue;
        }
        if !Frameworks::known().is_runtime(&own_family) {
            let supplier = &advice.suppliers[&soname];
            event::warn(
                diagnostic!("the pack needs {soname}, and the base image has no file of that name")
                    .hint(format!("to pack it too, add `--only {supplier}`")),
            );
        } else if names.is_empty() {
            event::warn(
                diagnostic!("the pack needs {soname}, and the base image has no such runtime")
                    .hint("leave --only out to pack the runtime too"),
            );
        } else if names.iter().any(|name| name.contains(".so.")) {
            // A framework may bundle its runtime under a name with no version. The hook checks that.
            let hint = match names.iter().find_map(|name| advice.profiles.get(name)) {
                Some(profile) => format!("build with `--profile {profile}`, and pack that"),
                None => "build with --rocm on the base's release of ROCm, and pack that".into(),
            };
            bail!(
                diagnostic!(
                    "the pack needs {soname}, but the base image has {}",
                    listed(names)
                )
                .hint(hint)
            );
        }
    }
    Ok(())
}
