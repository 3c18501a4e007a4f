//! The built-in recipes and profiles.

use crate::support::*;

const RELEASES: [&str; 3] = ["baseline", "rocm-6.4", "rocm-7.2"];

#[test]
fn lint_is_clean() {
    World::new().run("lint --toolchain pinned").ok();
}

#[test]
fn every_recipe_plans_under_every_release_from_both_origins() {
    let world = World::new();
    let recipes = world.run("list --json").json();
    let recipes = recipes.as_array().unwrap();
    assert!(recipes.len() > 30);
    for recipe in recipes {
        let versions = recipe["versions"].as_array().unwrap();
        assert!(
            versions.iter().all(|version| version["status"].is_string()),
            "{recipe}"
        );
        let name = recipe["name"].as_str().unwrap();
        for (profile, origin) in RELEASES
            .iter()
            .flat_map(|p| [(p, "debian"), (p, "upstream")])
        {
            let args = format!(
                "{name} --offline --toolchain pinned --profile {profile} --sources {origin}"
            );
            if (name, *profile) == ("aws-ofi-rccl", "rocm-7.2") {
                let refused = world.run(&format!("plan {args}"));
                refused.fails(&["use aws-ofi-nccl"]);
                continue;
            }
            assert!(
                world
                    .plan(&args)
                    .last()
                    .unwrap()
                    .starts_with(&format!("{name} "))
            );
        }
    }
}

#[test]
fn the_baseline_builds_rccl_on_the_whole_stack() {
    let plan = World::new()
        .plan("rccl --toolchain pinned --sources debian")
        .join("\n");
    let stack = [
        "rocm-cmake",
        "rocm-device-libs",
        "comgr",
        "hipcc",
        "rocr-runtime",
        "hip 6.4.3",
        "rocm-smi",
        "hipify",
    ];
    assert_has(&plan, &stack);
    assert!(plan.ends_with("rccl 5.4.3 build"));
}

#[test]
fn a_version_too_old_for_the_gpu_is_refused_with_those_that_support_it() {
    let world = World::new();
    for choice in ["rccl@5.4.3", "rccl --profile baseline"] {
        world.run(&format!("plan {choice} --gpu mi300x")).fails(&[
            "rccl 5.4.3 does not support gfx942",
            "`rccl@6.4.1`",
            "--profile rocm-7.2",
        ]);
    }
    let run = world.run("plan rccl --toolchain pinned --profile rocm-7.2 --gpu mi300x");
    run.prints(&[
        " hip ",
        "rocm-cmake",
        "rocprofiler-register",
        "rocm-smi",
        "gfx942",
        "written from upstream facts",
    ]);
}

#[test]
fn the_list_fits_the_terminal_and_a_name_gives_every_version() {
    let mut world = World::new();
    world.set("COLUMNS", "80");
    let list = world
        .run("list")
        .prints(&["5.4.3 ", "more versions"])
        .stdout;
    assert!(
        list.lines().all(|line| line.chars().count() <= 80),
        "{list}"
    );
    world
        .run("list rccl")
        .prints(&["5.4.3   simulated", "10.1.0  untested"]);
    world
        .run("list hip")
        .prints(&["simulated with --sources debian"]);
    world.run("list rcl").fails(&["did you mean `rccl`"]);
    assert_eq!(
        world
            .run("list mi300x --kind profiles")
            .ok()
            .stdout
            .lines()
            .count(),
        1
    );
    world
        .run("list mi300 --kind profiles")
        .fails(&["did you mean"]);
    world.run("list rccl --kind environments").exits(2);
}

#[test]
fn show_prints_each_file_of_a_recipe() {
    let world = World::new();
    let own = world
        .run("show rccl --text")
        .ok()
        .says(&["rccl/5.4.toml", "rocm-library.toml"]);
    assert_eq!(own.stdout, include_str!("../../recipes/rccl.toml"));
    world
        .run("show rccl --text=5.4.toml")
        .prints(&["[[patch]]"]);
    world
        .run("show rccl --text=none.toml")
        .fails(&["its files are"]);
    world.run("show rccl@5.4.3 --text").exits(2);
}
