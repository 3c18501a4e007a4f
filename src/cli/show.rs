use super::{
    output::{self, Output, table},
    request::OnePackage,
};
use crate::{
    ops::{self, Context},
    plan::{DependencyKind, Package},
    recipe::{Recipe, schema::Status},
    text::{self, listed},
};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    package: OnePackage,
}

pub fn run(context: &Context, output: Output, args: Args) -> Result<()> {
    let report = ops::show::run(context, &args.package.request(context)?)?;
    // A source's URL may hold a password, so neither form is printed as it is.
    if output.is_json {
        let json = serde_json::to_string_pretty(&report)?;
        return output::bytes(format!("{}\n", text::without_passwords(&json)));
    }
    let facts = table(facts(&report.package).0);
    output::bytes(format!(
        "{}\n{}",
        report.package,
        text::without_passwords(&facts)
    ))
}

#[derive(Default)]
struct Facts(Vec<[String; 2]>);

impl Facts {
    fn add(&mut self, label: &str, text: impl ToString) {
        self.0.push([label.to_owned(), text.to_string()]);
    }

    fn add_change(&mut self, label: &str, what: &str, why: &Option<String>) {
        match why {
            Some(why) => self.add(label, format!("{what}: {why}")),
            None => self.add(label, what),
        }
    }
}

fn facts(package: &Package) -> Facts {
    let mut facts = Facts::default();
    if let Some(external) = &package.external {
        facts.add("external", external.prefix.display());
    }
    let Some(recipe) = &package.recipe else {
        return facts;
    };
    let about = &recipe.package;
    for (label, text) in [
        ("summary", &about.summary),
        ("about", &about.description),
        ("license", &about.license),
        ("homepage", &about.homepage),
    ] {
        if let Some(text) = text {
            facts.add(label, text.split_whitespace().collect::<Vec<_>>().join(" "));
        }
    }
    match package.status {
        Some(Status::Built) => facts.add("status", "built by the project's own checks"),
        Some(Status::Written) => facts.add(
            "status",
            "untested: written from upstream facts, and never built",
        ),
        None => {}
    }
    facts.add("recipe", &recipe.document().label);
    facts.add("versions", listed(recipe.versions.keys()));
    for source in &package.sources {
        facts.add("source", &source.location);
    }
    for (label, wanted) in [
        ("builds with", DependencyKind::Build),
        ("loads", DependencyKind::Run),
        ("comes with", DependencyKind::Dev),
    ] {
        let of_kind = package.depends.iter().filter(|(_, kind)| *kind == wanted);
        let names: Vec<_> = of_kind.map(|(name, _)| name).collect();
        if !names.is_empty() {
            facts.add(label, listed(names));
        }
    }
    if recipe.gpu.is_some() {
        facts.add(
            "GPUs",
            recipe
                .supported_targets(&package.version)
                .map_or("any".into(), listed),
        );
    }
    for (name, value) in &package.options {
        facts.add(
            "option",
            format!("{name}={value}{}", option_help(recipe, name)),
        );
    }
    for change in package.overrides.describe() {
        facts.add("override", change);
    }
    for patch in &package.patches {
        facts.add_change("patch", &patch.name, &patch.why);
    }
    for edit in &package.substitutions {
        facts.add_change("edit", &edit.files.join(", "), &edit.why);
    }
    for flag in &package.steps.flags {
        facts.add("flag", flag);
    }
    facts
}

fn option_help(recipe: &Recipe, name: &str) -> String {
    let option = &recipe.options[name];
    let mut text = String::new();
    if let Some(help) = &option.help {
        text += &format!(": {help}");
    }
    if let Some(values) = &option.values {
        text += &format!(" ({})", listed(values));
    }
    if let Some(condition) = &option.when {
        text += &format!(" [when {condition}]");
    }
    text
}
