//! Merges a child recipe into the one that it inherits from.

use super::{
    merged::Recipe,
    schema::{OptionSpec, RecipeFile, RecipeVersion, Status},
    validate,
};
use anyhow::Result;
use toml::{Table, Value};

/// Adds a file that `recipe` includes. Its lists come after the recipe's, as a child's do.
pub fn include(recipe: Recipe, mut part: Recipe) -> Result<Recipe> {
    let about = &mut part.file.package;
    if about.inherits.is_some() || !about.include.is_empty() {
        let error = diagnostic!("an included file cannot inherit, or include others")
            .hint("state that in the recipe's own file");
        return Err(part.document().error_at(&["package"], error));
    }
    let written = written(&part)?;
    let mut whole = join_same_package(recipe, part, &written)?;
    // `join` has put the included file before the recipe's own.
    whole.documents.rotate_left(1);
    Ok(whole)
}

/// The tables of a recipe that has inherited nothing yet.
fn written(recipe: &Recipe) -> Result<Table> {
    let mut tables = Table::new();
    for document in &recipe.documents {
        lay_over(&mut tables, document.parse()?);
    }
    Ok(tables)
}

/// For an overlay: a child with its parent's name, which is still the same package.
pub fn extend(mut original: Recipe, overlay: Recipe) -> Result<Recipe> {
    let written = written(&overlay)?;
    let mut tables = written.keys().map(String::as_str);
    if !tables.all(|table| {
        matches!(
            table,
            "package" | "versions" | "release_source" | "source_version" | "packaging"
        )
    }) {
        original.is_changed_by_overlay = true;
        mark_untested(&mut original.file);
    }
    join_same_package(original, overlay, &written)
}

fn join_same_package(original: Recipe, mut overlay: Recipe, written: &Table) -> Result<Recipe> {
    let file = &mut overlay.file;
    file.package.inherits = original.package.inherits.clone();
    file.external = file.external.take().or(original.external.clone());
    let packaging = original
        .packaging
        .clone()
        .extended_by(file.packaging.clone());
    let mut recipe = join(original, overlay, written)?;
    recipe.file.packaging = packaging;
    Ok(recipe)
}

/// For a child with a name of its own.
pub fn child_of(mut parent: Recipe, child: Recipe) -> Result<Recipe> {
    mark_untested(&mut parent.file);
    // The parent's own recipe speaks for it.
    parent.file.doctor.clear();
    parent.ancestors.insert(0, parent.name().to_owned());
    let written = written(&child)?;
    join(parent, child, &written)
}

/// A base is no package, so nothing records it as a parent. Its packaging gives defaults, key by key.
pub fn on_base(base: Recipe, child: Recipe) -> Result<Recipe> {
    let written = written(&child)?;
    let mut packaging = packaging_table(&self::written(&base)?);
    lay_over(&mut packaging, packaging_table(&written));
    let mut recipe = join(base, child, &written)?;
    recipe.file.package.inherits = None;
    recipe.file.packaging = packaging.try_into()?;
    Ok(recipe)
}

fn packaging_table(written: &Table) -> Table {
    let table = written.get("packaging").and_then(Value::as_table);
    table.cloned().unwrap_or_default()
}

fn lay_over(lower: &mut Table, upper: Table) {
    for (key, value) in upper {
        match (lower.get_mut(&key), value) {
            (Some(Value::Table(lower)), Value::Table(upper)) => lay_over(lower, upper),
            (_, value) => drop(lower.insert(key, value)),
        }
    }
}

/// That a recipe was built says nothing about a changed one.
fn mark_untested(file: &mut RecipeFile) {
    for release in file.versions.values_mut() {
        release.status = release.status.map(|_| Status::Untested);
    }
}

/// `written` is the child's own file.
fn join(parent: Recipe, mut child: Recipe, written: &Table) -> Result<Recipe> {
    validate::dropped_dependencies(&child, Some(&parent))?;
    for (version, release) in &mut child.file.versions {
        let entry = written
            .get("versions")
            .and_then(|versions| versions.get(version.as_str()));
        if let Some(inherited) = parent.versions.get(version)
            && release.sources.is_empty()
            && entry.is_some_and(|entry| entry.get("sources").is_none())
        {
            annotate(release, inherited.clone());
        }
    }
    child.documents.extend(parent.documents);
    Ok(Recipe {
        file: merge(parent.file, child.file),
        documents: child.documents,
        ancestors: parent.ancestors,
        is_changed_by_overlay: parent.is_changed_by_overlay,
    })
}

