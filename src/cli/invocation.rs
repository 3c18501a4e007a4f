//! Completes the commands in hints with this run's arguments, so that they work as printed.

use crate::diagnostic::{Diagnostic, Hint, Suggested};
use clap::{Arg, ArgMatches, Command, parser::ValueSource};

/// The heading of the flags whose values start with a package's name.
pub const CHOICES: &str = "Changes to packages";

/// These say how one run goes, and not what it is about. A hint to `fetch` must not be `--offline`.
const OF_ONE_RUN: [&str; 5] = ["offline", "jobs", "plain_clang", "verbose", "json"];

#[derive(Clone)]
pub struct Invocation {
    /// Makes the whole command line, in which each verb shows the options that bear on it.
    command: fn() -> Command,
    /// The id and value of each argument that was given, in order.
    arguments: Vec<(String, String)>,
}

impl Invocation {
    pub fn new(command: fn() -> Command, matches: Option<&ArgMatches>) -> Self {
        let mut arguments = Vec::new();
        for matches in std::iter::successors(matches, |it| Some(it.subcommand()?.1)) {
            for id in matches.ids().map(clap::Id::as_str) {
                if matches.value_source(id) == Some(ValueSource::CommandLine) {
                    for value in matches.get_raw(id).into_iter().flatten() {
                        arguments.push((id.to_owned(), value.to_string_lossy().into_owned()));
                    }
                }
            }
        }
        Self { command, arguments }
    }

    pub fn completed(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        diagnostic
            .hints
            .iter_mut()
            .for_each(|hint| self.complete(hint));
        diagnostic
    }

    pub fn complete(&self, hint: &mut Hint) {
        let Hint::Run { command, .. } = hint else {
            return;
        };
        let top = (self.command)();
        let Some(verb) = command
            .verb
            .split(' ')
            .try_fold(&top, |verb, name| verb.find_subcommand(name))
        else {
            return;
        };
        self.add_packages(command, verb);
        let plans = verb.get_arguments().any(is_choice);
        for flag in verb.get_arguments().filter(|flag| !flag.is_hide_set()) {
            let id = flag.get_id().as_str();
            let is_repeated = match flag.get_help_heading() {
                Some(_) if id == "locked" => command.verb != "lock",
                Some(_) => !OF_ONE_RUN.contains(&id),
                // Of a verb's own flags, only this one means the same for another verb.
                None => id == "prefix" && plans,
            };
            if is_repeated {
                self.add_flag(command, flag);
            }
        }
    }

    fn values(&self, id: &str) -> impl Iterator<Item = &String> {
        let arguments = self.arguments.iter().filter(move |(other, _)| other == id);
        arguments.map(|(_, value)| value)
    }

    fn add_packages(&self, command: &mut Suggested, verb: &Command) {
        let specs = Vec::from_iter(
            self.values("packages")
                .chain(self.values("package"))
                .cloned(),
        );
        if command.repeats_packages && !specs.is_empty() {
            command.arguments = specs;
        } else if verb.get_arguments().any(|it| it.get_id() == "dependencies") {
            // The version of a dependency is part of the build that `shell` is to enter.
            let own = command
                .arguments
                .first()
                .and_then(|spec| spec.split('@').next());
            let is_dependency = |spec: &String| {
                spec.split_once('@')
                    .is_some_and(|(name, _)| Some(name) != own && is_about(command, name))
            };
            let versions = Vec::from_iter(specs.into_iter().filter(is_dependency));
            command.arguments.extend(versions);
        }
    }

    fn add_flag(&self, command: &mut Suggested, flag: &Arg) {
        let name = flag.get_long().expect("a flag");
        if command.flags.iter().any(|(own, _)| own == name) {
            return;
        }
        for value in self.values(flag.get_id().as_str()) {
            // The value of a choice is `PKG=…` or `PKG.OPTION=…`.
            let key = value.split('=').next().unwrap_or_default().trim();
            let of_option = key.rsplit_once('.').map_or(key, |(package, _)| package);
            if !is_choice(flag) || is_about(command, key) || is_about(command, of_option) {
                let value = flag.get_action().takes_values().then(|| value.clone());
                command.flags.push((name.to_owned(), value));
            }
        }
    }
}

fn is_choice(flag: &Arg) -> bool {
    flag.get_help_heading() == Some(CHOICES)
}

fn is_about(command: &Suggested, package: &str) -> bool {
    let only = command.choices_about.as_ref();
    only.is_none_or(|names| names.iter().any(|name| name == package))
}
