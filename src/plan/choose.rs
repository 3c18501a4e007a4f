//! Chooses each package's version and options, from all who have a say.

use super::{Context, Request, package::External};
use crate::{
    digest::Digest,
    files,
    host::{self, LIBRARY_FOLDERS},
    recipe::{Recipe, Requirement, Value, Version},
    suggest,
    text::listed,
};
use anyhow::{Result, anyhow, bail, ensure};
use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    rc::Rc,
    sync::Arc,
};

const COMMAND_LINE: &str = "the command line";

/// What one package asks of a dependency.
#[derive(Clone, PartialEq)]
pub struct Demand {
    pub by: String,
    pub version: Option<Requirement>,
    pub options: BTreeMap<String, Value>,
}

pub type Demands = BTreeMap<String, Vec<Demand>>;

pub struct Choice {
    pub name: String,
    pub version: Version,
    pub recipe: Option<Arc<Recipe>>,
    pub external: Option<External>,
}

pub struct Chooser<'a> {
    pub context: &'a Context<'a>,
    pub request: &'a Request,
    demands: &'a Demands,
    made: RefCell<HashMap<String, Rc<Choice>>>,
}

impl<'a> Chooser<'a> {
    pub fn new(context: &'a Context<'a>, request: &'a Request, demands: &'a Demands) -> Self {
        Self {
            context,
            request,
            demands,
            made: RefCell::default(),
        }
    }

    /// The package that those who depend on `name` get.
    pub fn provider<'n>(&'n self, name: &'n str) -> &'n str {
        let replacement = self.context.profile.replace.get(name);
        replacement
            .filter(|_| !self.is_external(name))
            .map_or(name, |other| &other.value)
    }

    pub fn knows(&self, name: &str) -> bool {
        self.context.catalog.has(name) || self.context.profile.externals.contains_key(name)
    }

    fn is_external(&self, name: &str) -> bool {
        self.context.profile.externals.contains_key(name) || self.is_in_installed_rocm(name)
    }

    /// To ask for a package by name is to ask for a build of it.
    fn is_in_installed_rocm(&self, name: &str) -> bool {
        self.context
            .rocm
            .is_some_and(|rocm| rocm.packages.contains(name))
            && !self.request.packages.iter().any(|spec| spec.name == name)
    }

    pub fn pin(&self, name: &str) -> Option<&str> {
        let given = self.request.pins.iter().rfind(|pin| pin.package == name);
        given
            .map(|pin| &pin.commit)
            .or(self.context.profile.pins.get(name))
            .map(String::as_str)
    }

    pub fn choose(&self, name: &str) -> Result<Rc<Choice>> {
        if let Some(choice) = self.made.borrow().get(name) {
            return Ok(choice.clone());
        }
        let choice = Rc::new(self.decide(name)?);
        self.made
            .borrow_mut()
            .insert(name.to_owned(), choice.clone());
        Ok(choice)
    }

    fn decide(&self, name: &str) -> Result<Choice> {
        let catalog = self.context.catalog;
        let (version, external, recipe) = match self.external(name)? {
            Some((version, external)) => {
                self.satisfy(
                    name,
                    &version,
                    &format!("the external in {}", external.prefix.display()),
                )?;
                (
                    version,
                    Some(external),
                    catalog.has(name).then(|| catalog.get(name)).transpose()?,
                )
            }
            None => {
                let recipe = catalog.get(name)?;
                (self.version(&recipe)?, None, Some(recipe))
            }
        };
        Ok(Choice {
            name: name.to_owned(),
            version,
            recipe,
            external,
        })
    }

    fn external(&self, name: &str) -> Result<Option<(Version, External)>> {
        if let Some(declared) = self.context.profile.externals.get(name) {
            let prefix = declared.prefix.clone();
            ensure!(
                prefix.is_dir(),
                "the external {name} is not at {}\nhint: correct its `prefix` in the profile",
                prefix.display()
            );
            let folders = ["bin"].into_iter().chain(LIBRARY_FOLDERS);
            let contents =
                folders.flat_map(|f| files::children(&prefix.join(f)).unwrap_or_default());
            let fingerprint = Digest::of_value(&(&declared.version, host::fingerprint(contents)));
            let external = External {
                prefix,
                libraries: declared.libraries.clone(),
                paths: declared.paths.clone(),
                fingerprint,
            };
            return Ok(Some((declared.version.clone(), external)));
        }
        Ok(self
            .context
            .rocm
            .filter(|_| self.is_in_installed_rocm(name))
            .map(|rocm| {
                let (prefix, fingerprint) = (rocm.path.clone(), rocm.fingerprint);
                (
                    rocm.version.clone(),
                    External {
                        prefix,
                        libraries: Vec::new(),
                        paths: Vec::new(),
                        fingerprint,
                    },
                )
            }))
    }

    fn requirements(&self, name: &str) -> impl Iterator<Item = (&str, &Requirement)> {
        let demands = self.demands.get(name).into_iter().flatten();
        demands.filter_map(|demand| Some((demand.by.as_str(), demand.version.as_ref()?)))
    }

