//! Completes the commands in hints with this run's arguments, so that they work as printed.

use crate::diagnostic::Diagnostic;
use clap::{ArgMatches, Command, parser::ValueSource};
use regex::{Captures, Regex};
use std::sync::OnceLock;

/// Every verb must find the same state.
const PLACE: [&str; 4] = ["project", "no_project", "env", "root"];
const DEFINITIONS: [&str; 2] = ["recipes", "profiles"];
const SUPPLIES: [&str; 3] = ["mirror", "cache", "trust"];
const PLAN: [&str; 9] = [
    "profile",
    "gpu",
    "allow_untested_gpu",
    "toolchain",
    "isolation",
    "sources",
    "rocm",
    "locked",
    "lock_file",
];
/// The value of each starts with a package's name.
const PER_PACKAGE: [&str; 6] = [
    "option",
    "pin",
    "with_commit",
    "with_source",
    "with_patch",
    "with_flag",
];

/// In a hint's command, it stands for this run's packages, or else for the user to fill in.
const PLACEHOLDER: &str = "PKG";

static GIVEN: OnceLock<Given> = OnceLock::new();

struct Given {
    command: fn() -> Command,
    /// Each argument's id and value, in order.
    arguments: Vec<(String, String)>,
}

pub fn remember(command: fn() -> Command, matches: &ArgMatches) {
    let mut arguments = Vec::new();
    let mut level = Some(matches);
    while let Some(matches) = level {
        for id in matches.ids().map(clap::Id::as_str) {
            if matches.value_source(id) == Some(ValueSource::CommandLine) {
                for value in matches.get_raw(id).into_iter().flatten() {
                    arguments.push((id.to_owned(), value.to_string_lossy().into_owned()));
                }
            }
        }
        level = matches.subcommand().map(|(_, matches)| matches);
    }
    GIVEN.get_or_init(|| Given { command, arguments });
}

pub fn completed(mut diagnostic: Diagnostic) -> Diagnostic {
    for hint in &mut diagnostic.hints {
        *hint = completed_text(hint, &diagnostic.packages);
    }
    diagnostic
}

/// `planned` is as `Diagnostic::packages`.
pub fn completed_text(hint: &str, planned: &[String]) -> String {
    let Some(given) = GIVEN.get().filter(|_| hint.contains("`rocbuild ")) else {
        return hint.to_owned();
    };
    let commands = Regex::new("`rocbuild ([^`]*)`").expect("valid");
    let complete = |found: &Captures| {
        let words: Vec<&str> = found[1].split(' ').collect();
        let more = given.missing_from(&words, planned);
        let packages = given.packages();
        let mut command: Vec<String> = Vec::new();
        for word in words {
            match word {
                PLACEHOLDER if !packages.is_empty() => command.extend(packages.clone()),
                _ => command.push(word.to_owned()),
            }
        }
        format!("`rocbuild {}`", [command, more].concat().join(" "))
    };
    commands.replace_all(hint, complete).into_owned()
}

impl Given {
    fn values<'a>(&'a self, id: &'a str) -> impl Iterator<Item = &'a str> {
        let arguments = self.arguments.iter().filter(move |(other, _)| other == id);
        arguments.map(|(_, value)| value.as_str())
    }

    fn packages(&self) -> Vec<String> {
        let specs = self.values("packages").chain(self.values("package"));
        specs.map(quoted).collect()
    }

    fn missing_from(&self, words: &[&str], planned: &[String]) -> Vec<String> {
        let top = (self.command)();
        let mut verb = &top;
        let mut rest = words;
        while let Some(inner) = rest.first().and_then(|word| verb.find_subcommand(word)) {
            (verb, rest) = (inner, &rest[1..]);
        }
        let argument = |id: &str| verb.get_arguments().find(|it| it.get_id() == id);
        let plans = argument("option").is_some() && !words.contains(&"--locked");

        let mut more = Vec::new();
        let named = rest.first().filter(|word| !word.starts_with('-'));
        match (words[0], named) {
            // A dependency's version is part of the build that is to be entered.
            ("shell", Some(own)) => {
                let is_dependency = |spec: &&str| {
                    let name = spec.split_once('@').map(|(name, _)| name);
                    name != own.split('@').next()
                        && planned.iter().any(|it| Some(it.as_str()) == name)
                };
                more.extend(self.values("packages").filter(is_dependency).map(quoted));
            }
            // With no package, it renews the lock's own request.
            ("lock", _) => {}
            (_, None) if plans => more.extend(self.packages()),
            _ => {}
        }
        for id in needed_by(words[0], plans) {
            let Some(flag) = argument(id) else { continue };
            let long = format!("--{}", flag.get_long().expect("a flag"));
            if words.contains(&long.as_str()) {
                continue;
            }
            for value in self.values(id) {
                if !flag.get_action().takes_values() {
                    more.push(long.clone());
                } else if !PER_PACKAGE.contains(&id) || concerns(value, planned) {
                    more.push(format!("{long} {}", quoted(value)));
                }
            }
        }
        more
    }
}

/// The ids of the flags that a verb needs, to act on the same things as this run.
fn needed_by(verb: &str, plans: bool) -> Vec<&'static str> {
    let mut ids = PLACE.to_vec();
    if !matches!(verb, "gc" | "log") {
        ids.extend(DEFINITIONS);
    }
    if plans || matches!(verb, "verify" | "bump" | "mirror") {
        ids.extend(SUPPLIES);
    }
    if plans || verb == "doctor" {
        ids.extend(PLAN);
    }
    // Hints name these two to explain a choice that was refused.
    if plans && !matches!(verb, "show" | "graph") {
        ids.extend(PER_PACKAGE);
    }
    if verb == "lock" {
        ids.retain(|id| *id != "locked");
    }
    if matches!(verb, "install" | "verify") {
        ids.push("prefix");
    }
    ids
}

/// Whether `PKG=…` or `PKG.OPTION=…` is about one of the packages.
fn concerns(value: &str, planned: &[String]) -> bool {
    let key = value.split('=').next().unwrap_or(value).trim();
    let of_option = key.rsplit_once('.').map(|(package, _)| package);
    planned.is_empty()
        || planned
            .iter()
            .any(|name| name == key || Some(name.as_str()) == of_option)
}

fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.,/:=@+".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    crate::text::shell_word(word.as_ref())
}
