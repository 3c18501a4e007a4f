//! Writes a folder of files for site-packages as a wheel.

use super::python::PythonPackage;
use crate::{
    digest::Digest,
    environment::generation::Generation,
    files,
    sbom::{Component, SpdxDocument},
    store::manifest::{self, Entry},
};
use anyhow::Result;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use fs_err as fs;
use std::{
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};
use zip::{CompressionMethod, DateTime, ZipWriter, write::SimpleFileOptions};

/// The bill of materials, in the wheel's `.dist-info` folder, where PEP 770 puts it.
pub const BILL: &str = "sboms/rocbuild.spdx.json";

pub struct Wheel<'a> {
    pub package: &'a PythonPackage<'a>,
    pub generation: &'a Generation,
    pub components: &'a [Component],
    pub bill: SpdxDocument,
}

impl Wheel<'_> {
    /// Packs `site` as a file in `folder`, and returns the file's path.
    pub fn write(&self, site: &Path, folder: &Path) -> Result<PathBuf> {
        let module = self.package.module();
        let content = Digest::of_value(&(manifest::scan(site)?, &self.bill));
        let version = self.version(content);
        let tag = format!("py3-none-linux_{}", std::env::consts::ARCH);
        let info = format!("{module}-{version}.dist-info");
        let generator = concat!("rocbuild ", env!("CARGO_PKG_VERSION"));
        let about = format!(
            "Wheel-Version: 1.0\nGenerator: {generator}\nRoot-Is-Purelib: false\nTag: {tag}\n"
        );
        for (name, text) in [
            ("METADATA", self.metadata(&version)),
            ("WHEEL", about),
            (BILL, serde_json::to_string_pretty(&self.bill)?),
        ] {
            files::write_atomically(&site.join(&info).join(name), text)?;
        }
        let path = folder.join(format!("{module}-{version}-{tag}.whl"));
        files::sweep_partials(folder);
        let partial = files::Partial::new(&path)?;
        zip(site, &info, &partial)?;
        partial.finish(true)?;
        Ok(path)
    }

    /// The package's version, with a local part that differs for any two wheels that differ, as in
    /// `5.4.3+gfx90a.h0123456789ab`. The letter keeps installers from reading the digest as a number.
    fn version(&self, content: Digest) -> String {
        let member = &self.generation.packages[self.package.main];
        let parts = member.version.split(['.', '-', '+']);
        let numbers = parts.map_while(|part| part.parse::<u64>().ok());
        let mut release = Vec::from_iter(numbers.map(|number| number.to_string()));
        if release.is_empty() {
            release.push("0".into());
        }
        // A file's name has room for few targets, and the summary names them all.
        let mut local = match member.gpu_targets.as_slice() {
            [target] => Vec::from_iter(target.split([':', '-']).next().map(str::to_owned)),
            _ => Vec::new(),
        };
        local.push(format!("h{}", content.short()));
        format!("{}+{}", release.join("."), local.join("."))
    }

    fn metadata(&self, version: &str) -> String {
        let name = self.package.module().replace('_', "-");
        let summary = self.generation.summary();
        let mut text = format!(
            "Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nSummary: {summary}\n\
             Requires-Python: >=3.8\nClassifier: Private :: Do Not Upload\n\n\
             The frameworks in an environment that has this wheel load its libraries in place of their own.\n\n"
        );
        for it in self.components {
            text += &format!("- {} {}: {}\n", it.name, it.version, it.remarks.join("; "));
        }
        text
    }
}

/// Entries have a fixed order and date, so that packing twice gives the same bytes.
fn zip(site: &Path, info: &str, partial: &files::Partial) -> Result<()> {
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Deflated)
        .last_modified_time(DateTime::DEFAULT)
        .unix_permissions(0o644);
    let mut entries = Vec::from_iter(manifest::scan(site)?);
    // The format asks for the metadata at the end.
    entries.sort_by_key(|(name, _)| name.starts_with(info));
    let mut archive = ZipWriter::new(BufWriter::new(partial.file()));
    let mut record = String::new();
    for (name, entry) in entries {
        let (digest, mode) = match entry {
            Entry::File(digest) => (digest, 0o644),
            Entry::Program(digest) => (digest, 0o755),
            Entry::Folder | Entry::Link(_) => continue,
        };
        let mut file = fs::File::open(site.join(&name))?;
        let size = file.metadata()?.len();
        let is_large = size > i32::MAX as u64;
        archive.start_file(&name, options.unix_permissions(mode).large_file(is_large))?;
        std::io::copy(&mut file, &mut archive)?;
        let digest = BASE64_URL_SAFE_NO_PAD.encode(digest.bytes());
        record += &format!("{},sha256={digest},{size}\n", csv_field(&name));
    }
    archive.start_file(format!("{info}/RECORD"), options)?;
    writeln!(archive, "{record}{info}/RECORD,,")?;
    Ok(archive.finish()?.flush()?)
}

fn csv_field(text: &str) -> String {
    match text.contains([',', '"', '\n', '\r']) {
        true => format!("\"{}\"", text.replace('"', "\"\"")),
        false => text.to_owned(),
    }
}
