//! What the conditions and placeholders of one recipe refer to.

use super::choose::{Choice, Chooser};
use crate::{
    recipe::{
        Condition, Origin, Recipe, Template, Value, Version,
        condition::{Operator, Test},
        template::Part,
    },
    suggest,
};
use anyhow::{Result, anyhow, bail, ensure};
use std::{collections::BTreeMap, rc::Rc};

pub struct Scope<'a> {
    pub chooser: &'a Chooser<'a>,
    pub choice: &'a Choice,
    pub recipe: &'a Recipe,
    pub options: BTreeMap<String, Value>,
    /// Known once the sources are chosen; their own conditions see the preferred origin.
    pub origin: Option<Origin>,
}

impl Scope<'_> {
    pub fn holds(&self, condition: &Option<Condition>) -> Result<bool> {
        let Some(condition) = condition else {
            return Ok(true);
        };
        let outcome = condition.evaluate(&mut |test| self.test(test));
        outcome.map_err(|error| self.recipe.error_on(&condition.to_string(), error))
    }

    fn test(&self, test: &Test) -> Result<bool> {
        let subject = test.subject.as_str();
        if let Some(value) = self.options.get(subject) {
            return self.test_option(test, value);
        }
        let comparison = || {
            let example = format!(
                "`{subject}` must be compared with something\nhint: write `{subject} == …`"
            );
            test.comparison.as_ref().ok_or_else(|| anyhow!(example))
        };
        let context = self.chooser.context;
        let (actual, possible) = match subject {
            "origin" => (
                self.origin.unwrap_or_else(|| context.origin()).name(),
                ["debian", "upstream"],
            ),
            "toolchain" => (context.toolchain.kind().name(), ["pinned", "host"]),
            _ => {
                let version = match subject {
                    "version" => self.choice.version.clone(),
                    _ => self.other(subject)?.version.clone(),
                };
                let (operator, pattern) = comparison()?;
                let pattern: Version = pattern.parse().map_err(anyhow::Error::msg)?;
                return Ok(operator.accepts(version.compare_to_pattern(&pattern)));
            }
        };
        let (operator, word) = comparison()?;
        ensure!(
            possible.contains(&word.as_str())
                && matches!(operator, Operator::Equal | Operator::Unequal),
            "bad test of `{subject}`\nhint: use == or != with {}",
            possible.join(" or ")
        );
        Ok(operator.accepts(actual.cmp(word)))
    }

    fn test_option(&self, test: &Test, value: &Value) -> Result<bool> {
        let name = &test.subject;
        let Some((operator, text)) = &test.comparison else {
            let Value::Boolean(on) = value else {
                bail!("option `{name}` is not true or false\nhint: write `{name} == …`");
            };
            return Ok(*on);
        };
        let values = &self.recipe.options[name].values;
        let is_equality = matches!(operator, Operator::Equal | Operator::Unequal);
        let possible =
            |other: &Value| !is_equality || values.as_ref().is_none_or(|v| v.contains(other));
        let other = Value::Text(text.clone())
            .like(value)
            .filter(possible)
            .ok_or_else(|| {
                anyhow!(
                    "option `{name}` can never be `{text}`\nhint: compare it with one of its values"
                )
            })?;
        Ok(operator.accepts(value.cmp(&other)))
    }

    fn other(&self, name: &str) -> Result<Rc<Choice>> {
        let provider = self.chooser.provider(name);
        if !self.chooser.knows(provider) {
            let packages = self.chooser.context.catalog.names();
            let known = self.options.keys().map(String::as_str).chain(packages);
            let known = known.chain(["version", "origin", "toolchain"]);
            let hint = suggest::hint(name, known, "name a package, or an option of this recipe");
            bail!("`{provider}` is neither a package nor an option\n{hint}");
        }
        self.chooser.choose(provider)
    }

    /// Fills in all that does not depend on where the package is built.
    pub fn bind(&self, template: &Template) -> Result<Template> {
        let parts = template.parts().iter().map(|part| self.bind_part(part));
        parts
            .collect::<Result<_>>()
            .map_err(|error| self.recipe.error_on(&template.to_string(), error))
    }

    fn bind_part(&self, part: &Part) -> Result<Part> {
        let external = |choice: &Choice| {
            choice
                .external
                .as_ref()
                .map(|external| Part::Text(external.prefix.display().to_string()))
        };
        Ok(match part {
            Part::Prefix => external(self.choice).unwrap_or(Part::Prefix),
            Part::Dep(name) => {
                let other = self.other(name)?;
                external(&other).unwrap_or_else(|| Part::Dep(other.name.clone()))
            }
            Part::Version(None) => Part::Text(self.choice.version.to_string()),
            Part::Version(Some(name)) => Part::Text(self.other(name)?.version.to_string()),
            Part::Option(name) => match self.options.get(name) {
                Some(value) => Part::Text(value.for_build()),
                None => {
                    let hint =
                        suggest::hint(name, self.options.keys(), "declare it under [options]");
                    bail!("this recipe has no option `{name}`\n{hint}")
                }
            },
            Part::GpuTargets { .. } if self.recipe.gpu.is_none() => {
                bail!("only a package with device code has GPU targets\nhint: add a `[gpu]` table")
            }
            other => other.clone(),
        })
    }
}
