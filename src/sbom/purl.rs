//! Package URLs, by which scanners match packages with advisories.

use crate::{
    plan::package::{Location, Source},
    recipe::location::inner_folder,
    text::{
        self,
        address::ForgeArchive,
        purl::{debian, path, write},
    },
};

/// The purl of `version` of a package that is made from `source`, or that has none.
pub fn of(name: &str, version: &str, source: Option<&Source>) -> String {
    let generic =
        |qualifiers: &[(&str, Option<String>)]| write(&["generic", name], version, qualifiers);
    let Some(source) = source else {
        return generic(&[]);
    };
    let checksum = |digest| ("checksum", Some(format!("sha256:{digest}")));
    let purl = match &source.location {
        Location::Debian {
            package,
            binary,
            suite,
            ..
        } => return debian(package, version, *binary, suite),
        Location::Folder { sha256, .. } => return generic(&[checksum(sha256)]),
        Location::Url { url, sha256 } => tag_on_github(url).unwrap_or_else(|| {
            let url = is_public(url).then(|| url.clone());
            generic(&[checksum(sha256), ("download_url", url)])
        }),
        Location::Commit {
            url,
            commit: revision,
            ..
        }
        | Location::Branch {
            url,
            branch: revision,
        } => on_github(url, revision).unwrap_or_else(|| {
            let url = is_public(url).then(|| format!("git+{url}@{revision}"));
            generic(&[("vcs_url", url)])
        }),
    };
    match inner_folder(source.from.as_deref()) {
        Some(folder) => format!("{purl}#{}", path(folder.split('/'))),
        None => purl,
    }
}

pub fn of_conda_package(name: &str, version: &str, build: &str, channel: &str) -> String {
    let qualifiers = [("build", build), ("channel", channel)];
    let qualifiers = qualifiers.map(|(key, value)| (key, Some(value.to_owned())));
    write(&["conda", name], version, &qualifiers)
}

fn tag_on_github(url: &str) -> Option<String> {
    let archive = ForgeArchive::of(url).filter(|_| is_public(url))?;
    let rest = &url[archive.repository.len()..];
    let tag = match rest.strip_prefix("/releases/download/") {
        Some(asset) => asset.rsplit_once('/')?.0,
        None => {
            let file = rest.strip_prefix("/archive/")?;
            let file = file.strip_prefix("refs/tags/").unwrap_or(file);
            let tag = file.strip_suffix(".tar.gz").or(file.strip_suffix(".zip"))?;
            // GitHub also serves `TAG/ANY-NAME.tar.gz`, which looks like a tag with a slash.
            Some(tag).filter(|tag| !tag.contains('/'))?
        }
    };
    on_github(archive.repository, tag)
}

fn on_github(repository: &str, revision: &str) -> Option<String> {
    let path = repository
        .strip_prefix("https://github.com/")?
        .to_lowercase();
    let path = path.trim_end_matches('/').trim_end_matches(".git");
    let (owner, name) = path.split_once('/')?;
    Some(write(&["github", owner, name], revision, &[]))
}

/// An SBOM names only public locations.
pub fn is_public(url: &str) -> bool {
    let has_domain = |url: url::Url| url.domain().is_some_and(|domain| domain.contains('.'));
    url.starts_with("http")
        && text::without_passwords(url) == url
        && url::Url::parse(url).is_ok_and(has_domain)
}
