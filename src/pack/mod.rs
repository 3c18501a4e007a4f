//! Packs an environment as a relocatable tarball, an OCI image or a wheel.

mod base_image;
mod base_tree;
mod dev_files;
mod host_libraries;
mod image_name;
mod layer;
mod oci;
mod overlay;
mod python;
mod relocation;
mod wheel;

pub use image_name::ImageName;
pub use oci::ImageOptions;

use crate::{
    audit::{rebuild, shared_libraries},
    config::profile::Profiles,
    diagnostic::{Diagnose, event, suggest},
    environment::{self, generation::Generation},
    files,
    host::Machine,
    recipe::Catalog,
    sbom::{self, Component},
    source::{self, archive::Content},
    store::{self, Store, archive},
    text::listed,
};
use anyhow::{Context, Result, bail, ensure};
use base_image::BaseImage;
use python::{Advice, PythonPackage};
use std::{
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};
use wheel::Wheel;

/// The bill of materials, at the top of a pack.
const BILL: &str = ".sbom.spdx.json";

#[derive(Clone, Copy)]
pub enum Format {
    /// One folder, compressed as the file's name says: .tar, .tar.gz or .tar.zst
    Tar,
    /// An OCI image layout in a tar file, with the tree at --at
    Oci,
    /// A Python wheel, which makes the frameworks beside it load the libraries of --only
    Wheel,
}

pub struct Packing<'a> {
    pub format: Format,
    /// The packages to pack without their dependencies. If there is none, all are packed.
    pub only: &'a [String],
    /// Whether to keep the compiler, headers and the like.
    pub dev: bool,
    /// The path that text files name.
    pub at: &'a Path,
    pub out: &'a Path,
    pub image: ImageOptions,
}

