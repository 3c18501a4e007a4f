//! Which toolchain each easyconfig has, and so its name and those of its dependencies.

use super::{
    python::{Parameters, Value},
    releases::Releases,
};
use crate::{
    diagnostic::{Diagnose, suggest},
    digest::Digest,
    export::export_plan::{ExportPlan, STACK_SUFFIX},
    plan::{DependencyKind, NodeId, NodeMap},
    recipe::{Version, packaging::Ecosystem, schema::System},
    text::listed,
};
use anyhow::{Result, bail};
use std::collections::{BTreeMap, BTreeSet};

/// How much of the digest of a package's changes goes into its suffix.
const CHANGE_DIGITS: usize = 7;

type Versions = BTreeMap<String, String>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum EbToolchain {
    System,
    Core,
    /// The toolchain whose compiler is this package.
    Of(NodeId),
}

/// An easyconfig, as another easyconfig names it in its dependencies.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Module {
    pub name: String,
    pub version: String,
    pub suffix: String,
    /// EasyBuild searches a dependent's toolchain and its subtoolchains, but not the system
    /// toolchain, so a dependency in the system toolchain must say so.
    pub is_system: bool,
}

impl Module {
    pub fn tuple(&self, dependent: EbToolchain) -> Value {
        let mut items = vec![self.name.as_str().into(), self.version.as_str().into()];
        if self.is_system && dependent != EbToolchain::System {
            items.extend([self.suffix.as_str().into(), Value::Name("SYSTEM")]);
        } else if !self.suffix.is_empty() {
            items.push(self.suffix.as_str().into());
        }
        Value::Tuple(items)
    }
}

pub struct EbToolchains<'a> {
    pub export: &'a ExportPlan,
    pub gcccore: String,
    core: &'static Versions,
    system: &'static Versions,
    /// The toolchain that each package would have in an easyconfig named after it.
    chosen: NodeMap<EbToolchain>,
    /// The names of the modules whose versions are guesses.
    pub guessed: BTreeSet<&'a str>,
}

impl<'a> EbToolchains<'a> {
    pub fn new(export: &'a ExportPlan, wanted: Option<&Version>) -> Result<Self> {
        let (system, gcccore) = (&export.data().system, &export.data().gcccore);
        let chosen = gcccore
            .iter()
            .rfind(|(version, _)| wanted.is_none_or(|w| w == *version));
        let (version, core) = chosen.or_diagnose(|| {
            diagnostic!("the profile's easybuild_gcccore is unknown")
                .hint(format!("use one of {}", listed(gcccore.keys())))
        })?;
        let is_guess = |id: &NodeId| export.packaging[*id].is_version_guessed;
        let guessed = export.plan.ids().filter(is_guess);
        let mut toolchains = Self {
            export,
            gcccore: version.to_string(),
            core,
            system,
            chosen: NodeMap::default(),
            guessed: guessed.map(|id| export.name(id)).collect(),
        };
        toolchains.choose();
        Ok(toolchains)
    }

    /// The toolchain of the easyconfig that builds a package.
    pub fn of(&self, id: NodeId) -> EbToolchain {
        self.chosen[self.export.owner(id)]
    }

    fn choose(&mut self) {
        let (export, plan) = (self.export, &self.export.plan);
        let compilers = plan
            .ids()
            .filter(|id| export.easybuild_table(*id).toolchain.is_some());
        let compilers = Vec::from_iter(compilers.map(|id| (id, self.builds_that_have(id))));
        for id in plan.ids() {
            let members = export.members(id);
            let compiler = compilers.iter().find(|(compiler, is_present)| {
                *compiler != id && members.iter().any(|member| is_present[*member])
            });
            // A Bundle is never in the system toolchain, so neither are its parts.
            let is_system =
                |other| export.owner(other) == other && self.chosen[other] == EbToolchain::System;
            let toolchain = match compiler {
                Some((compiler, _)) => EbToolchain::Of(*compiler),
                None if self.builds_on_system(id)
                    && plan.direct(id, DependencyKind::Build).all(is_system) =>
                {
                    EbToolchain::System
                }
                None => EbToolchain::Core,
            };
            self.chosen.push(toolchain);
        }
    }

    /// Whether each package's build has the compiler, or one of the compiler's parts.
    fn builds_that_have(&self, compiler: NodeId) -> NodeMap<bool> {
        let plan = &self.export.plan;
        let parts = self.export.easybuild_table(compiler).parts;
        let mut installs_it = NodeMap::<bool>::default();
        for id in plan.ids() {
            let installs = id == compiler
                || parts.contains(&plan.package(id).name)
                || plan
                    .direct(id, DependencyKind::Dev)
                    .any(|it| installs_it[it]);
            installs_it.push(installs);
        }
        plan.map_nodes(|id| {
            plan.direct(id, DependencyKind::Build)
                .any(|it| installs_it[it])
        })
    }

    /// A recipe that says nothing of EasyBuild is built with the system's compiler, as rocbuild's
    /// `host` toolchain would build it, if its tools are available there.
    fn builds_on_system(&self, id: NodeId) -> bool {
        let package = self.export.package(id);
        let recipe = package.recipe.as_ref();
        let named = self.export.packaging[id]
            .build
            .iter()
            .chain(&self.export.packaging[id].run);
        let mut tools = self
            .export
            .tools(id)
            .into_iter()
            .chain(named.map(String::as_str));
        recipe.is_none_or(|recipe| recipe.packaging.easybuild.is_none())
            && self.export.known(id).is_none()
            && package.steps.system != System::Python
            && tools.all(|tool| self.system.contains_key(tool))
    }

