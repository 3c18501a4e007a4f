//! What the conditions and placeholders of one recipe refer to.

use super::{
    choose::{Choice, Chooser, Demands, OriginUse},
    inputs::Planner,
    package::{Bindings, Package},
    request::Request,
};
use crate::{
    diagnostic::suggest,
    document::shorthand::Entry,
    recipe::{
        Condition, Origin, Recipe, Template, Value, Version,
        condition::{Operator, Test, VARIABLES},
        schema,
        template::Part,
    },
};
use anyhow::{Result, bail, ensure};
use std::{collections::BTreeMap, rc::Rc};

pub struct Scope<'a> {
    pub(super) chooser: &'a Chooser<'a>,
    pub(super) choice: &'a Choice,
    pub recipe: &'a Recipe,
    pub bindings: Bindings,
}

impl Planner<'_> {
    /// Lets the caller resolve parts of recipes that the planner does not read, such as
    /// `[packaging]`. `packages` are those of a plan. One that has no recipe gives the default.
    pub fn read_recipes<T: Default>(
        &self,
        request: &Request,
        packages: &[&Package],
        read: impl Fn(&Scope) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (demands, origin) = (Demands::new(), OriginUse::new(self.host.origin));
        let chooser = Chooser::new(*self, request, &demands, &origin);
        packages.iter().for_each(|package| chooser.adopt(package));
        let read_one = |package: &&Package| match &package.recipe {
            Some(recipe) => read(&Scope {
                chooser: &chooser,
                choice: &*chooser.choose(&package.name)?,
                recipe,
                bindings: package.bindings.clone(),
            }),
            None => Ok(T::default()),
        };
        packages.iter().map(read_one).collect()
    }
}

