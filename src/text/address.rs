//! What rocbuild reads from the text of a folder's path or a URL.

use std::path::Path;

/// Where a mirror or a cache is, as a user writes that.
#[derive(Clone, Copy)]
pub enum Address<'a> {
    Folder(&'a Path),
    Url(&'a str),
}

impl<'a> Address<'a> {
    pub fn of(text: &'a str) -> Self {
        match text.contains("://") {
            true => Self::Url(text),
            false => Self::Folder(Path::new(text)),
        }
    }

    pub fn folder(self) -> Option<&'a Path> {
        match self {
            Self::Folder(path) => Some(path),
            Self::Url(_) => None,
        }
    }
}

/// An archive that GitLab, GitHub or Gitea serves for a repository.
#[derive(Debug, PartialEq)]
pub struct ForgeArchive<'a> {
    /// The repository's URL, without `.git`.
    pub repository: &'a str,
    /// Whether the forge makes the archive from a tag or a commit. If not, a maintainer uploaded it.
    pub is_generated: bool,
}

impl<'a> ForgeArchive<'a> {
    pub fn of(url: &'a str) -> Option<Self> {
        let marks = [
            ("/-/archive/", true),
            ("/archive/", true),
            ("/releases/download/", false),
        ];
        marks.into_iter().find_map(|(mark, is_generated)| {
            Some(Self {
                repository: url.split_once(mark)?.0,
                is_generated,
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_archives_url_leads_to_its_repository() {
        let repository = "https://forge.example/team/a";
        for (path, is_generated) in [
            ("archive/refs/tags/v1.tar.gz", true),
            ("-/archive/v1/a.tar", true),
            ("releases/download/v1/a.tgz", false),
        ] {
            let url = format!("{repository}/{path}");
            let found = ForgeArchive::of(&url).unwrap();
            assert_eq!(
                (found.repository, found.is_generated),
                (repository, is_generated)
            );
        }
        assert_eq!(ForgeArchive::of("https://example.org/a-1.tar"), None);
    }
}
