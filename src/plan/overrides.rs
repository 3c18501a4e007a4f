//! Applies a user's changes to a resolved package.

use super::package::{Location, Package, Patch, Source};
use crate::{
    config::overrides::{Layout, Override, Part, Supply},
    digest::Digest,
    recipe::{Recipe, Template, homes::plain, location::inner_folder, schema::Status},
    text::secrets,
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

pub fn replace_source(package: &mut Package, recipe: &Recipe, changes: &Override) -> Result<()> {
    if changes.replaces_source() {
        package.sources = replaced(package, recipe, changes)?;
    }
    Ok(())
}

impl Package {
    /// The sources that it would have with the commit or the folder of `changes`.
    pub fn sources_from(&self, changes: &Override) -> Result<Vec<Source>> {
        let recipe = self.recipe.as_ref().expect("only an external lacks one");
        replaced(self, recipe, changes)
    }
}

/// A commit or a folder stands for the first source, and for those that its layout names.
fn replaced(package: &Package, recipe: &Recipe, changes: &Override) -> Result<Vec<Source>> {
    let mut written = package.sources.iter().cloned();
    let (from, into) = written.next().map_or((None, None), |it| (it.from, it.into));
    let take = |folder: Option<String>, digest: Option<Digest>, into| -> Result<Source> {
        let (location, from) = match &changes.source {
            Some(local) => {
                let sha256 = digest.unwrap_or(local.sha256);
                let (path, excluded) = local.part(folder.as_deref());
                (
                    Location::Folder {
                        path,
                        excluded,
                        sha256,
                    },
                    None,
                )
            }
            None => (revision(package, recipe, changes)?, folder),
        };
        Ok(Source {
            location,
            from,
            into,
        })
    };
    let Some(layout) = &changes.layout else {
        let first = Source {
            from,
            ..take(None, None, into)?
        };
        return Ok([first].into_iter().chain(written).collect());
    };
    let mut sources = vec![take(layout.folder.clone(), None, into)?];
    for source in written {
        let is_pinned = package.pin.as_ref() == Some(&source.location.identity());
        let Some(part) = part_for(layout, &source).filter(|_| !is_pinned) else {
            sources.push(source);
            continue;
        };
        match &part.supply {
            Supply::Folder { sha256 } => {
                sources.push(take(part.folder.clone(), *sha256, source.into)?)
            }
            Supply::Submodule { commit, .. } if is_at(&source.location, commit) => {
                sources.push(source)
            }
            Supply::Submodule { url, commit } => sources.push(Source {
                location: Location::Commit {
                    url: url.clone(),
                    commit: commit.clone(),
                    tree_sha256: None,
                },
                ..source
            }),
            Supply::Inside => {}
            Supply::Missing => bail!(
                diagnostic!(
                    "{package} also takes {} from its repository, and the {} lacks that folder",
                    part.folder.as_deref().unwrap_or_default(),
                    changes.describe()[0]
                )
                .hint("in a sparse checkout, `git sparse-checkout add FOLDER` adds it")
            ),
        }
    }
    Ok(sources)
}

fn part_for<'l>(layout: &'l Layout, source: &Source) -> Option<&'l Part> {
    let into = inner_folder(source.into.as_deref());
    let parts = || layout.parts.iter().filter(|part| part.into == into);
    let from = inner_folder(source.from.as_deref());
    // A local part's path may start with `..`, so only the names of the folders are compared.
    let name = |path: &Option<String>| Some(path.as_ref()?.rsplit('/').next()?.to_owned());
    let exact = parts().find(|part| name(&part.folder) == name(&from));
    // Several sources may go to the top, so there the place alone does not tell which one is meant.
    exact.or_else(|| parts().next().filter(|_| into.is_some()))
}

/// Whether the recipe's source is that commit already, or a forge's archive of it.
fn is_at(location: &Location, commit: &str) -> bool {
    match location {
        Location::Url { url, .. } => url.contains(commit),
        _ => location.identity() == commit,
    }
}

/// The commit, or its name as a branch until that has been looked up.
fn revision(package: &Package, recipe: &Recipe, changes: &Override) -> Result<Location> {
    let homes = recipe.homes().into_iter();
    let mut known = homes.filter_map(|home| home.repository);
    let found = changes.layout.as_ref().and_then(|it| it.repository.clone());
    let url = match (changes.fork.clone(), found) {
        (Some(fork), _) => Some(fork),
        // A lock's copy of the URL lacks the recipe's credentials.
        (None, Some(found)) => {
            let is_found = |url: &String| secrets::is_same_address(&plain(url), &plain(&found));
            known.find(is_found).or(Some(found))
        }
        (None, None) => {
            let mut homes = recipe.homes().into_iter();
            let own = homes.rfind(|home| *home.version == package.version);
            own.and_then(|home| home.repository).or(known.next())
        }
    };
    let Some(url) = url else {
        let name = &package.name;
        bail!(
            diagnostic!("the recipe of {package} names no git repository to take a commit from")
                .hint(format!("name one, as in `--with-commit {name}=URL#REF`"))
        );
    };
    Ok(match changes.commit.clone() {
        Some(commit) => Location::Commit {
            url,
            commit,
            tree_sha256: None,
        },
        None => Location::Branch {
            url,
            branch: changes.reference.clone().unwrap_or_default(),
        },
    })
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
