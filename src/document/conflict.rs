//! The markers that git leaves in a file that it could not merge.

use std::ops::Range;

/// Git's markers have this length, unless the attribute `conflict-marker-size` makes them longer.
const MARKER_LENGTH: usize = 7;

/// A file as it would be if every conflict went one way. All three have what git merged by itself.
#[derive(Default)]
pub struct Sides {
    pub ours: String,
    pub theirs: String,
    /// The common ancestor's lines, which only git's `diff3` style shows.
    pub base: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Common,
    Ours,
    Base,
    Theirs,
}

/// The character that a marker line repeats, and how often.
fn marker(line: &str) -> Option<(char, usize)> {
    let word = line.split([' ', '\n']).next()?;
    let sign = word.chars().next().filter(|sign| "<|=>".contains(*sign))?;
    let is_marker = word.len() >= MARKER_LENGTH && word.chars().all(|other| other == sign);
    is_marker.then_some((sign, word.len()))
}

/// The place of the line that opens the first conflict.
pub fn first_marker(text: &str) -> Option<Range<usize>> {
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        if let Some(('<', length)) = marker(line) {
            return Some(start..start + length);
        }
        start += line.len();
    }
    None
}

/// Absent if the text has no markers, or if they are out of order.
pub fn sides(text: &str) -> Option<Sides> {
    let length = first_marker(text)?.len();
    let (mut sides, mut base) = (Sides::default(), String::new());
    let (mut section, mut has_base) = (Section::Common, false);
    for line in text.split_inclusive('\n') {
        // A conflict inside the ancestor has longer markers.
        let sign = marker(line).filter(|(_, own)| *own == length);
        match (section, sign.map(|(sign, _)| sign)) {
            (Section::Common, Some('<')) => section = Section::Ours,
            (Section::Ours, Some('|')) => (section, has_base) = (Section::Base, true),
            (Section::Ours | Section::Base, Some('=')) => section = Section::Theirs,
            (Section::Theirs, Some('>')) => section = Section::Common,
            (_, Some('<' | '>')) => return None,
            (Section::Ours, _) => sides.ours += line,
            (Section::Base, _) => base += line,
            (Section::Theirs, _) => sides.theirs += line,
            (Section::Common, _) => {
                for side in [&mut sides.ours, &mut base, &mut sides.theirs] {
                    *side += line;
                }
            }
        }
    }
    sides.base = has_base.then_some(base);
    (section == Section::Common).then_some(sides)
}
