//! The rules of a recipe that its types cannot state.

use super::{
    merged::Recipe,
    name::is_name,
    schema::{OptionSpec, RUN_TESTS, RecipeFile, Source, Substitute, System},
    source_version::SourceVersion,
    template::Part,
    value::Value,
};
use crate::{
    diagnostic::{Diagnostic, Hint, suggest},
    document::Document,
};
use anyhow::Result;
use globset::{GlobBuilder, GlobMatcher};
use std::path::{Component, Path};

const NAME_HINT: &str = "use letters, digits and - _ . +";
const RESERVED_OPTIONS: [&str; 6] = ["version", "origin", "toolchain", "and", "or", "not"];

pub fn is_commit(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A glob in which `*` stays within a folder.
pub fn glob(pattern: &str) -> Result<GlobMatcher, globset::Error> {
    let mut builder = GlobBuilder::new(pattern.trim_start_matches("./"));
    Ok(builder.literal_separator(true).build()?.compile_matcher())
}

/// The part of a file that is being checked, for errors to point at.
struct Section<'a> {
    document: &'a Document,
    path: &'a [&'a str],
}

impl<'a> Section<'a> {
    fn new(document: &'a Document, path: &'a [&'a str]) -> Self {
        Self { document, path }
    }

    fn fail(&self, message: &str, hint: impl Into<Hint>) -> Result<()> {
        Err(self
            .document
            .error_at(self.path, Diagnostic::new(message).hint(hint)))
    }

    fn fail_at(&self, key: &str, message: &str, hint: impl Into<Hint>) -> Result<()> {
        let path = [self.path, &[key]].concat();
        Section::new(self.document, &path).fail(message, hint)
    }
}

/// Checks one file, before inheritance.
pub fn file(name: &str, file: &RecipeFile, document: &Document) -> Result<()> {
    let package = Section::new(document, &["package"]);
    let declared = &file.package.name;
    if !is_name(declared) {
        return package.fail_at("name", "bad package name", NAME_HINT);
    }
    if declared != name {
        let message = format!("the file is called {name}.toml, but the package `{declared}`");
        return package.fail_at("name", &message, "give them the same name");
    }
    for (version, release) in &file.versions {
        for (index, entry) in release.sources.iter().enumerate() {
            let path = ["versions", version.as_str(), "sources", &index.to_string()];
            source(entry, &Section::new(document, &path))?;
        }
    }
    if let Some(entry) = &file.source_version {
        source_version(entry, &Section::new(document, &["source_version"]))?;
    }
    for (name, spec) in &file.options {
        option(name, spec, &Section::new(document, &["options", name]))?;
    }
    for (index, entry) in file.substitute.iter().enumerate() {
        let path = ["substitute", &index.to_string()];
        substitute(entry, &Section::new(document, &path))?;
    }
    for (path, variables) in [
        (["build", "env"], &file.build.env),
        (["export", "vars"], &file.export.vars),
        (["export", "paths"], &file.export.paths),
        (["packaging", "vars"], &file.packaging.vars),
    ] {
        if let Some(name) = variables.keys().find(|name| !is_variable_name(name)) {
            let section = Section::new(document, &path);
            return section.fail_at(name, "bad variable name", "use letters, digits and _");
        }
    }
    Ok(())
}

/// Checks an entry of a release's file.
pub fn archive(name: &str, entry: &Source, document: &Document) -> Result<()> {
    let path = ["archives", name];
    let section = Section::new(document, &path);
    if !is_name(name) {
        return section.fail("bad archive name", NAME_HINT);
    }
    if entry.from.is_some() || entry.into.is_some() || entry.when.is_some() {
        return section.fail(
            "an archive has no `from`, `into` or `when`",
            "state those in the recipe's `[[release_source]]`",
        );
    }
    source(entry, &section)
}

/// Each name in `without` must be inherited.
pub fn dropped_dependencies(child: &Recipe, parent: Option<&Recipe>) -> Result<()> {
    let inherited: Vec<_> = parent.iter().flat_map(|it| it.dependency_names()).collect();
    for (index, name) in child.depends.without.iter().enumerate() {
        if !inherited.contains(&name.as_str()) {
            let hint = suggest::did_you_mean(name, &inherited, "remove it from `without`");
            return Section::new(child.document(), &["depends", "without"]).fail_at(
                &index.to_string(),
                &format!("no dependency `{name}` is inherited"),
                hint,
            );
        }
    }
    Ok(())
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn source(source: &Source, section: &Section) -> Result<()> {
    if source.url.is_none() && source.git.is_none() && source.debian.is_none() {
        return section.fail(
            "this source has no location",
            "add `url` and `sha256`, `git`, or `debian`",
        );
    }
    if source.url.is_some() && source.git.is_some() {
        return section.fail_at(
            "git",
            "a source is an archive or a repository",
            "remove `url` or `git`",
        );
    }
    if source.url.is_some() != source.sha256.is_some() {
        return section.fail(
            "`url` and `sha256` go together",
            "give both; `sha256sum FILE` prints the digest",
        );
    }
    if let Some(url) = &source.url
        && !is_fetchable(url)
    {
        return section.fail_at(
            "url",
            "this is not a URL that rocbuild can fetch",
            "start it with https://, http:// or file:///",
        );
    }
    let has_revision = source.commit.is_some() || source.branch.is_some();
    if source.git.is_some() != has_revision {
        return section.fail(
            "`git` goes with `commit` or `branch`",
            "give the repository and one of them",
        );
    }
    if let Some(commit) = &source.commit
        && !is_commit(commit)
    {
        return section.fail_at(
            "commit",
            "this is not a full commit id",
            "`git rev-parse REF` prints it",
        );
    }
    if let Some(debian) = &source.debian {
        let ((Some(package), None) | (None, Some(package))) = (&debian.source, &debian.binary)
        else {
            return section.fail_at(
                "debian",
                "name one Debian package",
                "give either `source` or `binary`",
            );
        };
        if source.debian_digest().is_none() {
            return section.fail_at(
                "debian",
                "missing key `sha256`",
                "`sha256sum FILE` prints the digest",
            );
        }
        if !is_name(package) || !is_name(&debian.suite) {
            return section.fail_at("debian", "bad Debian package or suite name", NAME_HINT);
        }
    }
    Ok(())
}

fn source_version(entry: &SourceVersion, section: &Section) -> Result<()> {
    let is_name = |part| matches!(part, Component::Normal(_));
    if entry.file.is_empty() || !Path::new(&entry.file).components().all(is_name) {
        let hint = "give a path below the package's own folder";
        return section.fail_at("file", "this is no file of the source", hint);
    }
    match regex::Regex::new(&entry.regex) {
        Ok(regex) if regex.captures_len() > 1 => Ok(()),
        Ok(_) => {
            let hint = "put the version, or each of its numbers, in parentheses";
            section.fail_at("regex", "the regex has no group", hint)
        }
        Err(error) => {
            let hint = "escape special characters with \\";
            section.fail_at("regex", &bad_regex(&error), hint)
        }
    }
}

fn bad_regex(error: &regex::Error) -> String {
    // The crate's message starts with its own excerpt of the pattern.
    let text = error.to_string();
    let cause = text.rsplit("error: ").next().unwrap_or_default();
    format!("bad regular expression: {cause}")
}

fn is_fetchable(url: &str) -> bool {
    url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "https" | "http" | "file"))
}

