use super::{
    options::Prefix,
    output::{Output, marked_version, table, untested_note},
};
use crate::{
    diagnostic,
    diagnostic::{event, suggest},
    ops::{
        State,
        list::{
            self, InstalledPackage, ListedEnvironment, ListedGeneration, ListedRecipe,
            ListedVersion,
        },
    },
    recipe::{Value, schema::Status},
    text::listed,
};
use anyhow::{Result, ensure};
use indicatif::HumanBytes;
use std::collections::BTreeMap;

#[derive(clap::Args)]
pub struct Args {
    /// Only this recipe, with the status of each version; or only this profile or installed package
    #[arg(value_name = "PKG")]
    name: Option<String>,
    /// What to list
    #[arg(long, default_value = "recipes")]
    kind: Kind,
    #[command(flatten)]
    prefix: Prefix,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Recipes,
    Profiles,
    /// The packages in the environment
    Installed,
    /// The environment's generations
    Generations,
    /// All environments of the root, with the disk that they use
    Environments,
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    if args.prefix.prefix.is_some() && !matches!(args.kind, Kind::Installed | Kind::Generations) {
        event::warn("--prefix has an effect only with `--kind installed` or `--kind generations`");
    }
    let name = args.name.as_deref();
    ensure!(
        name.is_none() || !matches!(args.kind, Kind::Generations | Kind::Environments),
        diagnostic!("generations and environments have no names to list them by")
            .kind(diagnostic::Kind::Usage)
            .hint("leave the name out")
    );
    match args.kind {
        Kind::Environments => {
            let environments = list::environments(state)?;
            output.report(
                &environments,
                &table(environments.iter().map(environment_row)),
            )
        }
        Kind::Recipes => {
            let recipes = list::recipes(state, name)?;
            let text = match name {
                Some(_) => recipes.iter().map(versions_text).collect(),
                None => recipes_text(&recipes, terminal_width(state)),
            };
            output.report(&recipes, &text)
        }
        Kind::Profiles => {
            let profiles = only(list::profiles(state)?, name, |it| &it.name)?;
            let rows = profiles
                .iter()
                .map(|profile| [profile.name.clone(), profile.summary.clone()]);
            output.report(&profiles, &fitted(&table(rows), terminal_width(state)))
        }
        Kind::Installed => {
            let packages = only(list::installed(state, args.prefix.path())?, name, |it| {
                &it.name
            })?;
            output.report(&packages, &table(packages.iter().map(package_row)))
        }
        Kind::Generations => {
            let generations = list::generations(state, args.prefix.path())?;
            output.report(&generations, &table(generations.iter().map(generation_row)))
        }
    }
}

/// The item with the wanted name, or all the items if no name is wanted.
fn only<T>(mut items: Vec<T>, wanted: Option<&str>, name: fn(&T) -> &String) -> Result<Vec<T>> {
    if let Some(wanted) = wanted {
        ensure!(
            items.iter().any(|item| name(item) == wanted),
            diagnostic!("the list has no `{wanted}`").hint(suggest::did_you_mean(
                wanted,
                items.iter().map(name),
                "leave the name out to see all of it"
            ))
        );
        items.retain(|item| name(item) == wanted);
    }
    Ok(items)
}

/// A pipe has no width, so it gets whole lines, unless COLUMNS is set.
fn terminal_width(state: &State) -> usize {
    let stated = state
        .machine
        .variable("COLUMNS")
        .and_then(|it| it.to_str()?.parse().ok());
    let measured =
        terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0.into());
    measured.or(stated).unwrap_or(usize::MAX)
}

/// Cuts the lines that are too long.
fn fitted(text: &str, width: usize) -> String {
    let fit = |line: &str| match line.chars().count() > width {
        true => String::from_iter(
            line.chars()
                .take(width.saturating_sub(1))
                .chain(['…', '\n']),
        ),
        false => format!("{line}\n"),
    };
    text.lines().map(fit).collect()
}

/// The versions get at most a third of the width. The oldest untested ones are left out first.
fn recipes_text(recipes: &[ListedRecipe], width: usize) -> String {
    let mut is_shortened = false;
    let mut text = table(recipes.iter().map(|recipe| {
        let mut shown = Vec::from_iter(&recipe.versions);
        let mut versions = joined(&shown);
        while shown.len() > 1 && versions.chars().count() > width / 3 {
            let untested = shown
                .iter()
                .position(|it| it.status == Some(Status::Untested));
            shown.remove(untested.unwrap_or(0));
            versions = format!(
                "{} +{}",
                joined(&shown),
                recipe.versions.len() - shown.len()
            );
            is_shortened = true;
        }
        [recipe.name.clone(), versions, recipe.summary.clone()]
    }));
    let mut versions = recipes.iter().flat_map(|recipe| &recipe.versions);
    if versions.any(|listed| listed.status == Some(Status::Untested)) {
        text += &untested_note();
    }
    if is_shortened {
        text += "+N: that many more versions; give a recipe's name to list them all\n";
    }
    fitted(&text, width)
}

fn joined(versions: &[&ListedVersion]) -> String {
    let marked = versions
        .iter()
        .map(|it| marked_version(&it.version, it.status));
    Vec::from_iter(marked).join(" ")
}

fn versions_text(recipe: &ListedRecipe) -> String {
    let rows = recipe.versions.iter().map(|listed| {
        let mut status = listed.status.map_or("", Status::name).to_owned();
        if let Some(origin) = listed
            .built_from
            .filter(|_| listed.status > Some(Status::Untested))
        {
            status += &format!(" with --sources {}, and otherwise untested", origin.name());
        }
        [format!("  {}", listed.version), status]
    });
    format!("{}: {}\n{}", recipe.name, recipe.summary, table(rows))
}

fn choices(options: &BTreeMap<String, Value>, overrides: &[String]) -> Vec<String> {
    let options = options
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    let overrides = overrides.iter().map(|change| format!("with {change}"));
    options.chain(overrides).collect()
}

fn package_row(package: &InstalledPackage) -> [String; 3] {
    let mut remarks = Vec::new();
    if package.requested {
        remarks.push("requested".to_owned());
    }
    if package.output.is_none() {
        remarks.push("external".to_owned());
    }
    remarks.extend(package.gpu_targets.clone());
    remarks.extend(choices(&package.options, &package.overrides));
    [
        package.name.clone(),
        package.version.clone(),
        remarks.join(", "),
    ]
}

fn generation_row(generation: &ListedGeneration) -> [String; 5] {
    let mut packages = Vec::new();
    for member in &generation.packages {
        let mut words = vec![member.name.clone(), member.version.clone()];
        words.extend(member.gpu_targets.clone());
        words.extend(choices(&member.options, &member.overrides));
        let is_changed = !member.options.is_empty() || !member.overrides.is_empty();
        if is_changed || generation.requested.contains(&member.name) {
            packages.push(words.join(" "));
        }
    }
    let mark = if generation.current { "current" } else { "" };
    [
        generation.generation.to_string(),
        mark.into(),
        listed(packages),
        generation.created.clone().unwrap_or_default(),
        generation.command.clone().unwrap_or_default(),
    ]
}

fn environment_row(environment: &ListedEnvironment) -> [String; 3] {
    [
        environment.prefix.display().to_string(),
        format!("generations: {}", environment.generations),
        format!(
            "{}, of which {} is not shared",
            HumanBytes(environment.bytes),
            HumanBytes(environment.own_bytes)
        ),
    ]
}