    fn satisfy(&self, name: &str, version: &Version, by: &str) -> Result<()> {
        match self
            .requirements(name)
            .find(|(_, requirement)| !requirement.accepts(version))
        {
            Some((other, requirement)) => bail!(
                "conflicting versions of {name}: {by} gives {version}, but {other} needs {requirement}\n\
                 hint: a plan holds one version of a package; choose one that suits both"
            ),
            None => Ok(()),
        }
    }

    fn version(&self, recipe: &Recipe) -> Result<Version> {
        let name = recipe.name();
        let stated = match self.requested_version(recipe)? {
            Some(version) => Some((version, COMMAND_LINE.to_owned())),
            None => self.profile_version(recipe)?,
        };
        if let Some((version, by)) = stated {
            self.satisfy(name, &version, &by)?;
            return Ok(version);
        }
        let suits = |version: &&Version| self.requirements(name).all(|(_, r)| r.accepts(version));
        recipe.versions.keys().rfind(suits).cloned().ok_or_else(|| {
            let needs = self
                .requirements(name)
                .map(|(by, r)| format!("{by} needs {r}"));
            anyhow!(
                "no version of {name} suits everyone: {}\n{}",
                listed(needs),
                recipe.versions_hint()
            )
        })
    }

    fn requested_version(&self, recipe: &Recipe) -> Result<Option<Version>> {
        let name = recipe.name();
        let specs = self
            .request
            .packages
            .iter()
            .filter(|spec| spec.name == name);
        let mut chosen: Option<Version> = None;
        for wanted in specs.filter_map(|spec| spec.version.as_ref()) {
            let version = recipe
                .matching(wanted)
                .cloned()
                .ok_or_else(|| anyhow!(recipe.no_version(wanted)))?;
            if let Some(other) = chosen
                .replace(version.clone())
                .filter(|other| *other != version)
            {
                bail!(
                    "conflicting versions: {COMMAND_LINE} asks for both {name}@{other} and {name}@{version}\n\
                     hint: install each with its own --prefix"
                );
            }
        }
        Ok(chosen)
    }

    fn profile_version(&self, recipe: &Recipe) -> Result<Option<(Version, String)>> {
        let name = recipe.name();
        let Some(chosen) = self.context.profile.versions.get(name) else {
            return Ok(None);
        };
        let wanted = if chosen.value.debian == chosen.value.upstream {
            &chosen.value.debian
        } else {
            chosen.value.for_origin(self.context.origin())
        };
        match recipe.matching(wanted).cloned() {
            Some(version) => Ok(Some((version, format!("profile {}", chosen.profile)))),
            None if chosen.is_unasked(recipe) => Ok(None),
            None => Err(chosen.error_at(&["versions", name], recipe.no_version(wanted))),
        }
    }

    /// Every option's value, and who set it if that is not the default.
    pub fn options(&self, recipe: &Recipe) -> Result<BTreeMap<String, (Value, Option<String>)>> {
        let name = recipe.name();
        let defaults = recipe
            .options
            .iter()
            .map(|(key, spec)| (key.clone(), (spec.default.clone(), None)));
        let mut options: BTreeMap<_, _> = defaults.collect();
        for (key, chosen) in self.context.profile.options.get(name).into_iter().flatten() {
            let value = match accepted(recipe, key, &chosen.value) {
                Err(_) if chosen.is_unasked(recipe) => continue,
                value => value.map_err(|error| chosen.error_at(&["options", name, key], error))?,
            };
            options.insert(
                key.clone(),
                (value, Some(format!("profile {}", chosen.profile))),
            );
        }
        for setting in self
            .request
            .options
            .iter()
            .filter(|setting| setting.package == name)
        {
            let value = accepted(recipe, &setting.option, &Value::Text(setting.value.clone()))?;
            options.insert(setting.option.clone(), (value, Some(COMMAND_LINE.into())));
        }
        for demand in self.demands.get(name).into_iter().flatten() {
            for (key, value) in &demand.options {
                let value = accepted(recipe, key, value).map_err(|error| {
                    error.context(format!("{} sets an option of {name}", demand.by))
                })?;
                let earlier = options.insert(key.clone(), (value.clone(), Some(demand.by.clone())));
                if let Some((other, Some(by))) = earlier.filter(|(other, _)| *other != value) {
                    bail!(
                        "conflicting values of {name}.{key}: {by} asks for {other}, but {} needs {value}\n\
                         hint: a plan holds one build of a package; install them with separate --prefix",
                        demand.by
                    );
                }
            }
        }
        Ok(options)
    }
}

fn accepted(recipe: &Recipe, key: &str, given: &Value) -> Result<Value> {
    let name = recipe.name();
    let Some(spec) = recipe.options.get(key) else {
        let otherwise = format!("`rocbuild show {name}` describes them");
        bail!(
            "{name} has no option `{key}`; its options are: {}\n{}",
            listed(recipe.options.keys()),
            suggest::hint(key, recipe.options.keys(), &otherwise)
        );
    };
    let allowed = |value: &Value| {
        spec.values
            .as_ref()
            .is_none_or(|values| values.contains(value))
    };
    given.like(&spec.default).filter(allowed).ok_or_else(|| {
        let valid = spec
            .values
            .as_ref()
            .map(|values| format!("one of {}", listed(values)));
        let valid = valid.unwrap_or_else(|| spec.default.kind().into());
        anyhow!("{name}.{key} cannot be `{given}`\nhint: give {valid}")
    })
}
