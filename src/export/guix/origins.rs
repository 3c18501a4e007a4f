//! Origins. One that several sources share, as a monorepo's is, is defined once.

use super::{
    names::{base32, is_base32},
    scheme::{Code, form, string},
};
use crate::{
    event,
    export::{
        Job,
        archive::{Archive, Supply},
        stack::Stack,
    },
    plan::package::Location,
};
use anyhow::{Context, Result, ensure};

pub struct Origin {
    identity: String,
    variable: String,
    code: Code,
    /// How many sources it serves. One that a phase unpacks counts as shared.
    uses: usize,
}

#[derive(Default)]
pub struct Origins(Vec<Origin>);

impl Origins {
    pub fn add(&mut self, job: &Job, stack: &Stack, index: usize) -> Result<()> {
        for (position, archive) in Archive::all(stack.package(index))?.iter().enumerate() {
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
            self.0.push(Origin {
                identity,
                variable,
                code: origin(job, stack, index, archive)?,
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

fn origin(job: &Job, stack: &Stack, index: usize, archive: &Archive) -> Result<Code> {
    let (method, uri, name, hash) = match (&archive.source.location, &archive.supply) {
        (
            Location::Commit {
                url,
                commit,
                tree_sha256,
            },
            _,
        ) => {
            let (package, recipe) = (stack.package(index), stack.recipe(index));
            let given = recipe
                .packaging
                .guix
                .as_ref()
                .and_then(|table| table.hashes.get(commit));
            ensure!(
                given.is_none_or(|hash| is_base32(hash)),
                "its hash of {commit} is not in Guix's base32\nhint: `guix hash -rx .` in a checkout prints it"
            );
            let hash = match tree_sha256.map(base32).or(given.cloned()) {
                Some(hash) => hash,
                None => base32((job.tree_hash)(commit)?.with_context(|| {
                    format!(
                        "Guix needs the hash of the tree of {url} at {commit}\n\
                         hint: run `rocbuild fetch {} --no-toolchain` with the same options, and export again",
                        package.name
                    )
                })?),
            };
            let reference = form![
                "git-reference",
                form!["url", string(url)],
                form!["commit", string(commit)]
            ];
            let name = form![
                "git-file-name",
                string(super::variable(stack, index)),
                string(&commit[..7])
            ];
            ("git-fetch", reference, name, hash)
        }
        (_, supply) => {
            let uri = match supply {
                Supply::Url(url) => string(url),
                // Guix wants a URI. This one names the content, as its own mirrors do.
                Supply::Command(_) => string(format!(
                    "hash://sha256/{}",
                    archive.source.location.identity()
                )),
            };
            (
                "url-fetch",
                uri,
                string(&archive.name),
                base32(archive.sha256.expect("an archive has one")),
            )
        }
    };
    let how = archive.instructions().filter(|_| method == "url-fetch");
    let how = how.map(|how| {
        format!("{how}\nGive it that name, and add it to the store with `guix download'.")
    });
    how.iter().for_each(event::note);
    Ok(form!["origin"].with(how.map(Code::Comment)).with([
        form!["method", method],
        form!["uri", uri],
        form!["file-name", name],
        // As an atom, it is never broken.
        form!["sha256", form!["base32", Code::Atom(format!("\"{hash}\""))]],
    ]))
}
