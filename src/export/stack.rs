//! A plan as one ecosystem sees it: which packages to write, and which it supplies itself.

use super::Job;
use crate::{
    plan::{
        DependencyKind, Package, Plan, Request,
        package::{Checks, Exports, Steps},
        request::{Pin, Spec},
    },
    recipe::{Recipe, Template, packaging::Ecosystem},
};
use anyhow::{Context, Result, bail, ensure};
use std::collections::{BTreeMap, BTreeSet};

pub struct Stack {
    pub plan: Plan,
    pub ecosystem: Ecosystem,
    /// The package that was asked for.
    pub root: usize,
    /// The package that it inherits from, if that is written too.
    pub parent: Option<usize>,
    /// The package whose Bundle holds each part.
    owners: BTreeMap<usize, usize>,
}

/// A variable, and the package whose `{prefix}` its value means.
pub struct Variable<'a> {
    pub name: &'a str,
    pub value: &'a Template,
    pub of: usize,
    /// It goes in front of a colon-separated list.
    pub is_path: bool,
}

impl Stack {
    pub fn new(job: &Job, mut request: Request) -> Result<Self> {
        request.ecosystem = Some(job.ecosystem);
        let name = request.packages[0].name.clone();
        let mut plan = (job.plan)(&request)?;
        let mut parent = None;
        match job.ecosystem {
            Ecosystem::Rpm => {}
            Ecosystem::Easybuild => plan = with_parts(job, request, plan)?,
            Ecosystem::Guix => {
                if let Some((name, wider)) = with_parent(job, request, &plan) {
                    (parent, plan) = (Some(name), wider);
                }
            }
        }
        let owners = BTreeMap::new();
        let mut stack = Self {
            plan,
            ecosystem: job.ecosystem,
            root: 0,
            parent: None,
            owners,
        };
        stack.root = stack.find(&name)?;
        stack.parent = parent.map(|name| stack.find(&name)).transpose()?;
        ensure!(
            stack.package(stack.root).external.is_none(),
            "{name} is an external, so there is no build to export\nhint: remove it from the profile's [externals]"
        );
        stack.apply_packaging();
        if job.ecosystem == Ecosystem::Easybuild {
            stack.assign_parts()?;
        }
        Ok(stack)
    }

    fn apply_packaging(&mut self) {
        let names: Vec<_> = self
            .plan
            .nodes
            .iter()
            .map(|node| node.package.name.clone())
            .collect();
        for (index, node) in self.plan.nodes.iter_mut().enumerate() {
            let package = &mut node.package;
            let is_wanted = index == self.root || Some(index) == self.parent;
            // A stand-in was not built with this plan's options.
            let is_tuned = package.recipe.as_ref().is_some_and(|recipe| {
                package
                    .options
                    .iter()
                    .any(|(name, value)| recipe.options[name].default != *value)
            });
            let packaging = &mut package.packaging;
            node.dependencies
                .retain(|(other, _)| !packaging.without.contains(&names[*other]));
            package.steps.flags.append(&mut packaging.flags);
            if is_wanted && package.sources.is_empty() && !packaging.provided.is_empty() {
                // It only repackages the toolchain, so here it only groups its stand-ins.
                packaging.run.append(&mut packaging.provided);
                package.steps = Steps::default();
                package.checks = Checks::default();
                package.exports = Exports::default();
            } else if is_wanted || is_tuned {
                packaging.provided.clear();
            }
            if packaging.provided.is_empty() {
                packaging.folders.clear();
            }
        }
    }

    fn assign_parts(&mut self) -> Result<()> {
        for owner in 0..self.plan.nodes.len() {
            let provided = self.package(owner).packaging.provided.clone();
            for name in parts(self.package(owner)).to_vec() {
                let part = self.find(&name)?;
                if provided.is_empty() {
                    self.plan.nodes[part].package.packaging.provided.clear();
                    self.owners.insert(part, owner);
                } else if part != self.root {
                    self.plan.nodes[part].package.packaging.provided = provided.clone();
                }
            }
        }
        if let Some((_, owner)) = self
            .owners
            .iter()
            .find(|(_, o)| self.owners.contains_key(o))
        {
            let name = &self.package(*owner).name;
            bail!("{name} both has parts and is one\nhint: list all the parts in one package");
        }
        Ok(())
    }

    pub fn package(&self, index: usize) -> &Package {
        &self.plan.nodes[index].package
    }

    /// The recipe of a package that is written.
    pub fn recipe(&self, index: usize) -> &Recipe {
        self.package(index)
            .recipe
            .as_deref()
            .expect("only externals lack one")
    }

    pub fn find(&self, name: &str) -> Result<usize> {
        self.plan
            .nodes
            .iter()
            .position(|node| node.package.name == name)
            .with_context(|| {
                format!("{name} is named but is not a dependency\nhint: add it to [depends]")
            })
    }

    /// The package's name in the ecosystem.
    pub fn name(&self, index: usize) -> &str {
        let package = self.package(index);
        package.packaging.name.as_deref().unwrap_or(&package.name)
    }

    pub fn is_supplied(&self, index: usize) -> bool {
        let package = self.package(index);
        package.external.is_some() || !package.packaging.provided.is_empty()
    }

    /// The package whose file builds this one.
    pub fn owner(&self, index: usize) -> usize {
        self.owners.get(&index).copied().unwrap_or(index)
    }

    /// The packages that one file builds, in order.
    pub fn members(&self, owner: usize) -> Vec<usize> {
        (0..self.plan.nodes.len())
            .filter(|index| self.owner(*index) == owner)
            .collect()
    }

