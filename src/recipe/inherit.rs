//! Merges a child recipe into the one that it inherits from.

use super::schema::{OptionSpec, RecipeFile, Status};

/// For a child with its parent's name, which is still the same package.
pub fn extend(base: RecipeFile, mut child: RecipeFile) -> RecipeFile {
    child.package.inherits = base.package.inherits.clone();
    child.external = child.external.or(base.external.clone());
    let packaging = base.packaging.clone().extended_by(child.packaging.clone());
    RecipeFile {
        packaging,
        ..merge(base, child)
    }
}

pub fn merge(mut base: RecipeFile, child: RecipeFile) -> RecipeFile {
    let about = &mut base.package;
    about.name = child.package.name;
    about.inherits = child.package.inherits;
    about.follows_rocm |= child.package.follows_rocm;
    replace(&mut about.summary, child.package.summary);
    replace(&mut about.license, child.package.license);
    replace(&mut about.description, child.package.description);
    replace(&mut about.homepage, child.package.homepage);

    // That the parent was built says nothing about its child.
    for release in base.versions.values_mut() {
        release.status = release.status.map(|_| Status::Written);
    }
    base.versions.extend(child.versions);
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

    base.depends.build.extend(child.depends.build);
    base.depends.run.extend(child.depends.run);
    base.depends.dev.extend(child.depends.dev);
    replace(&mut base.gpu, child.gpu);
    replace(&mut base.api, child.api);
    base.conflict.extend(child.conflict);

    let build = &mut base.build;
    replace(&mut build.system, child.build.system);
    replace(&mut build.subdir, child.build.subdir);
    replace(&mut build.compiler, child.build.compiler);
    build.flags.extend(child.build.flags);
    build.env.extend(child.build.env);
    build.before.0.extend(child.build.before.0);
    build.after.0.extend(child.build.after.0);
    if !child.build.script.is_empty() {
        build.script = child.build.script;
    }

    base.resources.extend(child.resources);
    replace(&mut base.test, child.test);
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
