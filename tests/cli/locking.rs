//! The lock file.

use crate::support::*;

fn locked() -> World {
    let world = World::new();
    world.simple("lib", "[versions.2]\n[options.fast]\ndefault = false");
    world.recipe(
        "app",
        &[("file", "")],
        &(script("touch $OUT/app") + "[depends]\nrun = ['lib']\n[gpu]"),
    );
    world
        .run("lock app lib@1.0 --gpu mi300x -o lib.fast=true")
        .ok();
    world
}

#[test]
fn the_lock_alone_repeats_the_plan() {
    let world = locked();
    let text = world.read("rocbuild.lock");
    assert_has(
        &text,
        &[
            "gpu_targets = [\"gfx942\"]",
            "[packages.lib]\nversion = \"1.0\"",
            "fast = true",
            "sha256 = ",
        ],
    );
    let plan = |args: &str| world.run(&format!("plan --json {args}")).json();
    assert_eq!(
        plan("app --locked"),
        plan("app lib@1.0 --gpu mi300x -o lib.fast=true")
    );
    assert_eq!(world.plan("lib"), ["lib 2 build"]);
    world.write(
        "recipes/lib.toml",
        format!(
            "# A comment\n{}\n[versions.3]",
            world.read("recipes/lib.toml")
        ),
    );
    world.write(
        "rocbuild.lock",
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
    );
    assert_eq!(world.install("lib --locked"), ["lib"]);
    world
        .run("lock app lib@1.0 --gpu mi300x -o lib.fast=true")
        .ok();
    assert_eq!(world.read("rocbuild.lock"), text);
}

#[test]
fn every_drift_is_refused_by_name() {
    let world = locked();
    for (args, named) in [
        (
            "app --gpu gfx90a",
            r#"gpu_targets: locked "gfx942", now "gfx90a""#,
        ),
        ("app lib@2", r#"lib.version: locked "1.0", now "2""#),
        (
            "app -o lib.fast=false",
            "lib.options.fast: locked true, now false",
        ),
        ("app --toolchain pinned", "toolchain.kind"),
        ("hipify", "hipify is not locked"),
    ] {
        world
            .run(&format!("plan --locked {args}"))
            .fails(&["drifted from rocbuild.lock", named]);
    }
    world.recipe(
        "app",
        &[("file", "new")],
        &(script("touch $OUT/new") + "[gpu]"),
    );
    world.run("install app --locked").fails(&[
        "app.sources[0].sha256",
        "app.recipe",
        "app.dependencies",
    ]);
    world
        .run("plan app --locked --lock-file other.lock")
        .fails(&["there is no other.lock"]);
    world.write("rocbuild.lock", "format = 9");
    world
        .run("plan app --locked")
        .fails(&["format 9", "upgrade"]);
}

#[test]
fn the_lock_pins_a_branch() {
    let world = World::new();
    let commit = world.repository();
    let source = format!(
        "{{ git = 'file://{}', branch = 'main' }}",
        world.path("repo").display()
    );
    world.recipe_from("a", &source, &script("cp file $OUT"));
    world.run("lock a").fails(&["unpinned", "--pin"]);
    world.run(&format!("lock a --pin a={commit}")).ok();
    world.install("a --locked");
    assert_eq!(world.read("p/file"), "old\n");
}
