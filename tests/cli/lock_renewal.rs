//! `lock` on a lock that is there: newer versions, git's conflicts, and files that cannot be read.

use crate::support::*;

const GIT: &str = "git -c user.name=A -c user.email=a@example.org";

/// `app` is for gfx1100, and needs `lib`. Both have version 1.0 and two options.
fn site() -> World {
    let world = World::new();
    write_recipes(&world, "", "");
    world.simple("tool", "");
    world
}

fn write_recipes(world: &World, more_of_app: &str, more_of_lib: &str) {
    let build = script("echo $OPTION_ONE $OPTION_TWO > /dev/null");
    let common = build + "[options]\none.default = false\ntwo.default = false\n";
    world.recipe_from("lib", "", &format!("{common}{more_of_lib}"));
    let depends = "run = ['lib', { name = 'lib', version = '>= 2', when = 'version >= 2' }]";
    let rest = format!("{common}[gpu]\n[depends]\n{depends}\n{more_of_app}");
    world.recipe_from("app", "", &rest);
}

#[track_caller]
fn versions(run: Run) -> [String; 2] {
    let lock = run.json();
    ["app", "lib"].map(|name| lock["packages"][name]["version"].as_str().unwrap().into())
}

/// Runs each side's edit and `lock` on a branch of its own, and merges them, which must conflict.
fn merge(world: &World, style: &str, sides: [(&str, &str); 2]) {
    world.shell(&format!(
        "git init -qb main; git add rocbuild.*; {GIT} commit -qm base"
    ));
    for (branch, (edit, args)) in ["theirs", "ours"].into_iter().zip(sides.into_iter().rev()) {
        world.shell(&format!("git checkout -qb {branch} main\n{edit}"));
        world.run(&format!("lock {args}")).ok();
        world.shell(&format!("{GIT} commit -qam {branch}"));
    }
    world.shell(&format!(
        "{GIT} -c merge.conflictStyle={style} merge theirs || true"
    ));
    assert_has(&world.read("rocbuild.lock"), &["<<<<<<< HEAD"]);
}

