//! Hints: their commands work as printed, and they name the recipe that has what is missing.

use crate::support::*;

/// Runs the command for `verb` in the hints of `failed`, with no other flag and no variable of rocbuild's.
fn follow(world: &World, failed: &Run, verb: &str, more: &str) -> String {
    let start = format!("rocbuild {verb}");
    let command = failed
        .stderr
        .split('`')
        .find(|part| part.starts_with(&start));
    let command = command.unwrap_or_else(|| panic!("no {start} in:\n{}", failed.stderr));
    let program = env!("CARGO_BIN_EXE_rocbuild");
    let variables = "HOME=$PWD/home PATH=$PWD/bin ROCBUILD_SYSFS=$PWD/sys";
    world.shell(&format!(
        "rocbuild() {{ {variables} '{program}' \"$@\"; }}; {command} {more}"
    ))
}

#[test]
fn a_failed_builds_commands_reach_that_build() {
    let world = World::new();
    let option = "[options.word]\ndefault = 'usual'\n";
    let build = script("echo $OPTION_WORD > left; echo it broke; false");
    world.recipe_from("a", "", &format!("{option}[versions.'2.0']\n{build}"));
    world.simple(
        "b",
        &format!("{option}[depends]\nrun = [{{ name = 'a', version = '1' }}]"),
    );
    let args = [
        "install",
        "b",
        "--root",
        "my root",
        "-o",
        "a.word=it's odd",
        "-o",
        "b.word=x",
    ];
    let failed = Run::of(&mut world.command(&args)).exits(1);
    assert_has(&follow(&world, &failed, "log", ""), &["it broke"]);
    assert_eq!(
        follow(&world, &failed, "shell", "-- cat left"),
        "it's odd\n"
    );
}

#[test]
fn commands_get_the_packages_and_choices_of_the_run() {
    let world = World::new();
    let server = Server::new(|_, _| (200, tar(&[("file", "")])));
    let source = format!(
        "{{ url = '{}/a.tar', sha256 = '{}' }}",
        server.url,
        sha256(&tar(&[("file", "")]))
    );
    world.recipe_from(
        "a",
        &source,
        &("[options.word]\ndefault = ''\n".to_owned() + &script("echo $OPTION_WORD > $OUT/a")),
    );
    let failed = world.run("install a --offline --root r").exits(1);
    follow(&world, &failed, "fetch", "");
    let failed = world.run("path a --root r -o a.word=x").exits(1);
    follow(&world, &failed, "install", "--offline");
    world.run("path a --root r -o a.word=x").ok();
    let failed = world.run("plan a -o a.nonsense=1").exits(1);
    assert_has(&follow(&world, &failed, "show", ""), &["word"]);
    let failed = world.run("plan a -o rccl.tests=true").exits(1);
    assert_has(&follow(&world, &failed, "graph", ""), &["a 1.0"]);
    let failed = world.run("plan a -o a.word=y --locked").exits(1);
    follow(&world, &failed, "lock", "");
    world.run("plan a -o a.word=y --locked").ok();
    let failed = world.run("plan nothing-like-it").exits(1);
    assert_has(&follow(&world, &failed, "list", ""), &["A fixture"]);
}

#[test]
fn what_is_missing_is_traced_to_its_recipe() {
    let world = World::new();
    world.simple(
        "zed",
        "[check]\nfiles = ['include/zed/all.h', 'lib/libzed.so.1', 'bin/zedc']",
    );
    world.simple(
        "modules",
        "[check]\nfiles = ['share/cmake/ZedTools.cmake', 'share/macros/MacrosConfig.cmake']",
    );
    let cmake = |line| format!("printf 'project(a NONE)\\n{line}' > CMakeLists.txt; cmake .");
    for (command, hint) in [
        (
            "echo '#include <zed/other.h>' | cc -E -",
            "zed/other.h comes with `zed`; add that to `[depends] run`",
        ),
        (
            "echo 'int main() {}' | cc -x c - -lzed",
            "zed comes with `zed`",
        ),
        (
            "zedc",
            "zedc comes with `zed`; add that to `[depends] build`",
        ),
        (
            &cmake("find_package(Zed REQUIRED)"),
            "Zed comes with `zed`; add that to `[depends] run`",
        ),
        (
            &cmake("include(ZedTools)"),
            "ZedTools comes with `modules`; add that to `[depends] build`",
        ),
        (
            &cmake("find_package(Macros REQUIRED)"),
            "Macros comes with `modules`; add that to `[depends] build`",
        ),
        (
            "echo \"a.c:1:10: fatal error: 'gelf.h' file not found\"; false",
            "gelf.h comes with `runtime-libs`",
        ),
        (
            "echo 'ld.lld: error: unable to find library -lnuma'; false",
            "`numactl` or `runtime-libs`",
        ),
    ] {
        world.recipe_from("a", "", &script(command));
        world.run("install a").fails(&[hint]);
    }
    world.simple("zed", "[external]\nfiles = ['x']\nhide = ['bin/zedc']");
    world.recipe_from("a", "", &(script("zedc") + "[depends]\nbuild = ['zed']"));
    assert!(
        !world
            .run("install a")
            .exits(1)
            .stderr
            .contains("comes with")
    );
}

