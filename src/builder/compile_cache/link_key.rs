//! The cache key of a device link: the linker, its options and the content of its inputs.

use super::{compile_key::add, job::option_value};
use crate::digest::{Digest, Hasher};
use anyhow::Result;
use std::{ffi::OsString, os::unix::ffi::OsStrExt, path::Path};

/// Clang gives inputs and outputs random names, so those are left out. A link that reads or
/// writes files which it does not name has no key.
pub fn key(linker: Digest, arguments: &[OsString]) -> Result<Option<Digest>> {
    let mut hasher = Hasher::default();
    add(&mut hasher, linker.bytes());
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        if argument == "-o" {
            arguments.next();
            continue;
        }
        if uses_unnamed_files(&argument.to_string_lossy()) {
            return Ok(None);
        }
        let value = option_value(argument);
        let path = Path::new(value.unwrap_or(argument));
        let is_file = path.is_file();
        if value.is_some() || !is_file {
            add(&mut hasher, argument.as_bytes());
        }
        if is_file {
            add(&mut hasher, Digest::of_file(path)?.bytes());
        }
    }
    Ok(Some(hasher.finish()))
}

fn uses_unnamed_files(argument: &str) -> bool {
    let reads = ["-l", "--library", "@"]
        .iter()
        .any(|start| argument.starts_with(start));
    let writes = argument.contains("save-temps") || argument.contains("Map");
    reads || writes
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `%` in the arguments is a new folder, in which the file `in` holds `content`.
    fn key_of(linker: &str, arguments: &str, content: &str) -> Option<Digest> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("in"), content).unwrap();
        let expand = |word: &str| word.replace('%', folder.path().to_str().unwrap()).into();
        let arguments: Vec<OsString> = arguments.split(' ').map(expand).collect();
        key(Digest::of(linker), &arguments).unwrap()
    }

    #[test]
    fn content_options_and_the_linker_count_but_names_do_not() {
        let link = "-plugin-opt=mcpu=gfx90a -o %/out %/in";
        let first = key_of("lld", link, "code").unwrap();
        assert_eq!(key_of("lld", link, "code").unwrap(), first);
        assert_ne!(key_of("lld", link, "other code").unwrap(), first);
        assert_ne!(key_of("other lld", link, "code").unwrap(), first);
        assert_ne!(
            key_of("lld", &link.replace("90a", "942"), "code").unwrap(),
            first
        );
    }

    #[test]
    fn a_file_that_an_option_names_counts() {
        let script = tempfile::NamedTempFile::new().unwrap();
        let link = format!("--version-script={}", script.path().display());
        let before = key_of("lld", &link, "").unwrap();
        std::fs::write(&script, "changed").unwrap();
        assert_ne!(key_of("lld", &link, "").unwrap(), before);
    }

    #[test]
    fn a_link_with_unnamed_files_has_no_key() {
        for option in ["-lm", "--library=m", "@list", "-save-temps", "-Map=map"] {
            assert_eq!(
                key_of("lld", &format!("%/in {option}"), ""),
                None,
                "{option}"
            );
        }
    }
}
