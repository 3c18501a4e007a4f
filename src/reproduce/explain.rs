//! Says how two builds of one file differ.

use crate::{elf, text::listed};
use std::collections::{BTreeSet, HashSet};

const MOST_SHOWN: usize = 5;
const SHORTEST_STRING: usize = 4;
const LONGEST_SHOWN: usize = 120;

/// The ELF sections that differ, and the strings that only one of the files has.
pub fn details(first: &[u8], second: &[u8]) -> Vec<String> {
    let (Some(first_sections), Some(second_sections)) =
        (elf::sections(first), elf::sections(second))
    else {
        return differing_strings(&[first], &[second]);
    };
    let mut names: BTreeSet<_> = first_sections
        .keys()
        .chain(second_sections.keys())
        .collect();
    names.retain(|name| first_sections.get(*name) != second_sections.get(*name));
    let mut details = vec![format!("sections: {}", listed(&names))];

    // Machine code is full of short runs that only look like text.
    names.retain(|name| !name.starts_with(".text") && !name.starts_with(".note"));
    let first: Vec<_> = names
        .iter()
        .filter_map(|name| first_sections.get(*name).copied())
        .collect();
    let second: Vec<_> = names
        .iter()
        .filter_map(|name| second_sections.get(*name).copied())
        .collect();
    details.extend(differing_strings(&first, &second));
    details
}

fn differing_strings(first: &[&[u8]], second: &[&[u8]]) -> Vec<String> {
    let mut lines = strings_only_in("first", first, second);
    lines.extend(strings_only_in("second", second, first));
    lines
}

fn strings_only_in(label: &str, these: &[&[u8]], those: &[&[u8]]) -> Vec<String> {
    let others: HashSet<_> = strings(those).collect();
    let mut lines = Vec::new();
    for string in strings(these)
        .filter(|string| !others.contains(string))
        .take(MOST_SHOWN)
    {
        let shown = String::from_utf8_lossy(&string[..string.len().min(LONGEST_SHOWN)]);
        lines.push(format!("only in the {label}: {shown}"));
    }
    lines
}

/// The runs of printable characters, as `strings` finds them.
fn strings<'a>(parts: &'a [&[u8]]) -> impl Iterator<Item = &'a [u8]> {
    let is_unprintable = |byte: &u8| !byte.is_ascii_graphic() && *byte != b' ';
    parts
        .iter()
        .flat_map(move |part| part.split(is_unprintable))
        .filter(|run| run.len() >= SHORTEST_STRING)
}