#[test]
fn the_shell_has_the_dependencies_versions_that_were_named() {
    let world = World::new();
    world.recipe_from(
        "a",
        "",
        &("[versions.'2.0']\n".to_owned() + &script("echo {version} > $OUT/a")),
    );
    world.recipe_from(
        "b",
        "",
        &(script("cp $PREFIX/a left; false") + "[depends]\nrun = ['a']"),
    );
    let failed = world.run("install a@1.0 b --root r").exits(1);
    assert_eq!(follow(&world, &failed, "shell", "-- cat left"), "1.0\n");
}

#[test]
fn the_hint_about_drift_accepts_it() {
    let world = World::new();
    world.simple("a", "[options.x]\ndefault = false\n[versions.'2.0']");
    world.simple("b", "");
    for change in ["-o a.x=true", "b", "a@1.0"] {
        let plan = format!("plan {change} --root r --lock-file PKG.lock");
        world.run("lock a --lock-file PKG.lock").ok();
        follow(&world, &world.run(&plan).fails(&["drifted"]), "lock", "");
        world.run(&plan).ok();
        world.run("plan a --lock-file PKG.lock").ok();
    }
}

#[test]
fn a_package_from_a_cache_has_a_provenance_in_place_of_a_log() {
    let world = World::new();
    world.simple("a", "");
    world.install("a");
    world.run("cache keygen team").ok();
    world.run("cache push a --cache cache --key team.key").ok();
    world
        .run("install a --root other --cache cache --trust team.pub")
        .ok();
    let failed = world
        .run("log a --root other")
        .fails(&["came from a cache"]);
    assert_has(
        &follow(&world, &failed, "provenance", ""),
        &["buildDefinition"],
    );
}

#[test]
fn an_export_says_how_to_get_a_file_from_debian() {
    let world = World::new();
    let bytes = tar(&[("file", "")]);
    let digest = sha256(&bytes);
    world.write("mirror/a_1.0.orig.tar.gz", &bytes);
    let source = format!("{{ debian = {{ source = 'a', suite = 'sid', sha256 = '{digest}' }} }}");
    world.recipe_from("a", &source, &(script("true") + "[versions.'2.0']"));
    world.shell("mv recipes mine; mkdir recipes");
    for (format, file) in [
        ("rpm", "a.spec"),
        ("easybuild", "a-1.0.eb"),
        ("guix", "rocbuild/a.scm"),
    ] {
        let args =
            format!("export {format} a@1.0 --recipes mine --mirror mirror --root r --out out");
        let printed = follow(&world, &world.run(&args).ok(), "fetch", "--offline");
        assert_has(&printed, &[&digest]);
        let text = world.read(&format!("out/{file}"));
        assert!(
            text.contains("a@1.0") && !text.contains("--recipes"),
            "{text}"
        );
    }
}

#[test]
fn guix_gets_the_tree_hash_of_the_version_that_is_exported() {
    let world = World::new();
    let commit = world.repository();
    let url = world.path("repo");
    let source = format!(
        "{{ git = 'file://{}', commit = '{commit}' }}",
        url.display()
    );
    world.recipe_from("a", &source, &(script("true") + "[versions.'2.0']"));
    let export = "export guix a@1.0 --root r --out out";
    follow(&world, &world.run(export).exits(1), "fetch", "");
    world.run(export).ok();
}
