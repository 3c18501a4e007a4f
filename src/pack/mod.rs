//! Packs an environment as a relocatable tarball or an OCI image.

mod oci;

use crate::{
    environment::{self, generation::Generation},
    files,
    host::Machine,
    recipe,
    store::{self, Output, Store, archive, manifest::Entry},
};
use anyhow::{Context, Result, bail, ensure};
use fs_err as fs;
use std::{
    io::{BufWriter, Write},
    path::Path,
};

/// What only a compiler reads, in each prefix of the tree.
const FOR_COMPILING: &str = "{include,lib/cmake,lib/pkgconfig,share/pkgconfig,lib/*.a}";

/// Where a tarball keeps the text files that name the prefix, as they were built.
const TEMPLATES: &str = ".rocbuild-templates";

const RELOCATE: &str = r#"#!/bin/sh
# Makes the scripts and other text files of this tree name the folder that it is in.
set -eu
cd "$(dirname "$0")"
here=$(pwd -P)
case $here in
  *[!A-Za-z0-9/._+@=,~-]*) echo "$0: use a path of letters, digits and / . _ + @ = , ~ -" >&2; exit 1 ;;
esac
cd .rocbuild-templates
find . -type f -exec sh -ec 'for file; do sed "s|PREFIX|$0|g" "$file" > "../$file"; done' "$here" {} +
"#;

#[derive(Clone, Copy)]
pub enum Format {
    /// One folder, compressed as the file's name says: .tar, .tar.gz or .tar.zst
    Tar,
    /// An OCI image layout in a tar file, with the tree at --at
    Oci,
}

pub struct Packing<'a> {
    pub format: Format,
    /// Whether to keep the compiler, headers and the like.
    pub dev: bool,
    /// The path that text files name.
    pub at: &'a Path,
    pub out: &'a Path,
}

impl Packing<'_> {
    pub fn pack(&self, mut generation: Generation, store: Store, machine: &Machine) -> Result<()> {
        ensure!(
            self.at.is_absolute()
                && files::normalize(self.at) == self.at
                && self.at.parent().is_some(),
            "--at must be a plain absolute path, such as /opt/rocm"
        );
        environment::check_spelling(self.at, "its scripts")?;
        if !self.dev {
            generation.keep_only_loaded();
        }
        let mut outputs = generation.outputs(store)?;
        generation
            .packages
            .values()
            .filter_map(|member| member.output)
            .try_for_each(|output| store.intact(output).map(drop))?;
        if !self.dev {
            drop_files_for_compiling(&generation, &mut outputs)?;
        }
        let scratch = store.root.scratch()?;
        let image = scratch.path().join("image");
        let tree = image.join(self.at.strip_prefix("/")?);
        let named: Vec<_> = outputs
            .iter()
            .map(|(name, output)| (*name, output))
            .collect();
        store::merge(&named, &tree, Some(self.at))?;
        match self.format {
            Format::Tar => {
                add_relocation(&outputs, &tree)?;
                self.write(&tree, self.top_folder().as_ref())
            }
            Format::Oci => {
                let layout = scratch.path().join("layout");
                oci::write_layout(
                    &image,
                    &generation.activation(self.at, &tree),
                    machine,
                    &layout,
                )?;
                self.write(&layout, "".as_ref())
            }
        }
    }

    fn top_folder(&self) -> String {
        let name = files::name_of(self.out);
        let stem = [".tar.zst", ".tar.gz", ".tgz", ".tar"]
            .iter()
            .find_map(|end| name.strip_suffix(end));
        stem.filter(|stem| !stem.trim_matches('.').is_empty())
            .unwrap_or("rocm")
            .to_owned()
    }

    fn write(&self, tree: &Path, top: &Path) -> Result<()> {
        let out = std::path::absolute(self.out)?;
        files::create_parent(&out)?;
        let partial = tempfile::NamedTempFile::new_in(out.parent().unwrap_or(&out))?;
        let mut file = BufWriter::new(partial.as_file());
        match out.extension().and_then(|end| end.to_str()) {
            Some("tar") => archive::write_tar(tree, top, &mut file)?,
            Some("gz" | "tgz") => {
                let mut encoder = flate2::write::GzEncoder::new(&mut file, Default::default());
                archive::write_tar(tree, top, &mut encoder)?;
                encoder.finish()?;
            }
            Some("zst") => {
                let mut encoder = archive::zstd_encoder(&mut file)?;
                archive::write_tar(tree, top, &mut encoder)?;
                encoder.finish()?;
            }
            _ => bail!(
                "{} names no known format\nhint: end it in .tar, .tar.gz or .tar.zst",
                out.display()
            ),
        }
        file.flush()?;
        drop(file);
        files::set_mode(partial.path(), 0o644)?;
        partial
            .persist(&out)
            .map(drop)
            .with_context(|| format!("cannot write {}", out.display()))
    }
}

fn drop_files_for_compiling(generation: &Generation, outputs: &mut [(&str, Output)]) -> Result<()> {
    let glob = recipe::glob(FOR_COMPILING)?;
    let inner = generation
        .packages
        .values()
        .flat_map(|member| &member.exports.prefixes);
    let prefixes: Vec<&str> = inner.map(String::as_str).chain([""]).collect();
    let is_for_compiling = |name: &str| {
        let mut relative = prefixes
            .iter()
            .filter_map(|prefix| Path::new(name).strip_prefix(prefix).ok());
        relative.any(|path| path.ancestors().any(|path| glob.is_match(path)))
    };
    for (_, output) in outputs {
        output.manifest.entries.retain(|name, entry| {
            let leads_there = |target: &str| {
                let target = files::normalize(&Path::new(name).with_file_name(target));
                is_for_compiling(&target.to_string_lossy())
            };
            !is_for_compiling(name) && !matches!(entry, Entry::Link(target) if leads_there(target))
        });
        output
            .manifest
            .relocate
            .retain(|name| !is_for_compiling(name));
    }
    Ok(())
}

/// Libraries work anywhere as they are; text files need `relocate.sh`.
fn add_relocation(outputs: &[(&str, Output)], tree: &Path) -> Result<()> {
    for (_, output) in outputs {
        for name in &output.manifest.relocate {
            files::write_atomically(
                &tree.join(TEMPLATES).join(name),
                fs::read(output.tree.join(name))?,
            )?;
        }
    }
    if let Some((_, output)) = outputs
        .iter()
        .find(|(_, output)| !output.manifest.relocate.is_empty())
    {
        let script = tree.join("relocate.sh");
        files::write_atomically(&script, RELOCATE.replace("PREFIX", &output.manifest.prefix))?;
        files::set_mode(&script, 0o755)?;
    }
    Ok(())
}
