//! Signing keys, in minisign's own formats.

use crate::host::Machine;
use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use fs_err::{self as fs, os::unix::fs::OpenOptionsExt};
use minisign::{KeyPair, PublicKey, SecretKey};
use std::{
    io::Write,
    path::{Path, PathBuf},
};

const PASSWORD: &str = "ROCBUILD_KEY_PASSWORD";

fn password(machine: &Machine) -> Option<String> {
    machine
        .variable(PASSWORD)
        .map(|text| text.to_string_lossy().into_owned())
}

/// Writes `NAME.key` and `NAME.pub`. Returns their paths and the public key as `--trust` takes it.
pub fn generate(name: &Path, machine: &Machine) -> Result<([PathBuf; 2], String)> {
    let paths = ["key", "pub"].map(|extension| name.with_added_extension(extension));
    for path in &paths {
        ensure!(
            !path.exists(),
            "{} already exists\nhint: choose another name",
            path.display()
        );
    }
    let pair = match password(machine) {
        Some(password) => KeyPair::generate_encrypted_keypair(Some(password))?,
        None => KeyPair::generate_unencrypted_keypair()?,
    };
    crate::files::create_parent(&paths[0])?;
    let mut secret = fs::OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&paths[0])?;
    secret.write_all(&pair.sk.to_box(Some("rocbuild secret key"))?.to_bytes())?;
    fs::write(&paths[1], pair.pk.to_box()?.to_bytes())?;
    Ok((paths, pair.pk.to_base64()))
}

/// The line that holds the key itself, in a key file however it was saved.
fn key_line(text: &str) -> &str {
    text.trim()
        .lines()
        .last()
        .unwrap_or_default()
        .trim_start_matches('\u{feff}')
        .trim()
}

pub fn read_secret(path: &Path, machine: &Machine) -> Result<SecretKey> {
    // What was given may be the key itself, so it is not repeated.
    let text = std::fs::read_to_string(path)
        .context("cannot read the file of --key\nhint: give the path of the .key file")?;
    // Not through the crate's own reader, which wants a checksum that `minisign -W` leaves out.
    let key = BASE64_STANDARD
        .decode(key_line(&text))
        .ok()
        .and_then(|bytes| SecretKey::from_bytes(&bytes).ok());
    let key = key.and_then(|key| match key.is_encrypted() {
        true => SecretKey::from_box(key.to_box(None).ok()?, Some(password(machine)?)).ok(),
        false => Some(key),
    });
    key.with_context(|| {
        format!(
            "{} is not a usable secret key\nhint: `rocbuild cache keygen` makes one; an encrypted one needs its password in {PASSWORD}",
            path.display()
        )
    })
}

/// A public key, given as its file or as its own text.
pub fn read_public(given: &str) -> Result<PublicKey> {
    // A secret key starts the same way, but is longer.
    const LENGTH: usize = 56;
    let text = if Path::new(given).exists() {
        fs::read_to_string(given)?
    } else {
        given.to_owned()
    };
    let line = Some(key_line(&text)).filter(|line| line.len() == LENGTH);
    line.and_then(|line| PublicKey::from_base64(line).ok())
        .context("--trust was given neither a public key nor its file\nhint: give the .pub file, or its second line")
}

/// A key's id as minisign prints it.
pub fn id(number: &[u8]) -> String {
    hex::encode_upper(number.iter().rev().copied().collect::<Vec<_>>())
}
