//! The copy of a recipe that a lock carries. It has a recipe's keys, but no conditions. The version,
//! sources, options and dependencies are left out, since the lock lists those anyway.

use crate::{
    document::shorthand::{Entry, List},
    recipe::{
        Template,
        schema::{self, Files, Flags, Folder, RecipeFile, Script, System, Variable},
    },
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LockedRecipe {
    pub package: About,
    pub build: Build,
    pub export: Export,
    pub check: Check,
    pub patch: Vec<Patch>,
    pub substitute: Vec<Substitute>,
    pub resources: Vec<Resources>,
    /// Present for a package with device code.
    pub gpu: Option<Gpu>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct About {
    pub name: String,
    pub summary: Option<String>,
    pub license: Option<String>,
    pub homepage: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Build {
    pub system: Option<System>,
    pub subdir: Option<String>,
    pub flags: Vec<Template>,
    pub compiler: Option<Template>,
    pub env: BTreeMap<String, Template>,
    pub before: Vec<Template>,
    pub script: Vec<Template>,
    pub test: Vec<Template>,
    pub after: Vec<Template>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Export {
    pub vars: BTreeMap<String, Template>,
    pub paths: BTreeMap<String, Template>,
    pub prefixes: Vec<String>,
    pub files: BTreeMap<String, String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Check {
    pub files: Vec<String>,
    pub commands: Vec<Template>,
    pub device_code: Vec<String>,
    pub host_libraries: Vec<String>,
    pub foreign: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    pub file: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Substitute {
    pub files: Vec<String>,
    pub find: Option<String>,
    pub regex: Option<String>,
    pub replace: Template,
}

/// The sizes that keep a build from running out of memory or disk.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resources {
    pub job_mib: Option<u32>,
    pub link_mib: Option<u32>,
    pub disk_mib: Option<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gpu {}

impl From<LockedRecipe> for RecipeFile {
    fn from(locked: LockedRecipe) -> Self {
        let (about, build) = (locked.package, locked.build);
        let (export, check) = (locked.export, locked.check);
        let patch = |patch: Patch| schema::Patch {
            file: patch.file,
            ..Default::default()
        };
        let substitute = |entry: Substitute| schema::Substitute {
            files: List(entry.files),
            find: entry.find,
            regex: entry.regex,
            replace: entry.replace,
            why: None,
            when: None,
            place: None,
        };
        let resources = |sizes: Resources| schema::Resources {
            job_mib: sizes.job_mib,
            link_mib: sizes.link_mib,
            disk_mib: sizes.disk_mib,
            ..Default::default()
        };
        let flag = |flag| Flags::always(List(vec![flag]));
        Self {
            package: schema::About {
                name: about.name,
                summary: about.summary,
                license: about.license,
                homepage: about.homepage,
                ..Default::default()
            },
            build: schema::Build {
                system: build.system,
                subdir: List(Vec::from_iter(build.subdir.map(Folder::always))),
                flags: build.flags.into_iter().map(flag).collect(),
                compiler: build.compiler,
                pure_tools: Vec::new(),
                env: variables(build.env),
                before: scripts(build.before),
                script: scripts(build.script),
                test: scripts(build.test),
                after: scripts(build.after),
            },
            export: schema::Export {
                vars: variables(export.vars),
                paths: variables(export.paths),
                prefixes: export.prefixes,
                files: export.files,
            },
            check: schema::Check {
                files: vec![Files::always(List(check.files))],
                commands: scripts(check.commands),
                device_code: vec![Files::always(List(check.device_code))],
                host_libraries: check.host_libraries,
                foreign: check.foreign,
                opens: Vec::new(),
            },
            patch: locked.patch.into_iter().map(patch).collect(),
            substitute: locked.substitute.into_iter().map(substitute).collect(),
            resources: locked.resources.into_iter().map(resources).collect(),
            gpu: locked.gpu.map(|_| schema::Gpu::default()),
            ..Self::default()
        }
    }
}

fn scripts(scripts: Vec<Template>) -> List<Entry<Script>> {
    List(scripts.into_iter().map(Script::always).collect())
}

fn variables(values: BTreeMap<String, Template>) -> BTreeMap<String, Entry<Variable>> {
    let entry = |(name, value)| (name, Variable::always(value));
    values.into_iter().map(entry).collect()
}
