//! Origins. One that several sources share, as a monorepo's is, is defined once.

use super::{
    names::{ROCM_VERSION, base32, is_base32},
    scheme::{Code, expression, form, string},
};
use crate::{
    diagnostic::{Diagnose, Hint},
    digest::Digest,
    export::{
        archive::{Archive, Supply, fetch_command, file_name, github_tag},
        export_plan::ExportPlan,
        inputs::ExportInputs,
        text::Text,
        versions::ReleaseCode,
    },
    files,
    plan::{NodeId, Package, package::Location},
    recipe::Version,
    root::Root,
    source,
};
use anyhow::{Result, ensure};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

struct Entry {
    variable: String,
    origin: Origin,
    /// The version of the first package that uses the origin.
    version: Version,
    is_part_of_rocm: bool,
    /// Whether that package has a variable for the commit.
    is_snapshot: bool,
    /// How many sources the origin serves. An origin that a phase unpacks counts as shared.
    uses: usize,
}

impl Entry {
    /// `text`, with the Scheme variable `name` for the version in it.
    fn versioned(&self, text: &str, name: &str) -> Code {
        let series = format!("(version-major+minor {name})");
        let release = ReleaseCode {
            version: name,
            series: &series,
        };
        expression(&match self.is_part_of_rocm {
            true => release.put_in(text, &self.version),
            false => Text::literal(text).versioned(self.version.as_str(), name),
        })
    }

    fn is_of(&self, release: &Version) -> bool {
        self.is_part_of_rocm && self.version == *release
    }
}

struct Origin {
    /// How to get a file that has no URL.
    note: Option<String>,
    url: String,
    /// The commit or tag of a checkout.
    reference: Option<String>,
    /// For a checkout, the repository's name.
    file_name: String,
    hash: String,
}

#[derive(Default)]
pub struct Origins {
    /// By the source's identity.
    entries: BTreeMap<String, Entry>,
    variables: BTreeSet<String>,
}

impl Origins {
    pub fn add(&mut self, inputs: &ExportInputs, export: &ExportPlan, id: NodeId) -> Result<()> {
        let version = &export.package(id).version;
        for (position, archive) in export.archives(id)?.iter().enumerate() {
            let identity = archive.source.location.identity();
            let uses = if position == 0 { 1 } else { 2 };
            if let Some(known) = self.entries.get_mut(&identity) {
                known.uses += uses;
                continue;
            }
            let origin = match checkout(inputs, export, id, archive)? {
                Some(origin) => origin,
                None => download(archive),
            };
            let entry = Entry {
                variable: self.new_variable(archive),
                origin,
                version: version.clone(),
                is_part_of_rocm: export.is_part_of_rocm(id),
                is_snapshot: snapshot(export, id).is_some(),
                uses,
            };
            self.entries.insert(identity, entry);
        }
        Ok(())
    }

    /// A variable that is named after the project, and not after its version.
    fn new_variable(&mut self, archive: &Archive) -> String {
        let tag = match &archive.supply {
            Supply::Url(url) => url.parse().ok().as_ref().and_then(github_tag),
            Supply::Command(_) => None,
        };
        let name = tag.map_or(archive.name.clone(), |(repository, ..)| {
            file_name(&repository)
        });
        let name = name.to_lowercase().replace('_', "-");
        let words = name.split(['-', '.']).enumerate().take_while(|(at, word)| {
            *at == 0 || (*word != "tar" && word.chars().all(|c| c.is_ascii_alphabetic()))
        });
        let stem = Vec::from_iter(words.map(|(_, word)| word)).join("-");
        let mut variable = format!("%{stem}-origin");
        if self.variables.contains(&variable) {
            variable += &format!("-{}", self.variables.len());
        }
        self.variables.insert(variable.clone());
        variable
    }

    fn entry(&self, archive: &Archive) -> &Entry {
        &self.entries[&archive.source.location.identity()]
    }

