//! Packs an environment as a relocatable tarball or an OCI image.

mod dev_files;
mod host_libraries;
mod oci;
mod relocation;

use crate::{
    environment::{self, generation::Generation},
    files,
    host::Machine,
    store::{self, Store, archive},
};
use anyhow::{Context, Result, bail, ensure};
use std::{
    io::{BufWriter, Write},
    path::Path,
};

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
        for id in generation.output_ids() {
            store.intact(id)?;
        }
        if !self.dev {
            dev_files::exclude(&generation, &mut outputs)?;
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
                relocation::add_script(&outputs, &tree)?;
                self.write(&tree, self.top_folder().as_ref())
            }
            Format::Oci => {
                let library_folders = host_libraries::add(&image, machine)?;
                let layout = scratch.path().join("layout");
                oci::write_layout(
                    &image,
                    &generation.activation(self.at, &tree),
                    &library_folders,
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
        match stem {
            // A name of dots alone would unpack into the current folder or its parent.
            Some(stem) if !stem.trim_matches('.').is_empty() => stem.to_owned(),
            _ => "rocm".to_owned(),
        }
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
                diagnostic!("{} names no known format", out.display())
                    .hint("end it in .tar, .tar.gz or .tar.zst")
            ),
        }
        file.flush()?;
        drop(file);
        files::set_mode(partial.path(), 0o644)?;
        partial
            .persist(&out)
            .with_context(|| format!("cannot write {}", out.display()))?;
        Ok(())
    }
}