    /// `start` and all that `next` leads to. What a supplied package needs is its own affair.
    fn reach(&self, start: Vec<usize>, next: impl Fn(usize) -> Vec<usize>) -> BTreeSet<usize> {
        let (mut reached, mut pending) = (BTreeSet::new(), start);
        while let Some(index) = pending.pop() {
            if reached.insert(index) && !self.is_supplied(index) {
                pending.extend(next(index));
            }
        }
        reached
    }

    /// The dependencies that are at least as strong as `weakest`, with what is installed with them.
    pub fn needs(&self, index: usize, weakest: DependencyKind) -> BTreeSet<usize> {
        let installed = |other| self.plan.direct(other, DependencyKind::Dev).collect();
        self.reach(self.plan.direct(index, weakest).collect(), installed)
    }

    /// Calls `write` for each package that gets a definition of its own, in build order.
    pub fn for_each_written(&self, mut write: impl FnMut(usize) -> Result<()>) -> Result<()> {
        let next = |index| {
            let direct = self.plan.direct(index, DependencyKind::Build);
            direct.chain(self.members(self.owner(index))).collect()
        };
        let format = self.ecosystem.name();
        for index in self.reach(self.parent.into_iter().chain([self.root]).collect(), next) {
            let package = self.package(index);
            if package.external.is_some() && self.ecosystem != Ecosystem::Rpm {
                bail!(
                    "{package} is an external, which a {format} build cannot depend on\n\
                     hint: leave out --rocm and [externals]; `provided` in [packaging.{format}] names a stand-in"
                );
            }
            if !self.is_supplied(index) && self.owner(index) == index {
                write(index).with_context(|| format!("cannot export {package} for {format}"))?;
            }
        }
        Ok(())
    }

    /// What a package sets for its dependents. A stand-in is set up by its own ecosystem.
    pub fn exported(&self, of: usize) -> Vec<Variable<'_>> {
        let package = self.package(of);
        let mut tables = Vec::new();
        if package.packaging.provided.is_empty() || self.ecosystem != Ecosystem::Easybuild {
            tables.extend([
                (&package.exports.vars, false),
                (&package.exports.paths, true),
            ]);
        }
        if !self.is_supplied(of) {
            tables.push((&package.packaging.vars, false));
        }
        let entries = tables.into_iter().flat_map(|(table, is_path)| {
            table.iter().map(move |(name, value)| Variable {
                name,
                value,
                of,
                is_path,
            })
        });
        entries.collect()
    }

    /// The variables of a package's steps: those of the packages `from`, and then its own.
    pub fn variables(&self, of: usize, from: impl IntoIterator<Item = usize>) -> Vec<Variable<'_>> {
        let steps = &self.package(of).steps;
        let compiler = steps.compiler.iter().map(|value| ("CXX", value));
        let own = compiler.chain(steps.env.iter().map(|(name, value)| (name.as_str(), value)));
        let mut variables: Vec<_> = from.into_iter().flat_map(|at| self.exported(at)).collect();
        for (name, value) in own {
            variables.retain(|variable| variable.name != name);
            variables.push(Variable {
                name,
                value,
                of,
                is_path: false,
            });
        }
        variables
    }

    pub fn summary(&self, index: usize) -> &str {
        self.recipe(index)
            .package
            .summary
            .as_deref()
            .unwrap_or_default()
            .trim()
    }

    /// A recipe's own description only adds to its summary.
    pub fn description(&self, index: usize) -> String {
        let (recipe, summary) = (
            self.recipe(index),
            self.summary(index).trim_end_matches('.'),
        );
        match (&recipe.packaging.description, &recipe.package.description) {
            (Some(whole), _) => whole.trim().to_owned(),
            (None, Some(more)) => format!("{summary}.\n\n{}", more.trim()),
            (None, None) => format!("{summary}."),
        }
    }
}

fn parts(package: &Package) -> &[String] {
    let recipe = package
        .recipe
        .as_ref()
        .filter(|_| package.external.is_none());
    recipe
        .and_then(|recipe| recipe.packaging.easybuild.as_ref())
        .map_or(&[], |table| &table.parts)
}

/// A Bundle holds all its parts, whichever of them the request needs.
fn with_parts(job: &Job, mut request: Request, mut plan: Plan) -> Result<Plan> {
    loop {
        let packages = || plan.nodes.iter().map(|node| &node.package);
        let mut all = packages().flat_map(parts);
        let Some(name) = all.find(|part| packages().all(|other| other.name != **part)) else {
            return Ok(plan);
        };
        request.packages.push(Spec {
            name: name.clone(),
            version: None,
        });
        plan = (job.plan)(&request)?;
    }
}

/// The parent's name and a plan that holds it too, if it has the heir's version and can be there.
fn with_parent(job: &Job, mut request: Request, plan: &Plan) -> Option<(String, Plan)> {
    let heir = &plan.nodes[plan.requested[0]].package;
    let name = heir.recipe.as_ref()?.package.inherits.clone()?;
    let pin = request.pins.iter().rfind(|pin| pin.package == heir.name);
    let pin = pin.map(|pin| Pin {
        package: name.clone(),
        commit: pin.commit.clone(),
    });
    request.pins.splice(..0, pin);
    request.packages.push(Spec {
        name: name.clone(),
        version: Some(heir.version.clone()),
    });
    let wider = (job.plan)(&request).ok()?;
    // With other sources it is no variant, and the parent might lack a pin that the heir has.
    let sources = |package: &Package| -> Vec<String> {
        package
            .sources
            .iter()
            .map(|source| source.location.identity())
            .collect()
    };
    let parent = &wider
        .nodes
        .iter()
        .find(|node| node.package.name == name)?
        .package;
    (parent.external.is_none() && sources(parent) == sources(heir)).then_some((name, wider))
}