    /// The origin itself, or the variable that holds it.
    pub fn get(&self, archive: &Archive) -> Code {
        let entry = self.entry(archive);
        if entry.uses > 1 {
            return entry.variable.as_str().into();
        }
        // A monorepo's checkout has one name for all its packages, so that Guix clones it once.
        let name = match archive.from() {
            Some(_) => string(&entry.origin.file_name),
            None => "name".into(),
        };
        // The only text of a checkout is its commit.
        let text = |text: &str| match entry.is_snapshot {
            true => "commit".into(),
            false => entry.versioned(text, "version"),
        };
        entry.origin.code(text, name, "version".into())
    }

    /// Whether the origin gives a folder, and not a file.
    pub fn is_checkout(&self, archive: &Archive) -> bool {
        self.entry(archive).origin.reference.is_some()
    }

    fn shared(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().filter(|entry| entry.uses > 1)
    }

    /// Whether an origin of this ROCm release is defined outside any package.
    pub fn shares_one_of(&self, release: &Version) -> bool {
        self.shared().any(|entry| entry.is_of(release))
    }

    /// `release` is the one that the module has a variable for.
    pub fn definitions(&self, release: Option<&Version>) -> Vec<Code> {
        let mut shared = Vec::from_iter(self.shared());
        shared.sort_by_key(|entry| &entry.variable);
        let define = |entry: &Entry| {
            let is_of_release = release.is_some_and(|it| entry.is_of(it));
            let text = |text: &str| match is_of_release {
                true => entry.versioned(text, ROCM_VERSION),
                false => string(text),
            };
            let version = match is_of_release {
                true => ROCM_VERSION.into(),
                false => string(entry.version.as_str()),
            };
            let name = string(&entry.origin.file_name);
            let origin = entry.origin.code(text, name, version);
            form!["define", entry.variable.as_str(), origin]
        };
        shared.into_iter().map(define).collect()
    }
}

impl Origin {
    /// `text` puts a variable in place of the version. A checkout is named after `name` and `version`.
    fn code(&self, text: impl Fn(&str) -> Code, name: Code, version: Code) -> Code {
        let (method, uri, file_name) = match &self.reference {
            Some(reference) => {
                let url = form!["url", string(&self.url)];
                let uri = form!["git-reference", url, form!["commit", text(reference)]];
                (
                    "git-fetch",
                    uri,
                    Some(form!["git-file-name", name, version]),
                )
            }
            None => {
                let has_name = self.url.ends_with(&format!("/{}", self.file_name));
                let name = (!has_name).then(|| text(&self.file_name));
                ("url-fetch", text(&self.url), name)
            }
        };
        // An atom, unlike a string, is never broken across lines.
        let hash = Code::Atom(format!("\"{}\"", self.hash));
        form!["origin"]
            .with(self.note.clone().map(Code::Comment))
            .with([form!["method", method], form!["uri", uri]])
            .with(file_name.map(|name| form!["file-name", name]))
            .with([form!["sha256", form!["base32", hash]]])
    }
}

