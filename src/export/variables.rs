//! The variables that an exported build sets.

use super::export_plan::ExportPlan;
use crate::{
    plan::{DependencyKind, NodeId},
    recipe::{Template, packaging::Ecosystem, template::Part},
};
use std::collections::BTreeMap;

/// The variable that holds a recipe's `compiler`.
pub const COMPILER: &str = "CXX";

/// A variable, and the package whose `{prefix}` its value means.
pub struct Variable<'a> {
    pub name: &'a str,
    pub value: &'a Template,
    pub of: NodeId,
    /// Whether the value goes in front of a colon-separated list.
    pub is_path: bool,
}

impl ExportPlan {
    /// The variables that a package sets for its dependents. A module that EasyBuild ships sets its own.
    pub fn exported<'s>(&'s self, of: NodeId) -> Vec<Variable<'s>> {
        let package = self.package(of);
        let mut variables = Vec::new();
        let mut add = |table: &'s BTreeMap<String, Template>, is_path| {
            for (name, value) in table {
                variables.push(Variable {
                    name,
                    value,
                    of,
                    is_path,
                });
            }
        };
        if self.packaging[of].provided.is_empty() || self.ecosystem != Ecosystem::Easybuild {
            add(&package.exports.vars, false);
            add(&package.exports.paths, true);
        }
        if !self.is_supplied(of) {
            add(&self.packaging[of].vars, false);
        }
        variables
    }

    /// The variables of a package's steps: those of the packages `from`, and then its own.
    pub fn variables(
        &self,
        of: NodeId,
        from: impl IntoIterator<Item = NodeId>,
    ) -> Vec<Variable<'_>> {
        let steps = &self.package(of).steps;
        let compiler = steps.compiler.iter().map(|value| (COMPILER, value));
        let own = compiler.chain(steps.env.iter().map(|(name, value)| (name.as_str(), value)));
        let mut variables: Vec<_> = from.into_iter().flat_map(|at| self.exported(at)).collect();
        variables.retain(|variable| {
            !self.packaging[variable.of].is_own_rocm || self.script_reads(of, variable.name)
        });
        for (name, value) in own {
            variables.retain(|variable| variable.name != name);
            if !self.is_set_up(of, name, value) || self.script_reads(of, name) {
                variables.push(Variable {
                    name,
                    value,
                    of,
                    is_path: false,
                });
            }
        }
        variables
    }

    /// Whether the variable repeats the export of a dependency that EasyBuild sets up by its module.
    fn is_set_up(&self, of: NodeId, name: &str, value: &Template) -> bool {
        self.setters(of, DependencyKind::Build)
            .into_iter()
            .any(|id| {
                let other = self.package(id);
                let has_module = self.ecosystem == Ecosystem::Easybuild
                    && self.owner(id) != self.owner(of)
                    && (self.packaging[id].provided.is_empty() || self.packaging[id].is_name_taken);
                let as_seen_here = |part: &Part| match part {
                    Part::Prefix => Part::Dep(other.name.clone()),
                    part => part.clone(),
                };
                let exported = other.exports.vars.get(name);
                has_module
                    && exported.is_some_and(|it| {
                        Template::from_iter(it.parts().iter().map(as_seen_here)) == *value
                    })
            })
    }

    /// Whether one of a package's scripts names a variable.
    pub fn script_reads(&self, of: NodeId, name: &str) -> bool {
        let package = self.package(of);
        let mut scripts = package.steps.scripts().chain(&package.checks.commands);
        scripts.any(|script| script.to_string().contains(name))
    }
}
