//! Applies a user's changes to a resolved package.

use super::package::{Location, Package, Patch, Source};
use crate::{
    config::overrides::Override,
    recipe::{Recipe, Template, schema::Status},
};
use anyhow::{Result, bail};

/// What follows a repository's path in the URLs of archives at GitLab, GitHub and Gitea.
const ARCHIVE_MARKS: [&str; 3] = ["/-/archive/", "/archive/", "/releases/download/"];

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
            Location::Url { url, .. } => repository_of_archive(url),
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

fn repository_of_archive(url: &str) -> Option<String> {
    let (repository, _) = ARCHIVE_MARKS.iter().find_map(|mark| url.split_once(mark))?;
    Some(format!("{repository}.git"))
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
        package.status.take_if(|status| *status == Status::Built);
    }
    package.overrides = changes;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_archives_url_leads_to_its_repository() {
        for path in [
            "archive/refs/tags/v1.tar.gz",
            "-/archive/v1/a.tar",
            "releases/download/v1/a.tgz",
        ] {
            let found = repository_of_archive(&format!("https://forge.example/team/a/{path}"));
            assert_eq!(found.as_deref(), Some("https://forge.example/team/a.git"));
        }
        assert_eq!(repository_of_archive("https://example.org/a-1.tar"), None);
    }
}
