//! Chooses each package's version and options, from the request, the profiles and its dependents.

use super::{
    inputs::Planner,
    package::{External, OptionValue, Package},
    request::Request,
};
use crate::{
    config::profile::{Chosen, Profile},
    diagnostic::{Hint, rocbuild, suggest},
    host::rocm::Part,
    recipe::{Origin, Recipe, Requirement, Value, Version},
    text::listed,
};
use anyhow::{Context, Result, bail};
use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
    sync::Arc,
};

pub(super) const COMMAND_LINE: &str = "the command line";

/// What one package asks of a dependency.
#[derive(Clone, PartialEq)]
pub struct Demand {
    pub by: String,
    pub version: Option<Requirement>,
    pub options: BTreeMap<String, Value>,
}

/// By the name of the dependency.
pub type Demands = BTreeMap<String, Vec<Demand>>;

pub struct Choice {
    pub name: String,
    pub version: Version,
    pub recipe: Option<Arc<Recipe>>,
    pub has_locked_recipe: bool,
    pub external: Option<External>,
    /// Why the version is not the default one.
    pub explanation: Option<String>,
}

struct ProfileOption<'a> {
    package: &'a str,
    key: &'a str,
    chosen: &'a Chosen<Value>,
}

/// The preferred origin of sources, and whether anything has depended on it.
pub struct OriginUse {
    origin: Origin,
    is_used: Cell<bool>,
}

impl OriginUse {
    pub fn new(origin: Origin) -> Self {
        Self {
            origin,
            is_used: Cell::new(false),
        }
    }

    pub fn if_used(&self) -> Option<Origin> {
        self.is_used.get().then_some(self.origin)
    }
}

pub struct Chooser<'a> {
    pub planner: Planner<'a>,
    pub request: &'a Request,
    demands: &'a Demands,
    origin: &'a OriginUse,
    made: RefCell<HashMap<String, Rc<Choice>>>,
    /// Set by `locked`, once a package needs the answer.
    pub is_near_lock: OnceCell<bool>,
    /// The packages that conditions and placeholders have named, since `locked` last emptied this.
    pub consulted: RefCell<BTreeSet<String>>,
    /// The packages are only looked at, so a combination that cannot be built is not refused.
    pub is_describing: bool,
}

impl<'a> Chooser<'a> {
    pub fn new(
        planner: Planner<'a>,
        request: &'a Request,
        demands: &'a Demands,
        origin: &'a OriginUse,
    ) -> Self {
        Self {
            planner,
            request,
            demands,
            origin,
            made: RefCell::default(),
            is_near_lock: OnceCell::new(),
            consulted: RefCell::default(),
            is_describing: false,
        }
    }

    /// Takes over the choices of a plan that has been made.
    pub fn adopt(&self, package: &Package) {
        let choice = Choice {
            name: package.name.clone(),
            version: package.version.clone(),
            recipe: package.recipe.clone(),
            has_locked_recipe: package.has_locked_recipe,
            external: package.external.clone(),
            explanation: None,
        };
        self.made
            .borrow_mut()
            .insert(package.name.clone(), choice.into());
    }

