//! Origins. One that several sources share, as a monorepo's is, is defined once.

use super::{
    names::{self, base32, is_base32},
    scheme::{Code, form, string},
};
use crate::{
    diagnostic::Diagnose,
    digest::Digest,
    event,
    export::{
        archive::{Archive, Supply},
        export_plan::ExportPlan,
        inputs::ExportInputs,
    },
    plan::{NodeId, package::Location},
    source,
};
use anyhow::{Result, ensure};

struct Entry {
    identity: String,
    variable: String,
    code: Code,
    /// How many sources it serves. One that a phase unpacks counts as shared.
    uses: usize,
}

#[derive(Default)]
pub struct Origins(Vec<Entry>);

impl Origins {
    pub fn add(&mut self, inputs: &ExportInputs, export: &ExportPlan, id: NodeId) -> Result<()> {
        for (position, archive) in Archive::all(export.package(id))?.iter().enumerate() {
            let identity = archive.source.location.identity();
            let uses = if position == 0 { 1 } else { 2 };
            if let Some(known) = self.0.iter_mut().find(|origin| origin.identity == identity) {
                known.uses += uses;
                continue;
            }
            let stem = archive
                .name
                .split(".tar")
                .next()
                .unwrap_or_default()
                .to_lowercase();
            let mut variable = format!("%{}-origin", stem.replace('_', "-"));
            if self.0.iter().any(|origin| origin.variable == variable) {
                variable += &format!("-{}", self.0.len());
            }
            self.0.push(Entry {
                identity,
                variable,
                code: origin(inputs, export, id, archive)?,
                uses,
            });
        }
        Ok(())
    }

    /// The origin itself, or the variable that holds it.
    pub fn get(&self, archive: &Archive) -> Code {
        let identity = archive.source.location.identity();
        let origin = self
            .0
            .iter()
            .find(|origin| origin.identity == identity)
            .expect("added");
        if origin.uses > 1 {
            origin.variable.as_str().into()
        } else {
            origin.code.clone()
        }
    }

    pub fn definitions(&self) -> impl Iterator<Item = Code> {
        let shared = self.0.iter().filter(|origin| origin.uses > 1);
        shared.map(|origin| form!["define", origin.variable.as_str(), origin.code.clone()])
    }
}

fn origin(
    inputs: &ExportInputs,
    export: &ExportPlan,
    id: NodeId,
    archive: &Archive,
) -> Result<Code> {
    let Location::Commit {
        url,
        commit,
        tree_sha256,
    } = &archive.source.location
    else {
        return Ok(download_origin(archive));
    };
    let table = export.recipe(id).packaging.guix.as_ref();
    let given = table.and_then(|table| table.hashes.get(commit));
    ensure!(
        given.is_none_or(|hash| is_base32(hash)),
        diagnostic!("its hash of {commit} is not in Guix's base32")
            .hint("`guix hash -rx .` in a checkout prints it")
    );
    let hash = match (tree_sha256, given) {
        (Some(digest), _) => base32(*digest),
        (None, Some(hash)) => hash.clone(),
        (None, None) => base32(fetched_tree_hash(
            inputs,
            &export.package(id).name,
            url,
            commit,
        )?),
    };
    let reference = form![
        "git-reference",
        form!["url", string(url)],
        form!["commit", string(commit)]
    ];
    let name = form![
        "git-file-name",
        string(names::variable(export, id)),
        string(&commit[..7])
    ];
    Ok(form!["origin"].with(fields("git-fetch", reference, name, &hash)))
}

fn fetched_tree_hash(
    inputs: &ExportInputs,
    package: &str,
    url: &str,
    commit: &str,
) -> Result<Digest> {
    let hash = match inputs.root {
        Some(root) => source::git::tree_hash(root, commit)?,
        None => None,
    };
    hash.or_diagnose(|| {
        diagnostic!("Guix needs the hash of the tree of {url} at {commit}").hint(format!(
            "run `rocbuild fetch {package} --no-toolchain` with the same options, and export again"
        ))
    })
}

fn download_origin(archive: &Archive) -> Code {
    let mut origin = form!["origin"];
    if let Some(instructions) = archive.instructions() {
        let note = format!(
            "{instructions}\nGive it that name, and add it to the store with `guix download'."
        );
        event::note(&note);
        origin = origin.with([Code::Comment(note)]);
    }
    let uri = match &archive.supply {
        Supply::Url(url) => url.clone(),
        // Guix wants a URI. This one names the content, as its own mirrors do.
        Supply::Command(_) => format!("hash://sha256/{}", archive.source.location.identity()),
    };
    let hash = base32(archive.sha256.expect("only a commit lacks one"));
    origin.with(fields(
        "url-fetch",
        string(uri),
        string(&archive.name),
        &hash,
    ))
}

fn fields(method: &str, uri: Code, file_name: Code, hash: &str) -> [Code; 4] {
    // An atom, unlike a string, is never broken across lines.
    let hash = Code::Atom(format!("\"{hash}\""));
    [
        form!["method", method],
        form!["uri", uri],
        form!["file-name", file_name],
        form!["sha256", form!["base32", hash]],
    ]
}
