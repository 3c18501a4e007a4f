use super::{
    each::{self, Shown},
    output::{Output, table},
    request::Packages,
};
use crate::{
    diagnostic::event,
    ops::{self, Inputs, State},
};
use anyhow::Result;
use indicatif::HumanBytes;
use jiff::SignedDuration;
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Args {
    /// Make a signing key, as NAME.key and NAME.pub, and print the public one
    Keygen {
        /// The files' name; ROCBUILD_KEY_PASSWORD, if set, encrypts the secret one
        #[arg(default_value = "rocbuild")]
        name: PathBuf,
    },
    /// Sign built packages and their dependencies, and put them in the --cache
    Push {
        #[command(flatten)]
        packages: Packages,
        /// The secret key [default: rocbuild.key, beside the project file]
        #[arg(long, value_name = "FILE")]
        key: Option<PathBuf>,
        /// Sign entries that another key has signed, in its place
        #[arg(long)]
        resign: bool,
        /// Also push the results of their compiles, for others' patched builds
        #[arg(long)]
        compiles: bool,
    },
    /// Delete the entries of the --cache that are old, or that no lock needs
    #[command(group(clap::ArgGroup::new("rule").required(true).multiple(true)))]
    Prune {
        /// Delete only what was pushed longer ago than this, such as 12h, 90d or 8w
        #[arg(long, value_name = "AGE", value_parser = age, group = "rule")]
        older_than: Option<SignedDuration>,
        /// Keep what these locks need, whatever its age; repeatable
        #[arg(long, value_name = "LOCK", num_args = 1.., group = "rule")]
        keep: Vec<PathBuf>,
        /// Only list what would be deleted
        #[arg(long)]
        dry_run: bool,
    },
}

fn age(text: &str) -> Result<SignedDuration, &'static str> {
    let of_unit = |(unit, hours): (char, i64)| {
        let count: u32 = text.trim().strip_suffix(unit)?.trim_end().parse().ok()?;
        Some(SignedDuration::from_hours(i64::from(count) * hours))
    };
    let age = [('h', 1), ('d', 24), ('w', 7 * 24)]
        .into_iter()
        .find_map(of_unit);
    age.ok_or("give a number of hours, days or weeks, such as 12h, 90d or 8w")
}

fn prune(state: &State, output: &Output, options: &ops::prune::Options) -> Result<()> {
    let report = ops::prune::run(state, options)?;
    let mut rows = Vec::from_iter(report.entries.iter().map(|entry| {
        let package = entry.package.as_deref().unwrap_or("(damaged)");
        [package.to_owned(), entry.key.short()]
    }));
    rows.sort();
    let text = format!(
        "{}{} {} entries and {} archives, {} in all; {} entries stay\n",
        table(rows),
        if options.dry_run {
            "would delete"
        } else {
            "deleted"
        },
        report.entries.len(),
        report.archives,
        HumanBytes(report.bytes),
        report.kept
    );
    output.report(&report, &text)
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    match args {
        Args::Keygen { name } => {
            let report = ops::keygen::run(state, &name)?;
            let secret = report.secret_file.display();
            let public = report.public_file.display();
            event::status(format!(
                "wrote {secret}, to keep secret, and {public}, for --trust"
            ));
            output.report(&report, &format!("{}\n", report.public_key))
        }
        Args::Prune {
            older_than,
            keep,
            dry_run,
        } => {
            let options = ops::prune::Options {
                older_than,
                keep,
                dry_run,
            };
            prune(state, output, &options)
        }
        Args::Push {
            packages,
            key,
            resign,
            compiles,
        } => each::environment(state, output, packages.are_named(), |state| {
            let inputs = Inputs::open(state)?;
            let options = ops::push::Options {
                request: inputs.request(&packages.asked())?,
                key: key.clone(),
                resign,
                compiles,
            };
            let report = ops::push::run(&inputs, &options)?;
            let pushed = report.outcome.pushed.len();
            let present = report.outcome.present.len();
            event::status(format!("pushed {pushed}; {present} were there already"));
            if let Some(names) = report.compiles.as_ref().filter(|it| !it.is_empty()) {
                event::status(format!("pushed the compiles of {}", names.join(", ")));
            }
            Ok(Shown {
                failure: report.failure(),
                ..Shown::new(report, "")
            })
        }),
    }
}