fn option(name: &str, spec: &OptionSpec, section: &Section) -> Result<()> {
    if !is_name(name) || name.contains(['.', '+']) {
        return section.fail("bad option name", "use letters, digits, - and _");
    }
    if RESERVED_OPTIONS.contains(&name) {
        let message = format!("conditions give `{name}` another meaning");
        return section.fail(&message, "rename the option");
    }
    let Some(values) = &spec.values else {
        return Ok(());
    };
    if !values.contains(&spec.default) {
        return section.fail_at(
            "default",
            "the default is not among the values",
            "add it to `values`",
        );
    }
    let kind = spec.default.kind();
    if values.iter().any(|value| value.kind() != kind) {
        let hint = format!("make each {kind}");
        return section.fail_at("values", "the values have different types", hint);
    }
    Ok(())
}

fn substitute(entry: &Substitute, section: &Section) -> Result<()> {
    if entry.find.is_some() == entry.regex.is_some() {
        return section.fail(
            "a substitution needs one pattern",
            "give either `find` or `regex`",
        );
    }
    if entry.find.as_deref() == Some("") {
        return section.fail_at(
            "find",
            "there is nothing to find",
            "give the text to replace",
        );
    }
    if entry.files.is_empty() {
        return section.fail_at("files", "no files are named", "give a glob");
    }
    let Some(pattern) = &entry.regex else {
        return Ok(());
    };
    let regex = match regex::bytes::Regex::new(pattern) {
        Ok(regex) => regex,
        Err(error) => {
            let hint = "escape special characters with \\, or use `find` for literal text";
            return section.fail_at("regex", &bad_regex(&error), hint);
        }
    };
    // An escaped backslash before a digit is not a reference to a group.
    let replacement = entry.replace.to_string().replace(r"\\", "");
    for group in regex.captures_len()..10 {
        if replacement.contains(&format!("\\{group}")) {
            let message = format!("the regex has no group {group}");
            return section.fail_at("replace", &message, "put the text to keep in parentheses");
        }
    }
    Ok(())
}