/// The origin of a commit, or of GitHub's archive of a tag if the hash of that tree is known.
fn checkout(
    inputs: &ExportInputs,
    export: &ExportPlan,
    id: NodeId,
    archive: &Archive,
) -> Result<Option<Origin>> {
    let identity = archive.source.location.identity();
    let table = export.recipe(id).packaging.guix.as_ref();
    let given = table.and_then(|table| table.hashes.get(&identity));
    let given = given.or(export.data().hashes.get(&identity));
    ensure!(
        given.is_none_or(|hash| is_base32(hash)),
        diagnostic!("its hash of {identity} is not in Guix's base32")
            .hint("`guix hash -rx .` in a checkout prints it")
    );
    let location = &archive.source.location;
    let (url, reference, hash) = match (location, &archive.supply, given) {
        (
            Location::Commit {
                url,
                commit,
                tree_sha256,
            },
            ..,
        ) => {
            let hash = match (tree_sha256, given) {
                (Some(digest), _) => base32(*digest),
                (None, Some(hash)) => hash.clone(),
                (None, None) => base32(fetched_tree_hash(
                    inputs,
                    export.package(id),
                    url,
                    commit,
                    archive.from(),
                )?),
            };
            (url.clone(), commit.clone(), hash)
        }
        (_, Supply::Url(url), Some(hash)) => {
            let (repository, tag, _) = github_tag(&url.parse()?).or_diagnose(|| {
                diagnostic!("it has a hash for the tree of {url}, which is no tag on GitHub")
                    .hint("remove it from `hashes`")
            })?;
            (repository, tag, hash.clone())
        }
        (_, Supply::Url(url), None) => {
            let (Some((repository, tag, "tar.gz")), Some(path), Some(root)) = (
                github_tag(&url.parse()?),
                export.source_files.path(location),
                inputs.root,
            ) else {
                return Ok(None);
            };
            let Some(hash) = tree_hash_of_archive(root, path)? else {
                return Ok(None);
            };
            (repository, tag, base32(hash))
        }
        _ => return Ok(None),
    };
    Ok(Some(Origin {
        note: None,
        file_name: file_name(url.trim_end_matches('/').trim_end_matches(".git")).to_lowercase(),
        url,
        reference: Some(reference),
        hash,
    }))
}

/// The hash of the checkout that git made an archive from. `None` if the repository tells git to
/// leave files out of archives or to change them, since the two trees then differ.
fn tree_hash_of_archive(root: &Root, archive: &Path) -> Result<Option<Digest>> {
    let scratch = root.scratch()?;
    let tree = scratch.path().join("tree");
    source::unpack(archive, None, &tree, None)?;
    for (path, kind) in files::walk(&tree)? {
        if kind.is_file() && path.ends_with(".gitattributes") {
            let text = fs_err::read(tree.join(path))?;
            let text = String::from_utf8_lossy(&text);
            if ["export-", "filter=lfs"]
                .iter()
                .any(|word| text.contains(word))
            {
                return Ok(None);
            }
        }
    }
    source::nar::hash(&tree).map(Some)
}

fn fetched_tree_hash(
    inputs: &ExportInputs,
    package: &Package,
    url: &str,
    commit: &str,
    from: Option<&str>,
) -> Result<Digest> {
    let hash = match inputs.root {
        Some(root) => source::git::tree_hash(root, commit)?,
        None => None,
    };
    hash.or_diagnose(|| {
        let error = diagnostic!("Guix needs the hash of the tree of {url} at {commit}");
        error.hint(match from {
            // A build fetches only that folder.
            Some(_) => "pass `--with-sources`, which fetches the whole tree".into(),
            None => Hint::run("run {}, and export again", fetch_command(package)),
        })
    })
}

fn download(archive: &Archive) -> Origin {
    let note = archive.instructions().map(|instructions| {
        format!("{instructions}\nGive it that name, and add it to the store with `guix download'.")
    });
    let url = match &archive.supply {
        Supply::Url(url) => url.clone(),
        // Guix wants a URI. This one names the content, as its own mirrors do.
        Supply::Command(_) => format!("hash://sha256/{}", archive.source.location.identity()),
    };
    Origin {
        note,
        url,
        reference: None,
        file_name: archive.name.clone(),
        hash: base32(archive.sha256.expect("only a commit lacks one")),
    }
}

/// The commit of a package that is not known to be a release, which Guix wants in its version.
/// Only a release file says that a commit is a release's.
pub fn snapshot(export: &ExportPlan, id: NodeId) -> Option<&str> {
    let package = export.package(id);
    let Location::Commit { commit, .. } = &package.sources.first()?.location else {
        return None;
    };
    let is_release = export.is_part_of_rocm(id) && package.overrides.commit.is_none();
    (!is_release && !export.is_supplied(id)).then_some(commit.as_str())
}
