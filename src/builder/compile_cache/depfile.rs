//! Reads the rule for Make in which clang lists the files that it has read.

use std::{ffi::OsString, os::unix::ffi::OsStringExt, path::PathBuf};

/// The option of `clang -cc1` that names the depfile.
pub const OPTION: &str = "-dependency-file";

/// The prerequisites of the first rule. With `-MP`, empty rules follow that rule.
pub fn prerequisites(depfile: &[u8]) -> Vec<PathBuf> {
    let start = memchr::memmem::find(depfile, b": ").map_or(depfile.len(), |colon| colon + 1);
    let mut rest = &depfile[start..];
    let mut names = vec![Vec::new()];
    loop {
        rest = match rest {
            [] | [b'\n', ..] => break,
            [b' ', rest @ ..] | [b'\\', b'\n', rest @ ..] => {
                names.push(Vec::new());
                rest
            }
            [b'\\', byte @ (b' ' | b'#'), rest @ ..]
            | [b'$', byte @ b'$', rest @ ..]
            | [byte, rest @ ..] => {
                names.last_mut().expect("it starts with one").push(*byte);
                rest
            }
        };
    }
    names.retain(|name| !name.is_empty());
    names
        .into_iter()
        .map(|name| OsString::from_vec(name).into())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_unescaped_and_phony_rules_are_left_out() {
        let depfile = b"k.o: \\\n  k.hip my\\ dir/a.h \\\n  \\#$$.h\n\nmy\\ dir/a.h:\n";
        assert_eq!(
            prerequisites(depfile),
            ["k.hip", "my dir/a.h", "#$.h"].map(PathBuf::from)
        );
        assert!(prerequisites(b"").is_empty());
    }
}
