//! `rocbuild.toml` and `sync`.

use crate::support::*;

const SITE: &str = "packages = ['app', 'tool']
caches = ['cache']
trust = ['rocbuild.pub']
mirrors = ['mirror']

[environments.old]
gpu = ['mi250x']
prefix = 'sw/old'

[environments.new]
gpu = ['mi300x']
packages = ['app']
options.lib.text = 'new'
";

fn site() -> World {
    let world = World::new();
    let lib = script("echo $OPTION_TEXT > $OUT/lib") + "[options.text]\ndefault = 'plain'";
    world.recipe("lib", &[("file", "")], &lib);
    world.simple("app", "[depends]\nrun = ['lib']");
    world.simple("tool", "");
    world.run("cache keygen").ok();
    world.write("rocbuild.toml", SITE);
    world
}

fn built(run: Run) -> String {
    let report = run.json();
    let environments = report["environments"].as_array().unwrap();
    environments
        .iter()
        .map(|it| it["built"].to_string())
        .collect()
}

#[test]
fn every_verb_works_on_all_environments_with_no_argument() {
    let world = site();
    world
        .run("lock")
        .ok()
        .says(&["rocbuild.old.lock", "rocbuild.new.lock"]);
    world.run("sync").ok();
    assert_eq!(
        world.read("sw/old/lib") + &world.read("env-new/lib"),
        "plain\nnew\n"
    );
    assert!(world.has("sw/old/tool") && !world.has("env-new/tool"));
    world.run("module").ok();
    assert_has(&world.read("modulefiles/rocm/old.lua"), &["sw/old/bin"]);
    assert_has(&world.read("modulefiles/rocm/new.lua"), &["env-new/bin"]);
    world.run("cache push").ok();
    world.run("mirror create").ok();
    world.run("install --locked").ok();
    world.run("plan").prints(&["would not change"]);

    world.shell("rm -r archives");
    assert_eq!(
        built(world.run("sync --root second --no-build --json")),
        "[][]"
    );
    world.shell("rm -r cache");
    world
        .run("sync old --root third --offline")
        .ok()
        .says(&["built lib"]);
}

#[test]
fn what_is_stored_can_be_used_where_the_projects_rocm_is_absent() {
    let world = World::new();
    world.simple("a", "");
    world.simple("b", "");
    world.write("rocbuild.toml", "packages = ['a']");
    world.run("sync").ok();
    world.run("install b").ok();
    world.write("rocbuild.toml", "packages = ['a']\nrocm = '/nope'");
    world.run("plan").fails(&["/nope"]);
    for args in [
        "log a",
        "env",
        "run -- /bin/true",
        "module",
        "verify",
        "rollback",
        "gc --keep 1",
    ] {
        world.run(args).ok();
    }
    assert!(world.has("env/a") && !world.has("env/b"));
}

#[test]
fn a_verb_for_one_environment_asks_which() {
    let world = site();
    world.run("sync").ok();
    world
        .run("list --kind installed")
        .exits(2)
        .says(&["new, old", "--env"]);
    world
        .run("list --kind installed --env old")
        .prints(&["tool"]);
    world
        .run("list --kind installed --prefix sw/old")
        .prints(&["tool"]);
    world.run("sync olde").fails(&[
        "no environment `olde`",
        "did you mean `old`",
        "rocbuild.toml:",
    ]);
    world.run("plan app --no-project").ok();
    world
        .run("list --kind environments")
        .prints(&["env-new", "sw/old", "not shared"]);
}

#[test]
fn sync_removes_what_the_file_no_longer_says() {
    let world = site();
    world.run("sync").ok();
    let lock = world.read("rocbuild.old.lock");
    world.run("install tool --env new").ok();
    world.write(
        "rocbuild.toml",
        SITE.replace("options.lib.text = 'new'", ""),
    );
    world.run("sync --locked").fails(&[
        "drifted",
        "lib.options.text",
        "`rocbuild lock --env new --recipes recipes --toolchain host`",
    ]);
    assert!(world.has("env-new/tool"));
    world
        .run("sync")
        .ok()
        .says(&["option text changed from new to plain", "removing tool"]);
    assert_eq!(world.read("env-new/lib"), "plain\n");
    assert!(!world.has("env-new/tool"));
    assert_eq!(world.read("rocbuild.old.lock"), lock);
    world.write("rocbuild.toml", SITE.replace("['app']", "[]"));
    world.run("sync new").ok();
    assert!(!world.has("env-new/app"));
}

#[test]
fn sync_keeps_to_the_lock_until_it_is_renewed() {
    let world = site();
    world.run("sync old").ok();
    world.recipe_from("tool", "", &script("echo changed > $OUT/tool"));
    world
        .run("sync old")
        .ok()
        .says(&["recipes of tool have changed", "up to date"]);
    world
        .run("lock --env old")
        .ok()
        .says(&["tool: recipe changed"]);
    world.run("sync old").ok();
    assert_eq!(world.read("sw/old/tool"), "changed\n");

    world.write("rocbuild.old.lock", "<<<<<<< HEAD\n");
    world.run("sync old").fails(&["rocbuild.old.lock:1"]);
    world.run("env --env old").ok();
    world.run("lock --env old").fails(&["conflict markers"]);
    world.shell("rm rocbuild.old.lock");
    world.run("lock --env old").ok();
    world.run("sync old --locked").ok();
}

