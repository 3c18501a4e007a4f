//! A source as a named file that another tool can download and unpack.

use super::shell::Shell;
use crate::{
    diagnostic::{Suggested, rocbuild},
    digest::Digest,
    plan::{
        Package,
        package::{Location, Source},
    },
    text::{address::ForgeArchive, secrets},
};
use anyhow::{Result, bail, ensure};
use std::path::{Component, Path};

pub struct Archive<'a> {
    pub source: &'a Source,
    pub name: String,
    pub supply: Supply,
    /// Unknown for a commit that was not fetched.
    pub sha256: Option<Digest>,
    /// The archive's single top folder, if that is known.
    pub top: Option<String>,
}

pub enum Supply {
    Url(String),
    /// The command that makes or finds the file.
    Command(String),
}

impl<'a> Archive<'a> {
    /// The archive as its source alone gives it, whatever else is exported.
    pub fn new(package: &Package, source: &'a Source) -> Result<Self> {
        let quoted = |text: &str| Shell::Plain.literal(text);
        let (name, supply, sha256, top) = match &source.location {
            Location::Url { url, sha256 } => {
                let url = public(url)?;
                let (name, top) = names_at(package, &url);
                (name, Supply::Url(url.into()), Some(*sha256), top)
            }
            Location::Debian {
                package: debian,
                binary,
                sha256,
                ..
            } => {
                let name = format!(
                    "{debian}_{}.{}",
                    package.version,
                    if *binary { "deb" } else { "orig.tar" }
                );
                let command = fetch_from_debian(package).to_string();
                (name, Supply::Command(command), Some(*sha256), None)
            }
            Location::Commit { url, commit, .. } => {
                let repository = url.trim_end_matches('/').trim_end_matches(".git");
                let top = format!("{}-{commit}", file_name(repository));
                if url::Url::parse(url).is_ok() {
                    public(url)?;
                }
                if repository.starts_with("https://github.com/") {
                    let url = format!("{repository}/archive/{commit}.tar.gz");
                    (format!("{top}.tar.gz"), Supply::Url(url), None, Some(top))
                } else {
                    let command = format!(
                        "git clone --bare {} {top}.git && git -C {top}.git archive --prefix={top}/ {commit} > {top}.tar",
                        quoted(url)
                    );
                    (
                        format!("{top}.tar"),
                        Supply::Command(command),
                        None,
                        Some(top),
                    )
                }
            }
            Location::Folder { .. } => bail!(
                diagnostic!("its source is a local folder, which others cannot fetch")
                    .hint("push the change, and name it with --with-commit")
            ),
            Location::Branch { url, branch } => {
                let hint = format!(
                    "pass `--pin {}=COMMIT`; `git ls-remote {} {}` prints the commit",
                    package.name,
                    quoted(url),
                    quoted(branch)
                );
                bail!(diagnostic!("its source is the branch {branch}, which moves").hint(hint))
            }
        };
        Ok(Self {
            source,
            name,
            supply,
            sha256,
            top,
        })
    }

    /// Takes upstream's URL and name, if this is Debian's unchanged copy of upstream's file.
    pub fn prefer_upstream(&mut self, package: &Package) -> Result<()> {
        let (Location::Debian { sha256, .. }, Some(recipe)) =
            (&self.source.location, &package.recipe)
        else {
            return Ok(());
        };
        let mut sources = recipe.versions.values().flat_map(|it| &it.sources);
        let same = sources.find(|source| source.sha256 == Some(*sha256));
        if let Some(url) = same.and_then(|source| source.url.as_deref()) {
            let url = public(url)?;
            (self.name, self.top) = names_at(package, &url);
            self.supply = Supply::Url(url.into());
        }
        Ok(())
    }

    /// Whether the name ends in `.tar` only because the file's own is not known to say how it is compressed.
    pub fn may_hide_compression(&self) -> bool {
        let is_named_so = matches!(&self.supply, Supply::Url(url) if url.ends_with(".tar"));
        self.name.ends_with(".tar") && !is_named_so
    }

    pub fn is_zip(&self) -> bool {
        self.name.ends_with(".zip")
    }

    pub fn is_deb(&self) -> bool {
        self.name.ends_with(".deb")
    }

    pub fn from(&self) -> Option<&str> {
        folder(&self.source.from)
    }

    pub fn subfolder(&self) -> Option<&str> {
        folder(&self.source.into)
    }

    /// The source folder, if the tool's own way of unpacking this archive gives it a known name.
    pub fn unpacks_as(&self) -> Option<String> {
        if self.subfolder().is_some() {
            return None;
        }
        let top = self.top.as_ref()?;
        match self.from() {
            Some(from) => Some(format!("{top}/{from}")),
            None => Some(top.clone()),
        }
    }

    /// Says how to get an archive that has no URL.
    pub fn instructions(&self) -> Option<String> {
        let Supply::Command(command) = &self.supply else {
            return None;
        };
        let what = &self.source.location;
        Some(format!(
            "{} is {what}. It has no URL; this supplies it: {command}",
            self.name
        ))
    }

    /// Commands that lay the archive at the shell word `file` out under the current folder.
    pub fn unpack(&self, shell: Shell, file: &str) -> Vec<String> {
        if self.top.is_some() && !self.is_zip() {
            self.unpack_in_place(shell, file)
        } else {
            self.unpack_and_copy(shell, file)
        }
    }

