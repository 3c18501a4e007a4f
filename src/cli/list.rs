use super::{Session, options::Prefix, output};
use crate::{profile::Profiles, recipe::schema::Status, text::listed};
use anyhow::Result;
use serde_json::{Value, json};

pub const WRITTEN_NOTE: &str =
    "* written from upstream facts; the project's own checks have never built it\n";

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

/// Each item as JSON and as a row of text.
type Items = Vec<(Value, [String; 3])>;

pub fn run(session: &Session, args: Args) -> Result<()> {
    let items = match args.kind {
        Kind::Recipes => recipes(session)?,
        Kind::Profiles => profiles(session)?,
        Kind::Installed => installed(session, &args.prefix)?,
        Kind::Generations => generations(session, &args.prefix)?,
    };
    let (data, rows): (Vec<_>, Vec<_>) = items.into_iter().unzip();
    let note = if rows.iter().any(|row| row[1].contains('*')) {
        WRITTEN_NOTE
    } else {
        ""
    };
    output::either(session, &data, output::table(rows) + note)
}

fn recipes(session: &Session) -> Result<Items> {
    let catalog = session.catalog()?;
    let item = |name: &str| {
        let recipe = catalog.get(name)?;
        let versions = || {
            recipe
                .versions
                .iter()
                .map(|(version, release)| (version, release.status))
        };
        let data: Vec<_> = versions()
            .map(|(v, status)| json!({ "version": v, "status": status }))
            .collect();
        let marked = versions().map(|(v, status)| {
            format!(
                "{v}{}",
                if status == Some(Status::Written) {
                    "*"
                } else {
                    ""
                }
            )
        });
        let summary = recipe.package.summary.clone().unwrap_or_default();
        let data = json!({ "name": name, "summary": summary, "versions": data });
        Ok((
            data,
            [name.into(), marked.collect::<Vec<_>>().join(" "), summary],
        ))
    };
    catalog.names().map(item).collect()
}

fn profiles(session: &Session) -> Result<Items> {
    let profiles = Profiles::new(&session.options.profiles)?;
    let item = |name: &str| {
        let summary = profiles.file(name)?.summary.unwrap_or_default();
        Ok((
            json!({ "name": name, "summary": summary }),
            [name.into(), String::new(), summary],
        ))
    };
    profiles.names().map(item).collect()
}

fn installed(session: &Session, prefix: &Prefix) -> Result<Items> {
    let generation = prefix.environment(session)?.open()?.generation;
    let items = generation.packages.iter().map(|(name, member)| {
        let requested = generation.requested.contains(name);
        let role = [
            requested.then_some("requested"),
            member.output.is_none().then_some("external"),
        ];
        let remarks: Vec<_> = role
            .into_iter()
            .flatten()
            .chain(member.gpu_targets.iter().map(String::as_str))
            .collect();
        let data = json!({
            "name": name, "version": member.version, "requested": requested,
            "output": member.output, "gpu_targets": member.gpu_targets,
        });
        (
            data,
            [name.clone(), member.version.clone(), remarks.join(", ")],
        )
    });
    Ok(items.collect())
}

fn generations(session: &Session, prefix: &Prefix) -> Result<Items> {
    let environment = prefix.environment(session)?;
    let current = environment.open()?.number;
    let item = |number: u32| {
        let generation = environment.generation(number)?;
        let requested = generation
            .packages
            .iter()
            .filter(|(name, _)| generation.requested.contains(*name));
        let described = requested.map(|(name, member)| {
            [name, &member.version]
                .into_iter()
                .chain(&member.gpu_targets)
                .cloned()
                .collect::<Vec<_>>()
                .join(" ")
        });
        let data = json!({ "generation": number, "current": number == current, "requested": generation.requested });
        let mark = if number == current { "current" } else { "" };
        Ok((data, [number.to_string(), mark.into(), listed(described)]))
    };
    environment.numbers()?.into_iter().map(item).collect()
}
