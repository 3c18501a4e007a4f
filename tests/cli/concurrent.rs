//! Parallel builds, parallel processes, and processes that are killed.

use crate::support::*;
use rustix::process::{Pid, Signal, kill_process};
use std::{fs, path::PathBuf, process::Stdio};

/// The source folders of running builds that have made the file `started`.
fn started(world: &World) -> Vec<PathBuf> {
    let work = fs::read_dir(world.path("root/scratch"))
        .into_iter()
        .flatten()
        .flatten();
    work.map(|entry| entry.path().join("source"))
        .filter(|source| source.join("started").exists())
        .collect()
}

const WAIT_FOR_GO: &str = "touch started; until test -e go; do sleep 0.05; done";

#[test]
fn independent_packages_run_together_within_the_budget() {
    let world = World::new();
    for name in ["a", "b", "c"] {
        world.recipe_from(
            name,
            "",
            &script(&format!("{WAIT_FOR_GO}; echo $JOBS > $OUT/{name}")),
        );
    }
    let mut install = world.command(&["install", "a", "b", "c", "-j2", "--prefix", "p"]);
    let child = install.stderr(Stdio::piped()).spawn().unwrap();
    wait_until("two builds run", || started(&world).len() >= 2);
    assert_eq!(fs::read_dir(world.path("root/logs")).unwrap().count(), 2);
    wait_until("all are built", || {
        started(&world)
            .iter()
            .for_each(|source| drop(fs::write(source.join("go"), "")));
        world.has("p")
    });
    Run::from(child.wait_with_output().unwrap()).ok();
    assert_eq!(world.read("p/a"), "1\n");
}

#[test]
fn eight_installs_with_overlapping_graphs_build_each_package_once_beside_gc() {
    let world = World::new();
    for number in 0..4 {
        let build = script(&format!("sleep 0.2; touch $OUT/shared{number}"));
        world.recipe_from(&format!("shared{number}"), "", &build);
    }
    for number in 0..8 {
        let needs = format!(
            "[depends]\nrun = ['shared{}', 'shared{}']",
            number % 4,
            (number + 1) % 4
        );
        world.simple(&format!("user{number}"), &needs);
    }
    let start = |args: &[&str]| world.command(args).stderr(Stdio::piped()).spawn().unwrap();
    let mut children = Vec::new();
    for number in 0..8 {
        children.push(start(&[
            "install",
            &format!("user{number}"),
            "--prefix",
            "p",
        ]));
        children.extend((number % 3 == 2).then(|| start(&["gc"])));
    }
    let finish =
        |child: std::process::Child| Run::from(child.wait_with_output().unwrap()).ok().stderr;
    let logs: String = children.into_iter().map(finish).collect();
    assert_eq!(
        logs.lines()
            .filter(|line| line.starts_with("built "))
            .count(),
        12,
        "{logs}"
    );
    assert_eq!(world.shell("ls p | wc -l"), "12\n");
    world.run("verify").ok();
}

#[test]
fn a_killed_build_registers_nothing_and_leaves_no_process() {
    // A shell starts background jobs with SIGINT ignored. Children inherit that, but not a handler.
    let as_by_default = std::sync::Arc::new(true.into());
    signal_hook::flag::register_conditional_default(Signal::INT.as_raw(), as_by_default).unwrap();
    let signals = [Signal::INT, Signal::TERM, Signal::KILL];
    for (signal, has_namespaces) in signals.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let world = World::new();
        if !has_namespaces {
            crate::isolation::refuse_namespaces(&world);
        }
        world.simple("a", "");
        world.install("a");
        let marker = sha256(world.path("").to_str().unwrap().as_bytes());
        let hang =
            format!("echo new > $OUT/a; setsid sh -c 'sleep 600; : {marker}' & {WAIT_FOR_GO}");
        world.recipe_from("a", "", &script(&hang));
        let mut child = world
            .command(&["install", "a", "--prefix", "p"])
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        wait_until("the build runs", || !started(&world).is_empty());
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert!(!child.wait().unwrap().success());
        wait_until("its descendants are gone", || {
            let mut commands = fs::read_dir("/proc")
                .unwrap()
                .flatten()
                .map(|p| fs::read(p.path().join("cmdline")));
            !commands.any(|command| {
                String::from_utf8_lossy(&command.unwrap_or_default()).contains(&marker)
            })
        });
        assert_eq!(
            (world.read("p/a"), world.plan("a")),
            ("a\n".into(), vec!["a 1.0 build".into()])
        );
        world.simple("b", "");
        assert_eq!(world.install("b"), ["b"]);
        assert_eq!(world.shell("ls root/scratch"), "");
    }
}

#[test]
fn a_child_that_bubblewrap_leaves_as_it_starts_ends_with_rocbuild() {
    for stage in ["true", "echo \"$@\" | grep -q -e --chdir"] {
        let world = World::new();
        world.simple("a", "");
        // Like the real one, this child has not yet asked to die with its parent.
        let (bwrap, record) = (which::which("bwrap").unwrap(), world.path("child"));
        fs::remove_file(world.path("bin/bwrap")).unwrap();
        let stall = format!("sleep 600 & echo $! > {}; wait", record.display());
        let script = format!(
            "PATH=/usr/bin:/bin; if {stage}; then {stall}; fi; exec {} \"$@\"",
            bwrap.display()
        );
        world.program("bin/bwrap", &script);
        let mut install = world
            .command(&["install", "a"])
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        wait_until("bubblewrap has a child", || {
            fs::read(&record).is_ok_and(|it| it.ends_with(b"\n"))
        });
        kill_process(Pid::from_child(&install), Signal::TERM).unwrap();
        install.wait().unwrap();
        let process = format!("/proc/{}", world.read("child").trim());
        wait_until("the child is gone", || !fs::exists(&process).unwrap());
    }
}
