//! The rules of a recipe that its types cannot state.

use super::{
    Recipe, is_name,
    schema::{OptionSpec, RecipeFile, Source, Substitute, System},
    template::Part,
};
use crate::document::Document;
use anyhow::Result;
use globset::{GlobBuilder, GlobMatcher};
use std::path::{Component, Path};

const NAME_HINT: &str = "hint: use letters, digits and - _ . +";

/// A broken rule: the key that shows it, and the message.
type Fault = (&'static str, String);

fn require(holds: bool, key: &'static str, message: &str) -> Result<(), Fault> {
    if holds {
        Ok(())
    } else {
        Err((key, message.to_owned()))
    }
}

pub fn is_commit(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A glob in which `*` stays within a folder.
pub fn glob(pattern: &str) -> Result<GlobMatcher, globset::Error> {
    let mut builder = GlobBuilder::new(pattern.trim_start_matches("./"));
    Ok(builder.literal_separator(true).build()?.compile_matcher())
}

/// Checks one file, before inheritance.
pub fn file(name: &str, file: &RecipeFile, document: &Document) -> Result<()> {
    let at = |path: &[&str], outcome: Result<(), Fault>| {
        outcome.map_err(|(key, message)| document.error_at(&[path, &[key]].concat(), message))
    };
    let own = &file.package.name;
    let mismatch = format!(
        "the file is called {name}.toml, but the package `{own}`\nhint: give them the same name"
    );
    at(
        &["package"],
        require(
            is_name(own),
            "name",
            &format!("bad package name\n{NAME_HINT}"),
        ),
    )?;
    at(&["package"], require(own == name, "name", &mismatch))?;
    for (version, release) in &file.versions {
        for (index, entry) in release.sources.iter().enumerate() {
            at(
                &["versions", version.as_str(), "sources", &index.to_string()],
                source(entry),
            )?;
        }
    }
    for (name, spec) in &file.options {
        at(&["options", name], option(name, spec))?;
    }
    for (index, entry) in file.substitute.iter().enumerate() {
        at(&["substitute", &index.to_string()], substitute(entry))?;
    }
    for (table, key, variables) in [
        ("build", "env", &file.build.env),
        ("export", "vars", &file.export.vars),
        ("export", "paths", &file.export.paths),
        ("packaging", "vars", &file.packaging.vars),
    ] {
        let message = "bad variable name\nhint: use letters, digits and _";
        for name in variables.keys() {
            let valid = !name.starts_with(|c: char| c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            at(
                &[table, key, name],
                require(valid && !name.is_empty(), "", message),
            )?;
        }
    }
    Ok(())
}

fn source(source: &Source) -> Result<(), Fault> {
    let Source {
        url,
        sha256,
        git,
        commit,
        branch,
        debian,
        ..
    } = source;
    let nowhere = "this source has no location\nhint: add `url` and `sha256`, `git`, or `debian`";
    require(
        url.is_some() || git.is_some() || debian.is_some(),
        "",
        nowhere,
    )?;
    let both = "a source is an archive or a repository\nhint: remove `url` or `git`";
    require(url.is_none() || git.is_none(), "git", both)?;
    let unpaired =
        "`url` and `sha256` go together\nhint: give both; `sha256sum FILE` prints the digest";
    require(url.is_some() == sha256.is_some(), "", unpaired)?;
    if let Some(url) = url {
        let known = |url: url::Url| ["https", "http", "file"].contains(&url.scheme());
        let message = "this is not a URL that rocbuild can fetch\nhint: start it with https://, http:// or file:///";
        require(url::Url::parse(url).is_ok_and(known), "url", message)?;
    }
    let revision =
        "`git` goes with `commit` or `branch`\nhint: give the repository and one of them";
    require(
        git.is_some() == (commit.is_some() || branch.is_some()),
        "",
        revision,
    )?;
    let short = "this is not a full commit id\nhint: `git rev-parse REF` prints it";
    require(commit.as_deref().is_none_or(is_commit), "commit", short)?;
    if let Some(debian) = debian {
        let one = "name one Debian package\nhint: give either `source` or `binary`";
        require(
            debian.source.is_some() != debian.binary.is_some(),
            "debian",
            one,
        )?;
        let mut names = debian
            .source
            .iter()
            .chain(&debian.binary)
            .chain([&debian.suite]);
        let bad = format!("bad Debian package or suite name\n{NAME_HINT}");
        require(names.all(|name| is_name(name)), "debian", &bad)?;
    }
    Ok(())
}

fn option(name: &str, spec: &OptionSpec) -> Result<(), Fault> {
    let bad = "bad option name\nhint: use letters, digits, - and _";
    require(is_name(name) && !name.contains(['.', '+']), "", bad)?;
    let taken = format!("conditions give `{name}` another meaning\nhint: rename the option");
    let reserved = ["version", "origin", "toolchain", "and", "or", "not"];
    require(!reserved.contains(&name), "", &taken)?;
    let Some(values) = &spec.values else {
        return Ok(());
    };
    let unlisted = "the default is not among the values\nhint: add it to `values`";
    require(values.contains(&spec.default), "default", unlisted)?;
    let mixed = format!(
        "the values have different types\nhint: make each {}",
        spec.default.kind()
    );
    require(
        values
            .iter()
            .all(|value| value.kind() == spec.default.kind()),
        "values",
        &mixed,
    )
}

fn substitute(entry: &Substitute) -> Result<(), Fault> {
    let one = "a substitution needs one pattern\nhint: give either `find` or `regex`";
    require(entry.find.is_some() != entry.regex.is_some(), "", one)?;
    let empty = "there is nothing to find\nhint: give the text to replace";
    require(entry.find.as_deref() != Some(""), "find", empty)?;
    require(
        !entry.files.is_empty(),
        "files",
        "no files are named\nhint: give a glob",
    )?;
    let Some(pattern) = &entry.regex else {
        return Ok(());
    };
    let hint = "hint: escape special characters with \\, or use `find` for literal text";
    let regex = regex::bytes::Regex::new(pattern).map_err(|error| {
        let text = error.to_string();
        let cause = text.rsplit("error: ").next().unwrap_or_default();
        ("regex", format!("bad regular expression: {cause}\n{hint}"))
    })?;
    let replacement = entry.replace.to_string().replace(r"\\", "");
    match (regex.captures_len()..10).find(|group| replacement.contains(&format!("\\{group}"))) {
        Some(group) => Err((
            "replace",
            format!("the regex has no group {group}\nhint: put the text to keep in parentheses"),
        )),
        None => Ok(()),
    }
}

/// Checks a recipe with all that it inherits.
pub fn whole(recipe: &Recipe) -> Result<()> {
    let build = &recipe.build;
    let is_script = build.system == Some(System::Script);
    let is_bundle = build.system == Some(System::Bundle);
    let has_targets = recipe
        .versions
        .values()
        .any(|release| release.gpu_targets.is_some());
    let has_steps = !build.before.is_empty() || !build.after.is_empty();
    let has_sources = recipe
        .versions
        .values()
        .any(|release| !release.sources.is_empty());
    for (holds, path, message) in [
        (
            recipe.package.summary.is_some(),
            &["package"][..],
            "missing key `summary`\nhint: add `summary = \"…\"`",
        ),
        (
            recipe.package.license.is_some(),
            &["package"],
            "missing key `license`\nhint: add an SPDX expression, such as `license = \"MIT\"`",
        ),
        (
            !recipe.versions.is_empty(),
            &["package"],
            "the recipe has no version\nhint: add `[versions.\"1.0\"]` with its `sources`",
        ),
        (
            build.system.is_some(),
            &["build"],
            "missing key `system`\nhint: add `[build]` with `system = \"cmake\"`, or autotools, meson, python, script or bundle",
        ),
        (
            !is_script || !build.script.is_empty(),
            &["build", "system"],
            "missing key `script`\nhint: add the commands that install into \"$DESTDIR$PREFIX\"",
        ),
        (
            is_script || build.script.is_empty(),
            &["build", "script"],
            "only the script system runs `script`\nhint: use `before` or `after`",
        ),
        (
            !(is_script || is_bundle) || build.flags.is_empty(),
            &["build", "flags"],
            "this build system takes no flags\nhint: remove them",
        ),
        (
            !is_bundle || !(has_steps || has_sources),
            &["build", "system"],
            "a bundle has no sources and no steps\nhint: remove them, or use `system = \"script\"`",
        ),
        (
            recipe.gpu.is_some() || !has_targets,
            &["versions"],
            "`gpu_targets` needs a `[gpu]` table\nhint: add one; it may be empty",
        ),
    ] {
        if !holds {
            return Err(recipe.document().error_at(path, message));
        }
    }
    paths(recipe)?;
    placeholders(recipe)
}

fn paths(recipe: &Recipe) -> Result<()> {
    let sources = || {
        recipe
            .versions
            .values()
            .flat_map(|release| &release.sources)
    };
    let check = &recipe.check;
    let globs = || {
        let substituted = recipe
            .substitute
            .iter()
            .flat_map(|entry| entry.files.iter());
        let device_code = check
            .device_code
            .iter()
            .flat_map(|entry| entry.files.iter());
        let external = recipe
            .external
            .iter()
            .flat_map(|e| e.files.iter().chain(&e.hide));
        substituted
            .chain(device_code)
            .chain(&check.foreign)
            .chain(external)
    };
    let paths = (sources().flat_map(|source| source.from.iter().chain(&source.into)))
        .chain(sources().flat_map(|source| source.debian.as_ref()?.from.as_ref()))
        .chain(&recipe.build.subdir)
        .chain(recipe.patch.iter().map(|patch| &patch.file))
        .chain(&recipe.export.prefixes)
        .chain(check.files.iter().flat_map(|entry| entry.files.iter()));
    for path in paths.chain(globs()) {
        let inward = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(path).components().all(inward) {
            let message =
                "this path leads outside its folder\nhint: make it relative, without `..`";
            return Err(recipe.error_on(path, message));
        }
    }
    for pattern in globs() {
        if let Err(error) = globset::Glob::new(pattern) {
            let message = format!("bad glob: {}\nhint: escape it with \\", error.kind());
            return Err(recipe.error_on(pattern, message));
        }
    }
    Ok(())
}

fn placeholders(recipe: &Recipe) -> Result<()> {
    let build = &recipe.build;
    let scripts = [
        &build.before,
        &build.script,
        &build.after,
        &recipe.check.commands,
    ];
    for script in scripts.into_iter().flat_map(|scripts| scripts.iter()) {
        // Their values come from users, and would be read as shell.
        let is_unsafe = |part: &&Part| matches!(part, Part::Option(_) | Part::GpuTargets { .. });
        if let Some(part) = script.run.parts().iter().find(is_unsafe) {
            let hint = "hint: use the variable \"$OPTION_NAME\" or \"$GPU_TARGETS\"";
            let message = format!("a script cannot hold {part}\n{hint}");
            return Err(recipe.error_on(&script.run.to_string(), message));
        }
    }
    let exported = || {
        recipe
            .export
            .vars
            .values()
            .chain(recipe.export.paths.values())
    };
    for template in exported().map(|variable| &variable.value) {
        let in_build = |part: &&Part| {
            matches!(
                part,
                Part::Toolchain | Part::Source | Part::Build | Part::GpuTargets { .. }
            )
        };
        if let Some(part) = template.parts().iter().find(in_build) {
            let message =
                format!("{part} exists only during a build\nhint: export a path under {{prefix}}");
            return Err(recipe.error_on(&template.to_string(), message));
        }
    }
    let variables = build
        .env
        .values()
        .chain(exported())
        .map(|variable| &variable.value);
    let flags = build.flags.iter().flat_map(|entry| entry.flags.iter());
    for template in flags.chain(&build.compiler).chain(variables) {
        if let Some((wrong, near)) = template.likely_typo() {
            let message = format!("unknown placeholder {{{wrong}}}\nhint: did you mean `{near}`?");
            return Err(recipe.error_on(&template.to_string(), message));
        }
    }
    Ok(())
}
