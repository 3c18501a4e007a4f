//! Compares a recipe's `%files` lists with what its build installed, as `rpmbuild` would.

use crate::{
    diagnostic::event,
    export::packaging::Packaging,
    plan::Package,
    recipe::{Recipe, packaging::Ecosystem},
    store::manifest::{Entries, Entry},
    text::listed,
};
use anyhow::Error;
use globset::{GlobBuilder, GlobMatcher};
use std::path::Path;

/// How many unlisted files an error names.
const SHOWN: usize = 5;

/// One path of a list, relative to the prefix.
struct Listed<'a> {
    line: &'a str,
    glob: GlobMatcher,
    /// `%dir` takes a folder without its content.
    is_recursive: bool,
    /// rpm does not insist on what `%ghost` and `%exclude` name.
    is_optional: bool,
}

impl Listed<'_> {
    fn covers(&self, path: &str) -> bool {
        let depth = if self.is_recursive { usize::MAX } else { 1 };
        let mut folders = Path::new(path).ancestors().take(depth);
        folders.any(|folder| self.glob.is_match(folder))
    }
}

/// `package` is resolved for rpm, and `installed` is its output.
pub fn compare(
    recipe: &Recipe,
    package: &Package,
    packaging: &Packaging,
    installed: &Entries,
) -> Vec<Error> {
    if !packaging.has_file_lists() {
        return Vec::new();
    }
    let mut paths = Vec::new();
    let lists = [
        &packaging.files,
        &packaging.devel_files,
        &packaging.data_files,
        &packaging.test_files,
    ];
    let lines = lists.into_iter().flatten().map(|line| (line, false));
    for (line, is_removed) in lines.chain(packaging.remove.iter().map(|line| (line, true))) {
        let Some(listed) = parse(recipe, package, packaging, line) else {
            event::note(format!(
                "the rpm file lists of {package} are not compared with its build: only rpm can read `{line}`"
            ));
            return Vec::new();
        };
        paths.extend(listed.into_iter().map(|path| Listed {
            is_optional: path.is_optional || is_removed,
            ..path
        }));
    }

    let mut faults = Vec::new();
    for path in paths.iter().filter(|path| !path.is_optional) {
        if !installed.keys().any(|name| path.glob.is_match(name)) {
            let error = diagnostic!("the build of {package} installed nothing that this matches")
                .hint("correct it, or limit it with `when`");
            faults.push(recipe.error_on(path.line, error));
        }
    }
    let unwanted = &Ecosystem::Rpm.data().unwanted;
    let mut unlisted = Vec::new();
    for (name, entry) in installed {
        let is_unwanted = unwanted
            .iter()
            .any(|folder| Path::new(name).starts_with(folder));
        if *entry != Entry::Folder && !is_unwanted && !paths.iter().any(|path| path.covers(name)) {
            unlisted.push(name.clone());
        }
    }
    if unlisted.len() > SHOWN {
        let more = unlisted.split_off(SHOWN).len();
        unlisted.push(format!("{more} more"));
    }
    if !unlisted.is_empty() {
        let error = diagnostic!("no rpm file list of {package} has {}", listed(unlisted))
            .hint("add them to `files` or `devel_files`; rpmbuild refuses unpackaged files");
        faults.push(
            recipe
                .document()
                .error_at(&["packaging", "rpm", "files"], error),
        );
    }
    faults
}

/// The installed paths on a line. `None` if it has a macro that is not known here.
fn parse<'a>(
    recipe: &Recipe,
    package: &Package,
    packaging: &Packaging,
    line: &'a str,
) -> Option<Vec<Listed<'a>>> {
    let directive = regex::Regex::new(
        r"%(attr|caps|config|defattr|dir|doc|exclude|ghost|lang|license|verify)\b(\([^)]*\))?",
    )
    .expect("valid");
    let has = |name| directive.captures_iter(line).any(|found| &found[1] == name);
    let mut text = directive.replace_all(line, "").into_owned();
    if let Some(prefix) = recipe
        .packaging
        .rpm
        .as_ref()
        .and_then(|it| it.prefix.as_ref())
    {
        text = text.replace(prefix, "/");
    }
    let literal = regex::Regex::new(r"(^|\s)/usr(/lib64)?(/|\s|$)").expect("valid");
    text = literal
        .replace_all(&text, |found: &regex::Captures| {
            let folder = if found.get(2).is_some() { "/lib" } else { "" };
            format!("{}{folder}{}", &found[1], &found[3])
        })
        .into_owned();
    for (name, folder) in &Ecosystem::Rpm.data().folders {
        text = text.replace(name, &format!("/{folder}"));
    }
    let name = packaging.name.as_ref().unwrap_or(&package.name);
    let text = text
        .replace("%{name}", name)
        .replace("%{version}", package.version.as_str());
    if text.contains(['%', '"']) {
        return None;
    }
    let mut paths = Vec::new();
    // A relative path is a file of the source, for `%doc` or `%license`.
    for word in text.split_whitespace().filter(|word| word.starts_with('/')) {
        let mut glob = GlobBuilder::new(word.trim_matches('/'));
        let glob = glob
            .literal_separator(true)
            .empty_alternates(true)
            .build()
            .ok()?;
        let is_whole_prefix = word.trim_matches('/').is_empty();
        paths.push(Listed {
            line,
            glob: glob.compile_matcher(),
            is_recursive: !has("dir"),
            is_optional: has("ghost") || has("exclude") || is_whole_prefix,
        });
    }
    Some(paths)
}