impl Scope<'_> {
    pub fn version(&self) -> &Version {
        &self.choice.version
    }

    /// The version of the copy that will come from elsewhere, if that is not the planned one.
    pub fn assumed_version(&self) -> &Version {
        let assumed = self.chooser.request.assumed_versions.get(&self.choice.name);
        assumed.unwrap_or(self.version())
    }

    pub fn origin(&self) -> Origin {
        self.bindings
            .origin
            .unwrap_or_else(|| self.chooser.preferred_origin())
    }

    pub fn option(&self, name: &str) -> Option<&Value> {
        Some(&self.bindings.options.get(name)?.value)
    }

    pub fn holds(&self, condition: &Option<Condition>) -> Result<bool> {
        let Some(condition) = condition else {
            return Ok(true);
        };
        let outcome = condition.evaluate(&mut |test| self.test(test));
        outcome.map_err(|error| self.recipe.error_on(&condition.to_string(), error))
    }

    /// The entries whose conditions hold.
    pub fn active<'e, T>(
        &self,
        entries: &'e [T],
        condition: impl Fn(&T) -> &Option<Condition>,
    ) -> Result<Vec<&'e T>> {
        let mut active = Vec::new();
        for entry in entries {
            if self.holds(condition(entry))? {
                active.push(entry);
            }
        }
        Ok(active)
    }

    pub fn files(&self, entries: &[Entry<schema::Files>]) -> Result<Vec<String>> {
        let entries = self.active(entries, |entry| &entry.when)?;
        Ok(entries
            .iter()
            .flat_map(|entry| entry.files.to_vec())
            .collect())
    }

    pub fn flags(&self, entries: &[Entry<schema::Flags>]) -> Result<Vec<Template>> {
        let entries = self.active(entries, |entry| &entry.when)?;
        let flags = entries.iter().flat_map(|entry| entry.flags.iter());
        flags.map(|flag| self.bind(flag)).collect()
    }

    pub fn scripts(&self, entries: &[Entry<schema::Script>]) -> Result<Vec<Template>> {
        let entries = self.active(entries, |entry| &entry.when)?;
        entries.iter().map(|entry| self.bind(&entry.run)).collect()
    }

    pub fn variables(
        &self,
        entries: &BTreeMap<String, Entry<schema::Variable>>,
    ) -> Result<BTreeMap<String, Template>> {
        let mut variables = BTreeMap::new();
        for (name, entry) in entries {
            if self.holds(&entry.when)? {
                variables.insert(name.clone(), self.bind(&entry.value)?);
            }
        }
        Ok(variables)
    }

    fn test(&self, test: &Test) -> Result<bool> {
        if let Some(value) = self.option(&test.subject) {
            return self.test_option(test, value);
        }
        if let Some((name, possible)) = VARIABLES.iter().find(|(name, _)| *name == test.subject) {
            let value = self.chooser.request.variables.get(*name);
            return match test.comparison {
                None => Ok(value.is_some()),
                Some(_) => test_word(test, value.map_or("", String::as_str), possible),
            };
        }
        match test.subject.as_str() {
            "origin" => test_word(test, self.origin().name(), &["debian", "upstream"]),
            "toolchain" => {
                let toolchain = self.chooser.planner.toolchain.kind();
                test_word(test, toolchain.name(), &["pinned", "host"])
            }
            "version" => test_version(test, &self.choice.version),
            package => test_version(test, &self.version_of(package)?),
        }
    }

    fn version_of(&self, name: &str) -> Result<Version> {
        let other = self.other(name)?;
        let assumed = self.chooser.request.assumed_versions.get(&other.name);
        Ok(assumed.unwrap_or(&other.version).clone())
    }

    fn test_option(&self, test: &Test, value: &Value) -> Result<bool> {
        let name = &test.subject;
        let Some((operator, text)) = &test.comparison else {
            let Value::Boolean(is_on) = value else {
                bail!(
                    diagnostic!("option `{name}` is not true or false")
                        .hint(format!("write `{name} == …`"))
                );
            };
            return Ok(*is_on);
        };
        // `<` and `>` may name a value that the option never has, but `==` with one is a mistake.
        let is_possible = |other: &Value| match &self.recipe.options[name].values {
            Some(values) if is_equality(operator) => values.contains(other),
            _ => true,
        };
        let Some(other) = Value::Text(text.clone()).like(value).filter(is_possible) else {
            bail!(
                diagnostic!("option `{name}` can never be `{text}`")
                    .hint("compare it with one of its values")
            );
        };
        Ok(operator.accepts(value.cmp(&other)))
    }

    /// The choice for another package that this recipe names.
    fn other(&self, name: &str) -> Result<Rc<Choice>> {
        let provider = self.chooser.provider(name);
        if !self.chooser.planner.knows(provider) {
            let options = self.bindings.options.keys().map(String::as_str);
            let known = options.chain(self.chooser.planner.catalog.names()).chain([
                "version",
                "origin",
                "toolchain",
                "export",
            ]);
            let hint =
                suggest::did_you_mean(name, known, "name a package, or an option of this recipe");
            bail!(diagnostic!("`{provider}` is neither a package nor an option").hint(hint));
        }
        self.chooser.consulted.borrow_mut().insert(provider.into());
        self.chooser.choose(provider)
    }

    /// Fills in all that does not depend on where the package is built.
    pub fn bind(&self, template: &Template) -> Result<Template> {
        let parts = template.parts().iter().map(|part| self.bind_part(part));
        parts
            .collect::<Result<_>>()
            .map_err(|error| self.recipe.error_on(&template.to_string(), error))
    }

    fn version_part(&self, package: &str, version: Version) -> Part {
        // Only exports set variables.
        if self.chooser.request.variables.is_empty() {
            return Part::Text(version.to_string());
        }
        let package = package.to_owned();
        Part::VersionOf { package, version }
    }

    fn bind_part(&self, part: &Part) -> Result<Part> {
        Ok(match part {
            Part::Prefix => external_prefix(self.choice).unwrap_or(Part::Prefix),
            Part::Dep(name) => {
                let other = self.other(name)?;
                external_prefix(&other).unwrap_or_else(|| Part::Dep(other.name.clone()))
            }
            Part::Version(None) => self.version_part(&self.choice.name, self.version().clone()),
            Part::Version(Some(name)) => {
                self.version_part(&self.other(name)?.name, self.version_of(name)?)
            }
            Part::Option(name) => match self.option(name) {
                Some(value) => Part::Text(value.for_build()),
                None => {
                    let hint = suggest::did_you_mean(
                        name,
                        self.bindings.options.keys(),
                        "declare it under [options]",
                    );
                    bail!(diagnostic!("this recipe has no option `{name}`").hint(hint))
                }
            },
            Part::GpuTargets { .. } if self.recipe.gpu.is_none() => {
                bail!(
                    diagnostic!("only a package with device code has GPU targets")
                        .hint("add a `[gpu]` table")
                )
            }
            other => other.clone(),
        })
    }
}

fn external_prefix(choice: &Choice) -> Option<Part> {
    let external = choice.external.as_ref()?;
    Some(Part::Text(external.prefix.display().to_string()))
}

fn is_equality(operator: &Operator) -> bool {
    matches!(operator, Operator::Equal | Operator::Unequal)
}

fn comparison(test: &Test) -> Result<&(Operator, String)> {
    let subject = &test.subject;
    match &test.comparison {
        Some(comparison) => Ok(comparison),
        None => bail!(
            diagnostic!("`{subject}` must be compared with something")
                .hint(format!("write `{subject} == …`"))
        ),
    }
}

fn test_version(test: &Test, version: &Version) -> Result<bool> {
    let (operator, pattern) = comparison(test)?;
    Ok(operator.accepts(version.compare_to_pattern(&pattern.parse()?)))
}

fn test_word(test: &Test, actual: &str, possible: &[&str]) -> Result<bool> {
    let (operator, word) = comparison(test)?;
    ensure!(
        is_equality(operator) && possible.contains(&word.as_str()),
        diagnostic!("bad test of `{}`", test.subject)
            .hint(format!("use == or != with {}", possible.join(" or ")))
    );
    Ok(operator.accepts(actual.cmp(word)))
}
