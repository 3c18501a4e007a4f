//! What a user asks of a plan.

use super::needs::Needs;
use crate::{
    config::overrides::Overrides,
    diagnostic::Diagnostic,
    recipe::{Recipe, Value, Version},
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, str::FromStr};

pub use crate::recipe::Spec;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Request {
    pub packages: Vec<Spec>,
    pub options: Vec<OptionSetting>,
    /// One for a package outside the plan has no effect.
    pub overrides: Overrides,
    /// What `--for` asks of the packages.
    pub needs: Option<Needs>,
    /// The values of those of `condition::VARIABLES` that are set. Only exports set any.
    pub variables: BTreeMap<String, String>,
    /// The versions that recipes see for packages that will come from elsewhere, as in `export --only`.
    pub assumed_versions: BTreeMap<String, Version>,
    /// Other defaults for the options of built-in recipes, by package, as in `export --only`.
    #[serde(skip)]
    pub defaults: BTreeMap<String, BTreeMap<String, Value>>,
}

impl Request {
    /// The default that this request gives an option. An overlay may have chosen a default of its own.
    pub fn default_of(&self, recipe: &Recipe, option: &str) -> Option<&Value> {
        let value = self.defaults.get(recipe.name())?.get(option)?;
        (recipe.is_built_in_beneath() && !recipe.is_changed_by_overlay).then_some(value)
    }

    /// These packages, with all choices left to the configuration.
    pub fn for_names(names: &[String]) -> Self {
        let spec = |name: &String| Spec {
            name: name.clone(),
            version: None,
        };
        Self {
            packages: names.iter().map(spec).collect(),
            ..Self::default()
        }
    }
}

/// `PACKAGE.OPTION=VALUE`.
#[derive(Clone, Serialize, Deserialize)]
pub struct OptionSetting {
    pub package: String,
    pub option: String,
    pub value: String,
}

impl FromStr for OptionSetting {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let expected = "expected PACKAGE.OPTION=VALUE, such as rccl.tests=true";
        let (key, value) = text.split_once('=').ok_or(expected)?;
        let (package, option) = key.trim().rsplit_once('.').ok_or(expected)?;
        Ok(Self {
            package: package.into(),
            option: option.into(),
            value: value.into(),
        })
    }
}
