use super::{
    each::{self, Shown},
    output::Output,
    request::Packages,
};
use crate::{
    diagnostic::event,
    ops::{self, Inputs, State},
};
use anyhow::Result;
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
    },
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
        Args::Push {
            packages,
            key,
            resign,
        } => each::environment(state, output, packages.are_named(), |state| {
            let inputs = Inputs::open(state)?;
            let options = ops::push::Options {
                request: inputs.request(&packages.asked())?,
                key: key.clone(),
                resign,
            };
            let report = ops::push::run(&inputs, &options)?;
            let pushed = report.outcome.pushed.len();
            let present = report.outcome.present.len();
            event::status(format!("pushed {pushed}; {present} were there already"));
            Ok(Shown {
                failure: report.failure(),
                ..Shown::new(report, "")
            })
        }),
    }
}
