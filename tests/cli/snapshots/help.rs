//! The help of every verb that `rocbuild --help` lists, and of their own subcommands.

use super::compare::Snapshots;
use crate::support::World;

/// The lines from `heading` to the next line that is not indented.
fn section(help: &str, heading: &str) -> String {
    let lines = help.lines().skip_while(|line| *line != heading).skip(1);
    let lines: Vec<_> = lines
        .take_while(|line| line.is_empty() || line.starts_with(' '))
        .collect();
    lines.join("\n").trim_end().to_owned()
}

fn subcommands(help: &str) -> Vec<String> {
    let mut names = Vec::new();
    for line in section(help, "Commands:").lines() {
        let name = line.trim_start_matches(' ').split(' ').next().unwrap();
        let continues_a_description = line.starts_with("   ");
        if !continues_a_description && name != "help" {
            names.push(name.to_owned());
        }
    }
    names
}

#[test]
fn every_verb() {
    let world = World::new();
    let mut snapshots = Snapshots::default();
    let top = world.run("--help").ok().stdout;
    snapshots.compare("help/rocbuild.txt", &top);
    let globals = section(&world.run("gc --help").ok().stdout, "Global options:");
    let listed = top.split("Global options:").next().unwrap().lines();
    let listed = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let mut verbs: Vec<_> = listed
        .filter(|name| !name.is_empty())
        .map(String::from)
        .collect();
    assert!(
        verbs.contains(&"install".to_owned()) && globals.contains("--root"),
        "{top}"
    );
    while let Some(verb) = verbs.pop() {
        let help = world.run(&format!("{verb} --help")).ok().stdout;
        verbs.extend(
            subcommands(&help)
                .iter()
                .map(|name| format!("{verb} {name}")),
        );
        // A new global option then changes one file, and not all of them.
        let help = help.replace(&globals, "  [AS IN rocbuild --help]");
        snapshots.compare(&format!("help/{}.txt", verb.replace(' ', "-")), &help);
    }
}
