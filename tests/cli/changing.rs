//! An install says what it changes, and "up to date" means that nothing differs.

use crate::support::*;

fn patchable() -> World {
    let world = World::new();
    let rest = "[options.fast]\ndefault = false";
    world.recipe("lib", &[("lib", "old\n")], &(script("cp lib $OUT") + rest));
    world.simple("app", "[depends]\nrun = ['lib']");
    world.write(
        "fix.patch",
        "--- a/lib\n+++ b/lib\n@@ -1 +1 @@\n-old\n+new\n",
    );
    world
}

#[track_caller]
fn assert_quiet(run: Run, word: &str) {
    let run = run.ok();
    assert!(!run.stderr.contains(word), "{}", run.stderr);
}

#[test]
fn dropped_overrides_are_named_and_present_ones_are_listed() {
    let world = patchable();
    world.write("checkout/lib", "mine\n");
    for (flags, change) in [
        ("--with-patch lib=fix.patch", "patch fix.patch"),
        ("--with-source lib=checkout", "source /"),
        ("-o lib.fast=true", "fast=true"),
    ] {
        world.install(&format!("app {flags}"));
        world
            .run("list --kind installed --prefix p")
            .prints(&[change]);
        assert_quiet(
            world.run(&format!("install app --prefix p {flags}")),
            "drops",
        );
        world.run("install app --prefix p").ok().says(&[
            "warning: the installed lib has",
            change,
            "which this install drops",
        ]);
        assert_quiet(world.run("install app --prefix p"), "drops");
    }
}

#[test]
fn an_edited_patch_and_an_unrelated_install_drop_nothing() {
    let world = patchable();
    world.simple("other", "");
    world.install("lib --with-patch lib=fix.patch");
    world.write("fix.patch", world.read("fix.patch").replace("new", "newer"));
    for args in ["lib --with-patch lib=fix.patch", "other"] {
        assert_quiet(world.run(&format!("install {args} --prefix p")), "drops");
    }
    assert_eq!(world.read("p/lib"), "newer\n");
}

#[test]
fn a_file_that_another_builds_copy_replaced_is_noticed() {
    let world = patchable();
    world
        .run("install lib --prefix q --with-patch lib=fix.patch")
        .ok();
    world.install("lib");
    for replace in ["rm p/lib; cp -p q/lib p/lib", "ln -f q/lib p/lib"] {
        world
            .run("install lib --prefix p")
            .ok()
            .says(&["up to date"]);
        world.shell(&format!("chmod u+w p/; {replace}"));
        world.run("install lib --prefix p").ok().says(&[
            "is damaged",
            "lib differs",
            "changed by hand: lib",
        ]);
        assert_eq!(world.read("p/lib"), "old\n");
    }
    world.run("gc --keep 1").ok();
    assert_eq!(world.read(".p.rocbuild/added-to-1/lib"), "new\n");

    // This writes through the hard link into the store, and keeps the inode, the size and the time.
    world
        .run("install lib --prefix p")
        .ok()
        .says(&["up to date"]);
    world.shell("chmod u+w p/lib; cp -p q/lib p/lib");
    world
        .run("install lib --prefix p")
        .fails(&["lib differs", "verify --repair"]);
}

#[test]
fn two_spellings_of_a_prefix_are_one_environment() {
    let world = patchable();
    world.shell("mkdir real; ln -s real alias; ln -s root state");
    world.run("install lib --prefix alias/p").ok();
    world
        .run("install lib --prefix real/p")
        .ok()
        .says(&["up to date", "alias/p"]);
    let listed = world.run("list --kind environments --json").json();
    assert_eq!(listed.as_array().unwrap().len(), 1);
    world
        .run("install lib --prefix state/scratch/p")
        .fails(&["rocbuild empties"]);
    world
        .run("install lib --prefix real/.p.rocbuild/1/q")
        .fails(&["inside another environment"]);

    world.write(
        "rocbuild.toml",
        "[environments.one]\npackages = ['lib']\nprefix = 'real/q'
        [environments.two]\npackages = ['app']\nprefix = 'alias/q'",
    );
    world
        .run("sync")
        .fails(&["two and one have the same prefix"]);

    world.shell("rm alias rocbuild.toml");
    world
        .run("install lib --prefix real/p")
        .ok()
        .says(&["real/p (generation 2)"]);
}

#[test]
fn packages_with_the_same_file_are_refused_before_they_are_built() {
    let world = World::new();
    for name in ["one", "two"] {
        let build = script(&format!("mkdir $OUT/lib; echo {name} > $OUT/lib/plugin"));
        world.recipe_from(
            name,
            "",
            &(build + "[check]\nfiles = ['lib', 'lib/plugin']"),
        );
    }
    world.simple("both", "[depends]\nbuild = ['one', 'two']");
    world.simple("apart", "[depends]\nbuild = ['one']");
    let refused = |args: &str, hint: &str| {
        let run = world
            .run(args)
            .fails(&["one and two both install lib/plugin", hint]);
        assert!(!run.stderr.contains("building"), "{}", run.stderr);
    };
    refused("plan one two", "only one of them");
    refused("install one two", "only one of them");
    refused("install both", "the build of both");
    world.install("one");
    refused("plan two --prefix p", "one is in this environment");
    refused("install two --prefix p", "one is in this environment");
    world.run("install apart two --prefix q").ok();
    world.write("rocbuild.toml", "packages = ['two']\nprefix = 'p'");
    world.run("sync").ok();
    assert_eq!(world.read("p/lib/plugin"), "two\n");
}

#[test]
fn a_project_in_a_folder_above_is_named() {
    let world = patchable();
    world.write("rocbuild.toml", "override.lib.patches = ['fix.patch']");
    world.shell("mkdir below; ln -s ../recipes below/recipes");
    let below = |args: &[&str]| Run::of(world.command(args).current_dir(world.path("below")));
    for verb in ["plan", "install"] {
        below(&[verb, "lib"])
            .ok()
            .says(&["/rocbuild.toml, from a folder above"]);
    }
    assert_quiet(below(&["plan", "lib", "--no-project"]), "above");
    assert_quiet(below(&["plan", "lib", "--project", ".."]), "above");
    assert_quiet(world.run("plan lib"), "above");
}
