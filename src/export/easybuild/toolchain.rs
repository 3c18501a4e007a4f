//! Which toolchain each easyconfig has, and so its name and those of its dependencies.

use super::{
    python::{Parameters, Value},
    table,
};
use crate::{
    export::stack::Stack,
    plan::DependencyKind,
    recipe::{Version, schema::System},
    suggest,
    text::listed,
};
use anyhow::{Context, Result, bail};
use serde::Deserialize;
use std::collections::BTreeMap;

type Versions = BTreeMap<String, String>;

#[derive(Deserialize)]
struct Generations {
    system: Versions,
    gcccore: BTreeMap<Version, Versions>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Toolchain {
    System,
    Core,
    /// The one whose compiler is this package.
    Of(usize),
}

/// An easyconfig, as another names it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Module {
    pub name: String,
    pub version: String,
    pub suffix: String,
    /// EasyBuild looks under a dependent's toolchain and those below it, but not under this one.
    pub is_system: bool,
}

impl Module {
    pub fn tuple(&self, dependent: Toolchain) -> Value {
        let mut items = vec![self.name.as_str().into(), self.version.as_str().into()];
        if self.is_system && dependent != Toolchain::System {
            items.extend([self.suffix.as_str().into(), Value::Name("SYSTEM")]);
        } else if !self.suffix.is_empty() {
            items.push(self.suffix.as_str().into());
        }
        Value::Tuple(items)
    }
}

pub struct Toolchains<'a> {
    pub stack: &'a Stack,
    pub gcccore: String,
    core: Versions,
    system: Versions,
}

impl<'a> Toolchains<'a> {
    pub fn new(stack: &'a Stack, wanted: Option<&Version>) -> Result<Self> {
        let Generations { system, gcccore } = toml::from_str(include_str!("generations.toml"))?;
        let chosen = gcccore
            .iter()
            .rfind(|(version, _)| wanted.is_none_or(|w| w == *version));
        let (version, core) = chosen.with_context(|| {
            format!(
                "the profile's easybuild_gcccore is unknown\nhint: use one of {}",
                listed(gcccore.keys())
            )
        })?;
        Ok(Self {
            stack,
            gcccore: version.to_string(),
            core: core.clone(),
            system,
        })
    }

    /// EasyBuild's packages that a package's build system needs.
    pub fn tools(&self, index: usize) -> Vec<&'static str> {
        let package = self.stack.package(index);
        let mut tools = match package.steps.system {
            System::Cmake => vec!["CMake"],
            System::Autotools => vec!["Autotools"],
            System::Meson => vec!["Meson", "Ninja"],
            System::Python | System::Script | System::Bundle => vec![],
        };
        let is_zip = package
            .sources
            .iter()
            .any(|s| s.location.to_string().ends_with(".zip"));
        tools.extend(is_zip.then_some("UnZip"));
        tools
    }

    /// The toolchain of the easyconfig that builds a package.
    pub fn of(&self, index: usize) -> Toolchain {
        let (stack, owner) = (self.stack, self.stack.owner(index));
        let members = stack.members(owner);
        let present = || {
            members
                .iter()
                .flat_map(|member| stack.plan.present_in_build(*member))
        };
        let compiler = (0..stack.plan.nodes.len())
            .filter(|other| *other != owner)
            .find(|other| {
                let table = table(stack, *other);
                table.toolchain.is_some()
                    && present()
                        .any(|at| at == *other || table.parts.contains(&stack.package(at).name))
            });
        // A recipe that says nothing of EasyBuild is built as rocbuild's `host` would build it.
        let is_plain = |at: usize| {
            let package = stack.package(at);
            package
                .recipe
                .as_ref()
                .is_none_or(|recipe| recipe.packaging.easybuild.is_none())
                && package.steps.system != System::Python
                && self
                    .tools(at)
                    .iter()
                    .all(|tool| self.system.contains_key(*tool))
        };
        let all_plain = |at: usize| {
            is_plain(at)
                && stack
                    .needs(at, DependencyKind::Dev)
                    .into_iter()
                    .all(is_plain)
        };
        match compiler {
            Some(compiler) => Toolchain::Of(compiler),
            None if all_plain(owner)
                && stack
                    .plan
                    .direct(owner, DependencyKind::Build)
                    .all(|at| self.of(at) == Toolchain::System) =>
            {
                Toolchain::System
            }
            None => Toolchain::Core,
        }
    }

    /// Its name and version.
    pub fn identify(&self, toolchain: Toolchain) -> Option<(String, String)> {
        match toolchain {
            Toolchain::System => None,
            Toolchain::Core => Some(("GCCcore".into(), self.gcccore.clone())),
            Toolchain::Of(compiler) => {
                let Module {
                    version, suffix, ..
                } = self.module(compiler);
                Some((table(self.stack, compiler).toolchain?, version + &suffix))
            }
        }
    }

    pub fn value(&self, toolchain: Toolchain) -> Value {
        self.identify(toolchain)
            .map_or(Value::Name("SYSTEM"), |(name, version)| {
                Value::Dict(Parameters::of([
                    ("name", name.into()),
                    ("version", version.into()),
                ]))
            })
    }

    pub fn module(&self, index: usize) -> Module {
        let package = self.stack.package(index);
        let versions = table(self.stack, index).versions;
        let mapped = versions
            .iter()
            .rfind(|(of, _)| package.version.compare_to_pattern(of).is_eq());
        Module {
            name: self.stack.name(index).into(),
            version: mapped.map_or(package.version.to_string(), |(_, version)| version.clone()),
            suffix: package.packaging.versionsuffix.clone(),
            is_system: self.of(index) == Toolchain::System,
        }
    }

    /// One of EasyBuild's own, given as `NAME [VERSION [SUFFIX]]`.
    pub fn shipped(&self, entry: &str, toolchain: Toolchain) -> Result<Module> {
        let known = if toolchain == Toolchain::System {
            &self.system
        } else {
            &self.core
        };
        let (name, version, suffix) = match entry.split_whitespace().collect::<Vec<_>>()[..] {
            [name] => {
                let hint =
                    || suggest::hint(name, known.keys(), &format!("write \"{name} VERSION\""));
                let version = known.get(name).with_context(|| {
                    format!(
                        "no version of {name} is known for GCCcore {}\n{}",
                        self.gcccore,
                        hint()
                    )
                })?;
                (name, version.as_str(), "")
            }
            [name, version] => (name, version, ""),
            [name, version, suffix] => (name, version, suffix),
            _ => bail!(
                "`{entry}` names no easyconfig\nhint: write \"NAME\", \"NAME VERSION\" or \"NAME VERSION SUFFIX\""
            ),
        };
        Ok(Module {
            name: name.into(),
            version: version.into(),
            suffix: suffix.into(),
            is_system: false,
        })
    }

    /// The modules to load for a dependency.
    pub fn modules(&self, index: usize) -> Result<Vec<Module>> {
        match &self.stack.package(index).packaging.provided[..] {
            [] => Ok(vec![self.module(self.stack.owner(index))]),
            provided => provided
                .iter()
                .map(|entry| self.shipped(entry, Toolchain::Core))
                .collect(),
        }
    }
}