/// Checks a recipe with all that it inherits.
pub fn whole(recipe: &Recipe) -> Result<()> {
    let top = Section::new(recipe.document(), &[]);
    if recipe.package.summary.is_none() {
        return top.fail_at("package", "missing key `summary`", "add `summary = \"…\"`");
    }
    if recipe.package.license.is_none() {
        return top.fail_at(
            "package",
            "missing key `license`",
            "add an SPDX expression, such as `license = \"MIT\"`",
        );
    }
    if recipe.versions.is_empty() {
        return top.fail_at(
            "package",
            "the recipe has no version",
            "add `[versions.\"1.0\"]` with its `sources`",
        );
    }
    build(recipe)?;
    let mut releases = recipe.versions.values();
    if recipe.gpu.is_none() && releases.any(|release| release.gpu_targets.is_some()) {
        return top.fail_at(
            "versions",
            "`gpu_targets` needs a `[gpu]` table",
            "add one; it may be empty",
        );
    }
    if recipe.gpu.is_some() && !recipe.runs_on.is_empty() {
        let hint = "list the GPUs of a package with device code in `[gpu]`";
        return top.fail_at(
            "runs_on",
            "a recipe has `[gpu]` or `[[runs_on]]`, and not both",
            hint,
        );
    }
    for entry in &recipe.faulty {
        let name = &entry.before_patch;
        if recipe.patch.iter().all(|patch| patch.file != *name) {
            let patches = recipe.patch.iter().map(|patch| &patch.file);
            let hint = suggest::did_you_mean(name, patches, "name the `file` of a `[[patch]]`");
            return Err(recipe.error_on(
                name,
                diagnostic!("this recipe has no patch `{name}`").hint(hint),
            ));
        }
    }
    version_defaults(recipe)?;
    paths(recipe)?;
    placeholders(recipe)
}

fn version_defaults(recipe: &Recipe) -> Result<()> {
    for (version, release) in &recipe.versions {
        let path = ["versions", version.as_str(), "defaults"];
        let section = Section::new(recipe.document(), &path);
        for (name, value) in &release.defaults {
            let Some(spec) = recipe.options.get(name) else {
                let hint = suggest::did_you_mean(
                    name,
                    recipe.options.keys(),
                    "declare it under [options]",
                );
                return section.fail_at(name, &format!("this recipe has no option `{name}`"), hint);
            };
            let is_listed = spec
                .values
                .as_ref()
                .is_none_or(|values| values.contains(value));
            if value.kind() != spec.default.kind() || !is_listed {
                let message = format!("option `{name}` can never be `{value}`");
                return section.fail_at(name, &message, "give one of its values");
            }
        }
    }
    Ok(())
}

