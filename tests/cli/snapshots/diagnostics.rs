//! The main failures, one snapshot each.

use super::{
    fixtures::{installed_stack, stack},
    transcript::Transcript,
};
use crate::{
    support::{World, header, script, sha256},
    targets::with_device_package,
};

fn failure<'a>(world: &'a World, name: &str) -> Transcript<'a> {
    Transcript::new(world, &format!("diagnostics/{name}"))
}

#[test]
fn bad_requests() {
    let world = stack();
    failure(&world, "unknown-verb").run("instal app");
    failure(&world, "missing-argument").text_and_json("install");
    failure(&world, "unknown-gpu").run("plan app --gpu gxf90a");
    failure(&world, "unknown-recipe").text_and_json("plan rcl");
    failure(&world, "unknown-version").run("plan app@2");
    failure(&world, "unknown-option").run("plan app -o lib.fst=true");
    failure(&world, "bad-option-value").run("plan app -o lib.fast=3");
    failure(&world, "unknown-profile").run("plan app --profile basline");
    failure(&world, "not-built").run("path app").run("log app");
    failure(&world, "no-environment").run("env --prefix p");
    failure(&world, "no-sbatch").run("install app --slurm");
    failure(&world, "unusable-rocm").run("plan app --rocm home");
    failure(&world, "not-a-root").run("verify --root nowhere");
    world.write("later/rocbuild.json", r#"{"format": 99}"#);
    failure(&world, "root-of-a-later-release").run("gc --root later");
    world.write("taken/mine", "");
    failure(&world, "prefix-in-use").run("install app --prefix taken");
}

#[test]
fn bad_recipes_and_profiles() {
    let world = stack();
    world.write("recipes/a.toml", header("a").replace("license", "licence"));
    failure(&world, "unknown-key").text_and_json("plan a");
    world.simple("a", "[check]\nfiles = ['a'");
    failure(&world, "bad-toml").run("plan a");
    world.simple(
        "a",
        "[depends]\nrun = [{ name = 'lib', when = 'verison > 1' }]",
    );
    failure(&world, "bad-condition").run("plan a");
    world.simple("a", "[depends]\nrun = [{ name = 'lib', version = '>= 2' }]");
    failure(&world, "version-conflict").run("plan a");
    world.simple("a", "[depends]\nrun = ['b']");
    world.simple("b", "[depends]\nrun = ['a']");
    failure(&world, "dependency-cycle").run("plan a");
    world.write("site.toml", "gpus = ['gfx90a']\n");
    failure(&world, "bad-profile").run("plan app --profile site.toml");
    world.recipe("a", &[("a", "")], &script("cp $TOOLCHAIN/x $OUT"));
    failure(&world, "cannot-export").run("export rpm a --out out");
}

#[test]
fn bad_sources() {
    let world = World::new();
    world.recipe_from(
        "a",
        "{ git = 'file:///nowhere', branch = 'main' }",
        &script("true"),
    );
    failure(&world, "unpinned-source").run("install a");
    let archive = world.write("a.tar", "changed");
    let source = format!(
        "{{ url = 'file://{}', sha256 = '{}' }}",
        archive.display(),
        sha256(b"")
    );
    world.recipe_from("a", &source, &script("true"));
    failure(&world, "wrong-digest").text_and_json("fetch a");
    let edit = "[[substitute]]\nfiles = 'file'\nfind = 'absent'\nreplace = 'new'";
    world.recipe("a", &[("file", "text")], &(script("true") + edit));
    failure(&world, "substitution-does-not-apply").run("install a");
}

#[test]
fn locks() {
    let world = stack();
    failure(&world, "no-lock").run("plan app --locked");
    world.run("lock app").ok();
    failure(&world, "lock-drift").text_and_json("install app --locked -o lib.fast=true");
    world.write("rocbuild.lock", "format = 9");
    failure(&world, "lock-of-a-later-release").run("plan app --locked");
}

#[test]
fn caches_and_environments() {
    let world = installed_stack();
    failure(&world, "not-installed").run("uninstall tool --prefix p");
    failure(&world, "no-earlier-generation").run("rollback --prefix p");
    failure(&world, "no-such-command").run("run --prefix p absent");
    world.run("cache keygen team").ok();
    world
        .run("cache push tool --cache cache --key team.key")
        .ok();
    let install = "--root new --no-build --cache cache";
    failure(&world, "cache-without-trust").run(&format!("install app {install}"));
    failure(&world, "cache-miss").text_and_json(&format!("install app {install} --trust team.pub"));
    world.shell("rm cache/entries/*.minisig");
    failure(&world, "unsigned-cache-entry")
        .run("install tool --root third --no-build --cache cache --trust team.pub");
}

#[test]
fn builds() {
    let world = World::new();
    world.recipe_from(
        "a",
        "",
        &script("echo compiling; echo 'a.c:1: error: broken'; exit 3"),
    );
    failure(&world, "failed-build").text_and_json("install a");
    world.recipe_from("a", "", &script("echo 'could not resolve host'; exit 1"));
    failure(&world, "build-wants-the-network").run("install a");
    world.simple("a", "[check]\nfiles = ['bin/a']");
    failure(&world, "failed-check").run("install a");
    world.recipe_from("one", "", &script("echo one > $OUT/file"));
    world.recipe_from(
        "two",
        "",
        &(script("echo two > $OUT/file") + "[depends]\nrun = ['one']"),
    );
    failure(&world, "file-conflict").run("install two");
    world.recipe_from("jobs", "", &script("echo $JOBS > $OUT/jobs"));
    failure(&world, "not-reproducible").text_and_json("reproduce jobs");
}

#[test]
fn gpu_targets() {
    let world = with_device_package("gfx906", "targets = ['gfx90a', 'gfx942']");
    failure(&world, "unsupported-gpu").run("plan device --gpu gfx1100");
    failure(&world, "wrong-device-code").run("install device --gpu gfx942");
    world.program("bin/sbatch", "true");
    failure(&world, "login-node").run("plan device");
}
