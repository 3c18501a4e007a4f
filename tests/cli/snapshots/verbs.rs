//! What each verb prints when it succeeds, as text and as JSON.

use super::{
    fixtures::{installed_stack, stack},
    transcript::Transcript,
};
use crate::{
    support::{World, header, script, tar},
    targets::with_device_package,
};
use serde_json::{Value, json};

fn verb<'a>(world: &'a World, name: &str) -> Transcript<'a> {
    Transcript::new(world, &format!("verbs/{name}"))
}

#[test]
fn planning() {
    let world = stack();
    verb(&world, "plan").text_and_json("plan app");
    verb(&world, "show")
        .text_and_json("show app")
        .text_and_json("show lib -o lib.fast=true");
    verb(&world, "graph")
        .text_and_json("graph app")
        .run("graph app --format dot")
        .run("graph app --format mermaid");
    verb(&world, "lock")
        .text_and_json("lock app")
        .file("rocbuild.lock");
    verb(&world, "fetch").text_and_json("fetch app");
    verb(&world, "mirror").text_and_json("mirror create app --out mirror");
    verb(&world, "export").text_and_json("export rpm app --out specs");
}

#[test]
fn planning_the_baseline() {
    let world = World::new();
    let rccl = "rccl --toolchain pinned --sources debian --gpu gfx90a";
    verb(&world, "plan-rccl")
        .text_and_json(&format!("plan {rccl}"))
        .run(&format!("graph {rccl}"));
}

#[test]
fn listing_the_catalogue() {
    let world = stack();
    // One entry shows the shape, and a new built-in recipe or profile then changes no snapshot.
    let only = |name: &'static str| {
        move |list: &mut Value| {
            list.as_array_mut()
                .unwrap()
                .retain(|entry| entry["name"] == name)
        }
    };
    verb(&world, "list-catalogue")
        .run_with("list --json", only("app"))
        .run_with("list --kind profiles --json", only("mi300x"));
}

#[test]
fn changing_an_environment() {
    let world = stack();
    verb(&world, "install")
        .run("install app --prefix p")
        .text_and_json("install app --prefix p")
        .text_and_json("plan app -o lib.fast=true")
        .run("install app --prefix p -o lib.fast=true --json")
        .run("install tool --prefix p");
    verb(&world, "list")
        .text_and_json("list --kind installed --prefix p")
        .text_and_json("list --kind generations --prefix p");
    verb(&world, "uninstall")
        .run("uninstall tool --prefix p")
        .run("uninstall app --prefix p --json");
    verb(&world, "rollback")
        .run("rollback --prefix p")
        .run("rollback --prefix p --to 1 --json");
    verb(&world, "gc")
        .text_and_json("gc --keep 1 --dry-run")
        .text_and_json("gc --keep 1");
}

#[test]
fn using_an_environment() {
    let world = installed_stack();
    verb(&world, "env")
        .text_and_json("env --prefix p")
        .run("env --prefix p --shell fish");
    verb(&world, "run")
        .run("run --prefix p app")
        .run("run --prefix p /bin/sh -c 'exit 7'");
    verb(&world, "module")
        .run("module --prefix p --json")
        .text_and_json("module --prefix p --out m");
    verb(&world, "path").text_and_json("path app");
    verb(&world, "log")
        .text_and_json("log app")
        .text_and_json("log app --path");
    verb(&world, "pack").text_and_json("pack --prefix p --out app.tar.gz");
    verb(&world, "sbom").run("sbom app");
    verb(&world, "provenance").run("provenance app");
    verb(&world, "reproduce").text_and_json("reproduce app");
}

#[test]
fn verifying() {
    let world = installed_stack();
    let mut transcript = verb(&world, "verify");
    transcript.text_and_json("verify");
    world.shell("chmod u+w p/.; rm -f p/lib.txt; touch p/extra");
    transcript
        .text_and_json("verify")
        .run("verify --repair --json");
}

#[test]
fn caching() {
    let world = installed_stack();
    let from_cache = "--root new --cache cache --trust team.pub";
    verb(&world, "cache")
        .run("cache keygen team")
        .run("cache keygen other --json")
        .run("cache push app --cache cache --key team.key --json")
        .run("cache push app --cache cache --key team.key")
        .text_and_json(&format!("plan app {from_cache}"))
        .run(&format!("install lib --no-build --json {from_cache}"));
}

#[test]
fn device_code() {
    let world = with_device_package("$GPU_TARGETS", "");
    verb(&world, "install-matrix")
        .run("install device --prefix p --matrix mi300x --matrix gfx90a:xnack+ --json");
    // With no C library, nothing of the host's is in the report.
    world.shell(&format!(
        "TARGETS=gfx942 CC='cc -nostdlib' OUT=.{}\necho 'void _start(void) {{}}' | \
         cc -xc - -nostdlib -shared -o libuser.so -L. -Wl,--no-as-needed,-rpath,'$ORIGIN' -ldevice",
        crate::targets::BUNDLER
    ));
    verb(&world, "audit")
        .text_and_json("audit libdevice.so --gpu mi300x --for libuser.so")
        .text_and_json("audit libdevice.so --gpu gfx90a");
}

#[test]
fn authoring() {
    let world = stack();
    verb(&world, "lint").text_and_json("lint app");
    verb(&world, "shell")
        .run("shell app -- ls")
        .run("shell app");
    world.write("checkout/app", "#!/bin/sh\n");
    verb(&world, "develop").text_and_json("develop app --source checkout --prefix p");

    for version in ["1.0", "1.1", "1.2"] {
        world.write(
            &format!("tiny-{version}.tar"),
            tar(&[("CMakeLists.txt", version)]),
        );
    }
    let url = format!("file://{}", world.path("tiny-1.0.tar").display());
    verb(&world, "new")
        .run(&format!("new {url}"))
        .file("recipes/tiny.toml")
        .run(&format!(
            "new {url} --name other --license MIT --summary Other --json"
        ));
    verb(&world, "bump")
        .run("bump tiny 1.1")
        .run("bump tiny 1.2 --json")
        .file("recipes/tiny.toml");

    let faulty = header("faulty").replace("MIT", "Apache 2") + "[versions.1]\n" + &script("true");
    world.write("recipes/faulty.toml", faulty);
    verb(&world, "lint-faults").text_and_json("lint faulty");
}

/// `shell` prints the build's commands and runs none, so Meson and pip need not be installed.
#[test]
fn the_commands_of_each_build_system() {
    let world = World::new();
    let mut transcript = verb(&world, "shell-build-systems");
    for system in ["cmake", "autotools", "meson", "python"] {
        let build = format!(
            "[build]\nsystem = '{system}'\nsubdir = 'project'\nflags = ['-DWORDS=a b']\n\
             before = 'echo before'\nafter = 'echo after'\n[gpu]\n"
        );
        world.recipe(system, &[("project/file", ""), ("README", "")], &build);
        transcript.run(&format!("shell {system} --gpu gfx90a,gfx942"));
    }
}

#[test]
fn schemas() {
    verb(&World::new(), "schema")
        .run("schema recipe")
        .run("schema profile");
}

#[test]
fn doctor() {
    // Only the first finding, that the fixture has no GPU, is the same on every machine.
    verb(&World::new(), "doctor").run_with("doctor --json", |report| {
        for finding in &mut report["findings"].as_array_mut().unwrap()[1..] {
            for key in ["level", "detail", "remedies"] {
                *finding.get_mut(key).unwrap() = json!("[HOST]");
            }
        }
    });
}