fn build(recipe: &Recipe) -> Result<()> {
    let section = Section::new(recipe.document(), &["build"]);
    let build = &recipe.build;
    let Some(system) = build.system else {
        let hint = "add `[build]` with `system = \"cmake\"`, or autotools, meson, python, script or bundle";
        return section.fail("missing key `system`", hint);
    };
    if system == System::Script && build.script.is_empty() {
        return section.fail_at(
            "system",
            "missing key `script`",
            "add the commands that install into \"$DESTDIR$PREFIX\"",
        );
    }
    if system != System::Script && !build.script.is_empty() {
        return section.fail_at(
            "script",
            "only the script system runs `script`",
            "use `before` or `after`",
        );
    }
    if matches!(system, System::Script | System::Bundle) && !build.flags.is_empty() {
        return section.fail_at("flags", "this build system takes no flags", "remove them");
    }
    if !build.test.is_empty() && !matches!(recipe.options[RUN_TESTS].default, Value::Boolean(_)) {
        let message = format!("`test` needs the option `{RUN_TESTS}` to be true or false");
        return section.fail_at("test", &message, "rename the option");
    }
    let is_no_name = |tool: &&String| tool.is_empty() || tool.contains(['/', ' ', '\0']);
    if let Some(tool) = build.pure_tools.iter().find(is_no_name) {
        let message = format!("`{tool}` is no program's file name");
        return section.fail_at(
            "pure_tools",
            &message,
            "give the name alone, such as \"hipify-perl\"",
        );
    }
    let has_steps = !build.before.is_empty() || !build.test.is_empty() || !build.after.is_empty();
    let has_sources = recipe.all_sources().next().is_some();
    if system == System::Bundle && (has_steps || has_sources) {
        return section.fail_at(
            "system",
            "a bundle has no sources and no steps",
            "remove them, or use `system = \"script\"`",
        );
    }
    Ok(())
}

fn paths(recipe: &Recipe) -> Result<()> {
    let globs = all_globs(recipe);
    for path in all_paths(recipe).iter().chain(&globs) {
        let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(path).components().all(stays_inside) {
            let problem = diagnostic!("this path leads outside its folder")
                .hint("make it relative, without `..`");
            return Err(recipe.error_on(path, problem));
        }
    }
    for pattern in globs {
        if let Err(error) = globset::Glob::new(pattern) {
            let problem = diagnostic!("bad glob: {}", error.kind()).hint("escape it with \\");
            return Err(recipe.error_on(pattern, problem));
        }
    }
    Ok(())
}

fn all_paths(recipe: &Recipe) -> Vec<&String> {
    let mut paths = Vec::new();
    for source in recipe.all_sources() {
        paths.extend(&source.from);
        paths.extend(&source.into);
        if let Some(debian) = &source.debian {
            paths.extend(&debian.from);
        }
    }
    paths.extend(recipe.build.subdir.iter().map(|folder| &folder.path));
    paths.extend(recipe.patch.iter().map(|patch| &patch.file));
    paths.extend(recipe.doctor.iter().map(|entry| &entry.script));
    paths.extend(&recipe.export.prefixes);
    for entry in &recipe.check.files {
        paths.extend(entry.files.iter());
    }
    paths
}

fn all_globs(recipe: &Recipe) -> Vec<&String> {
    let mut globs = Vec::new();
    for entry in &recipe.substitute {
        globs.extend(entry.files.iter());
    }
    for entry in &recipe.check.device_code {
        globs.extend(entry.files.iter());
    }
    globs.extend(&recipe.check.foreign);
    if let Some(external) = &recipe.external {
        globs.extend(&external.files);
        globs.extend(&external.hide);
    }
    globs
}

fn placeholders(recipe: &Recipe) -> Result<()> {
    for script in recipe.scripts() {
        for part in script.run.parts() {
            // These values come from users, and the shell would read them as code.
            if matches!(part, Part::Option(_) | Part::GpuTargets { .. }) {
                let problem = diagnostic!("a script cannot hold {part}")
                    .hint("use the variable \"$OPTION_NAME\" or \"$GPU_TARGETS\"");
                return Err(recipe.error_on(&script.run.to_string(), problem));
            }
        }
    }
    for template in recipe.exported_values() {
        for part in template.parts() {
            if matches!(
                part,
                Part::Toolchain | Part::Source | Part::Build | Part::GpuTargets { .. }
            ) {
                let problem = diagnostic!("{part} exists only during a build")
                    .hint("export a path under {prefix}");
                return Err(recipe.error_on(&template.to_string(), problem));
            }
        }
    }
    // Scripts and substitutions are left out, since their languages have braces of their own.
    let build = &recipe.build;
    let flags = build.flags.iter().flat_map(|entry| entry.flags.iter());
    let templates = flags
        .chain(&build.compiler)
        .chain(build.env.values().map(|variable| &variable.value))
        .chain(recipe.exported_values());
    for template in templates {
        if let Some((wrong, nearest)) = template.likely_typo() {
            let problem = diagnostic!("unknown placeholder {{{wrong}}}")
                .hint(format!("did you mean `{nearest}`?"));
            return Err(recipe.error_on(&template.to_string(), problem));
        }
    }
    Ok(())
}
