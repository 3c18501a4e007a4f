use super::{
    options::Prefix,
    output::{Output, UNTESTED_NOTE, marked_version, table},
};
use crate::{
    event,
    ops::{
        Context,
        list::{self, InstalledPackage, ListedEnvironment, ListedGeneration, ListedRecipe},
    },
    recipe::schema::Status,
    text::listed,
};
use anyhow::Result;
use indicatif::HumanBytes;

#[derive(clap::Args)]
pub struct Args {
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

pub fn run(context: &Context, output: Output, args: Args) -> Result<()> {
    if args.prefix.prefix.is_some() && !matches!(args.kind, Kind::Installed | Kind::Generations) {
        event::warn("--prefix has an effect only with `--kind installed` or `--kind generations`");
    }
    match args.kind {
        Kind::Environments => {
            let environments = list::environments(context)?;
            output.report(
                &environments,
                &table(environments.iter().map(environment_row)),
            )
        }
        Kind::Recipes => {
            let recipes = list::recipes(context)?;
            let mut text = table(recipes.iter().map(recipe_row));
            let mut versions = recipes.iter().flat_map(|recipe| &recipe.versions);
            if versions.any(|listed| listed.status == Some(Status::Written)) {
                text += UNTESTED_NOTE;
            }
            output.report(&recipes, &text)
        }
        Kind::Profiles => {
            let profiles = list::profiles(context)?;
            let rows = profiles
                .iter()
                .map(|profile| [profile.name.clone(), profile.summary.clone()]);
            output.report(&profiles, &table(rows))
        }
        Kind::Installed => {
            let packages = list::installed(context, args.prefix.path())?;
            output.report(&packages, &table(packages.iter().map(package_row)))
        }
        Kind::Generations => {
            let generations = list::generations(context, args.prefix.path())?;
            output.report(&generations, &table(generations.iter().map(generation_row)))
        }
    }
}

fn recipe_row(recipe: &ListedRecipe) -> [String; 3] {
    let versions: Vec<_> = recipe
        .versions
        .iter()
        .map(|listed| marked_version(&listed.version, listed.status))
        .collect();
    [
        recipe.name.clone(),
        versions.join(" "),
        recipe.summary.clone(),
    ]
}

fn package_row(package: &InstalledPackage) -> [String; 3] {
    let mut remarks = Vec::new();
    if package.requested {
        remarks.push("requested");
    }
    if package.output.is_none() {
        remarks.push("external");
    }
    remarks.extend(package.gpu_targets.iter().map(String::as_str));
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
        words.extend(
            member
                .options
                .iter()
                .map(|(name, value)| format!("{name}={value}")),
        );
        words.extend(
            member
                .overrides
                .iter()
                .map(|change| format!("with {change}")),
        );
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
