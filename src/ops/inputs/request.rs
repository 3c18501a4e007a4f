//! Completes what the command line asks for, from the project and the lock.

use super::{open::Inputs, overrides::Stated};
use crate::{
    config::project::{FILE_NAME, Project, schema::WrittenOverride},
    diagnostic::{Diagnostic, Hint, Kind, event, rocbuild, suggest},
    ops::consumer,
    plan::{Plan, Request, request::OptionSetting},
    recipe::Spec,
};
use anyhow::{Result, bail};
use std::{collections::BTreeMap, path::PathBuf};

/// The packages and choices on the command line.
#[derive(Clone, Default)]
pub struct Asked {
    /// With none, the packages are the project's or the lock's.
    pub packages: Vec<Spec>,
    pub options: Vec<OptionSetting>,
    pub overrides: BTreeMap<String, WrittenOverride>,
    /// The path of `--for`.
    pub consumer: Option<PathBuf>,
}

impl Asked {
    /// Whether no package or choice departs from a project's.
    pub fn is_empty(&self) -> bool {
        self.packages.is_empty() && self.options.is_empty() && self.overrides.is_empty()
    }
}

impl Inputs<'_> {
    pub fn request(&self, asked: &Asked) -> Result<Request> {
        let state = self.state;
        state.project.iter().for_each(Project::announce);
        let is_whole_project = asked.packages.is_empty();
        if is_whole_project || (state.settings.locked && self.config.lock.is_none()) {
            state.ensure_chosen()?;
        }
        if let Some(project) = state.project.as_ref().filter(|it| it.needs_choice()) {
            let note = diagnostic!(
                "only the top level of {} applies, and none of its environments",
                project.label
            );
            event::note(note.hint("choose one with --env NAME"));
        }
        let stated = self.stated_overrides(asked);
        let consumer = asked.consumer.as_ref();
        let packages = match is_whole_project {
            true => self.listed_packages()?,
            false => asked.packages.clone(),
        };
        let mut request = Request {
            needs: consumer
                .map(|path| consumer::needs(state, path, &packages))
                .transpose()?,
            packages,
            options: asked.options.clone(),
            overrides: self.merge_overrides(&stated)?,
            ..Request::default()
        };
        if stated.is_empty() {
            return Ok(request);
        }
        let detection = self.detect_gpus().unwrap_or_default();
        let mut draft = self.describe(&request, detection.clone())?;
        // The last override to name a commit is the one that an error should point at.
        let mut pending = Vec::from_iter(stated.iter().rev());
        // A commit's own version can bring other packages into the plan.
        while let Some(index) = pending.iter().position(|it| draft.find(it.name).is_some()) {
            let entry = pending.remove(index);
            let package = draft.package(draft.find(entry.name).expect("just found"));
            entry.check(package)?;
            self.look_up(entry, package, &mut request)?;
            if request.overrides[entry.name] != package.overrides {
                draft = self.describe(&request, detection.clone())?;
            }
        }
        for entry in &stated {
            let has_recipe = state.catalog()?.has(entry.name);
            match draft.find(entry.name) {
                Some(_) => {}
                // A command about other packages need not hold all that the project changes.
                None if entry.document.is_some() && !is_whole_project && has_recipe => {}
                None if entry.is_shared && has_recipe => {
                    let (name, environment) =
                        (entry.name, state.environment_name().unwrap_or_default());
                    event::note(format!(
                        "the override of {name} has no effect in {environment}, which lacks it"
                    ));
                }
                None => return Err(entry.error(entry.first_key(), not_in_plan(entry.name, &draft))),
            }
        }
        Ok(request)
    }

    /// The project's overrides, and then the flags'.
    fn stated_overrides<'s>(&'s self, asked: &'s Asked) -> Vec<Stated<'s>> {
        let mut stated = Vec::new();
        let mut add = |overrides: &'s BTreeMap<String, WrittenOverride>, document, is_shared| {
            stated.extend(overrides.iter().map(|(name, written)| Stated {
                name,
                written,
                document,
                is_shared,
            }));
        };
        if let Some(project) = &self.state.project {
            for (position, layer) in project.layers.iter().enumerate() {
                let is_shared = position == 0 && project.environments.len() > 1;
                add(&layer.overrides, Some(&*layer.document), is_shared);
            }
        }
        add(&asked.overrides, None, false);
        stated
    }

    /// The project's packages, or else the lock's.
    fn listed_packages(&self) -> Result<Vec<Spec>> {
        if let Some(layer) = self
            .state
            .project
            .as_ref()
            .and_then(|project| project.listing())
        {
            let catalog = self.state.catalog()?;
            let specs = layer.packages.clone().unwrap_or_default();
            let locked = self.config.followed_lock();
            for (index, Spec { name, version }) in specs.iter().enumerate() {
                let at_entry = |error| {
                    layer
                        .document
                        .error_at(&["packages", &index.to_string()], error)
                };
                if self.config.profile.externals.contains_key(name)
                    || locked.is_some_and(|it| it.recipes.contains_key(name))
                {
                    continue;
                }
                if !catalog.has(name) {
                    return Err(at_entry(catalog.unknown(name)));
                }
                let recipe = catalog.get(name)?;
                if let Some(version) = version.as_ref().filter(|it| recipe.matching(it).is_none()) {
                    return Err(at_entry(recipe.no_version(version)));
                }
            }
            // Their versions are among the file's choices, which an environment or a flag may change.
            return Ok(specs
                .into_iter()
                .map(|spec| Spec {
                    version: None,
                    ..spec
                })
                .collect());
        }
        let Some(lock) = self.config.followed_lock() else {
            bail!(
                diagnostic!("no package is named")
                    .kind(Kind::Usage)
                    .hint(format!(
                        "name one, such as rccl, or list `packages` in a {FILE_NAME}"
                    ))
            );
        };
        Ok(Request::for_names(&lock.requested).packages)
    }
}

fn not_in_plan(name: &str, plan: &Plan) -> Diagnostic {
    let planned = plan.packages().map(|package| &package.name);
    diagnostic!("{name} is not in this plan").hint(suggest::did_you_mean(
        name,
        planned,
        Hint::run(
            "{} shows what is",
            rocbuild("graph").same_packages().without_choices(),
        ),
    ))
}
