//! Says how two builds of one file differ.

use crate::{elf, text::listed};
use std::collections::{BTreeSet, HashSet};

const MOST_SHOWN: usize = 5;
const SHORTEST_STRING: usize = 4;
const LONGEST_SHOWN: usize = 120;

pub fn details(first: &[u8], second: &[u8]) -> Vec<String> {
    let (Some(one), Some(other)) = (elf::sections(first), elf::sections(second)) else {
        return strings(&[first], &[second]);
    };
    let names: BTreeSet<_> = one
        .keys()
        .chain(other.keys())
        .filter(|name| one.get(*name) != other.get(*name))
        .collect();
    // Machine code is full of short runs that only look like text.
    let readable = || {
        names
            .iter()
            .filter(|name| !name.starts_with(".text") && !name.starts_with(".note"))
    };
    let first: Vec<_> = readable()
        .filter_map(|name| one.get(*name).copied())
        .collect();
    let second: Vec<_> = readable()
        .filter_map(|name| other.get(*name).copied())
        .collect();
    [format!("sections: {}", listed(&names))]
        .into_iter()
        .chain(strings(&first, &second))
        .collect()
}

fn runs<'a>(parts: &'a [&[u8]]) -> impl Iterator<Item = &'a [u8]> {
    let runs = parts
        .iter()
        .flat_map(|part| part.split(|byte| !(byte.is_ascii_graphic() || *byte == b' ')));
    runs.filter(|run| run.len() >= SHORTEST_STRING)
}

fn strings(first: &[&[u8]], second: &[&[u8]]) -> Vec<String> {
    let only_in = |label: &str, these: &[&[u8]], those: &[&[u8]]| -> Vec<String> {
        let others: HashSet<_> = runs(those).collect();
        let show = |run: &[u8]| {
            format!(
                "{label}: {}",
                String::from_utf8_lossy(&run[..run.len().min(LONGEST_SHOWN)])
            )
        };
        runs(these)
            .filter(|run| !others.contains(run))
            .take(MOST_SHOWN)
            .map(show)
            .collect()
    };
    [
        only_in("only in the first", first, second),
        only_in("only in the second", second, first),
    ]
    .concat()
}
