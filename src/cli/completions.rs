use super::output;
use crate::{
    config::Settings,
    ops::{self, completions::Report},
};
use anyhow::Result;
use clap::{
    Arg, Command,
    builder::{PossibleValue, PossibleValuesParser},
};
use clap_complete::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn run(settings: &Settings, args: Args, command: Command) -> Result<()> {
    let names = ops::completions::run(settings)?;
    let mut command = with_names(command, &names);
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "rocbuild", &mut script);
    if args.shell == Shell::Fish {
        script.extend(fish_packages(&command, &names).as_bytes());
    }
    output::bytes(script)
}

fn takes_packages(argument: &Arg) -> bool {
    let value_name = argument.get_value_names().and_then(|names| names.first());
    argument.is_positional() && value_name.is_some_and(|name| name.starts_with("PKG"))
}

fn with_names(command: Command, names: &Report) -> Command {
    let listing = |argument: Arg| {
        let values = match argument.get_long() {
            Some("profile") => &names.profiles,
            Some("gpu") => &names.gpus,
            _ if takes_packages(&argument) => &names.packages,
            _ => return argument,
        };
        argument.value_parser(PossibleValuesParser::new(
            values.iter().map(PossibleValue::new),
        ))
    };
    command
        .mut_args(listing)
        .mut_subcommands(|verb| with_names(verb, names))
}

/// clap's script for fish completes no positional argument.
fn fish_packages(command: &Command, names: &Report) -> String {
    let verbs = command
        .get_subcommands()
        .flat_map(|verb| verb.get_subcommands().chain([verb]));
    let verbs = verbs.filter(|verb| verb.get_arguments().any(takes_packages));
    format!(
        "complete -c rocbuild -n '__fish_seen_subcommand_from {}' -f -a '{}'\n",
        verbs.map(Command::get_name).collect::<Vec<_>>().join(" "),
        names.packages.join(" ")
    )
}
