//! `#!` lines that name a program of the prefix.

use std::{os::unix::ffi::OsStrExt, path::Path};

/// Linux reads no more of a `#!` line.
const LONGEST_LINE: usize = 255;

/// What `quoted` adds to the line.
const QUOTING: &str = r#"/usr/bin/env -S """#;

fn has_space(prefix: &Path) -> bool {
    prefix.as_os_str().as_bytes().contains(&b' ')
}

/// Whether the kernel would cut off the `#!` line of a script that names `prefix`.
pub fn is_cut_off(script: &[u8], prefix: &Path) -> bool {
    let room = LONGEST_LINE - if has_space(prefix) { QUOTING.len() } else { 0 };
    script.iter().take_while(|byte| **byte != b'\n').count() > room
}

/// Rewrites a `#!` line for a prefix with a space. The kernel ends an interpreter's path at the
/// first space, and `env -S` does not.
pub fn quoted(script: &[u8], prefix: &Path) -> Option<Vec<u8>> {
    if !has_space(prefix) {
        return None;
    }
    let prefix = prefix.as_os_str().as_bytes();
    let rest = script
        .strip_prefix(b"#!")?
        .trim_ascii_start()
        .strip_prefix(prefix)?;
    let (program, rest) = rest.split_at(rest.iter().position(u8::is_ascii_whitespace)?);
    Some([b"#!/usr/bin/env -S \"", prefix, program, b"\"", rest].concat())
}

/// The script `name`, with a `#!` line that finds the interpreter from the script's own place.
/// `None` if the interpreter is not in `prefix`.
pub fn made_relative(script: &[u8], name: &str, prefix: &str) -> Option<Vec<u8>> {
    let (line, body) = script.split_at(memchr::memchr(b'\n', script)?);
    let line = str::from_utf8(line).ok()?.strip_prefix("#!")?.trim();
    let below = line.strip_prefix(prefix)?.strip_prefix('/')?;
    // The kernel passes all that follows the interpreter as one argument.
    let (program, argument) = below.split_once([' ', '\t']).unwrap_or((below, ""));
    let up = "../".repeat(name.matches('/').count());
    let mut command = format!(r#"exec "$(dirname "$(realpath "$0")")"/{up}"#);
    command += &shlex::try_quote(program).ok()?;
    if !argument.is_empty() {
        command += &format!(" {}", shlex::try_quote(argument.trim()).ok()?);
    }
    // Inside the single quotes of `env -S`, only these two characters have a meaning.
    let command = command.replace('\\', r"\\").replace('\'', r"\'");
    let line = format!(r#"#!/usr/bin/env -S /bin/sh -c '{command} "$0" "$@"'"#);
    Some([line.as_bytes(), body].concat())
}