    pub fn profile(&self) -> &'a Profile {
        &self.planner.config.profile
    }

    pub fn preferred_origin(&self) -> Origin {
        self.origin.is_used.set(true);
        self.origin.origin
    }

    /// The package that those who depend on `name` get.
    pub fn provider<'n>(&'n self, name: &'n str) -> &'n str {
        match self.profile().replace.get(name) {
            Some(replacement) if !self.is_external(name) => &replacement.value,
            _ => name,
        }
    }

    fn is_external(&self, name: &str) -> bool {
        self.profile().externals.contains_key(name) || self.in_installed_rocm(name).is_some()
    }

    /// By today's recipe, or by the lock's if today's is gone, broken or lacks the version.
    pub fn choose(&self, name: &str) -> Result<Rc<Choice>> {
        let current = self.choose_from_catalog(name);
        current.or_else(|error| self.choose_from_lock(name).ok_or(error))
    }

    pub fn choose_from_catalog(&self, name: &str) -> Result<Rc<Choice>> {
        if let Some(choice) = self.made.borrow().get(name) {
            return Ok(choice.clone());
        }
        let catalog = self.planner.catalog;
        let recipe = catalog.has(name).then(|| catalog.get(name)).transpose()?;
        let choice = Rc::new(self.decide(name, recipe)?);
        self.made
            .borrow_mut()
            .insert(name.to_owned(), choice.clone());
        Ok(choice)
    }

    /// Absent if the lock has no recipe of the package, or if another version is asked for.
    pub fn choose_from_lock(&self, name: &str) -> Option<Rc<Choice>> {
        let recipe = self.planner.lock?.recipe(name).ok()??;
        Some(Rc::new(Choice {
            has_locked_recipe: true,
            ..self.decide(name, Some(recipe.into())).ok()?
        }))
    }

    fn decide(&self, name: &str, recipe: Option<Arc<Recipe>>) -> Result<Choice> {
        let external = self
            .declared_external(name)?
            .or_else(|| self.in_installed_rocm(name));
        let (version, explanation) = match (&external, &recipe) {
            (Some((version, external)), _) => {
                let by = format!("the external in {}", external.prefix.display());
                self.ensure_accepted(name, version, &by)?;
                (version.clone(), None)
            }
            (None, Some(recipe)) => self.version(recipe)?,
            (None, None) => bail!(self.planner.catalog.unknown(name)),
        };
        Ok(Choice {
            name: name.to_owned(),
            version,
            recipe,
            has_locked_recipe: false,
            external: external.map(|(_, external)| external),
            explanation,
        })
    }

    fn declared_external(&self, name: &str) -> Result<Option<(Version, External)>> {
        let Some(declared) = self.profile().externals.get(name) else {
            return Ok(None);
        };
        let Some(found) = self.planner.host.externals.get(name) else {
            bail!(
                diagnostic!(
                    "the external {name} is not at {}",
                    declared.prefix.display()
                )
                .hint("correct its `prefix` in the profile")
            );
        };
        let external = External {
            prefix: declared.prefix.clone(),
            libraries: declared.libraries.clone(),
            paths: declared.paths.clone(),
            fingerprint: found.programs_and_libraries,
            other_files: found.other_files,
        };
        Ok(Some((declared.version.clone(), external)))
    }

    /// A package that is requested by name is built, even if the installed ROCm has it.
    fn in_installed_rocm(&self, name: &str) -> Option<(Version, External)> {
        let rocm = self.planner.host.rocm.as_ref()?;
        let is_requested = self.request.packages.iter().any(|spec| spec.name == name);
        let part = rocm.packages.get(name).filter(|_| !is_requested)?;
        let external = External {
            prefix: rocm.path.clone(),
            libraries: Vec::new(),
            paths: rocm.folders.clone(),
            fingerprint: rocm.fingerprint,
            other_files: rocm.other_files,
        };
        Some((part.version.clone(), external))
    }

    /// What the installed ROCm has as this package, if the plan takes it from there.
    pub fn installed_part(&self, name: &str) -> Option<&Part> {
        let is_declared = self.profile().externals.contains_key(name);
        let rocm = self.planner.host.rocm.as_ref().filter(|_| !is_declared)?;
        rocm.packages.get(name)
    }

    fn demands_on(&self, name: &str) -> &[Demand] {
        self.demands.get(name).map_or(&[], Vec::as_slice)
    }

    /// Each dependent that limits the version of `name`, and its limit.
    pub(super) fn requirements(&self, name: &str) -> impl Iterator<Item = (&str, &Requirement)> {
        let demands = self.demands_on(name).iter();
        demands.filter_map(|demand| Some((demand.by.as_str(), demand.version.as_ref()?)))
    }

    pub(super) fn ensure_accepted(&self, name: &str, version: &Version, by: &str) -> Result<()> {
        for (dependent, requirement) in self.requirements(name) {
            if !requirement.accepts(version) {
                bail!(
                    diagnostic!("conflicting versions of {name}: {by} gives {version}, but {dependent} needs {requirement}")
                        .hint("a plan holds one version of a package; choose one that suits both")
                );
            }
        }
        Ok(())
    }

    /// What profiles set for the recipe's ancestors, and then for the recipe itself. An ancestor's
    /// setting counts only if the recipe keeps that ancestor's default for the option.
    fn profile_options(
        &self,
        recipe: &Recipe,
        profile: &'a Profile,
    ) -> Result<Vec<ProfileOption<'a>>> {
        let mut options = Vec::new();
        for name in recipe.ancestors.iter().rev().chain([&recipe.package.name]) {
            let Some((package, values)) = profile.options.get_key_value(name) else {
                continue;
            };
            let ancestor = (name != recipe.name()).then(|| self.planner.catalog.get(name));
            let ancestor = ancestor.transpose()?;
            for (key, chosen) in values {
                let default =
                    |recipe: &Recipe| recipe.options.get(key).map(|it| it.default.clone());
                if ancestor
                    .as_ref()
                    .is_none_or(|it| default(it) == default(recipe))
                {
                    options.push(ProfileOption {
                        package,
                        key,
                        chosen,
                    });
                }
            }
        }
        Ok(options)
    }

    /// The defaults, then the profiles' values, the request's, and what dependents demand.
    pub fn options(
        &self,
        recipe: &Recipe,
        version: &Version,
    ) -> Result<BTreeMap<String, OptionValue>> {
        let name = recipe.name();
        let mut options = BTreeMap::new();
        let mut set = |key: &str, value, set_by, is_optional| {
            let option = OptionValue {
                value,
                set_by,
                is_optional,
            };
            options.insert(key.to_owned(), option)
        };
        for key in recipe.options.keys() {
            let default = recipe
                .default_of(key, version)
                .expect("the recipe's own option");
            // The request's default gives way where the option is not offered.
            let other = self.request.default_of(recipe, key);
            set(key, other.unwrap_or(default).clone(), None, other.is_some());
        }
        let config = self.planner.config;
        let mut of_profiles = Vec::new();
        let locked = config
            .lock
            .as_ref()
            .and_then(|it| it.file.packages.get(name));
        // A lock hides what profiles say of its packages, but speaks only for its own versions.
        if locked.is_some_and(|locked| locked.version != *version) {
            of_profiles = self.profile_options(recipe, config.profile_without_lock())?;
        }
        of_profiles.extend(self.profile_options(recipe, self.profile())?);
        for ProfileOption {
            package,
            key,
            chosen,
        } in of_profiles
        {
            let value = match checked_value(recipe, key, &chosen.value) {
                Ok(value) => value,
                // It was written for the built-in recipe of that name.
                Err(_) if chosen.is_built_in && recipe.document().path.is_some() => continue,
                Err(error) => return Err(chosen.error_at(&["options", package, key], error)),
            };
            let Some(lock) = config.lock_behind(chosen) else {
                let by = format!("profile {}", chosen.profile);
                set(key, value, Some(by), chosen.is_built_in);
                continue;
            };
            // A default of the locked version was nobody's choice, and another version has its own.
            let locked_version = &lock.file.packages[package].version;
            let overridden = config.profile_without_lock().options.get(package);
            if locked_version == version
                || recipe.default_of(key, locked_version) != Some(&value)
                || overridden.is_some_and(|options| options.contains_key(key))
            {
                // It gives way to a dependent's demand, and where the option is no longer offered.
                set(key, value, None, true);
            }
        }
        for setting in self
            .request
            .options
            .iter()
            .filter(|setting| setting.package == name)
        {
            let value =
                checked_value(recipe, &setting.option, &Value::Text(setting.value.clone()))?;
            set(&setting.option, value, Some(COMMAND_LINE.into()), false);
        }
        for demand in self.demands_on(name) {
            let dependent = &demand.by;
            for (key, value) in &demand.options {
                let value = checked_value(recipe, key, value)
                    .with_context(|| format!("{dependent} sets an option of {name}"))?;
                if let Some(earlier) = set(key, value.clone(), Some(dependent.clone()), false)
                    && let Some(by) = earlier.set_by
                    && earlier.value != value
                {
                    let other = earlier.value;
                    bail!(
                        diagnostic!("conflicting values of {name}.{key}: {by} asks for {other}, but {dependent} needs {value}")
                            .hint("a plan holds one build of a package; install them with separate --prefix")
                    );
                }
            }
        }
        Ok(options)
    }
}

/// `given` as a value of the option's type, if the recipe has that option and allows the value.
fn checked_value(recipe: &Recipe, key: &str, given: &Value) -> Result<Value> {
    let name = recipe.name();
    let Some(spec) = recipe.options.get(key) else {
        let known = listed(recipe.options.keys());
        let otherwise = Hint::run(
            "{} describes them",
            rocbuild("show").argument(name).without_choices(),
        );
        let hint = suggest::did_you_mean(key, recipe.options.keys(), otherwise);
        bail!(diagnostic!("{name} has no option `{key}`; its options are: {known}").hint(hint));
    };
    if let Some(value) = given.like(&spec.default)
        && spec
            .values
            .as_ref()
            .is_none_or(|values| values.contains(&value))
    {
        return Ok(value);
    }
    let valid = match &spec.values {
        Some(values) => format!("one of {}", listed(values)),
        None => spec.default.kind().to_owned(),
    };
    bail!(diagnostic!("{name}.{key} cannot be `{given}`").hint(format!("give {valid}")))
}
