//! The groups of verbs in `--help`, and the examples of the main ones.

use clap::Command;

const GROUPS: [(&str, &[&str]); 7] = [
    (
        "Install",
        &[
            "install",
            "sync",
            "plan",
            "fetch",
            "uninstall",
            "rollback",
            "gc",
        ],
    ),
    ("Use an environment", &["env", "run", "module", "test"]),
    ("Look", &["list", "show", "graph", "diff", "path", "log"]),
    ("Check", &["doctor", "audit", "verify", "reproduce"]),
    (
        "Share",
        &[
            "lock",
            "cache",
            "mirror",
            "pack",
            "export",
            "sbom",
            "provenance",
        ],
    ),
    (
        "Write recipes",
        &["new", "bump", "lint", "shell", "develop", "schema"],
    ),
    ("Set up a shell", &["completions", "man"]),
];

const EXAMPLES: [(&str, &[&str]); 9] = [
    (
        "install",
        &[
            "install rccl --prefix ~/rocm",
            "install rccl --gpu mi300x",
            "install rccl --rocm auto",
            "install rccl --with-patch rccl=fix.patch",
        ],
    ),
    (
        "plan",
        &[
            "plan rccl --gpu gfx90a,gfx1100",
            "plan rccl@7.2 --profile rocm-7.2",
        ],
    ),
    (
        "run",
        &[
            "run --prefix ~/rocm -- hipcc kernel.hip",
            "run --for ~/venv -- python train.py",
        ],
    ),
    ("lock", &["lock rccl --gpu mi250x", "install --locked"]),
    ("audit", &["audit /opt/rocm/lib/librccl.so --gpu mi300x"]),
    ("module", &["module --prefix /sw/rocm --out /sw/modules"]),
    ("export", &["export rpm rccl --out specs"]),
    (
        "new",
        &[
            "new hello-1.0.tar.gz --recipes mine",
            "new debian:libfabric --name fabric --recipes mine",
        ],
    ),
    ("bump", &["bump rocr-runtime 6.4.4 --out mine"]),
];

/// clap lists subcommands under one heading, so the list is written here.
pub fn arranged(mut top: Command) -> Command {
    let heading = *top.get_styles().get_header();
    let name_style = *top.get_styles().get_literal();
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (group, verbs) in GROUPS {
        template += &format!("\n{heading}{group}:{heading:#}\n");
        for verb in verbs {
            let about = top.find_subcommand(verb).and_then(Command::get_about);
            let about = about.expect("each verb has a description");
            template += &format!("  {name_style}{verb:12}{name_style:#} {about}\n");
        }
    }
    template += &format!("\n{heading}Global options:{heading:#}\n{{options}}{{after-help}}");
    for (verb, examples) in EXAMPLES {
        let text = format!(
            "{heading}Examples:{heading:#}\n  rocbuild {}",
            examples.join("\n  rocbuild ")
        );
        top = top.mut_subcommand(verb, |verb| verb.after_help(text));
    }
    top.help_template(template)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn every_verb_is_in_a_group() {
        let top = crate::cli::command();
        let shown = top.get_subcommands().filter(|verb| !verb.is_hide_set());
        let grouped = GROUPS.iter().flat_map(|(_, verbs)| verbs.iter().copied());
        assert_eq!(
            BTreeSet::from_iter(grouped),
            shown.map(Command::get_name).collect()
        );
    }

    #[test]
    fn every_example_parses() {
        for example in EXAMPLES.iter().flat_map(|(_, examples)| *examples) {
            let words = ["rocbuild"].into_iter().chain(example.split(' '));
            if let Err(error) = crate::cli::command().try_get_matches_from(words) {
                panic!("{example}: {error}");
            }
        }
    }
}
