//! Damage to the store and to environments: noticing it, and repairing it with nothing lost.

use crate::support::*;

fn stack() -> World {
    let world = World::new();
    world.simple("a", "");
    world.simple("b", "");
    world.recipe_from(
        "user",
        "",
        &(script("cp $PREFIX/a $OUT/user") + "[depends]\nrun = ['a']"),
    );
    world
}

fn stored(world: &World, name: &str) -> String {
    world
        .run(&format!("path {name}"))
        .ok()
        .stdout
        .trim()
        .to_owned()
}

#[test]
fn an_edited_file_never_reaches_a_dependent() {
    let world = stack();
    world.install("a");
    world.shell("chmod u+w p/a; cp -p p/a time; echo x > p/a; touch -r time p/a");
    for package in ["user", "a"] {
        world
            .run(&format!("install {package} --prefix q"))
            .fails(&["a differs", "verify --repair"]);
    }
    world.run("verify --repair").ok();
    world.install("user");
    assert_eq!(world.read("p/user"), "a\n");
}

#[test]
fn install_notices_a_damaged_prefix() {
    let world = stack();
    world.install("a");
    world.shell("chmod u+w p/; rm -f p/a");
    world
        .run("install a --prefix p")
        .ok()
        .says(&["is damaged", "a is missing"]);
    assert_eq!(world.read("p/a"), "a\n");
    world.shell("chmod u+w p/a; echo x > p/a");
    world
        .run("install a --prefix p")
        .fails(&["verify --repair"]);
}

#[test]
fn repair_uses_what_is_sound_and_deletes_nothing_that_it_cannot_replace() {
    let world = World::new();
    world.recipe_from("dice", "", &script("od -N8 /dev/urandom > $OUT/dice"));
    world.install("dice");
    let (tree, thrown) = (stored(&world, "dice"), world.read("p/dice"));
    for damage in [
        "touch $tree/stray",
        "rm -f $tree/dice",
        "rm -rf $tree",
        ": > $tree.json",
    ] {
        world.shell(&format!("tree={tree}; chmod u+w $tree; {damage}"));
        world.run("verify").exits(1);
        world.run("verify --repair").ok();
        assert_eq!(
            world.shell(&format!("ls {tree}; cat {tree}/dice")),
            format!("dice\n{thrown}")
        );
    }
    world.shell("chmod u+w p/dice; echo x >> p/dice");
    world
        .run("verify --repair")
        .fails(&["cannot be made again"]);
    assert!(world.read(&format!("{tree}/dice")).starts_with(&thrown));
}

#[test]
fn any_record_that_a_power_cut_empties_is_rebuilt() {
    let world = stack();
    world.recipe("b", &[("b", "b")], &script("cp b $OUT"));
    world.install("a");
    world.install("b");
    let records = world.shell("find root .p.rocbuild -name '*.json'");
    assert!(records.lines().count() > 12);
    for record in records.lines() {
        world.write(record, "");
        world.run("verify --repair").ok();
        world
            .run("list --kind installed --prefix p")
            .prints(&["a ", "b "]);
        world.run("fetch b").ok();
        world.run("gc").prints(&["deleted 0 outputs"]);
    }
}

#[test]
fn a_lost_record_with_no_copy_keeps_its_files() {
    let world = stack();
    world.install("a");
    world.install("b");
    world.shell("rm -r root/generations; : > .p.rocbuild/2.json");
    world.run("gc").fails(&["verify --repair"]);
    world
        .run("verify --repair")
        .ok()
        .says(&["has no copy", "now leads to generation 1"]);
    assert_eq!(world.shell("cat .p.rocbuild/lost-2/b"), "b\n");
    world.install("b");
}

#[test]
fn a_cached_package_is_not_put_beside_other_bytes_than_it_saw() {
    let world = stack();
    world.recipe_from("a", "", &script("od -N8 /dev/urandom > $OUT/a"));
    world.run("install user --root first").ok();
    world.run("cache keygen").ok();
    world.run("cache push user --root first --cache cache").ok();
    world.install("a");
    world
        .run("install user --prefix p --cache cache --trust rocbuild.pub")
        .ok()
        .says(&["refusing user", "other bytes of a"]);
    assert_eq!(world.read("p/a"), world.read("p/user"));

    let tree = stored(&world, "a");
    world.shell(&format!("chmod u+w {tree}; rm -rf {tree} {tree}.json"));
    world
        .run("install user --prefix q")
        .ok()
        .says(&["warning: user 1.0 was built against other bytes of a"]);
}

#[test]
fn a_step_ends_with_rocbuild_even_if_bubblewrap_does_not() {
    let world = World::new();
    let real = which::which("bwrap").unwrap();
    std::fs::remove_file(world.path("bin/bwrap")).unwrap();
    let without_flag =
        "for word; do shift; [ \"$word\" = --die-with-parent ] || set -- \"$@\" \"$word\"; done";
    world.program(
        "bin/bwrap",
        &format!("{without_flag}\n{} \"$@\"; exit", real.display()),
    );
    world.recipe_from("a", "", &script("touch $OUT/started; exec sleep 987654"));
    let mut install = world.command(&["install", "a"]).spawn().unwrap();
    let is_running = || {
        !world
            .shell("grep -lsa '9876[5]4' /proc/[0-9]*/cmdline || true")
            .is_empty()
    };
    wait_until("the step starts", || {
        !world
            .shell("find root -name started 2> /dev/null || true")
            .is_empty()
    });
    assert!(is_running());
    install.kill().unwrap();
    install.wait().unwrap();
    wait_until("the step has ended", || !is_running());
}

#[test]
fn a_missing_record_or_tree_stops_what_would_lose_it() {
    let world = stack();
    world.install("a");
    world.install("b");
    for (lost, verb) in [
        ("1.json", "gc"),
        ("2.json", "install user --prefix p"),
        ("1", "rollback --prefix p"),
    ] {
        world.shell(&format!(
            "chmod -R u+w .p.rocbuild; rm -r .p.rocbuild/{lost}"
        ));
        world.run(verb).fails(&["missing", "verify --repair"]);
        world.run("verify").exits(1);
        world.run("verify --repair").ok();
        assert!(world.has(&format!(".p.rocbuild/{lost}")));
    }
    world.shell("chmod u+w p/; mkdir p/__pycache__");
    world.run("verify").ok();
}
