//! What must hold for any input to rocbuild's own parsers. `tests/fuzz.sh` searches for an input
//! that breaks it, and the tests below try seeded ones.

use crate::{
    config::{lock::LockFile, profile::schema::ProfileFile},
    diagnostic::Diagnostic,
    document::Document,
    elf::{self, dynamic, kpack, offload, symbols},
    files,
    gpu::GpuChoice,
    recipe::{Catalog, Condition, Requirement, Template, Version},
    source,
};
use std::{fmt::Display, str::FromStr};

/// Target ids, versions, conditions and templates: what is accepted prints as text that reads the same.
pub fn words(data: &[u8]) {
    fn is_stable<T: FromStr + Display>(text: &str) -> bool {
        let again = |text: &str| text.parse::<T>().ok().map(|value| value.to_string());
        again(text).is_none_or(|printed| again(&printed) == Some(printed))
    }
    let text = &*String::from_utf8_lossy(data);
    assert!(is_stable::<Version>(text) && is_stable::<Requirement>(text));
    assert!(is_stable::<Condition>(text));
    let template = Template::parse(text);
    assert_eq!(
        Template::parse(&template.to_string()).parts(),
        template.parts()
    );
    if let Ok(GpuChoice::Named(targets)) = text.parse() {
        let again = targets.joined(";").parse();
        assert!(matches!(again, Ok(GpuChoice::Named(again)) if again == targets));
    }
}

/// Recipes, profiles and locks: an error names the file, and a BOM and CRLF change nothing.
pub fn document(data: &[u8]) {
    let catalog = Catalog::new(&[]).expect("built in");
    let errors = |text: &str| {
        let document = Document::new("fmt.toml".into(), None, text);
        let profile = document.parse::<ProfileFile>().err();
        let lock = LockFile::parse(&document).err();
        let recipe = catalog.read("fmt", document).err();
        [recipe, profile, lock].map(|error| error.map(|error| Diagnostic::of(&error).to_text()))
    };
    let text = String::from_utf8_lossy(data);
    let found = errors(&text);
    assert!(
        found
            .iter()
            .flatten()
            .all(|error| error.contains("fmt.toml")),
        "{found:?}"
    );
    if !text.contains('\r') {
        assert_eq!(
            errors(&format!("\u{feff}{}", text.replace('\n', "\r\n"))),
            found
        );
    }
}

/// ELF files, offload bundles and side files: no panic, and never more bundles than bytes.
pub fn binary(data: &[u8]) {
    let _ = (
        dynamic::read(data),
        symbols::read(data),
        elf::interpreter(data),
        elf::segments::dynamic(data),
        offload::has_unread_code(data),
    );
    let _ = kpack::Reference::parse(data).and_then(|reference| reference.targets_in(data));
    assert!(offload::bundles(data).map_or(0, |bundles| bundles.len()) <= data.len());
}

/// Archives: nothing is written or changed outside the folder.
pub fn archive(data: &[u8]) {
    let top = tempfile::tempdir().expect("a folder");
    let file = top.path().join("archive");
    let inner = top.path().join("a/b/c");
    std::fs::write(&file, data).expect("room");
    let _ = source::unpack(&file, None, &inner, None);
    for (name, _) in files::walk(top.path()).unwrap_or_default() {
        let path = top.path().join(name);
        assert!(
            path == file || inner.starts_with(&path) || path.starts_with(&inner),
            "{path:?}"
        );
    }
    assert_eq!(std::fs::read(file).expect("still there"), data);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::properties::{damaged, seeded};
    use proptest::prelude::*;
    use tar::EntryType;

    const WORDS: &str = r#"(gfx9|0a|42|mi300x|:xnack|:sramecc|version|hip|not|and|or|prefix|dep:|[<>=!]=?|[0-9.]{1,3}|[-+,;{}()'"$é\\ ]){0,12}"#;
    const PATH: &str = r"((\.\.|\.|x|y|archive)/){0,4}(\.\.|x|y|archive)";

    /// Written byte by byte, since the tar crate refuses to write such names.
    fn tar_of(entries: &[(EntryType, String, String)]) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        for (kind, name, target) in entries {
            let content = if kind.is_file() { &b"changed"[..] } else { b"" };
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_link_name_literal(target).unwrap();
            header.set_entry_type(*kind);
            header.set_size(content.len() as u64);
            header.set_cksum();
            builder.append(&header, content).unwrap();
        }
        builder.into_inner().unwrap()
    }

    fn kind() -> impl Strategy<Value = EntryType> {
        use EntryType::{Directory, Link, Regular, Symlink};
        prop::sample::select(vec![Regular, Directory, Symlink, Link])
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn words_print_as_they_read(text in WORDS) {
            words(text.as_bytes());
        }

        #[test]
        fn a_damaged_recipe_is_read_or_named(bytes in damaged(include_bytes!("../../recipes/fmt.toml").into())) {
            document(&bytes);
        }

        #[test]
        fn a_damaged_program_is_read_or_refused(bytes in damaged(std::fs::read("/bin/true").unwrap())) {
            binary(&bytes);
        }

        #[test]
        fn no_mix_of_names_and_links_leaves_the_folder(
            entries in prop::collection::vec((kind(), prop_oneof![4 => "([xy]/){0,2}[xy]", 1 => PATH], PATH), 1..6)
        ) {
            archive(&tar_of(&entries));
        }
    }
}
