//! Which of the general options bear on which verb. Every verb accepts them all, so that one list of
//! flags serves a whole script, but its help shows only these, and hints repeat only these.

use super::options::GENERAL;
use clap::Command;

const PROJECT: &[&str] = &["project", "no_project", "env"];
const STATE: &[&str] = &["project", "no_project", "env", "root"];
const GPUS: &[&str] = &["profiles", "profile", "gpu"];
const PLAN: &[&str] = &[
    "recipes",
    "allow_untested_gpu",
    "toolchain",
    "isolation",
    "sources",
    "rocm",
    "trust",
    "locked",
    "lock_file",
    "offline",
];
const BUILD: &[&str] = &["mirror", "cache", "jobs", "plain_clang", "verbose"];

fn options_of(verb: &str) -> Vec<&'static str> {
    let groups: &[&[&str]] = match verb {
        "install" | "sync" | "reproduce" | "develop" => &[STATE, GPUS, PLAN, BUILD, &["json"]],
        "shell" => &[STATE, GPUS, PLAN, BUILD],
        "plan" | "push" => &[STATE, GPUS, PLAN, &["cache", "json"]],
        "fetch" | "create" | "export" => &[STATE, GPUS, PLAN, &["mirror", "json"]],
        "lock" | "show" | "graph" | "path" | "lint" | "doctor" => &[STATE, GPUS, PLAN, &["json"]],
        "provenance" | "sbom" => &[STATE, GPUS, PLAN],
        "verify" => &[
            STATE,
            BUILD,
            &["recipes", "rocm", "trust", "offline", "json"],
        ],
        "prune" => &[STATE, &["recipes", "rocm", "cache", "offline", "json"]],
        "audit" => &[PROJECT, GPUS, &["recipes", "json"]],
        "new" => &[STATE, &["recipes", "mirror", "offline", "json"]],
        "bump" => &[STATE, &["recipes", "sources", "mirror", "offline", "json"]],
        "list" => &[STATE, &["recipes", "profiles", "json"]],
        "test" | "pack" => &[STATE, &["recipes", "json"]],
        "uninstall" | "rollback" | "gc" | "env" | "module" | "diff" | "log" => &[STATE, &["json"]],
        "run" => &[STATE, &["recipes"]],
        "completions" => &[&["recipes", "profiles"]],
        "keygen" => &[&["json"]],
        _ => &[],
    };
    groups.concat()
}

/// Hides the general options that do not bear on the verb.
pub fn hide_others(verb: Command) -> Command {
    let shown = options_of(verb.get_name());
    verb.mut_args(|flag| {
        let is_other =
            flag.get_help_heading() == Some(GENERAL) && !shown.contains(&flag.get_id().as_str());
        flag.hide(is_other)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_new_general_option_must_be_listed() {
        let top = crate::cli::command();
        let install = top.find_subcommand("install").unwrap();
        let hidden = install.get_arguments().filter(|flag| flag.is_hide_set());
        assert_eq!(
            Vec::from_iter(hidden.map(|flag| flag.get_id().as_str())),
            [""; 0]
        );
    }
}
