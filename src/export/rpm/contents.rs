//! A spec's `%files`: the recipe's own lists, or else lists made from what the build installed.

use super::Spec;
use crate::{plan::Package, recipe::schema::System};
use anyhow::{Result, ensure};

/// `find`'s test for what belongs in a `-devel` package.
const IS_DEVEL: &str = r"\( -path '*/include/*' -o -path '*/cmake/*' -o -name '*.pc' -o -name '*.a' -o -type l -name 'lib*.so' \)";

/// Manual pages are compressed after `%install`.
const AS_LINES: &str = r#"sed -E 's|^[.](.*)|"\1"|; s|(/share/man/.*)"$|\1*"|'"#;

fn has_lists(package: &Package) -> bool {
    !package.packaging.files.is_empty() || !package.packaging.devel_files.is_empty()
}

pub fn has_devel(package: &Package) -> bool {
    match has_lists(package) {
        true => !package.packaging.devel_files.is_empty(),
        false => package
            .checks
            .files
            .iter()
            .any(|file| file.starts_with("include/")),
    }
}

impl Spec<'_> {
    fn lists_itself(&self) -> bool {
        let package = self.stack.package(self.index);
        !has_lists(package) && package.steps.system != System::Bundle
    }

    /// The end of `%install`, for a recipe with no lists.
    pub(super) fn file_listing(&self) -> Vec<String> {
        let list = |test: &str, name: &str| {
            let to = format!("%{{_builddir}}/%{{buildsubdir}}/{name}.files");
            format!("(cd %{{buildroot}} && find . ! -type d{test}) |\n    {AS_LINES} > {to}")
        };
        match (
            self.lists_itself(),
            has_devel(self.stack.package(self.index)),
        ) {
            (false, _) => Vec::new(),
            (true, false) => vec![list("", "main")],
            (true, true) => vec![
                "%global _empty_manifest_terminate_build 0".into(),
                list(&format!(" ! {IS_DEVEL}"), "main"),
                list(&format!(" {IS_DEVEL}"), "devel"),
            ],
        }
    }

    pub(super) fn contents(&self) -> Result<String> {
        let package = self.stack.package(self.index);
        let (packaging, licenses) = (&package.packaging, &package.packaging.license_files);
        ensure!(
            !packaging
                .files
                .iter()
                .chain(&packaging.devel_files)
                .chain(licenses.iter())
                .any(|line| line.contains('\n')),
            "an entry of a file list holds a line break\nhint: give each line as an entry of its own"
        );
        let section = |header: &str, list: &str, lines: Vec<String>| {
            let option = if self.lists_itself() {
                format!(" -f {list}.files")
            } else {
                String::new()
            };
            let lines: String = lines.iter().map(|line| format!("{line}\n")).collect();
            format!("{header}{option}\n{lines}\n")
        };
        let licenses = licenses.iter().map(|glob| format!("%license {glob}"));
        let mut text = section(
            "%files",
            "main",
            licenses.chain(packaging.files.iter().cloned()).collect(),
        );
        if has_devel(package) {
            text += &section("%files devel", "devel", packaging.devel_files.clone());
        }
        Ok(text)
    }
}
