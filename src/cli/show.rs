use super::{
    output::{self, Output, table},
    request::OnePackage,
};
use crate::{
    diagnostic::{Kind, event},
    ops::{self, Asked, Inputs, State},
    plan::{DependencyKind, Package},
    recipe::Recipe,
    text::listed,
};
use anyhow::{Result, ensure};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    package: OnePackage,
    /// Print the recipe as it is written, or a file that it includes or inherits from
    #[arg(long, value_name = "FILE", require_equals = true)]
    text: Option<Option<String>>,
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    let asked = args.package.asked();
    if let Some(file) = &args.text {
        return print_text(state, output, &asked, file.as_deref());
    }
    let inputs = Inputs::open(state)?;
    let report = ops::show::run(&inputs, &inputs.request(&asked)?)?;
    let facts = table(facts(&report.package).0);
    output.report(&report, &format!("{}\n{facts}", report.package))
}

fn print_text(state: &State, output: &Output, asked: &Asked, file: Option<&str>) -> Result<()> {
    let spec = &asked.packages[0];
    ensure!(
        spec.version.is_none() && asked.options.is_empty() && asked.overrides.is_empty(),
        diagnostic!("a recipe has one text for all its versions and options")
            .kind(Kind::Usage)
            .hint("with --text, give only the package's name")
    );
    let report = ops::show::text(state, &spec.name, file)?;
    if file.is_none() && !report.other_files.is_empty() {
        let note = diagnostic!("the recipe also has {}", listed(&report.other_files));
        event::note(note.hint("--text=FILE prints one of them"));
    }
    if !output.is_json && file.is_some_and(|name| !name.ends_with(".toml")) {
        // A patch must still apply.
        return output::stream(report.text.as_bytes());
    }
    output.report(&report, &report.text)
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
    if let Some(status) = package.status {
        facts.add("status", output::explained(status));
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
    if recipe.gpu.is_some() || !recipe.runs_on.is_empty() {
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
