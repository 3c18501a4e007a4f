//! The arguments that name packages, and choose how they are built.

use super::invocation::CHOICES;
use crate::{
    config::project::schema::WrittenOverride,
    ops::Asked,
    plan::request::{OptionSetting, Spec},
    recipe,
};
use std::{collections::BTreeMap, path::PathBuf};

#[derive(clap::Args)]
struct Choices {
    /// Set an option of a package, such as rccl.tests=true; repeatable
    #[arg(short, long, value_name = "PKG.NAME=VALUE")]
    #[arg(help_heading = CHOICES)]
    option: Vec<OptionSetting>,
    /// Build a package from a commit, tag, branch or pull/N, or from a fork's URL#REF; repeatable
    #[arg(long, value_name = "PKG=REF", value_parser = assignment)]
    #[arg(help_heading = CHOICES)]
    with_commit: Vec<(String, String)>,
    /// The same for a full id, which goes to the source that names only a branch if there is one
    #[arg(long, value_name = "PKG=COMMIT", value_parser = pin)]
    #[arg(help_heading = CHOICES)]
    pin: Vec<(String, String)>,
    /// Build a package from its own folder or a monorepo's; repeatable
    #[arg(long, value_name = "PKG=DIR", value_parser = assignment)]
    #[arg(help_heading = CHOICES)]
    with_source: Vec<(String, String)>,
    /// Apply a patch after the recipe's own; repeatable
    #[arg(long, value_name = "PKG=FILE", value_parser = assignment)]
    #[arg(help_heading = CHOICES)]
    with_patch: Vec<(String, String)>,
    /// Add an argument to a package's configure step; repeatable
    #[arg(long, value_name = "PKG=ARG", value_parser = assignment)]
    #[arg(help_heading = CHOICES)]
    with_flag: Vec<(String, String)>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if recipe::is_name(name) && !value.is_empty() => {
            Ok((name.into(), value.into()))
        }
        _ => Err("expected a package's name, `=` and a value"),
    }
}

fn pin(text: &str) -> Result<(String, String), &'static str> {
    let pin = assignment(text)
        .ok()
        .filter(|(_, commit)| recipe::is_commit(commit));
    pin.ok_or("expected PACKAGE=COMMIT, with a full commit id")
}

impl Choices {
    /// As with other flags, the last commit or folder wins.
    fn asked(&self, packages: &[Spec]) -> Asked {
        let mut overrides = BTreeMap::<_, WrittenOverride>::new();
        for (name, commit) in self.with_commit.iter().cloned() {
            overrides.entry(name).or_default().commit = Some(commit);
        }
        for (name, commit) in self.pin.iter().cloned() {
            overrides.entry(name).or_default().pin = Some(commit.to_lowercase());
        }
        for (name, folder) in self.with_source.iter().cloned() {
            overrides.entry(name).or_default().source = Some(folder.into());
        }
        for (name, file) in self.with_patch.iter().cloned() {
            overrides.entry(name).or_default().patches.push(file.into());
        }
        for (name, flag) in self.with_flag.iter().cloned() {
            overrides.entry(name).or_default().flags.push(flag);
        }
        Asked {
            packages: packages.to_vec(),
            options: self.option.clone(),
            overrides,
            consumer: None,
        }
    }
}

#[derive(clap::Args)]
pub struct Packages {
    #[arg(
        value_name = "PKG[@VERSION]",
        help = "The packages [default: those of the project, or of the lock]"
    )]
    packages: Vec<Spec>,
    #[command(flatten)]
    choices: Choices,
}

impl Packages {
    pub fn are_named(&self) -> bool {
        !self.packages.is_empty()
    }

    pub fn asked(&self) -> Asked {
        self.choices.asked(&self.packages)
    }
}

#[derive(clap::Args)]
pub struct PackagesForConsumer {
    #[command(flatten)]
    packages: Packages,
    /// Pick versions that this program, library or folder (such as a virtual environment) can load
    #[arg(long = "for", value_name = "PATH")]
    consumer: Option<PathBuf>,
}

impl PackagesForConsumer {
    pub fn asked(&self) -> Asked {
        Asked {
            consumer: self.consumer.clone(),
            ..self.packages.asked()
        }
    }
}

#[derive(clap::Args)]
pub struct OnePackage {
    #[arg(value_name = "PKG[@VERSION]", help = "The package")]
    package: Spec,
    #[command(flatten)]
    choices: Choices,
}

impl OnePackage {
    pub fn asked(&self) -> Asked {
        self.choices.asked(std::slice::from_ref(&self.package))
    }
}
