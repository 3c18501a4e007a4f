//! Origins. One that several sources share, as a monorepo's is, is defined once.

use super::{
    names::{base32, is_base32},
    scheme::{Code, expression, form, string},
};
use crate::{
    diagnostic::{Diagnose, Hint, event, rocbuild},
    digest::Digest,
    export::{
        archive::{Archive, Supply, github_tag},
        export_plan::ExportPlan,
        inputs::ExportInputs,
        text::Text,
    },
    plan::{NodeId, package::Location},
    source,
};
use anyhow::{Result, ensure};

struct Entry {
    identity: String,
    variable: String,
    origin: Origin,
    /// The version of the first package that uses the origin.
    version: String,
    /// How many sources the origin serves. An origin that a phase unpacks counts as shared.
    uses: usize,
}

struct Origin {
    /// How to get a file that has no URL.
    note: Option<String>,
    url: String,
    /// The commit or tag of a checkout.
    reference: Option<String>,
    file_name: String,
    hash: String,
}

#[derive(Default)]
pub struct Origins(Vec<Entry>);

impl Origins {
    pub fn add(&mut self, inputs: &ExportInputs, export: &ExportPlan, id: NodeId) -> Result<()> {
        for (position, archive) in export.archives(id)?.iter().enumerate() {
            let identity = archive.source.location.identity();
            let uses = if position == 0 { 1 } else { 2 };
            if let Some(known) = self.0.iter_mut().find(|origin| origin.identity == identity) {
                known.uses += uses;
                continue;
            }
            let stem = archive.name.split(".tar").next().unwrap_or_default();
            let mut variable = format!("%{}-origin", stem.to_lowercase().replace('_', "-"));
            if self.0.iter().any(|origin| origin.variable == variable) {
                variable += &format!("-{}", self.0.len());
            }
            let origin = match checkout(inputs, export, id, archive)? {
                Some(origin) => origin,
                None => download(export, archive),
            };
            self.0.push(Entry {
                identity,
                variable,
                origin,
                version: export.package(id).version.to_string(),
                uses,
            });
        }
        Ok(())
    }

    fn entry(&self, archive: &Archive) -> &Entry {
        let identity = archive.source.location.identity();
        let mut entries = self.0.iter();
        entries.find(|it| it.identity == identity).expect("added")
    }

    /// The origin itself, or the variable that holds it.
    pub fn get(&self, archive: &Archive) -> Code {
        let entry = self.entry(archive);
        if entry.uses > 1 {
            entry.variable.as_str().into()
        } else {
            entry.origin.code(Some(&entry.version))
        }
    }

    /// Whether the origin gives a folder, and not a file.
    pub fn is_checkout(&self, archive: &Archive) -> bool {
        self.entry(archive).origin.reference.is_some()
    }

    pub fn definitions(&self) -> impl Iterator<Item = Code> {
        let shared = self.0.iter().filter(|entry| entry.uses > 1);
        shared.map(|entry| form!["define", entry.variable.as_str(), entry.origin.code(None)])
    }
}

impl Origin {
    /// `version` is given within a package, where a field of that name holds it.
    fn code(&self, version: Option<&str>) -> Code {
        let text = |text: &str| match version {
            Some(version) => expression(&Text::versioned(text, version, "version")),
            None => string(text),
        };
        let (method, uri, file_name) = match &self.reference {
            Some(reference) => {
                let url = form!["url", string(&self.url)];
                let name = match version {
                    Some(_) => form!["git-file-name", "name", "version"],
                    None => string(&self.file_name),
                };
                let uri = form!["git-reference", url, form!["commit", text(reference)]];
                ("git-fetch", uri, Some(name))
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
    let (url, reference, hash) = match (&archive.source.location, given) {
        (
            Location::Commit {
                url,
                commit,
                tree_sha256,
            },
            _,
        ) => {
            let hash = match (tree_sha256, given) {
                (Some(digest), _) => base32(*digest),
                (None, Some(hash)) => hash.clone(),
                (None, None) => base32(fetched_tree_hash(
                    inputs,
                    &export.package(id).name,
                    url,
                    commit,
                    archive.from(),
                )?),
            };
            (url.clone(), commit.clone(), hash)
        }
        // An archive that lies beside the module is there to be used.
        (Location::Url { url, .. }, Some(hash)) if !export.source_files.is_fetched(archive) => {
            let (repository, tag, _) = github_tag(&url.parse()?).or_diagnose(|| {
                diagnostic!("it has a hash for the tree of {url}, which is no tag on GitHub")
                    .hint("remove it from `hashes`")
            })?;
            (repository, tag, hash.clone())
        }
        _ => return Ok(None),
    };
    Ok(Some(Origin {
        note: None,
        url,
        reference: Some(reference),
        file_name: format!("{}-checkout", archive.top.as_deref().unwrap_or_default()),
        hash,
    }))
}

fn fetched_tree_hash(
    inputs: &ExportInputs,
    package: &str,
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
            None => Hint::run(
                "run {}, and export again",
                rocbuild("fetch").argument(package).switch("no-toolchain"),
            ),
        })
    })
}

fn download(export: &ExportPlan, archive: &Archive) -> Origin {
    let note = archive.instructions().map(|instructions| {
        format!("{instructions}\nGive it that name, and add it to the store with `guix download'.")
    });
    if let Some(note) = &note
        && !export.source_files.is_fetched(archive)
    {
        event::note(note);
    }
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