impl Packing<'_> {
    /// Returns the file that was written.
    pub fn pack(
        &self,
        mut generation: Generation,
        store: Store,
        catalog: &Catalog,
        profiles: &Profiles,
        machine: &Machine,
    ) -> Result<PathBuf> {
        ensure!(
            self.at.is_absolute()
                && files::normalize(self.at) == self.at
                && self.at.parent().is_some(),
            "--at must be a plain absolute path, such as /opt/rocm"
        );
        environment::tree::check_spelling(self.at, "its scripts")?;
        // What else the environment holds must not change the pack.
        let mut loaded = generation.clone();
        loaded.requested = self.only.iter().cloned().collect();
        loaded.keep_only_loaded();
        let advice = Advice {
            suppliers: python::suppliers(&loaded.outputs(store)?),
            profiles: rebuild::profiles_by_soname(catalog, profiles),
        };
        if !self.only.is_empty() {
            keep_only(&mut generation, self.only)?;
        } else if !self.dev {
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
        if self.dev {
            environment::tree::write_added_files(&generation, &outputs, &tree)?;
        }
        let mut components = sbom::of_generation(&generation, catalog)?;
        if let Format::Wheel = self.format {
            let package = PythonPackage::new(&generation, &outputs, catalog)?;
            let site = scratch.path().join("site");
            package.write(&tree, &advice, &site)?;
            let wheel = Wheel {
                package: &package,
                generation: &generation,
                components: &components,
                bill: bill(&components)?,
            };
            return wheel.write(&site, self.out);
        }
        if let Format::Tar = self.format {
            relocation::add_script(&outputs, &tree)?;
            add_bill(&components, &tree)?;
            return self.write(&tree, self.top_folder().as_ref());
        }
        let read_base = |path: &PathBuf| {
            BaseImage::read(path, &scratch.path().join("base"))
                .with_context(|| format!("cannot use {} as the base image", path.display()))
        };
        let base = self.image.base.as_ref().map(read_base).transpose()?;
        let mut activation = generation.activation(self.at, &tree);
        if let Some(base) = &base
            && !self.only.is_empty()
            && !shared_libraries(&tree)?.is_empty()
        {
            overlay::check_dependencies(&tree, &base.tree, &advice)?;
            let package = PythonPackage::new(&generation, &outputs, catalog)?;
            overlay::add_hooks(&package, &tree, &advice, &base.tree, &image)?;
            // With the base's own ROCm in this folder, putting it first would take a framework off
            // the runtime that it has now.
            if base
                .tree
                .get(&base.tree.resolve(&self.at.join("lib"))?)
                .is_some()
            {
                activation.leave_out_libraries(self.at);
            }
        }
        if let Some(base) = &base
            && self.only.is_empty()
        {
            overlay::warn_of_frameworks(&base.tree)?;
        }
        let mut library_folders = Vec::new();
        if base.is_none() {
            let added = host_libraries::add(&image, machine)?;
            library_folders = added.unsearched_folders;
            components.extend(added.components);
        }
        self.note_opened_libraries(&generation, catalog);
        let layout = scratch.path().join("layout");
        let contents = oci::Contents {
            tree: &image,
            activation,
            library_folders,
            description: generation.summary(),
        };
        oci::write_layout(&contents, base, &self.image, &layout)?;
        add_bill(&components, &layout)?;
        self.write(&layout, "".as_ref())
    }

    /// Such a library comes with plugins and settings that must suit the machine that runs the image.
    fn note_opened_libraries(&self, generation: &Generation, catalog: &Catalog) {
        for recipe in generation
            .packages
            .keys()
            .filter_map(|name| catalog.get(name).ok())
        {
            for opened in &recipe.check.opens {
                let (package, library) = (recipe.name(), opened.names.join(" or "));
                let opens = format!("{package} opens {library} at run time");
                let note = match self.image.base {
                    Some(_) => diagnostic!("{opens}, which must come from the base image"),
                    None => diagnostic!("{opens}, which is left out with all that it loads")
                        .hint("give a --base image that has it"),
                };
                event::note(note.hint(&opened.remedy));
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

    fn write(&self, tree: &Path, top: &Path) -> Result<PathBuf> {
        let out = std::path::absolute(self.out)?;
        files::sweep_partials(out.parent().unwrap_or(&out));
        let partial = files::Partial::new(&out)?;
        let mut file = BufWriter::new(partial.file());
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
        partial.finish(true)?;
        Ok(self.out.to_owned())
    }
}

/// Drops every member but the named ones, even those that they depend on.
fn keep_only(generation: &mut Generation, names: &[String]) -> Result<()> {
    for name in names {
        let member = generation.packages.get(name).or_diagnose(|| {
            let members = || generation.packages.keys();
            let otherwise = format!("it has: {}", listed(members()));
            diagnostic!("{name} is not in this environment").hint(suggest::did_you_mean(
                name,
                members(),
                &otherwise,
            ))
        })?;
        ensure!(
            member.output.is_some(),
            diagnostic!("{name} is an external, so there is nothing of it to pack")
                .hint("install it by name, so that it is built")
        );
    }
    generation.packages.retain(|name, _| names.contains(name));
    generation.requested = names.iter().cloned().collect();
    Ok(())
}

/// The bill has the time of the pack's files, so that packing twice gives the same bytes.
fn bill(components: &[Component]) -> Result<sbom::SpdxDocument> {
    let time = jiff::Timestamp::from_second(files::EPOCH)?;
    Ok(sbom::document(components, None, time))
}

fn add_bill(components: &[Component], folder: &Path) -> Result<()> {
    let text = serde_json::to_vec_pretty(&bill(components)?)?;
    files::write_atomically(&folder.join(BILL), text)
}

pub fn read_bill(pack: &Path) -> Result<serde_json::Value> {
    let mut bill = None;
    source::archive::read(pack, &mut |name, content| {
        if let Content::File { data, .. } = content
            && (name.ends_with(BILL) && name.components().count() <= 2
                || name.ends_with(wheel::BILL) && name.components().count() == 3)
        {
            bill = Some(serde_json::from_reader(data)?);
        }
        Ok(())
    })
    .with_context(|| format!("cannot read {}", pack.display()))?;
    bill.or_diagnose(|| {
        diagnostic!("{} holds no bill of materials", pack.display())
            .hint("pack it again, or use `sbom --prefix`")
    })
}
