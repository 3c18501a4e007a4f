//! Patches as files for another tool.

use super::archive;
use crate::plan::{Package, package::Patch};
use anyhow::Result;
use std::{os::unix::ffi::OsStrExt, path::Path};

/// The most characters of a reason that go into a patch's name.
const NAME_WIDTH: usize = 40;

/// Who wrote the built-in recipes' patches, and what became of them.
const AUTHOR: &str = "Author: The rocbuild project";
pub const UPSTREAM_STATUS: &str = "Upstream status: not sent";

/// Whether a built-in recipe has the patch, or the substitution that it was made from. The author
/// and the status of any other patch are unknown.
pub fn is_built_in(patch: &Patch) -> bool {
    let place = patch.place.as_ref();
    place.is_some_and(|place| place.document.label.starts_with("<built-in>/"))
}

fn starts_diff(text: &[u8]) -> bool {
    text.starts_with(b"--- ") || text.starts_with(b"diff --git ")
}

/// The patch's text. One that starts with its first file gets its reason in front, and a built-in
/// one gets its author and status after its reason.
pub fn text(patch: &Patch) -> Vec<u8> {
    let own = crate::source::patch::text(patch);
    let lines = own.split_inclusive(|byte| *byte == b'\n');
    let before_diff = lines.take_while(|line| !starts_diff(line));
    let (description, hunks) = own.split_at(before_diff.map(|line| line.len()).sum());
    let mut text = Vec::new();
    if description.is_empty()
        && let Some(why) = &patch.why
    {
        // On one line and behind a word, so that none of it can be taken for a hunk.
        text.extend(format!("Reason: {}\n\n", why.replace(['\n', '\r'], " ")).into_bytes());
    }
    text.extend_from_slice(description);
    if is_built_in(patch) {
        text.extend(format!("{AUTHOR}\n{UPSTREAM_STATUS}\n\n").into_bytes());
    }
    text.extend_from_slice(hunks);
    text
}

/// The patch's file name, without the name of its package in front.
pub fn topic(package: &Package, patch: &Patch) -> String {
    let name = archive::file_name(&patch.name);
    let rest = name.strip_prefix(&format!("{}-", package.name));
    rest.unwrap_or(&name).to_owned()
}

/// The patch's file name, with its package's in front, since the specs of an export share a folder.
pub fn qualified_name(package: &Package, patch: &Patch) -> String {
    format!("{}-{}", package.name, topic(package, patch))
}

/// A name that none of the package's patches has, made of the first words of `subject`.
pub fn new_name(package: &Package, subject: &str) -> String {
    let ends = [", ", ". ", ": ", "; "].map(|mark| subject.find(mark));
    let end = ends.into_iter().flatten().min().unwrap_or(subject.len());
    let clause = subject[..end].replace('\'', "");
    let words = clause.split(|c: char| !c.is_ascii_alphanumeric());
    let mut topic = String::new();
    for word in words.filter(|word| !word.is_empty()) {
        if topic.len() + word.len() >= NAME_WIDTH {
            break;
        }
        if !(topic.is_empty() && word.eq_ignore_ascii_case(&package.name)) {
            topic += &format!("-{}", word.to_lowercase());
        }
    }
    if topic.is_empty() {
        topic += "-edit";
    }
    let name = |number: usize| match number {
        1 => format!("{}{topic}.patch", package.name),
        _ => format!("{}{topic}-{number}.patch", package.name),
    };
    let is_free = |name: &String| {
        let mut topics = package.patches.iter().map(|it| self::topic(package, it));
        topics.all(|taken| taken != name[package.name.len() + 1..])
    };
    (1..).map(name).find(is_free).expect("the numbers go on")
}

/// The unified diff of one file, for `patch -p1`.
pub fn diff(path: &Path, old: &[u8], new: &[u8]) -> Result<Vec<u8>> {
    let mut written = Vec::new();
    diffy::PatchFormatter::new()
        .suppress_blank_empty(false)
        .write_patch_into(&diffy::create_patch_bytes(old, new), &mut written)?;
    // diffy's own header leaves a name with a space unquoted, which GNU patch would cut short.
    let hunks = written.splitn(3, |byte| *byte == b'\n').nth(2);
    let header = format!("--- {}\n+++ {}\n", label("a", path), label("b", path));
    Ok([header.as_bytes(), hunks.unwrap_or_default()].concat())
}

/// A file's name in a diff's header, quoted as git does it.
fn label(side: &str, path: &Path) -> String {
    let bytes = path.as_os_str().as_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"\\".contains(byte);
    let escaped = |byte: &u8| match is_plain(byte) || *byte == b' ' {
        true => char::from(*byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    let name = String::from_iter(bytes.iter().map(escaped));
    match bytes.iter().all(is_plain) {
        true => format!("{side}/{name}"),
        false => format!("\"{side}/{name}\""),
    }
}
