//! A package's `[packaging]` table and its ecosystem's data, with no condition left.

use crate::{
    build_system,
    document::shorthand::Entry,
    plan::{Package, Planner, Request, Scope},
    recipe::{
        self, Recipe, Template, Value, Version,
        ecosystem::KnownPackage,
        packaging::{Common, Ecosystem, Names, NativeCommand},
        schema::RUN_TESTS,
        template::Part,
    },
    text::listed,
};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};

/// The keys that take conditions, placeholders or defaults. Exporters read the others from the recipe.
#[derive(Default)]
pub struct Packaging {
    pub name: Option<String>,
    /// The ecosystem has a package of its own under that name.
    pub is_name_taken: bool,
    pub provided: Vec<String>,
    /// `provided` is part of the ROCm that `--only` builds on, which needs no setting up.
    pub is_own_rocm: bool,
    /// Why it is not as the ecosystem builds it: who set which option, or an overlay.
    pub change: Option<String>,
    pub folders: BTreeMap<String, String>,
    pub build: Vec<String>,
    pub run: Vec<String>,
    pub without: Vec<String>,
    pub flags: Vec<Template>,
    pub vars: BTreeMap<String, Template>,
    /// Those of the build system's flags for GPU targets that the project reads, if the recipe says.
    pub gpu_target_flags: Option<Vec<&'static str>>,
    pub top_folder: Option<String>,
    pub license_files: Vec<String>,
    pub doc_files: Vec<String>,
    pub files: Vec<String>,
    pub devel_files: Vec<String>,
    pub data_files: Vec<String>,
    pub test_files: Vec<String>,
    pub remove: Vec<String>,
    pub devel_without: Vec<String>,
    pub bundled: Vec<String>,
    /// EasyBuild's version, if that is not the package's.
    pub version: Option<String>,
    /// The component's own version is not known for this release, so it has an earlier release's.
    pub is_version_guessed: bool,
    pub versionsuffix: String,
    pub sanity_check_commands: Vec<String>,
    pub postinstallcmds: Vec<String>,
}

/// The ecosystem's own ROCm, which `--only` builds on.
pub struct Only {
    pub release: Version,
    /// The parts of ROCm that the ecosystem supplies. They have its release, which their recipes may lack.
    pub supplied: BTreeSet<String>,
}

/// The variable of conditions that names the format, and the one that is set under `--only`.
const EXPORT: &str = "export";
const ONLY: &str = "only";

/// Makes recipes see that `request` is for an export.
pub fn mark(request: &mut Request, ecosystem: Ecosystem, only: Option<&Only>) {
    request
        .variables
        .insert(EXPORT.into(), ecosystem.name().into());
    if let Some(Only { release, supplied }) = only {
        request.variables.insert(ONLY.into(), String::new());
        request.assumed_versions = supplied
            .iter()
            .map(|name| (name.clone(), release.clone()))
            .collect();
        let known = ecosystem.data().packages.iter();
        request.defaults = known
            .map(|(name, known)| (name.clone(), known.options.clone()))
            .collect();
    }
}

/// The packaging of each of the packages that a marked request gave.
pub fn resolve(
    planner: &Planner,
    request: &Request,
    packages: &[&Package],
    ecosystem: Ecosystem,
) -> Result<Vec<Packaging>> {
    planner.read_recipes(request, packages, |scope| {
        resolve_one(scope, ecosystem, request)
    })
}

