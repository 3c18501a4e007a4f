//! Tells which files a patch changes. GNU patch applies it.

/// The change to one file: its header lines, and then its hunks.
#[derive(Default)]
pub struct Section<'a> {
    pub header: Vec<&'a [u8]>,
    pub body: Vec<&'a [u8]>,
}

const GIT_START: &[u8] = b"diff --git ";
/// These name a file with no `a/` or `b/` before it.
const BARE_NAMES: [&str; 4] = ["rename from ", "rename to ", "copy from ", "copy to "];
const PREFIXED_NAMES: [&str; 3] = ["--- ", "+++ ", "diff --git "];
const OTHER_HEADERS: [&str; 7] = [
    "index ",
    "old mode ",
    "new mode ",
    "new file ",
    "deleted file ",
    "similarity ",
    "dissimilarity ",
];

/// The sections of a unified diff. The text around them, such as a commit's message, is in none.
pub fn sections(text: &[u8]) -> Vec<Section<'_>> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut lines = text.split_inclusive(|byte| *byte == b'\n').peekable();
    let mut sections = Vec::new();
    while let Some(line) = lines.next() {
        let is_plain_start =
            line.starts_with(b"--- ") && lines.peek().is_some_and(|it| it.starts_with(b"+++ "));
        if !is_plain_start && !line.starts_with(GIT_START) {
            continue;
        }
        let mut section = Section::default();
        section.header.push(line);
        while let Some(line) = lines.next_if(|it| is_header(it) && !it.starts_with(GIT_START)) {
            section.header.push(line);
        }
        let is_binary =
            |it: &&[u8]| it.starts_with(b"Binary files ") || it.starts_with(b"GIT binary");
        section.body.extend(lines.next_if(is_binary));
        // A hunk's lines can look like headers, so they are counted.
        while let Some((mut old, mut new)) = lines.peek().and_then(|line| hunk_lengths(line)) {
            section.body.extend(lines.next());
            while let Some(line) = lines.next_if(|it| old + new > 0 || it.starts_with(b"\\")) {
                old = old.saturating_sub(u64::from(!matches!(line[0], b'+' | b'\\')));
                new = new.saturating_sub(u64::from(!matches!(line[0], b'-' | b'\\')));
                section.body.push(line);
            }
        }
        sections.push(section);
    }
    sections
}

fn is_header(line: &[u8]) -> bool {
    let mut starts = BARE_NAMES
        .iter()
        .chain(&PREFIXED_NAMES)
        .chain(&OTHER_HEADERS);
    starts.any(|start| line.starts_with(start.as_bytes()))
}

/// How many lines the hunk that starts with `line` has in the old file, and in the new.
fn hunk_lengths(line: &[u8]) -> Option<(u64, u64)> {
    let line = String::from_utf8_lossy(line.strip_prefix(b"@@ ")?);
    let mut lengths = line.split(' ').map(|range| match range.split_once(',') {
        Some((_, length)) => length.parse::<u32>().ok().map(u64::from),
        None => Some(1),
    });
    lengths.next()?.zip(lengths.next()?)
}

/// Whether the patch is all git's sections, or all plain unified ones.
pub fn is_of_one_kind(text: &[u8]) -> bool {
    let sections = sections(text);
    let of_git = sections
        .iter()
        .filter(|it| it.header[0].starts_with(GIT_START));
    let has_context_diff = memchr::memmem::find(text, b"\n***************").is_some();
    !has_context_diff && [0, sections.len()].contains(&of_git.count())
}

/// Where each file's name starts in a header line, after the part that `patch -p1` strips.
pub fn name_starts(line: &[u8]) -> Vec<usize> {
    let after = |starts: &[&str]| {
        let start = starts.iter().find(|it| line.starts_with(it.as_bytes()))?;
        Some(start.len())
    };
    if let Some(start) = after(&BARE_NAMES) {
        return vec![start + usize::from(line.get(start) == Some(&b'"'))];
    }
    let Some(first) = after(&PREFIXED_NAMES).filter(|it| !line[*it..].starts_with(b"/dev/null"))
    else {
        return Vec::new();
    };
    let mut starts = vec![first];
    if line.starts_with(GIT_START) {
        let marks = [&b" b/"[..], b" \"b/"].into_iter();
        let mut found = marks.filter_map(|mark| memchr::memmem::rfind(&line[first..], mark));
        // With other prefixes, the two names are still as long as each other, unless one is renamed.
        starts.push(
            first
                + found
                    .next()
                    .unwrap_or((line.len() - first).saturating_sub(1) / 2),
        );
    }
    let strip = |start: usize| Some(start + memchr::memchr(b'/', &line[start..])? + 1);
    starts.into_iter().filter_map(strip).collect()
}