#[test]
fn flags_win_over_the_file_which_wins_over_its_profiles() {
    let world = World::new();
    world.simple("a", "[versions.2]\n[gpu]");
    world.write("site/base.toml", "gpu = 'gfx908'\nversions.a = '2'");
    let file = "\u{feff}packages = ['a@1.0']\r\ninherits = 'base.toml'\r\n";
    world.write("site/rocbuild.toml", file);
    let plan = |args: &str| world.run(&format!("plan --project site/rocbuild.toml {args}"));
    plan("").prints(&["1.0", "gfx908"]);
    plan("a").prints(&["1.0"]);
    plan("a@2 --gpu gfx90a").prints(&["a  2", "gfx90a"]);
    plan("--profile mi300x").prints(&["gfx942"]);

    world.run("lock --project site").ok();
    world.write("site/base.toml", "gpu = 'gfx906'");
    plan("").prints(&["gfx906"]);
    plan("--locked").fails(&["gpu_targets"]);
}

#[test]
fn the_file_is_found_above_unless_it_is_a_strangers() {
    let world = World::new();
    world.simple("a", "");
    world.write(
        "rocbuild.toml",
        "packages = ['a']\nrecipes = ['recipes']\nprefix = 'here'",
    );
    world.write("deep/er/recipes/.keep", "");
    let sync = || Run::of(world.command(&["sync"]).current_dir(world.path("deep/er")));
    sync().ok();
    assert!(world.has("here/a") && world.has("rocbuild.lock"));

    // Only root can give a file away. For others, root's own are a stranger's in a user namespace.
    let mut command = world.command(&["sync"]);
    if world.shell("id -u") == "0\n" {
        world.shell("chown 12345 rocbuild.toml");
    } else {
        world.shell("ln -sf /etc/passwd rocbuild.toml");
        let inner = command;
        command = std::process::Command::new(world.path("bin/bwrap"));
        command
            .args(["--unshare-user", "--dev-bind", "/", "/"])
            .arg(inner.get_program())
            .arg("sync");
    }
    Run::of(command.current_dir(world.path("deep/er")))
        .exits(2)
        .says(&["belongs to another user"]);
}

#[test]
fn a_mistake_names_its_place_and_changes_nothing() {
    let world = site();
    for (last_line, expected) in [
        ("prefx = 'x'", "did you mean `prefix`"),
        ("override.lib.patches = ['gone.patch']", "there is no patch"),
        (
            "override.tool.patches = ['rocbuild.pub']",
            "tool is not in this plan",
        ),
        ("override.lib.flags = ['-DX']", "takes no flags"),
        ("override.lib.source = 'gone'", "there is no folder"),
        (
            "override.lib = { source = '.', commit = 'x' }",
            "both a commit and a source",
        ),
        ("versions.lib = '9'", "no version 9"),
        ("prefix = 'sw/old'", "same prefix"),
    ] {
        world.write("rocbuild.toml", format!("{SITE}{last_line}\n"));
        for verb in ["sync", "lock", "install"] {
            let line = if expected == "same prefix" {
                "rocbuild.toml:8:"
            } else {
                "rocbuild.toml:14:"
            };
            world.run(verb).fails(&[expected, line]);
        }
    }
    world.write("rocbuild.toml", "packages = ['app',\n 'tol']");
    world
        .run("sync")
        .fails(&["did you mean `tool`", "rocbuild.toml:2:"]);
    assert_eq!(
        world.shell("ls -d *.lock sw env* root 2> /dev/null || true"),
        ""
    );
}

#[test]
fn what_only_a_project_trusts_is_not_reused_elsewhere() {
    let world = site();
    world
        .run("install lib --no-project --root maker --prefix made")
        .ok();
    world.run("cache push lib --root maker").ok();
    world.run("sync old").ok().says(&["downloading lib"]);
    assert_eq!(world.plan("app"), ["lib 1.0 reuse", "app 1.0 reuse"]);
    // `app` was built here, but against the cache's `lib`.
    assert_eq!(
        world.plan("app --no-project"),
        ["lib 1.0 build", "app 1.0 build"]
    );
    assert_eq!(
        world.plan("app --no-project --trust rocbuild.pub"),
        ["lib 1.0 reuse", "app 1.0 reuse"]
    );

    world.run("cache keygen other").ok();
    let own = "--no-project --root own";
    assert!(
        world
            .install(&format!("lib {own} --cache cache --trust rocbuild.pub"))
            .is_empty()
    );
    assert_eq!(world.plan(&format!("lib {own}")), ["lib 1.0 reuse"]);
    assert_eq!(
        world.plan(&format!("lib {own} --trust other.pub")),
        ["lib 1.0 build"]
    );
}

