//! Applies a user's changes to a resolved package.

use super::package::{Location, Package, Patch, Source};
use crate::{
    config::overrides::Override,
    recipe::{Recipe, Template, schema::Status},
    text::address::ForgeArchive,
};
use anyhow::{Result, bail, ensure};

/// The commit for the sources that name only a branch. It changes nothing else about the package.
/// If no source does, a pin on the command line is a commit for the first source like any other.
pub fn take_pin(
    changes: &mut Override,
    has_branch: bool,
    of_profile: Option<&String>,
) -> Result<Option<String>> {
    let given = changes.pin.take();
    if has_branch {
        return Ok(given.or(of_profile.map(|commit| commit.to_lowercase())));
    }
    if given.is_some() && given != changes.commit {
        ensure!(
            !changes.replaces_source(),
            diagnostic!("the source is both pinned and replaced").hint("give only one of the two")
        );
        changes.commit = given;
    }
    Ok(None)
}

/// A commit or a folder stands for the first source. The others, such as submodules, stay.
pub fn replace_source(package: &mut Package, recipe: &Recipe, changes: &Override) -> Result<()> {
    let location = match (&changes.source, &changes.commit, &changes.reference) {
        (Some(folder), _, _) => Location::Folder {
            path: folder.path.clone(),
            excluded: folder.excluded.clone(),
            sha256: folder.sha256,
        },
        (_, Some(commit), _) => Location::Commit {
            url: repository(package, recipe)?,
            commit: commit.clone(),
            tree_sha256: None,
        },
        (_, _, Some(reference)) => Location::Branch {
            url: repository(package, recipe)?,
            branch: reference.clone(),
        },
        (None, None, None) => return Ok(()),
    };
    match package.sources.first_mut() {
        Some(first) => first.location = location,
        None => package.sources.push(Source {
            location,
            from: None,
            into: None,
        }),
    }
    Ok(())
}

/// That of the package's first source, or else one that another version names.
fn repository(package: &Package, recipe: &Recipe) -> Result<String> {
    let own = package
        .sources
        .first()
        .and_then(|source| match &source.location {
            Location::Commit { url, .. } | Location::Branch { url, .. } => Some(url.clone()),
            Location::Url { url, .. } => {
                ForgeArchive::of(url).map(|it| format!("{}.git", it.repository))
            }
            Location::Debian { .. } | Location::Folder { .. } => None,
        });
    let mut releases = recipe.versions.values().rev();
    match own.or_else(|| releases.find_map(|release| release.sources.first()?.git.clone())) {
        Some(url) => Ok(url),
        None => bail!(
            diagnostic!("the recipe of {package} names no git repository to take a commit from")
                .hint(format!(
                    "check the commit out, and pass `--with-source {}=DIR`",
                    package.name
                ))
        ),
    }
}

pub fn add_edits(package: &mut Package, changes: Override) {
    for patch in &changes.patches {
        package.patches.push(Patch {
            name: patch.name.clone(),
            text: patch.text.clone(),
            why: None,
            place: None,
        });
    }
    package
        .steps
        .flags
        .extend(changes.flags.iter().map(Template::literal));
    if changes != Override::default() {
        // That the recipe was built says nothing about this.
        package.status.take_if(|status| *status != Status::Untested);
    }
    package.overrides = changes;
}