fn resolve_one(scope: &Scope, ecosystem: Ecosystem, request: &Request) -> Result<Packaging> {
    let only = request.variables.contains_key(ONLY);
    let mut packaging = Packaging::default();
    let table = &scope.recipe.packaging;
    packaging.vars = scope.variables(&table.vars)?;
    packaging.build = tools(scope, ecosystem, &table.build)?;
    packaging.run = tools(scope, ecosystem, &table.run)?;
    packaging.change = change(scope, request);
    if let Some(variables) = &table.gpu_variables {
        let variables = names(scope, variables)?;
        let flags = variables.iter().map(|it| gpu_target_flag(scope.recipe, it));
        packaging.gpu_target_flags = Some(flags.collect::<Result<_>>()?);
    }
    if let Some(folder) = &table.top_folder {
        let name = scope.bind(folder)?.to_string();
        if !recipe::is_name(&name) {
            let error = diagnostic!("bad top folder").hint("use letters, digits and - _ . +");
            return Err(scope.recipe.error_on(&folder.to_string(), error));
        }
        packaging.top_folder = Some(name);
    }
    if let Some(common) = table.common(ecosystem) {
        packaging.add_common(scope, &common)?;
    }
    match (ecosystem, &table.rpm, &table.easybuild) {
        (Ecosystem::Rpm, Some(rpm), _) => {
            packaging.license_files = scope.files(&rpm.license_files)?;
            packaging.doc_files = scope.files(&rpm.doc_files)?;
            packaging.test_files = scope.files(&rpm.test_files)?;
            packaging.remove = scope.files(&rpm.remove)?;
            packaging.files = scope.files(&rpm.files)?;
            packaging.devel_files = scope.files(&rpm.devel_files)?;
            packaging.data_files = scope.files(&rpm.data_files)?;
            packaging.devel_without = names(scope, &rpm.devel_without)?;
            packaging.bundled = names(scope, &rpm.bundled)?;
        }
        (Ecosystem::Easybuild, _, Some(easybuild)) => {
            packaging.version = for_version(scope.assumed_version(), &easybuild.versions).cloned();
            packaging.sanity_check_commands = commands(scope, &easybuild.sanity_check_commands)?;
            packaging.postinstallcmds = commands(scope, &easybuild.postinstallcmds)?;
            packaging.versionsuffix = suffix(scope, &easybuild.versionsuffix)?;
        }
        _ => {}
    }
    if let Some(known) = ecosystem.data().known(scope.recipe) {
        packaging.add_known(scope, ecosystem, known, only)?;
    }
    Ok(packaging)
}

impl Packaging {
    /// Whether the recipe lists the rpm's files.
    pub fn has_file_lists(&self) -> bool {
        !self.files.is_empty() || !self.devel_files.is_empty() || !self.data_files.is_empty()
    }

    fn add_common(&mut self, scope: &Scope, common: &Common) -> Result<()> {
        if let Some(name) = common.name
            && !recipe::is_name(name)
        {
            let error = diagnostic!("bad package name").hint("use letters, digits and - _ . +");
            return Err(scope.recipe.error_on(name, error));
        }
        self.name = common.name.clone();
        self.provided = names(scope, common.provided)?;
        self.folders = common.folders.clone();
        self.build.extend(names(scope, common.build)?);
        self.run.extend(names(scope, common.run)?);
        self.without = names(scope, common.without)?;
        self.flags = scope.flags(common.flags)?;
        Ok(())
    }

    /// Fills in what the recipe leaves open.
    fn add_known(
        &mut self,
        scope: &Scope,
        ecosystem: Ecosystem,
        known: &KnownPackage,
        only: bool,
    ) -> Result<()> {
        let own_name = known.name.as_deref().unwrap_or(scope.recipe.name());
        let name = self.name.get_or_insert(own_name.to_owned());
        self.is_name_taken =
            name == own_name && !(known.own.is_empty() && known.provided.is_empty());
        // The ecosystem's own package has the ecosystem's release, which the recipe may lack.
        let version = match known.own.is_empty() {
            true => scope.version(),
            false => scope.assumed_version(),
        };
        let render = |template: &Template| {
            template.render(|part| match part {
                Part::Version(None) => version.to_string(),
                other => other.to_string(),
            })
        };
        let stated = for_version(version, &known.versions).map(render);
        self.version = self.version.take().or(stated);
        // A whole stack may name its own easyconfigs after the release, but `--only` must match the
        // ecosystem's.
        if only && self.version.is_none() && !known.versions.is_empty() {
            let earlier = known.versions.range(..version.clone()).next_back();
            self.version = earlier.map(|(_, template)| render(template));
            self.is_version_guessed = true;
        }
        let own_suffix = for_version(version, &known.versionsuffixes);
        let own_suffix = own_suffix.or(known.versionsuffix.as_ref());
        let own_suffix = own_suffix.map(render).unwrap_or_default();
        if self.versionsuffix.is_empty() {
            self.versionsuffix = own_suffix.clone();
        }
        if self.folders.is_empty() {
            self.folders = known.folders.clone();
        }
        if !self.provided.is_empty() {
            return Ok(());
        }

        self.is_own_rocm = only && !known.own.is_empty();
        // A recipe that says when it is provided has the last word on that.
        let common = scope.recipe.packaging.common(ecosystem);
        if !self.is_own_rocm && common.is_some_and(|common| !common.provided.is_empty()) {
            return Ok(());
        }
        if !self.is_own_rocm && (known.shipped.is_none() || !scope.holds(&known.shipped)?) {
            self.provided = names(scope, &known.provided)?;
            return Ok(());
        }
        self.provided = known.own.to_vec();
        if ecosystem == Ecosystem::Easybuild && self.provided == [own_name] {
            let version = self.version.clone().unwrap_or(version.to_string());
            self.provided = vec![format!("{own_name} {version} {own_suffix}")];
        }
        Ok(())
    }
}