#[test]
fn lock_names_newer_versions_and_upgrade_takes_them() {
    let world = site();
    world.run("lock app --gpu gfx1100 -o lib.one=true").ok();
    write_recipes(&world, "[versions.2]", "[versions.2]\n[versions.develop]");
    let said = [
        "newer versions fit: lib 2 (locked: 1.0), app 2",
        "`rocbuild lock --upgrade",
    ];
    let kept = world.run("lock --json").says(&said).json();
    assert_eq!(kept["newer"][0]["newest"], "2");
    assert_eq!(kept["packages"]["lib"]["version"], "1.0");

    world.shell("cp rocbuild.lock old.lock");
    let upgrade = |names: &str| {
        world.shell("cp old.lock rocbuild.lock");
        versions(world.run(&format!("lock --json --upgrade {names}")))
    };
    assert_eq!(upgrade("lib"), ["1.0", "2"]);
    assert_eq!(upgrade("app"), ["2", "2"]);
    assert_eq!(upgrade(""), ["2", "2"]);
    assert_has(
        &world.read("rocbuild.lock"),
        &["gfx1100", "one = true", r#"requested = ["app"]"#],
    );
    world
        .run("lock --upgrade")
        .ok()
        .says(&["no newer version fits"]);
    world
        .run("lock --upgrade lip")
        .fails(&["not in the lock", "did you mean `lib`"]);
    world.run("lock --upgrade lib@2").exits(2);
}

#[test]
fn an_upgrade_stays_within_the_project_and_the_gpus() {
    let world = site();
    world.write(
        "rocbuild.toml",
        "packages = ['app', 'lib@1']\ngpu = 'gfx1100'",
    );
    world.run("lock").ok();
    let of_app = "[versions.'1.1']\n[versions.'1.2']\ngpu_targets = ['gfx942']\n[versions.2]";
    write_recipes(&world, of_app, "[versions.'1.5']\n[versions.2]");
    assert_eq!(versions(world.run("lock --json")), ["1.0", "1.0"]);
    assert_eq!(versions(world.run("lock --json --upgrade")), ["1.1", "1.5"]);
    assert_eq!(versions(world.run("lock --json")), ["1.1", "1.5"]);
    world.run("plan --locked").ok();
    world.run("lock --upgrade app lib").ok().says(&[
        "lib 1.5 stays, since profile rocbuild.toml gives 1.5",
        "app 1.1 stays, since the plan does not work with 2, 1.2",
    ]);
}

#[test]
fn an_upgrade_keeps_the_tested_versions_and_never_goes_back() {
    let world = World::new();
    for first in ["", "--profile rocm-7.2 --sources upstream"] {
        world.run(&format!("lock rccl --gpu gfx90a {first}")).ok();
        let report = world.run("lock --upgrade --json").json();
        assert_eq!(report["changes"].to_string(), "[]", "{first}");
    }
}

#[test]
fn lock_says_what_is_untested() {
    let world = World::new();
    world.recipe_from("a", "", &format!("status = 'untested'\n{}", script("true")));
    world.simple("b", "");
    world
        .run("lock a b")
        .ok()
        .says(&["untested", "never built it: a 1.0\n"]);
    assert!(!world.run("lock b").ok().stderr.contains("untested"));
}

#[test]
fn two_edits_of_a_project_merge() {
    let world = site();
    world.write("rocbuild.toml", "packages = ['app']\n\n\n\n# Options\n");
    world.run("lock --gpu gfx1100").ok();
    write_recipes(&world, "", "[versions.2]");
    let ours = ("sed -i \"s/'app'/&, 'tool'/\" rocbuild.toml", "");
    let theirs = ("echo options.app.one = true >> rocbuild.toml", "--upgrade");
    merge(&world, "merge", [ours, theirs]);
    for verb in ["plan", "sync", "sync --locked"] {
        let said = [
            "rocbuild.lock has git's conflict markers",
            "rocbuild.lock:3",
            "`rocbuild lock",
        ];
        world.run(verb).fails(&said);
    }
    let lock = world.run("lock --json").says(&["merged"]).json();
    assert_eq!(lock["gpu_targets"][0], "gfx1100");
    assert_eq!(lock["packages"]["app"]["options"]["one"], true);
    assert_eq!(
        world.plan("--locked"),
        ["lib 2 build", "app 1.0 build", "tool 1.0 build"]
    );
}

#[test]
fn changes_on_neighbouring_lines_merge_by_their_ancestor() {
    for (style, keeps_git) in [("merge", true), ("diff3", false), ("zdiff3", true)] {
        let world = site();
        world.run("lock app --gpu gfx1100").ok();
        merge(
            &world,
            style,
            [("", "-o lib.one=true"), ("", "-o lib.two=true")],
        );
        if !keeps_git {
            world.shell(r"rm -rf .git; sed -i 's/$/\r/' rocbuild.lock");
        }
        let lock = world.run("lock --json").json();
        let options = lock["packages"]["lib"]["options"].to_string();
        assert_eq!(options, r#"{"one":true,"two":true}"#, "{style}");
        world.run("plan --locked").ok();
    }
}

#[test]
fn sides_that_chose_differently_are_refused_until_somebody_chooses() {
    let world = site();
    world.run("lock app --gpu gfx1100").ok();
    merge(
        &world,
        "merge",
        [("", "--gpu gfx90a"), ("", "--gpu gfx942 -o lib.one=true")],
    );
    let text = world.read("rocbuild.lock");
    world.run("lock").fails(&[
        "conflict markers",
        r#"gpu_targets: ours "gfx90a", theirs "gfx942""#,
    ]);
    assert_eq!(world.read("rocbuild.lock"), text);
    let lock = world.run("lock --gpu gfx942 --json").json();
    assert_eq!(lock["packages"]["lib"]["options"]["one"], true);
}

#[test]
fn two_patches_of_one_name_are_a_disagreement() {
    let world = site();
    world.run("lock app --gpu gfx1100").ok();
    let edits = ["a", "b"].map(|word| {
        format!(r"printf -- '--- /dev/null\n+++ b/x\n@@ -0,0 +1 @@\n+{word}\n' > fix.patch")
    });
    merge(
        &world,
        "merge",
        edits
            .each_ref()
            .map(|edit| (edit.as_str(), "--with-patch lib=fix.patch")),
    );
    world
        .run("lock")
        .fails(&["overrides.lib: ours \"patch fix.patch"]);
}

#[test]
fn conflict_markers_are_called_that_in_any_file() {
    let world = site();
    let conflict =
        |ours, theirs| format!("<<<<<<< HEAD\n{ours}\n=======\n{theirs}\n>>>>>>> topic\n");
    world.simple("a", "[export.files]\nnote = \"first\\nline\\n\"");
    world.run("lock a").ok();
    let text = world.read("rocbuild.lock");
    world.write(
        "rocbuild.lock",
        text.replace("\nline\n", &format!("\n{}", conflict("one", "two"))),
    );
    world
        .run("install --locked")
        .fails(&["rocbuild.lock has git's conflict markers"]);
    world.run("lock").ok();
    assert_eq!(world.read("rocbuild.lock"), text);
    world.write(
        "rocbuild.toml",
        conflict("packages = []", "packages = ['a']"),
    );
    world.run("lock").fails(&[
        "rocbuild.toml has git's conflict markers",
        "rocbuild.toml:1",
    ]);
}

#[test]
fn a_lock_that_cannot_be_read_stays_as_it_is() {
    let world = site();
    world.write("rocbuild.toml", "packages = ['app']");
    world.run("lock --gpu gfx1100").ok();
    let good = world.read("rocbuild.lock");
    for bad in [
        good.replace("format = 2", "format = 9").into_bytes(),
        good.replace("gfx1100", "gfx1").into_bytes(),
        format!("<<<<<<< HEAD\n{good}").into_bytes(),
        good.as_bytes()[..good.find("fingerprint").unwrap()].to_vec(),
        vec![0xff],
    ] {
        let path = world.write("rocbuild.lock", &bad);
        for verb in ["lock", "lock --upgrade", "lock app", "sync", "install"] {
            world
                .run(verb)
                .fails(&["rocbuild.lock", "delete it to choose afresh"]);
            assert_eq!(std::fs::read(&path).unwrap(), bad);
        }
    }
    world.write("empty.lock", "");
    world.run("lock app --lock-file empty.lock").ok();
}
