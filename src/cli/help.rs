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
    ("Use", &["env", "run", "module", "test"]),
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

const EXAMPLES: [(&str, &[&str]); 11] = [
    (
        "list",
        &["list rccl", "list --kind installed --prefix ~/rocm"],
    ),
    ("show", &["show rccl@6.4.1", "show rccl --text"]),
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

/// A newcomer's first commands, and what each does.
const FIRST_STEPS: [(&str, &str); 4] = [
    ("doctor", "check this machine"),
    (
        "install rccl --prefix ~/rocm",
        "build RCCL and all that it needs",
    ),
    ("test --prefix ~/rocm", "try it on the GPUs"),
    ("run --prefix ~/rocm -- ./train", "use it"),
];

/// clap gives each verb a line, which would not fit one screen, so the page is written here.
pub fn arranged(mut top: Command) -> Command {
    let heading = *top.get_styles().get_header();
    let literal = *top.get_styles().get_literal();
    let mut template =
        format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{heading}Examples:{heading:#}\n");
    for (command, purpose) in FIRST_STEPS {
        template += &format!("  rocbuild {command:32} {purpose}\n");
    }
    template += &format!(
        "\n{heading}Commands{heading:#} (`rocbuild help COMMAND` has each one's options):"
    );
    for (group, verbs) in GROUPS {
        template += &format!("\n  {group:15} {literal}{}{literal:#}", verbs.join(", "));
    }
    template += "{after-help}";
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
        let of_verbs = EXAMPLES.iter().flat_map(|(_, examples)| *examples);
        for example in of_verbs.chain(FIRST_STEPS.iter().map(|(command, _)| command)) {
            let words = ["rocbuild"].into_iter().chain(example.split(' '));
            if let Err(error) = crate::cli::command().try_get_matches_from(words) {
                panic!("{example}: {error}");
            }
        }
    }
}
