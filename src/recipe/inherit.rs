//! Lays a recipe over the one it inherits from.

use super::schema::{OptionSpec, RecipeFile};

pub fn merge(mut base: RecipeFile, heir: RecipeFile) -> RecipeFile {
    let about = &mut base.package;
    about.name = heir.package.name;
    about.inherits = heir.package.inherits;
    replace(&mut about.summary, heir.package.summary);
    replace(&mut about.license, heir.package.license);
    replace(&mut about.description, heir.package.description);
    replace(&mut about.homepage, heir.package.homepage);

    // That the parent was built says nothing about its heir.
    for release in base.versions.values_mut() {
        release.status = release.status.map(|_| super::schema::Status::Written);
    }
    base.versions.extend(heir.versions);
    for (name, option) in heir.options {
        let merged = match base.options.remove(&name) {
            Some(old) => OptionSpec {
                default: option.default,
                help: option.help.or(old.help),
                values: option.values.or(old.values),
                when: option.when.or(old.when),
            },
            None => option,
        };
        base.options.insert(name, merged);
    }

    base.depends.build.extend(heir.depends.build);
    base.depends.run.extend(heir.depends.run);
    base.depends.dev.extend(heir.depends.dev);
    replace(&mut base.gpu, heir.gpu);

    let build = &mut base.build;
    replace(&mut build.system, heir.build.system);
    replace(&mut build.subdir, heir.build.subdir);
    replace(&mut build.compiler, heir.build.compiler);
    build.flags.extend(heir.build.flags);
    build.env.extend(heir.build.env);
    build.before.0.extend(heir.build.before.0);
    build.after.0.extend(heir.build.after.0);
    if !heir.build.script.is_empty() {
        build.script = heir.build.script;
    }

    base.resources.extend(heir.resources);
    base.patch.extend(heir.patch);
    base.substitute.extend(heir.substitute);
    base.export.vars.extend(heir.export.vars);
    base.export.paths.extend(heir.export.paths);
    base.export.prefixes.extend(heir.export.prefixes);
    base.check.files.extend(heir.check.files);
    base.check.commands.0.extend(heir.check.commands.0);
    base.check.device_code.extend(heir.check.device_code);
    base.check.host_libraries.extend(heir.check.host_libraries);
    base.check.foreign.extend(heir.check.foreign);
    base.check.opens.extend(heir.check.opens);
    // An installed copy of the parent is not this package.
    base.external = heir.external;
    base.packaging = base.packaging.inherited_by(heir.packaging);
    base
}

fn replace<T>(old: &mut Option<T>, new: Option<T>) {
    if new.is_some() {
        *old = new;
    }
}
