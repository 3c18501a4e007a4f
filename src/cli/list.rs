use super::{
    options::Prefix,
    output::{Output, UNTESTED_NOTE, marked_version, table},
};
use crate::{
    ops::{
        Context,
        list::{self, InstalledPackage, ListedGeneration, ListedRecipe},
    },
    recipe::schema::Status,
    text::listed,
};
use anyhow::Result;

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
}

pub fn run(context: &Context, output: Output, args: Args) -> Result<()> {
    match args.kind {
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

fn generation_row(generation: &ListedGeneration) -> [String; 3] {
    let mut packages = Vec::new();
    for (name, member) in &generation.members {
        let mut words = vec![name.clone(), member.version.clone()];
        words.extend(member.gpu_targets.clone());
        packages.push(words.join(" "));
    }
    let mark = if generation.current { "current" } else { "" };
    [
        generation.generation.to_string(),
        mark.into(),
        listed(packages),
    ]
}
