//! Writes a file tree as an image in the OCI image layout.

use crate::{
    digest::Digest,
    elf::{self, dynamic},
    environment::generation::Activation,
    event, files,
    host::{Machine, loader},
    store::archive,
};
use anyhow::Result;
use fs_err as fs;
use serde_json::{Value, json};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

const MEDIA: &str = "application/vnd.oci.image";

/// Adds the host's libraries that `image` needs to it, and makes `layout` of the whole.
pub fn write_layout(
    image: &Path,
    activation: &Activation,
    machine: &Machine,
    layout: &Path,
) -> Result<()> {
    let library_folders = add_host_libraries(image, machine)?;
    let blobs = layout.join("blobs/sha256");
    fs::create_dir_all(&blobs)?;
    let partial = layout.join("partial");
    let describe = |kind: &str| -> Result<Value> {
        let (digest, size) = (Digest::of_file(&partial)?, fs::metadata(&partial)?.len());
        fs::rename(&partial, blobs.join(digest.to_string()))?;
        Ok(
            json!({ "mediaType": format!("{MEDIA}.{kind}"), "digest": format!("sha256:{digest}"), "size": size }),
        )
    };
    let add = |kind: &str, content: Value| {
        fs::write(&partial, content.to_string())?;
        describe(kind)
    };

    archive::write_tar(
        image,
        "".as_ref(),
        &mut std::io::BufWriter::new(fs::File::create(&partial)?),
    )?;
    let layer = describe("layer.v1.tar")?;
    let vars = activation
        .vars
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    let paths = activation
        .paths
        .iter()
        .map(|(name, entries)| format!("{name}={}", entries.join(":")));
    // The image has no ld.so.cache to find these by.
    let libraries = (!library_folders.is_empty())
        .then(|| format!("LD_LIBRARY_PATH={}", library_folders.join(":")));
    let architecture = if cfg!(target_arch = "aarch64") {
        "arm64"
    } else {
        "amd64"
    };
    let config = json!({
        "architecture": architecture,
        "os": "linux",
        "config": { "Env": vars.chain(paths).chain(libraries).collect::<Vec<_>>() },
        "rootfs": { "type": "layers", "diff_ids": [layer["digest"]] },
    });
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": format!("{MEDIA}.manifest.v1+json"),
        "config": add("config.v1+json", config)?,
        "layers": [layer],
    });
    let mut manifest = add("manifest.v1+json", manifest)?;
    manifest["annotations"] = json!({ "org.opencontainers.image.ref.name": "latest" });
    fs::write(
        layout.join("index.json"),
        json!({ "schemaVersion": 2, "manifests": [manifest] }).to_string(),
    )?;
    Ok(fs::write(
        layout.join("oci-layout"),
        json!({ "imageLayoutVersion": "1.0.0" }).to_string(),
    )?)
}

/// Copies in the loader, glibc and whatever else is left to the host. Returns the folders among
/// theirs that a loader does not search by itself.
fn add_host_libraries(image: &Path, machine: &Machine) -> Result<Vec<String>> {
    let entries = files::walk(image)?;
    let mut present: BTreeSet<String> = entries
        .iter()
        .map(|(path, _)| files::name_of(path))
        .collect();
    let own = entries.iter().filter(|(_, kind)| kind.is_file());
    let mut pending: Vec<PathBuf> = own.map(|(path, _)| image.join(path)).collect();
    let mut unusual = BTreeSet::new();
    while let Some(file) = pending.pop() {
        let content = files::map(&file)?;
        let mut found = Vec::from_iter(elf::interpreter(&content).filter(|path| path.is_file()));
        for soname in dynamic::read(&content)?.unwrap_or_default().needed {
            if present.insert(soname.clone()) {
                match loader::find(machine, &soname) {
                    Some(path) => found.push(path),
                    None => event::warn(format!(
                        "the image lacks {soname}, which this host does not have"
                    )),
                }
            }
        }
        for path in found.iter().map(|path| files::normalize(path)) {
            let copy = image.join(path.strip_prefix("/")?);
            if !copy.exists() {
                files::create_parent(&copy)?;
                fs::copy(&path, &copy)?;
                pending.push(copy);
                let folder = path.parent().map(|folder| folder.display().to_string());
                unusual.extend(folder.filter(|folder| {
                    !folder.starts_with("/lib") && !folder.starts_with("/usr/lib")
                }));
            }
        }
    }
    Ok(unusual.into_iter().collect())
}
