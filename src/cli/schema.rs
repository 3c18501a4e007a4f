use super::output;
use crate::{
    config::{profile::schema::ProfileFile, project::schema::ProjectFile},
    recipe::{releases::ReleaseFile, schema::RecipeFile},
};
use anyhow::Result;
use schemars::generate::SchemaSettings;

#[derive(clap::Args)]
pub struct Args {
    /// The kind of file
    #[arg(default_value = "recipe")]
    kind: Kind,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Recipe,
    Profile,
    Project,
    Release,
}

pub fn run(args: Args) -> Result<()> {
    // Draft 7 is the newest that TOML editors read.
    let generator = SchemaSettings::draft07().into_generator();
    let schema = match args.kind {
        Kind::Recipe => generator.into_root_schema_for::<RecipeFile>(),
        Kind::Profile => generator.into_root_schema_for::<ProfileFile>(),
        Kind::Project => generator.into_root_schema_for::<ProjectFile>(),
        Kind::Release => generator.into_root_schema_for::<ReleaseFile>(),
    };
    output::json(&schema)
}
