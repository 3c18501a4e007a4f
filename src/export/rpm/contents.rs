//! A spec's `%files`: the recipe's own lists, or else lists made from what the build installed.

use super::{spec_file::SpecFile, syntax::ensure_one_line};
use crate::{export::export_plan::ExportPlan, plan::NodeId, recipe::schema::System};
use anyhow::Result;

/// `find`'s test for what belongs in a `-devel` package.
const IS_DEVEL: &str = r"\( -path '*/include/*' -o -path '*/cmake/*' -o -name '*.pc' -o -name '*.a' -o -type l -name 'lib*.so' \)";

/// Turns `find`'s output into a file list. Manual pages get a `*`, since rpm compresses them later.
const AS_LINES: &str = r#"sed -E 's|^[.](.*)|"\1"|; s|(/share/man/.*)"$|\1*"|'"#;

pub fn has_devel(export: &ExportPlan, id: NodeId) -> bool {
    let packaging = &export.packaging[id];
    if packaging.has_file_lists() {
        return !packaging.devel_files.is_empty();
    }
    let files = &export.package(id).checks.files;
    files.iter().any(|file| file.starts_with("include/"))
}

impl SpecFile<'_> {
    fn lists_installed_files(&self) -> bool {
        let package = self.package();
        !self.export.packaging[self.id].has_file_lists() && package.steps.system != System::Bundle
    }

    /// The end of `%install`, for a recipe with no lists.
    pub fn file_listing(&self) -> Vec<String> {
        let list = |test: &str, name: &str| {
            let to = format!("%{{_builddir}}/%{{buildsubdir}}/{name}.files");
            format!("(cd %{{buildroot}} && find . ! -type d{test}) |\n    {AS_LINES} > {to}")
        };
        if !self.lists_installed_files() {
            return Vec::new();
        }
        if !has_devel(self.export, self.id) {
            return vec![list("", "main")];
        }
        vec![
            "%global _empty_manifest_terminate_build 0".into(),
            list(&format!(" ! {IS_DEVEL}"), "main"),
            list(&format!(" {IS_DEVEL}"), "devel"),
        ]
    }

    pub fn contents(&self) -> Result<String> {
        let packaging = &self.export.packaging[self.id];
        let licenses = &packaging.license_files;
        for line in packaging
            .files
            .iter()
            .chain(&packaging.devel_files)
            .chain(licenses)
        {
            ensure_one_line(line)?;
        }
        let section = |header: &str, list: &str, lines: Vec<String>| {
            let option = if self.lists_installed_files() {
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
        if has_devel(self.export, self.id) {
            text += &section("%files devel", "devel", packaging.devel_files.clone());
        }
        Ok(text)
    }
}