/// A version with no `sources` of its own only adds to the inherited one.
fn annotate(own: &mut RecipeVersion, mut inherited: RecipeVersion) {
    replace(&mut inherited.status, own.status);
    replace(&mut inherited.built_from, own.built_from);
    replace(&mut inherited.gpu_targets, own.gpu_targets.take());
    inherited.fallback |= own.fallback;
    inherited.by_name_for.append(&mut own.by_name_for);
    inherited.defaults.append(&mut own.defaults);
    *own = inherited;
}

fn merge(mut base: RecipeFile, child: RecipeFile) -> RecipeFile {
    let about = &mut base.package;
    about.name = child.package.name;
    about.inherits = child.package.inherits;
    about.follows_rocm |= child.package.follows_rocm;
    replace(&mut about.summary, child.package.summary);
    replace(&mut about.license, child.package.license);
    replace(&mut about.description, child.package.description);
    replace(&mut about.homepage, child.package.homepage);

    for release in base.versions.values_mut() {
        // The child's default holds for every version that it inherits.
        release
            .defaults
            .retain(|name, _| !child.options.contains_key(name));
    }
    base.versions.extend(child.versions);
    base.release_source.extend(child.release_source);
    replace(&mut base.source_version, child.source_version);
    for (name, option) in child.options {
        let merged = match base.options.remove(&name) {
            Some(old) => OptionSpec {
                default: option.default,
                help: option.help.or(old.help),
                values: option.values.or(old.values),
                when: option.when.or(old.when),
                since: option.since.or(old.since),
            },
            None => option,
        };
        base.options.insert(name, merged);
    }

    let depends = &mut base.depends;
    for entries in [&mut depends.build, &mut depends.run, &mut depends.dev] {
        entries.retain(|entry| !child.depends.without.contains(&entry.name));
    }
    base.depends.build.extend(child.depends.build);
    base.depends.run.extend(child.depends.run);
    base.depends.dev.extend(child.depends.dev);
    replace(&mut base.gpu, child.gpu);
    replace(&mut base.api, child.api);
    base.runs_on.extend(child.runs_on);
    base.conflict.extend(child.conflict);
    base.faulty.extend(child.faulty);

    let build = &mut base.build;
    replace(&mut build.system, child.build.system);
    build.subdir.0.extend(child.build.subdir.0);
    replace(&mut build.compiler, child.build.compiler);
    build.flags.extend(child.build.flags);
    build.pure_tools.extend(child.build.pure_tools);
    build.env.extend(child.build.env);
    build.before.0.extend(child.build.before.0);
    build.test.0.extend(child.build.test.0);
    build.after.0.extend(child.build.after.0);
    if !child.build.script.is_empty() {
        build.script = child.build.script;
    }

    base.resources.extend(child.resources);
    replace(&mut base.test, child.test);
    base.doctor.extend(child.doctor);
    base.probe.extend(child.probe);
    base.export.files.extend(child.export.files);
    base.patch.extend(child.patch);
    base.substitute.extend(child.substitute);
    base.export.vars.extend(child.export.vars);
    base.export.paths.extend(child.export.paths);
    base.export.prefixes.extend(child.export.prefixes);
    base.check.files.extend(child.check.files);
    base.check.commands.0.extend(child.check.commands.0);
    base.check.device_code.extend(child.check.device_code);
    base.check.host_libraries.extend(child.check.host_libraries);
    base.check.foreign.extend(child.check.foreign);
    base.check.opens.extend(child.check.opens);
    // An installed copy of the parent is not this package.
    base.external = child.external;
    base.packaging = base.packaging.inherited_by(child.packaging);
    base
}

fn replace<T>(old: &mut Option<T>, new: Option<T>) {
    if new.is_some() {
        *old = new;
    }
}
