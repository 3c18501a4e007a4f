//! A spec's `%files`: the recipe's own lists, or else lists made from what the build installed.

use super::{spec_file::SpecFile, syntax::ensure_one_line};
use crate::{
    export::export_plan::ExportPlan,
    plan::NodeId,
    recipe::{self, schema::System},
};
use anyhow::Result;
use regex::Regex;
use std::sync::LazyLock;

/// `find`'s test for what belongs in a `-devel` package.
const IS_DEVEL: &str = r"\( -path '*/include/*' -o -path '*/cmake/*' -o -name '*.pc' -o -name '*.a' -o -type l -name 'lib*.so' \)";

/// Turns `find`'s output into a file list. Manual pages get a `*`, since rpm compresses them later.
const AS_LINES: &str =
    r#"-e 's|^d (.*)|%%dir "\1"|; t' -e 's|^. (.*)|"\1"|; s|(/share/man/.*)"$|\1*"|'"#;

/// The usual names of the files at the top of a source, in any case, for `%license` and `%doc`.
const LICENSE_NAMES: &str = "(licen[cs]e|copying|copyright|notice).*";
const DOC_NAMES: &str = "(readme|changelog|news)([.](md|rst|txt))?";

const LISTS: &str = "%{_builddir}/%{buildsubdir}";

pub fn has_devel(export: &ExportPlan, id: NodeId) -> bool {
    let packaging = &export.packaging[id];
    if packaging.has_file_lists() {
        return !packaging.devel_files.is_empty();
    }
    let files = &export.package(id).checks.files;
    files.iter().any(|file| file.starts_with("include/"))
}

/// The files of the source that go in a package under `%license` or `%doc`.
enum SourceFiles {
    Named(Vec<String>),
    /// The export has not seen the source, so the build looks for names that match this regex.
    Matching(&'static str),
}

impl SpecFile<'_> {
    fn lists_installed_files(&self) -> bool {
        let package = self.package();
        !self.export.packaging[self.id].has_file_lists() && package.steps.system != System::Bundle
    }

    /// Each directive, with its files.
    fn source_files(&self) -> [(&'static str, SourceFiles); 2] {
        static USUAL: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [LICENSE_NAMES, DOC_NAMES].map(|it| Regex::new(&format!("(?i)^{it}$")).expect("valid"))
        });
        let packaging = &self.export.packaging[self.id];
        let has_source = !self.archives.is_empty() && self.package().steps.system != System::Bundle;
        let choose = |given: &Vec<String>, is_sought: bool, names, usual: &Regex| {
            if !given.is_empty() || !is_sought || !has_source {
                return SourceFiles::Named(given.clone());
            }
            let Some(present) = self.export.top_files.get(&self.id) else {
                return SourceFiles::Matching(names);
            };
            let found = present.iter().filter(|name| usual.is_match(name));
            let word = |name: &String| match recipe::is_name(name) {
                true => name.clone(),
                false => name.replace(|c: char| !c.is_ascii_alphanumeric(), "*"),
            };
            SourceFiles::Named(found.map(word).collect())
        };
        let licenses = choose(&packaging.license_files, true, LICENSE_NAMES, &USUAL[0]);
        // A recipe's own lists may have the documents that the build installs.
        let seeks_docs = !packaging.has_file_lists();
        let docs = choose(&packaging.doc_files, seeks_docs, DOC_NAMES, &USUAL[1]);
        [("license", licenses), ("doc", docs)]
    }

    /// The end of `%install`, which lists what the recipe does not.
    pub fn file_listing(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let mut to_main = ">";
        if self.lists_installed_files() {
            let folders = self.export.data().system_folders.join("|\\\n");
            lines.push(format!(
                "# Each file that was installed, and each folder that is not the system's.\n\
                 system_folders=\"\\\n{folders}\"\n\
                 list() {{\n    \
                     (cd %{{buildroot}} && find . -mindepth 1 \"$@\" -printf '%%y /%%P\\n') |\n        \
                         sed -E -e \"\\#^d ($system_folders)\\$#d\" \\\n            {AS_LINES}\n\
                 }}"
            ));
            if has_devel(self.export, self.id) {
                lines.extend([
                    "%global _empty_manifest_terminate_build 0".into(),
                    format!("list ! {IS_DEVEL} > {LISTS}/main.files"),
                    format!("list {IS_DEVEL} > {LISTS}/devel.files"),
                ]);
            } else {
                lines.push(format!("list > {LISTS}/main.files"));
            }
            to_main = ">>";
        }
        for (directive, files) in self.source_files() {
            if let SourceFiles::Matching(names) = files {
                if to_main == ">" {
                    lines.push("%global _empty_manifest_terminate_build 0".into());
                }
                lines.push(format!(
                    "find {LISTS} -maxdepth 1 -xtype f -regextype posix-extended \\\n    \
                     -iregex '.*/{}' -printf '%%%%{directive} \"%%f\"\\n' {to_main} {LISTS}/main.files",
                    names.replace(".*", "[^/]*")
                ));
                to_main = ">>";
            }
        }
        lines
    }

    pub fn contents(&self) -> Result<String> {
        let packaging = &self.export.packaging[self.id];
        let mut main = Vec::new();
        let mut has_main_list = self.lists_installed_files();
        for (directive, files) in self.source_files() {
            match files {
                SourceFiles::Named(globs) => {
                    main.extend(globs.iter().map(|glob| format!("%{directive} {glob}")));
                }
                SourceFiles::Matching(_) => has_main_list = true,
            }
        }
        // The data can be installed without the main package, so it needs the licence too.
        let licenses = main.iter().filter(|line| line.starts_with("%license "));
        let data = Vec::from_iter(licenses.chain(&packaging.data_files).cloned());
        main.extend_from_slice(&packaging.files);
        let (devel, test) = (&packaging.devel_files, &packaging.test_files);
        for line in main
            .iter()
            .chain(devel)
            .chain(&data)
            .chain(test)
            .chain(&packaging.remove)
        {
            ensure_one_line(line)?;
        }
        let section = |header: &str, list: Option<&str>, lines: &[String]| {
            let option = list.map_or(String::new(), |list| format!(" -f {list}.files"));
            let lines: String = lines.iter().map(|line| format!("{line}\n")).collect();
            format!("{header}{option}\n{lines}\n")
        };
        let mut text = section("%files", has_main_list.then_some("main"), &main);
        if has_devel(self.export, self.id) {
            let list = self.lists_installed_files().then_some("devel");
            text += &section("%files devel", list, devel);
        }
        if !packaging.data_files.is_empty() {
            text += &section("%files data", None, &data);
        }
        if !test.is_empty() {
            text += &section("%files test", None, test);
        }
        Ok(text)
    }
}
