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
    let drift = ["app.sources[0].sha256", "app.recipe", "app.dependencies"];
    world.run("export rpm app --locked --out out").fails(&drift);
    // Format 1 carries no recipe to fall back on.
    world.shell(r"sed -i 's/^format = 2/format = 1/; /^\[recipes\./,$d' rocbuild.lock");
    world.run("install app --locked").fails(&drift);
    world
        .run("plan app --locked --lock-file other.lock")
        .fails(&["there is no other.lock"]);
    world.write("rocbuild.lock", "format = 9");
    world
        .run("plan app --locked")
        .fails(&["format 9", "upgrade"]);
}

#[test]
fn a_mistake_in_a_locked_recipe_is_refused_with_its_place() {
    let world = locked();
    let text = world.read("rocbuild.lock");
    for (old, new, named) in [
        ("lib (run)", "lib (often)", "(build), (dev) or (run)"),
        ("kind = \"url\"", "kind = \"url\"\nsize = 1", "size"),
        (
            "system = \"script\"",
            "sistem = \"script\"",
            "did you mean `system`",
        ),
        (
            "system = \"script\"",
            "system = \"script\"\nsubdir = \"../up\"",
            "outside its folder",
        ),
    ] {
        world.write("rocbuild.lock", text.replacen(old, new, 1));
        world.run("plan --locked").fails(&[named, "rocbuild.lock:"]);
    }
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

#[test]
fn a_lock_gives_the_same_bytes_after_its_recipes_have_changed() {
    let world = World::new();
    world.simple("lib", "[export]\nvars = { LIB = '{prefix}/lib' }");
    let rest =
        "[depends]\nrun = ['lib']\n[options.word]\ndefault = 'x'\n[[patch]]\nfile = 'a.patch'
        [[substitute]]\nfiles = 'file'\nregex = '^(t)wo'\nreplace = '\\1 {version} {{prefix}}'";
    world.write(
        "patches/a.patch",
        b"Caf\xe9\n--- a/file\n+++ b/file\n@@ -1 +1 @@\n-one\n+two\n",
    );
    world.write(
        "crlf.patch",
        "--- a/dos\n+++ b/dos\n@@ -1 +1 @@\n-one\r\n+two\r\n",
    );
    let files = [("file", "one\n"), ("dos", "one\r\n")];
    world.recipe(
        "a",
        &files,
        &(script("cp file dos $OUT; echo $OPTION_WORD $LIB >> $OUT/file") + rest),
    );
    let choices = "a -o a.word=y --with-patch a=crlf.patch";
    world.run(&format!("lock {choices}")).ok();
    world.install(choices);
    let output = world
        .run(&format!("path {choices}"))
        .ok()
        .stdout
        .replace("/root/", "/second/");

    world.shell("rm recipes/lib.toml patches/a.patch crlf.patch");
    world.recipe_from("a", "", &script("false"));
    world
        .run("install --locked --root second")
        .ok()
        .says(&["have changed, so those in rocbuild.lock are used"]);
    assert_eq!(
        world.run("path a --locked --root second").ok().stdout,
        output
    );
    world
        .run("plan --locked -o a.word=z")
        .fails(&["a.options.word"]);
}

#[test]
fn the_lock_of_every_built_in_recipe_gives_its_keys_with_no_recipe() {
    let world = World::new();
    let recipes = world.run("list --json").json();
    let names = recipes
        .as_array()
        .unwrap()
        .iter()
        .map(|recipe| recipe["name"].as_str().unwrap());
    let names: Vec<_> = names.collect();
    // The two plugins install the same files, as do the HPCGs and the compilers. Each round has one.
    for (settings, hpcg, left_out) in [
        (
            "--sources debian",
            "hpcg",
            ["aws-ofi-nccl", "hpcg-sans-mpi", "llvm-amdgpu"],
        ),
        (
            "--sources upstream --profile rocm-7.2",
            "hpcg-sans-mpi",
            ["aws-ofi-rccl", "hpcg", "llvm"],
        ),
    ] {
        let mut requested = names.clone();
        requested.retain(|name| !left_out.contains(name));
        let request = format!(
            "{} --pin {hpcg}={} {settings} --toolchain pinned --gpu gfx90a",
            requested.join(" "),
            "a".repeat(40)
        );
        world.shell("rm -f recipes/*");
        world.run(&format!("lock {request}")).ok();
        let keys = |args: &str| {
            let plan = world.run(&format!("plan --json {args}")).json();
            plan["packages"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["key"].clone())
                .collect::<Vec<_>>()
        };
        let expected = keys(&request);
        for name in &names {
            world.write(&format!("recipes/{name}.toml"), "broken");
        }
        assert_eq!(keys("--locked --toolchain pinned"), expected);
    }
}

#[test]
fn renewing_keeps_the_choices_and_says_what_changed() {
    let world = locked();
    world.shell("cp rocbuild.lock old.lock");
    world.recipe(
        "app",
        &[("file", "new")],
        &(script("touch $OUT/app") + "[depends]\nrun = ['lib']\n[gpu]"),
    );
    let renewed = world
        .run("lock --json")
        .says(&["app: sources changed"])
        .json();
    assert_eq!(renewed["changes"].as_array().unwrap().len(), 1);
    assert_eq!(renewed["gpu_targets"][0], "gfx942");
    assert_eq!(renewed["packages"]["lib"]["version"], "1.0");
    assert_eq!(renewed["packages"]["lib"]["options"]["fast"], true);
    world
        .run("lock --gpu gfx90a")
        .ok()
        .says(&["GPU targets changed from gfx942 to gfx90a"]);
    world
        .run("diff old.lock rocbuild.lock")
        .prints(&["GPU targets", "app: sources"]);
    world.simple("lib", "");
    world.run("lock").ok().says(&["lib: option fast removed"]);
    world
        .run("lock --lock-file none.lock")
        .exits(2)
        .says(&["no package is named"]);
}

#[test]
fn a_renewed_default_version_yields_to_a_new_gpu() {
    let world = World::new();
    world
        .run("lock rccl --toolchain pinned --sources debian --gpu gfx90a")
        .ok();
    world
        .run("lock --toolchain pinned --gpu mi300x")
        .ok()
        .says(&["rccl: version changed from 5.4.3 to 6.4.1"]);
}

#[test]
fn a_pin_goes_to_the_branch_and_a_commit_to_the_first_source() {
    let world = World::new();
    let [old, second] = ["1", "3"].map(|digit| digit.repeat(40));
    let first = world.repository();
    let sources = format!(
        "{{ git = 'file://{}', commit = '{old}' }}, {{ git = 'file:///two', branch = 'main', into = 'sub' }}",
        world.path("repo").display()
    );
    world.recipe_from("a", &sources, &script("true"));
    let commits = |args: &str| {
        let lock = world.run(&format!("lock --json {args}")).json();
        [0, 1].map(|index| {
            lock["packages"]["a"]["sources"][index]["commit"]
                .as_str()
                .unwrap()
                .to_owned()
        })
    };
    assert_eq!(commits(&format!("a --pin a={second}")), [&*old, &*second]);
    for args in [
        &format!("a --pin a={second} --with-commit a={first}"),
        "--locked",
        "",
    ] {
        assert_eq!(commits(args), [&*first, &*second]);
    }
}

#[test]
fn a_renewed_default_version_gets_the_options_of_a_fresh_lock() {
    let world = World::new();
    let lock = |args: &str| {
        let run = world.run(&format!(
            "lock --toolchain pinned --sources debian --json {args}"
        ));
        run.json()["packages"].take()
    };
    let fresh = lock("rccl --gpu mi300x -o rccl.trace=true");
    assert_eq!(fresh["rccl"]["options"]["msccl"], false);
    lock("rccl --gpu gfx90a -o rccl.trace=true");
    assert_eq!(lock("--gpu mi300x"), fresh);
}

#[test]
fn a_locked_recipe_of_an_untested_version_is_still_marked() {
    let world = World::new();
    let recipe =
        |text| world.recipe_from("a", "", &format!("status = 'untested'\n{}", script(text)));
    recipe("true");
    world.run("lock a").ok();
    recipe("false");
    world
        .run("plan --locked")
        .prints(&["1.0*"])
        .says(&["have changed"]);
}
