use super::{Session, options::OnePackage, output};
use crate::{
    plan::{DependencyKind, Package},
    recipe::schema::Status,
    text::{self, listed},
};
use anyhow::Result;
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    package: OnePackage,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let plan = session.describe(&args.package.request())?;
    let package = &plan.nodes[plan.requested[0]].package;
    let recipe = package.recipe.as_deref();
    let about = recipe.map(|recipe| &recipe.package);
    let depends = package
        .depends
        .iter()
        .map(|(name, kind)| json!({ "name": name, "kind": kind }));
    let data = json!({
        "name": package.name,
        "version": package.version,
        "versions": recipe.map(|recipe| recipe.versions.keys().collect::<Vec<_>>()),
        "status": package.status,
        "summary": about.map(|about| &about.summary),
        "license": about.map(|about| &about.license),
        "homepage": about.map(|about| &about.homepage),
        "external": package.external.as_ref().map(|external| external.prefix.to_string_lossy()),
        "sources": package.sources,
        "dependencies": depends.collect::<Vec<_>>(),
        "options": package.options,
        "supported_gpu_targets": recipe.and_then(|recipe| recipe.supported_targets(&package.version)),
        "patches": package.patches.iter().map(|patch| &patch.name).collect::<Vec<_>>(),
        "substitutions": package.substitutions,
        "build": package.steps,
        "export": package.exports,
        "check": package.checks,
    });
    let data: serde_json::Value =
        serde_json::from_str(&text::without_passwords(&data.to_string())).unwrap_or(data);
    let rows = facts(package)
        .into_iter()
        .map(|(label, text)| [label.to_owned(), text]);
    output::either(
        session,
        &data,
        format!(
            "{package}\n{}",
            text::without_passwords(&output::table(rows))
        ),
    )
}

fn facts(package: &Package) -> Vec<(&'static str, String)> {
    let mut facts = Vec::new();
    facts.extend(
        package
            .external
            .iter()
            .map(|external| ("external", external.prefix.display().to_string())),
    );
    let Some(recipe) = &package.recipe else {
        return facts;
    };
    let about = &recipe.package;
    let status = package.status.map(|status| match status {
        Status::Built => "built by the project's own checks".to_owned(),
        Status::Written => "written from upstream facts, never built".to_owned(),
    });
    for (label, text) in [
        ("summary", &about.summary),
        ("about", &about.description),
        ("license", &about.license),
        ("homepage", &about.homepage),
        ("status", &status),
    ] {
        facts.extend(
            text.iter()
                .map(|text| (label, text.split_whitespace().collect::<Vec<_>>().join(" "))),
        );
    }
    facts.push(("recipe", recipe.document().label.clone()));
    facts.push(("versions", listed(recipe.versions.keys())));
    facts.extend(
        package
            .sources
            .iter()
            .map(|source| ("source", source.location.to_string())),
    );
    for (label, wanted) in [
        ("builds with", DependencyKind::Build),
        ("loads", DependencyKind::Run),
        ("comes with", DependencyKind::Dev),
    ] {
        let names: Vec<_> = package
            .depends
            .iter()
            .filter(|(_, kind)| *kind == wanted)
            .map(|(name, _)| name)
            .collect();
        facts.extend((!names.is_empty()).then(|| (label, listed(names))));
    }
    if recipe.gpu.is_some() {
        facts.push((
            "GPUs",
            recipe
                .supported_targets(&package.version)
                .map_or("any".into(), listed),
        ));
    }
    for (name, value) in &package.options {
        let spec = &recipe.options[name];
        let help = spec.help.iter().map(|help| format!(": {help}"));
        let values = spec
            .values
            .iter()
            .map(|values| format!(" ({})", listed(values)));
        let limit = spec.when.iter().map(|when| format!(" [when {when}]"));
        facts.push((
            "option",
            format!(
                "{name}={value}{}",
                help.chain(values).chain(limit).collect::<String>()
            ),
        ));
    }
    let explained = |what: &str, why: &Option<String>| {
        why.as_ref()
            .map_or(what.into(), |why| format!("{what}: {why}"))
    };
    facts.extend(
        package
            .patches
            .iter()
            .map(|patch| ("patch", explained(&patch.name, &patch.why))),
    );
    facts.extend(
        package
            .substitutions
            .iter()
            .map(|entry| ("edit", explained(&entry.files.join(", "), &entry.why))),
    );
    facts.extend(
        package
            .steps
            .flags
            .iter()
            .map(|flag| ("flag", flag.to_string())),
    );
    facts
}