    /// tar can strip the top folder itself, if the archive is known to have one.
    fn unpack_in_place(&self, shell: Shell, file: &str) -> Vec<String> {
        let into = shell.operand(self.subfolder().unwrap_or("."));
        let mut commands = Vec::new();
        if self.subfolder().is_some() {
            commands.push(format!("mkdir -p {into}"));
        }
        let from = Path::new(self.from().unwrap_or_default()).components();
        let depth = 1 + from.filter(|part| *part != Component::CurDir).count();
        let mut tar = format!("tar -xf {file} -C {into} --strip-components={depth}");
        if let Some(from) = self.from() {
            let members = shell.literal(&format!("*/{from}"));
            tar += &format!(" --wildcards --no-wildcards-match-slash {members}");
        }
        commands.push(tar);
        commands
    }

    fn unpack_and_copy(&self, shell: Shell, file: &str) -> Vec<String> {
        let into = shell.operand(self.subfolder().unwrap_or("."));
        let mut commands = match self.subfolder() {
            Some(_) => vec![format!("mkdir -p {into} .unpack")],
            None => vec!["mkdir .unpack".to_owned()],
        };
        let from = self
            .from()
            .map(|from| format!("/{}", shell.literal(from)))
            .unwrap_or_default();
        if self.is_deb() {
            commands.extend([
                format!("ar x --output .unpack {file}"),
                "mkdir .unpack/data".into(),
                "tar -xf .unpack/data.tar* -C .unpack/data".into(),
                format!("cp -a .unpack/data{from}/. {into}"),
            ]);
        } else {
            commands.extend([
                if self.is_zip() {
                    format!("unzip -q {file} -d .unpack")
                } else {
                    format!("tar -xf {file} -C .unpack")
                },
                r#"top=.unpack/$(ls -A .unpack)"#.into(),
                r#"{ test -d "$top" || top=.unpack; }"#.into(),
                format!("cp -a \"$top\"{from}/. {into}"),
            ]);
        }
        commands.push("rm -rf .unpack".into());
        commands
    }
}

/// The command that fetches this version of a package, whichever a plan would choose by itself.
pub fn fetch_command(package: &Package) -> Suggested {
    rocbuild("fetch")
        .argument(format!("{}@{}", package.name, package.version))
        .choices_about(vec![package.name.clone()])
        .switch("no-toolchain")
}

pub fn fetch_from_debian(package: &Package) -> Suggested {
    fetch_command(package).flag("sources", "debian")
}

/// A recipe's relative folder in its plain form, or `None` if it is the current one.
pub fn folder(path: &Option<String>) -> Option<&str> {
    let path = path
        .as_deref()?
        .trim_start_matches("./")
        .trim_end_matches('/');
    match path {
        "" | "." => None,
        _ => Some(path),
    }
}

/// Refuses a URL with credentials, since exported files are made to be shared.
fn public(url: &str) -> Result<url::Url> {
    ensure!(
        !secrets::may_hold_credentials(url),
        diagnostic!("the URL {url} holds what looks like credentials")
            .hint("remove them from the recipe, and give them to the tool that downloads")
    );
    Ok(url::Url::parse(url)?)
}

/// The last part of a path, as a name that needs no quoting in any format.
pub fn file_name(path: &str) -> String {
    let last = path.rsplit(['/', ':']).next().unwrap_or_default();
    last.replace(
        |c: char| !c.is_ascii_alphanumeric() && !"-_.+".contains(c),
        "_",
    )
}

/// The repository, the tag and the file's extension, if GitHub makes this archive from a tag.
pub fn github_tag(url: &url::Url) -> Option<(String, String, &'static str)> {
    let segments: Vec<_> = url.path().split('/').skip(1).collect();
    let ([owner, repository, "archive", last]
    | [owner, repository, "archive", "refs", "tags", last]) = segments[..]
    else {
        return None;
    };
    if url.host_str() != Some("github.com") {
        return None;
    }
    ["tar.gz", "zip"].into_iter().find_map(|extension| {
        let tag = last.strip_suffix(extension)?.strip_suffix('.')?;
        let repository = format!("https://github.com/{owner}/{repository}");
        Some((repository, tag.to_owned(), extension))
    })
}

/// A name for the file that no other project's shares, and its top folder if GitHub made it.
fn names_at(package: &Package, url: &url::Url) -> (String, Option<String>) {
    if let Some((repository, tag, extension)) = github_tag(url) {
        let number = tag
            .strip_prefix('v')
            .filter(|n| n.starts_with(|c: char| c.is_ascii_digit()));
        let top = format!(
            "{}-{}",
            file_name(&repository),
            file_name(number.unwrap_or(&tag))
        );
        return (format!("{top}.{extension}"), Some(top));
    }
    let mut name = file_name(url.path());
    if !name
        .trim_start_matches('v')
        .starts_with(|c: char| c.is_ascii_alphabetic())
    {
        name = format!("{}-{name}", package.name);
    }
    // A file that is attached to a release may have the same name in every release.
    let is_attached = ForgeArchive::of(url.as_str()).is_some_and(|it| !it.is_generated);
    if is_attached && !name.contains(package.version.series().as_str()) {
        let end = name.find('.').unwrap_or(name.len());
        if !name[..end].ends_with(|c: char| c.is_ascii_digit()) {
            name.insert_str(end, &format!("-{}", file_name(package.version.as_str())));
        }
    }
    // Tools choose how to unpack by the name. tar finds the compression from the content.
    if ![".tar", ".tgz", ".tbz", ".txz", ".zip", ".deb"]
        .iter()
        .any(|known| name.contains(known))
    {
        name += ".tar";
    }
    (name, None)
}
