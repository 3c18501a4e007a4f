//! The paths that a job has looked at, and the digest of what is there.

use super::{file_digest, options::add};
use crate::{
    digest::{Digest, Hasher},
    files,
};
use anyhow::{Context, Result, ensure};
use std::{
    collections::{BTreeSet, HashMap},
    ffi::OsStr,
    fs::Metadata,
    io::ErrorKind,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
};

/// What a job has learnt of a path. It always learns what kind of thing is there, or a file's content.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    Content,
    /// Where its links lead, too.
    Target,
    /// The names in the folder, too.
    Listing,
}

/// The paths are bytes, since `Path` takes `a/` and `a/.` for `a`, and the kernel does not.
#[derive(Default)]
pub struct Inputs(BTreeSet<(Vec<u8>, Question)>);

impl Inputs {
    pub fn insert(&mut self, path: &Path, question: Question) {
        self.0
            .insert((path.as_os_str().as_bytes().into(), question));
    }

    /// A search for headers tries each name in each folder, so the list shrinks a great deal.
    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for (path, question) in &self.0 {
            bytes.push(b'0' + *question as u8);
            bytes.extend(path);
            bytes.push(0);
        }
        Ok(zstd::bulk::compress(&bytes, 1)?)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let mut inputs = Self::default();
        for record in zstd::decode_all(bytes)?.split_inclusive(|byte| *byte == 0) {
            let input = match record {
                [b'0', path @ .., 0] => Some((path.into(), Question::Content)),
                [b'1', path @ .., 0] => Some((path.into(), Question::Target)),
                [b'2', path @ .., 0] => Some((path.into(), Question::Listing)),
                _ => None,
            };
            inputs.0.insert(input.context("an input is malformed")?);
        }
        Ok(inputs)
    }

    /// A digest of the paths, and of the answer that each question gets now.
    pub fn digest(&self, notes: &Path) -> Result<Digest> {
        let mut hasher = Hasher::default();
        let mut first_names = HashMap::new();
        for (name, question) in &self.0 {
            let path = Path::new(OsStr::from_bytes(name));
            add(&mut hasher, name);
            add(&mut hasher, &[*question as u8]);
            if *question == Question::Target {
                for target in [path.read_link(), path.canonicalize()] {
                    let target = target.unwrap_or_default();
                    add(&mut hasher, target.as_os_str().as_bytes());
                }
            }
            let Some(found) = look_at(path)? else {
                add(&mut hasher, b"nothing");
                continue;
            };
            if found.is_file() {
                add(&mut hasher, file_digest::of_file(path, notes)?.bytes());
            } else {
                ensure!(found.is_dir(), "{} is no file", path.display());
                add(&mut hasher, b"folder");
            }
            if *question == Question::Listing && found.is_dir() {
                let names = format!("{:?}", files::children(path)?);
                add(&mut hasher, names.as_bytes());
            }
            // `#pragma once` skips a link to a file that was read, but not a copy of that file. The
            // search for headers skips a link to a folder in the same way.
            let first_name = first_names.entry((found.dev(), found.ino()));
            add(&mut hasher, first_name.or_insert(name));
        }
        Ok(hasher.finish())
    }
}

/// `None` if nothing is there.
pub fn look_at(path: &Path) -> Result<Option<Metadata>> {
    let absent = [ErrorKind::NotFound, ErrorKind::NotADirectory];
    match path.metadata() {
        Err(error) if absent.contains(&error.kind()) => Ok(None),
        found => {
            Ok(Some(found.with_context(|| {
                format!("cannot look at {}", path.display())
            })?))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_change_that_a_job_could_notice_gives_another_digest() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path();
        let mut inputs = Inputs::default();
        for (name, question) in [
            ("a.h", Question::Content),
            ("b.h", Question::Content),
            ("link", Question::Target),
            ("listed", Question::Listing),
        ] {
            inputs.insert(&top.join(name), question);
        }
        let inputs = Inputs::decode(&inputs.encode().unwrap()).unwrap();
        let digest_after = |script: &str| {
            duct::cmd!("sh", "-ec", script).dir(top).run().unwrap();
            inputs.digest(top).unwrap()
        };
        let mut seen = BTreeSet::new();
        for script in [
            "true",
            "mkdir a.h",
            "rmdir a.h; touch a.h",
            "echo 1 > a.h",
            "cp a.h b.h",
            "ln -f a.h b.h",
            "ln -s nowhere link",
            "ln -sf elsewhere link",
            "mkdir listed",
            "touch listed/name",
            "head -c 300000 /dev/zero > a.h",
            "cp -p a.h large; echo 1 | dd of=large conv=notrunc status=none; mv large a.h; ln -f a.h b.h",
        ] {
            assert!(seen.insert(digest_after(script)), "{script}");
        }
        assert!(seen.contains(&digest_after("touch a.h other; echo 1 > listed/name")));
    }
}
