//! Builds that a recipe has since marked as faulty.

use crate::support::*;

const WARNING: &str = "holds a faulty build of a 1.0: it adds wrongly";

fn recipe(world: &World, rest: &str) {
    world.recipe(
        "a",
        &[("file", "wrong\n")],
        &(script("cp file $OUT") + rest),
    );
}

fn fix(world: &World) {
    world.write(
        "patches/sum.patch",
        "--- a/file\n+++ b/file\n@@ -1 +1 @@\n-wrong\n+right\n",
    );
    recipe(
        world,
        "[[patch]]\nfile = 'sum.patch'
        [[faulty]]\nversions = '1'\nbefore_patch = 'sum.patch'\nwhy = 'it adds wrongly'",
    );
}

#[track_caller]
fn assert_quiet(world: &World, args: &str) {
    let run = world.run(args).ok();
    assert!(!run.stderr.contains("faulty"), "{args}: {}", run.stderr);
}

#[test]
fn an_environment_warns_until_the_package_is_installed_again() {
    let world = World::new();
    recipe(&world, "");
    world.install("a");
    fix(&world);
    let uses = [
        "env --prefix p",
        "run --prefix p -- /bin/true",
        "module --prefix p",
        "list --kind installed --prefix p",
        "pack --prefix p --out p.tar",
        "sbom --prefix p",
    ];
    for args in uses {
        world
            .run(args)
            .ok()
            .says(&[WARNING, "`rocbuild install a --prefix"]);
    }
    world.install("a");
    assert_eq!(world.read("p/file"), "right\n");
    for args in uses {
        assert_quiet(&world, args);
    }
    world.run("rollback --prefix p").ok().says(&[WARNING]);
}

#[test]
fn a_lock_warns_until_it_is_renewed() {
    let world = World::new();
    recipe(&world, "");
    world.write("rocbuild.toml", "packages = ['a']");
    world.run("lock").ok();
    fix(&world);
    for args in ["sync", "plan --locked"] {
        world
            .run(args)
            .ok()
            .says(&["rocbuild.lock", WARNING, "`rocbuild lock"]);
    }
    assert_eq!(world.read("env/file"), "wrong\n");
    assert_quiet(&world, "lock");
    assert_quiet(&world, "sync");
    assert_eq!(world.read("env/file"), "right\n");
}

#[test]
fn a_cache_warns_until_the_fixed_build_is_pushed() {
    let world = World::new();
    recipe(&world, "");
    world.install("a");
    world.run("cache keygen").ok();
    world.run("cache push a --cache cache").ok();
    fix(&world);
    let cached = "a --cache cache --trust rocbuild.pub";
    let install = format!("install {cached} --prefix p");
    world
        .run(&format!("{install} --no-build"))
        .fails(&[WARNING, "cache push"]);
    world.run(&format!("plan {cached}")).ok().says(&[WARNING]);
    world.run(&install).ok();
    assert_eq!(world.read("p/file"), "right\n");
    world.run("cache push a --cache cache").ok();
    assert_quiet(&world, &format!("{install} --root second --no-build"));
}

#[test]
fn the_mark_must_name_a_patch_of_the_recipe() {
    let world = World::new();
    recipe(
        &world,
        "[[faulty]]\nversions = '1'\nbefore_patch = 'gone.patch'\nwhy = 'x'",
    );
    world
        .run("plan a")
        .fails(&["no patch `gone.patch`", "a.toml:"]);
}
