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
    assert!(top.lines().count() <= 24, "{top}");
    assert!(top.lines().all(|line| line.len() <= 80), "{top}");
    let groups = top
        .lines()
        .skip_while(|line| !line.starts_with("Commands"))
        .skip(1);
    let groups = groups.map_while(|line| line.strip_prefix("  ")?.rsplit("  ").next());
    let mut verbs = Vec::from_iter(groups.flat_map(|names| names.split(", ")).map(String::from));
    assert!(verbs.contains(&"install".to_owned()), "{top}");
    let general = section(&world.run("install --help").ok().stdout, "General options:");
    snapshots.compare("help/general.txt", &general);
    let flag = regex::Regex::new(r"(?m)^ {2,6}(?:-\w, )?(--[a-z-]+)").unwrap();
    while let Some(verb) = verbs.pop() {
        let help = world.run(&format!("{verb} --help")).ok().stdout;
        verbs.extend(
            subcommands(&help)
                .iter()
                .map(|name| format!("{verb} {name}")),
        );
        // A change to a general option's text then changes one file, and not all of them.
        let own = section(&help, "General options:");
        let names = Vec::from_iter(flag.captures_iter(&own).map(|found| found[1].to_owned()));
        let help = help.replacen(&own, &format!("  {}", names.join(" ")), names.len().min(1));
        snapshots.compare(&format!("help/{}.txt", verb.replace(' ', "-")), &help);
    }
}

#[test]
fn an_option_that_help_leaves_out_is_still_accepted() {
    let world = World::new();
    assert!(!world.run("gc --help").ok().stdout.contains("--gpu"));
    world.run("gc --gpu mi300x --offline").ok();
}
