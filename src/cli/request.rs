//! The arguments that name packages, and choose how they are built.

use crate::{
    config::project::schema::WrittenOverride,
    ops::{self, Context},
    plan::{
        Request,
        request::{OptionSetting, Pin, Spec},
    },
    recipe,
};
use anyhow::Result;
use std::{collections::BTreeMap, path::PathBuf};

#[derive(clap::Args)]
struct Choices {
    /// Set an option of a package, such as rccl.tests=true; repeatable
    #[arg(short, long, value_name = "PKG.NAME=VALUE")]
    option: Vec<OptionSetting>,
    /// Give the commit for a source that names only a branch; repeatable
    #[arg(long, value_name = "PKG=COMMIT")]
    pin: Vec<Pin>,
    /// Build a package from this commit, short id, tag or branch; repeatable
    #[arg(long, value_name = "PKG=COMMIT", value_parser = assignment)]
    with_commit: Vec<(String, String)>,
    /// Build a package from this folder; repeatable
    #[arg(long, value_name = "PKG=DIR", value_parser = assignment)]
    with_source: Vec<(String, String)>,
    /// Apply a patch after the recipe's own; repeatable
    #[arg(long, value_name = "PKG=FILE", value_parser = assignment)]
    with_patch: Vec<(String, String)>,
    /// Add an argument to a package's configure step; repeatable
    #[arg(long, value_name = "PKG=ARG", value_parser = assignment)]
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

impl Choices {
    fn is_empty(&self) -> bool {
        self.option.is_empty() && self.pin.is_empty() && self.overrides().is_empty()
    }

    /// As with other flags, the last commit or folder wins.
    fn overrides(&self) -> BTreeMap<String, WrittenOverride> {
        let mut overrides = BTreeMap::<_, WrittenOverride>::new();
        for (name, commit) in self.with_commit.iter().cloned() {
            overrides.entry(name).or_default().commit = Some(commit);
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
        overrides
    }

    fn request(&self, context: &Context, start: Request) -> Result<Request> {
        let request = Request {
            options: self.option.clone(),
            pins: self.pin.clone(),
            ..start
        };
        context.complete(request, &self.overrides())
    }
}

fn naming(packages: &[Spec]) -> Request {
    Request {
        packages: packages.to_vec(),
        ..Request::default()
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

    /// Whether there is neither a package nor a choice.
    pub fn is_empty(&self) -> bool {
        !self.are_named() && self.choices.is_empty()
    }

    pub fn request(&self, context: &Context) -> Result<Request> {
        self.choices.request(context, naming(&self.packages))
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
    pub fn are_named(&self) -> bool {
        self.packages.are_named()
    }

    /// Whether no package or choice on the command line departs from a project's.
    pub fn are_the_projects(&self) -> bool {
        self.packages.is_empty()
    }

    pub fn request(&self, context: &Context) -> Result<Request> {
        let mut start = naming(&self.packages.packages);
        if let Some(path) = &self.consumer {
            start.needs = Some(ops::consumer::needs(context, path)?);
        }
        self.packages.choices.request(context, start)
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
    pub fn request(&self, context: &Context) -> Result<Request> {
        self.request_with(context, &[])
    }

    /// The package comes first, and then `others`.
    pub fn request_with(&self, context: &Context, others: &[Spec]) -> Result<Request> {
        let packages = [std::slice::from_ref(&self.package), others].concat();
        self.choices.request(context, naming(&packages))
    }
}
