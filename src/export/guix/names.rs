//! What Guix calls licences, hashes and its own packages.

use super::scheme::{Code, form, string};
use crate::{
    digest::Digest,
    export::{export_plan::ExportPlan, license},
    plan::NodeId,
    recipe::{self, Recipe, packaging::Ecosystem},
};
use anyhow::{Result, bail};

/// The first part of the module's name, and so its folder.
pub const CHANNEL: &str = "rocbuild";

pub const ROCM_VERSION: &str = "%rocm-version";

const BASE32: &str = "0123456789abcdfghijklmnpqrsvwxyz";

/// Guix's names are in lower case, with hyphens.
pub fn variable(export: &ExportPlan, id: NodeId) -> String {
    export.name(id).to_lowercase().replace('_', "-")
}

/// The `name` field, by which `guix build` and `this-package-input` find a package.
pub fn package_name(export: &ExportPlan, id: NodeId) -> String {
    export.distinct_name(id).to_lowercase().replace('_', "-")
}

/// Nix's encoding, which reads the digest as one little-endian number.
pub fn base32(digest: Digest) -> String {
    let bytes = digest.bytes();
    let digit = |number: usize| {
        let byte = |at: usize| usize::from(bytes.get(at).copied().unwrap_or(0));
        let at = number * 5 / 8;
        let shift = number * 5 % 8;
        char::from(BASE32.as_bytes()[(byte(at) | byte(at + 1) << 8) >> shift & 31])
    };
    (0..52).rev().map(digit).collect()
}

pub fn is_base32(text: &str) -> bool {
    text.len() == 52 && text.starts_with(['0', '1']) && text.chars().all(|c| BASE32.contains(c))
}

pub fn licenses(recipe: &Recipe) -> Result<Code> {
    let expression = recipe.package.license.as_deref().unwrap_or_default();
    let mut all = Vec::new();
    for id in license::ids(recipe, expression)? {
        let given = recipe
            .packaging
            .guix
            .as_ref()
            .and_then(|table| table.licenses.get(&id));
        all.push(match given.cloned().or_else(|| known_license(&id)) {
            Some(url) if url.contains("://") => form!["license:fsf-free", string(url)],
            Some(name) if recipe::is_name(&name) => Code::Atom(format!("license:{name}")),
            _ => {
                let problem = diagnostic!("Guix's name for {id} is not known").hint(format!(
                    "in [packaging.guix], set licenses.\"{id}\" to a variable of (guix licenses), or to its URL"
                ));
                return Err(recipe.error_on(expression, problem));
            }
        });
    }
    Ok(if all.len() == 1 {
        all.remove(0)
    } else {
        form!["list"].with(all)
    })
}

fn known_license(id: &str) -> Option<String> {
    let known = &Ecosystem::Guix.data().licenses;
    match id.strip_suffix("-or-later").or(id.strip_suffix('+')) {
        Some(base) if base.contains("GPL") => Some(format!("{}+", known.get(base)?)),
        _ => known.get(id.trim_end_matches("-only")).cloned(),
    }
}

/// A package among a definition's inputs.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Input {
    pub variable: String,
    pub output: Option<String>,
    /// The module under `(gnu packages)` that defines the package; `None` for the exported module.
    pub module: Option<String>,
}

impl Input {
    /// A package that Guix ships, given as `MODULE VARIABLE[:OUTPUT]`.
    pub fn shipped(entry: &str) -> Result<Self> {
        let (module, rest) = entry.split_once(' ').unwrap_or_default();
        let (variable, output) = rest
            .split_once(':')
            .map_or((rest, None), |(v, o)| (v, Some(o)));
        if ![module, variable]
            .into_iter()
            .chain(output)
            .all(recipe::is_name)
        {
            bail!(
                diagnostic!("`{entry}` names no Guix package")
                    .hint("write \"MODULE VARIABLE\", such as \"xdisorg libdrm\"")
            );
        }
        Ok(Self {
            variable: variable.into(),
            output: output.map(Into::into),
            module: Some(module.into()),
        })
    }

    pub fn code(&self) -> Code {
        let Self {
            variable, output, ..
        } = self;
        Code::Atom(output.as_ref().map_or(variable.clone(), |output| {
            format!("`(,{variable} \"{output}\")")
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digests_are_encoded_as_guix_hash_prints_them() {
        assert_eq!(
            base32(Digest::of("")),
            "0mdqa9w1p6cmli6976v4wi0sw9r4p5prkj7lzfd1877wk11c9c73"
        );
    }
}