    /// The toolchain's name and version.
    pub fn identify(&self, toolchain: EbToolchain) -> Option<(String, String)> {
        match toolchain {
            EbToolchain::System => None,
            EbToolchain::Core => Some(("GCCcore".into(), self.gcccore.clone())),
            EbToolchain::Of(compiler) => {
                let Module {
                    version, suffix, ..
                } = self.module(compiler);
                Some((
                    self.export.easybuild_table(compiler).toolchain?,
                    version + &suffix,
                ))
            }
        }
    }

    /// The toolchain, as the easyconfig of package `user` states it.
    pub fn value(&self, toolchain: EbToolchain, user: NodeId) -> Value {
        self.identify(toolchain)
            .map_or(Value::Name("SYSTEM"), |(name, version)| {
                let version = match toolchain {
                    EbToolchain::Of(_) => Releases::of(self.export, user).put_in_name(&version),
                    _ => version,
                };
                Value::Dict(Parameters::of([
                    ("name", name.into()),
                    ("version", version.into()),
                ]))
            })
    }

    /// A module of package `id`, as the easyconfig of package `user` names it.
    pub fn as_named_by(&self, user: NodeId, id: NodeId, mut module: Module) -> Module {
        if self.export.is_part_of_rocm(id) {
            let releases = Releases::of(self.export, user);
            module.version = releases.put_in_name(&module.version);
            module.suffix = releases.put_in_name(&module.suffix);
        }
        module
    }

    pub fn module(&self, id: NodeId) -> Module {
        let package = self.export.package(id);
        let packaging = &self.export.packaging[id];
        let toolchain = self.of(id);
        let mut suffix = packaging.versionsuffix.clone();
        // Releases of ROCm share a component's own version, so the toolchain or a version
        // suffix must tell them apart.
        let has_known_versions = self
            .export
            .known(id)
            .is_some_and(|it| !it.versions.is_empty());
        let names_release = !suffix.is_empty() || matches!(toolchain, EbToolchain::Of(_));
        if has_known_versions && packaging.version.is_some() && !names_release && !self.export.only
        {
            suffix = format!("-ROCm-{}", package.version);
        }
        // With `--only`, the toolchain names the release that a package is built on. A source from
        // another release could then pass for the module that is installed.
        let source = package.version.as_str();
        if (self.export.own_release.as_ref()).is_some_and(|release| *release != package.version)
            && self.export.is_part_of_rocm(id)
            && !self.export.is_supplied(id)
            && packaging.version.as_ref().is_some_and(|it| it != source)
            && !suffix.contains(source)
        {
            suffix += &format!("-from-{source}");
        }
        // `eb` skips a module that is installed, so each change needs a name of its own.
        let members = self.export.members(id).into_iter();
        let changes = Vec::from_iter(members.filter_map(|member| self.export.changes[member]));
        if !changes.is_empty() {
            let digest = Digest::of_value(&changes).to_string();
            suffix += &format!("{STACK_SUFFIX}-{}", &digest[..CHANGE_DIGITS]);
        } else if self.export.is_whole_stack && self.export.duplicates.contains(&id) {
            suffix += STACK_SUFFIX;
        }
        Module {
            name: self.export.name(id).into(),
            version: packaging
                .version
                .clone()
                .unwrap_or(package.version.to_string()),
            suffix,
            is_system: toolchain == EbToolchain::System,
        }
    }

    /// An easyconfig that EasyBuild ships, given as `NAME [VERSION [SUFFIX]]`.
    pub fn shipped(&self, entry: &str, toolchain: EbToolchain) -> Result<Module> {
        let known = match toolchain {
            EbToolchain::System => self.system,
            _ => self.core,
        };
        parse_entry(entry, known, &self.gcccore)
    }

    /// The modules to load for a dependency.
    pub fn modules(&self, id: NodeId) -> Result<Vec<Module>> {
        match &self.export.packaging[id].provided[..] {
            [] => Ok(vec![self.module(self.export.owner(id))]),
            provided => provided
                .iter()
                .map(|entry| self.shipped(entry, EbToolchain::Core))
                .collect(),
        }
    }
}

/// Fails unless `entry` names an easyconfig under some GCCcore.
pub fn ensure_known(entry: &str) -> Result<()> {
    let mut outcome = Ok(());
    for (gcccore, known) in &Ecosystem::Easybuild.data().gcccore {
        outcome = parse_entry(entry, known, gcccore.as_str()).map(drop);
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

fn parse_entry(entry: &str, known: &Versions, gcccore: &str) -> Result<Module> {
    let (name, version, suffix) = match entry.split_whitespace().collect::<Vec<_>>()[..] {
        [name] => {
            let version = known.get(name).or_diagnose(|| {
                let otherwise = format!("write \"{name} VERSION\"");
                diagnostic!("no version of {name} is known for GCCcore {gcccore}")
                    .hint(suggest::did_you_mean(name, known.keys(), &otherwise))
            })?;
            (name, version.as_str(), "")
        }
        [name, version] => (name, version, ""),
        [name, version, suffix] => (name, version, suffix),
        _ => bail!(
            diagnostic!("`{entry}` names no easyconfig")
                .hint("write \"NAME\", \"NAME VERSION\" or \"NAME VERSION SUFFIX\"")
        ),
    };
    Ok(Module {
        name: name.into(),
        version: version.into(),
        suffix: suffix.into(),
        is_system: false,
    })
}