#[test]
fn a_recipe_that_inherits_its_own_name_extends_the_built_in_one() {
    let world = World::new();
    let head = "package = { name = 'rccl', inherits = 'rccl' }\n";
    world.write(
        "recipes/rccl.toml",
        format!("{head}build.flags = ['-DFIRST=1']"),
    );
    world.write(
        "more/rccl.toml",
        format!("{head}build.flags = ['-DSECOND=1']"),
    );
    world.run("show rccl --recipes more").prints(&[
        "rccl 5.4.3",
        "-DROCM_SYMLINK_LIBS=OFF",
        "-DFIRST=1",
        "-DSECOND=1",
    ]);
    world.write("recipes/a.toml", "package = { name = 'a', inherits = 'a' }");
    world
        .run("show a")
        .fails(&["no other recipe has its name", "a.toml:1"]);
}

/// `lib` comes from the branch `work` of `repo`, and `app` needs nothing.
fn team(file: &str) -> World {
    let world = World::new();
    let source = format!(
        "{{ git = 'file://{}', commit = '{}' }}",
        world.path("repo").display(),
        world.repository()
    );
    world.shell("git -C repo branch work");
    world.recipe_from("lib", &source, &script("cat * > $OUT/lib"));
    world.simple("app", "");
    for (folder, name) in [("site", "one"), ("trial", "two")] {
        world.write(
            &format!("{folder}/fix.patch"),
            format!("--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+{name}\n"),
        );
    }
    world.write("rocbuild.toml", file);
    world
}

#[test]
fn layers_add_their_patches_even_under_one_name() {
    let world = team("packages = ['lib']\noverride.lib.patches = ['site/fix.patch']
        environments.a.override.lib.patches = ['trial/fix.patch']\nenvironments.b.packages = ['app']");
    world.run("sync").ok().says(&["no effect in b"]);
    assert_eq!(world.read("env-a/lib"), "old\none\ntwo\n");
    world.run("lock lib").exits(2).says(&["--env"]);
    world.run("plan lib").ok().says(&["only the top level"]);
}

#[test]
fn a_flag_for_one_package_leaves_the_others_locked() {
    let world = team("packages = ['lib', 'app']");
    world.run("sync").ok();
    world.recipe_from("app", "", &script("false"));
    let built = world
        .run("install --with-patch lib=site/fix.patch --json")
        .says(&["recipes of app have changed"])
        .json();
    assert_eq!(built["built"].to_string(), r#"["lib"]"#);
}

#[test]
fn a_change_to_the_file_moves_no_other_version_or_commit() {
    let file = "override.lib.commit = 'work'\npackages = ['lib', 'app'";
    let world = team(&format!("{file}]"));
    world.run("sync").ok();
    world.shell("git -C repo branch -f work HEAD~");
    world.simple("app", "[versions.2]");
    world.simple("more", "");
    world.write("rocbuild.toml", format!("{file}, 'more']"));
    assert_eq!(built(world.run("sync --json")), r#"["more"]"#);
    let changes = world.run("lock --json").json()["changes"].to_string();
    assert!(
        changes.contains("sources") && !changes.contains("app"),
        "{changes}"
    );
}

#[test]
fn flags_in_a_lock_do_not_pass_for_the_files() {
    let world = team("packages = ['lib']");
    world.run("lock --with-patch lib=site/fix.patch").ok();
    world.run("install --locked").ok();
    assert_eq!(world.read("env/lib"), "old\none\n");
    world.run("sync --locked").fails(&["made from flags"]);
    world.run("sync").ok().says(&["patch fix.patch removed"]);
    assert_eq!(world.read("env/lib"), "old\n");
}

#[test]
fn a_project_that_is_its_own_source_leaves_out_what_rocbuild_writes() {
    let world = team("");
    let file = "packages = ['lib']\noverride.lib.source = '.'\ncaches = ['out/cache']\ntrust = ['rocbuild.pub']";
    world.write("repo/rocbuild.toml", file);
    world.run("cache keygen repo/rocbuild").ok();
    for verb in [
        "sync",
        "cache push",
        "mirror create",
        "module --out repo/modulefiles",
        "sync --locked",
    ] {
        world.run(&format!("{verb} --project repo")).ok();
    }
    assert_eq!(world.shell("tar tf repo/mirror/*"), "source\nsource/file\n");
}

#[test]
fn an_environments_version_wins_and_its_prefix_is_its_own() {
    let world = team(
        "packages = ['app@1.0']\nprefix = 'p'\nenvironments.a.versions.app = '2'\nenvironments.b.prefix = 'p-a'",
    );
    world.simple("app", "[versions.2]");
    assert_eq!(world.plan("--env a"), ["app 2 build"]);
    world.run("sync b").fails(&["same prefix"]);
}
