//! Signing keys, in minisign's own formats.

use crate::{
    config::Settings,
    diagnostic::{Diagnose, Hint, rocbuild},
    files,
    host::Machine,
};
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
    let [secret_file, public_file] = &paths;
    for path in &paths {
        ensure!(
            !path.exists(),
            diagnostic!("{} already exists", path.display()).hint("choose another name")
        );
    }
    let pair = match password(machine) {
        Some(password) => KeyPair::generate_encrypted_keypair(Some(password))?,
        None => KeyPair::generate_unencrypted_keypair()?,
    };
    files::create_parent(secret_file)?;
    let mut secret = fs::OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(secret_file)?;
    secret.write_all(&pair.sk.to_box(Some("rocbuild secret key"))?.to_bytes())?;
    fs::write(public_file, pair.pk.to_box()?.to_bytes())?;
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
    // What was given may be the key itself, so not fs_err, whose errors repeat the path.
    let text = std::fs::read_to_string(path).or_diagnose(|| {
        diagnostic!("cannot read the file of --key").hint("give the path of the .key file")
    })?;
    parse_secret(&text, machine).or_diagnose(|| {
        diagnostic!("{} is not a usable secret key", path.display())
            .hint(Hint::run("{} makes one", rocbuild("cache keygen")))
            .hint(format!("an encrypted key needs its password in {PASSWORD}"))
    })
}

/// The minisign crate's own reader wants a checksum that `minisign -W` leaves out.
fn parse_secret(text: &str, machine: &Machine) -> Option<SecretKey> {
    let bytes = BASE64_STANDARD.decode(key_line(text)).ok()?;
    let key = SecretKey::from_bytes(&bytes).ok()?;
    if !key.is_encrypted() {
        return Some(key);
    }
    let password = password(machine)?;
    SecretKey::from_box(key.to_box(None).ok()?, Some(password)).ok()
}

/// The keys of `--trust`, then the project's.
pub fn trusted(settings: &Settings) -> Result<Vec<PublicKey>> {
    let own = settings.trusted_keys.iter().map(|key| read_public(key));
    let of_project = settings
        .project_keys
        .iter()
        .map(|key| read_public(key).context("the project's `trust` is wrong"));
    own.chain(of_project).collect()
}

/// A public key, given as its file or as its own text.
fn read_public(given: &str) -> Result<PublicKey> {
    let text = if Path::new(given).exists() {
        fs::read_to_string(given)?
    } else {
        given.to_owned()
    };
    parse_public(&text).or_diagnose(|| {
        diagnostic!("--trust was given neither a public key nor its file")
            .hint("give the .pub file, or its second line")
    })
}

fn parse_public(text: &str) -> Option<PublicKey> {
    // A secret key starts the same way, but is longer.
    const LENGTH: usize = 56;
    let line = key_line(text);
    if line.len() != LENGTH {
        return None;
    }
    PublicKey::from_base64(line).ok()
}

/// A key's id as minisign prints it.
pub fn id(number: &[u8]) -> String {
    hex::encode_upper(number.iter().rev().copied().collect::<Vec<_>>())
}
