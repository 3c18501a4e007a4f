use super::{options::Prefix, output::Output};
use crate::{
    environment::activation::default_of,
    ops::{self, State},
};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read the commands
    #[arg(long, default_value = "sh")]
    shell: Shell,
    #[command(flatten)]
    prefix: Prefix,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    // No quotes or `$` here: clap puts this text into the script for fish unescaped.
    /// For eval, in bash, zsh or sh
    #[value(alias = "bash", alias = "zsh")]
    Sh,
    /// rocbuild env --shell fish | source
    Fish,
}

impl Shell {
    fn quote(self, text: &str) -> String {
        match self {
            Self::Sh => format!("'{}'", text.replace('\'', r"'\''")),
            Self::Fish => format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'")),
        }
    }

    fn set(self, name: &str, value: &str) -> String {
        match self {
            Self::Sh => format!("export {name}={}\n", self.quote(value)),
            Self::Fish => format!("set -gx {name} {}\n", self.quote(value)),
        }
    }

    fn prepend(self, name: &str, entries: &[String]) -> String {
        let front = self.quote(&entries.join(":"));
        match (self, default_of(name)) {
            (Self::Sh, None) => format!("export {name}={front}\"${{{name}:+:${name}}}\"\n"),
            (Self::Sh, Some(default)) => {
                format!("export {name}={front}\":${{{name}:-{default}}}\"\n")
            }
            (Self::Fish, None) => format!("set -gx --path {name} {front} ${name}\n"),
            (Self::Fish, Some(default)) => format!(
                "test -n \"${name}\"; or set -gx --path {name} '{default}'\n\
                 set -gx --path {name} {front} ${name}\n"
            ),
        }
    }
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    let report = ops::env::run(state, args.prefix.path())?;
    let mut text = String::new();
    for (name, value) in &report.vars {
        text += &args.shell.set(name, value);
    }
    for (name, entries) in &report.paths {
        text += &args.shell.prepend(name, entries);
    }
    output.report(&report, &text)
}