/// The flag with which the recipe's build system sets this variable to the GPU targets.
pub fn gpu_target_flag(recipe: &Recipe, variable: &str) -> Result<&'static str> {
    let system = recipe.build.system.map(build_system::describe);
    let flags = system.map_or(&[][..], |system| system.gpu_target_flags);
    let variable_of = |flag: &'static str| flag.trim_start_matches("-D").trim_end_matches('=');
    let mut known = flags.iter().copied();
    known
        .find(|flag| variable_of(flag) == variable)
        .ok_or_else(|| {
            let hint = match flags {
                [] => "remove `gpu_variables`".to_owned(),
                _ => format!("it sets {}", listed(flags.iter().map(|it| variable_of(it)))),
            };
            let error =
                diagnostic!("the build system does not set `{variable}` to the GPU targets");
            recipe.error_on(variable, error.hint(hint))
        })
}

/// A built-in profile sets options as ecosystems build them, so those do not count.
fn change(scope: &Scope, request: &Request) -> Option<String> {
    if scope.recipe.is_changed_by_overlay {
        return Some("an overlay changes its recipe".into());
    }
    scope.bindings.options.iter().find_map(|(name, option)| {
        let by = option.set_by.as_ref().filter(|_| !option.is_optional)?;
        let default = request.default_of(scope.recipe, name);
        let default = default.or(scope.recipe.default_of(name, scope.version()))?;
        (option.value != *default).then(|| format!("{by} sets its option {name}"))
    })
}

/// The entry of a table whose keys are versions or series.
fn for_version<'t, T>(version: &Version, table: &'t BTreeMap<Version, T>) -> Option<&'t T> {
    let mut entries = table.iter();
    let (_, entry) = entries.rfind(|(of, _)| version.compare_to_pattern(of).is_eq())?;
    Some(entry)
}

/// The option that runs a package's tests, or else the one that builds them, and whether it is on.
pub fn tests_option(package: &Package) -> Option<(&'static str, bool)> {
    [RUN_TESTS, "tests"]
        .into_iter()
        .find_map(|name| match package.options.get(name)? {
            Value::Boolean(is_on) => Some((name, *is_on)),
            _ => None,
        })
}

fn suffix(scope: &Scope, template: &Option<Template>) -> Result<String> {
    match template {
        Some(template) => Ok(scope.bind(template)?.to_string()),
        None => Ok(String::new()),
    }
}

fn tools(scope: &Scope, ecosystem: Ecosystem, entries: &[Entry<Names>]) -> Result<Vec<String>> {
    let mut packages = Vec::new();
    for name in names(scope, entries)? {
        let tool = ecosystem.data().tool(&name);
        packages.extend_from_slice(tool.map_err(|error| scope.recipe.error_on(&name, error))?);
    }
    Ok(packages)
}

fn commands(scope: &Scope, entries: &[Entry<NativeCommand>]) -> Result<Vec<String>> {
    let entries = scope.active(entries, |entry| &entry.when)?;
    Ok(entries.iter().map(|entry| entry.run.clone()).collect())
}

fn names(scope: &Scope, entries: &[Entry<Names>]) -> Result<Vec<String>> {
    let entries = scope.active(entries, |entry| &entry.when)?;
    Ok(entries
        .iter()
        .flat_map(|entry| entry.names.to_vec())
        .collect())
}
