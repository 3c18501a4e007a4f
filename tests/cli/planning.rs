//! Order, versions, options, conditions and profiles.

use crate::support::*;

fn with_versions(world: &World, name: &str, rest: &str) {
    world.simple(
        name,
        &format!("[versions.'1.9']\n[versions.'1.10']\n[versions.'2.0']\n{rest}"),
    );
}

#[test]
fn the_order_is_stable_and_planning_changes_nothing() {
    let world = World::new();
    world.simple("z", "");
    world.simple("c", "[depends]\nrun = ['z']");
    world.simple("b", "[depends]\nbuild = ['z']");
    world.simple("a", "[depends]\nrun = ['c', 'b']");
    let order = ["z 1.0 build", "b 1.0 build", "c 1.0 build", "a 1.0 build"];
    assert_eq!(world.plan("a --offline"), order);
    assert_eq!(world.plan("c a z"), order);
    assert!(!world.has("root"));
    let tree = "a 1.0\n├── b 1.0\n│   └── z 1.0 [build]\n└── c 1.0\n    └── z 1.0\n";
    assert_eq!(world.run("graph a").ok().stdout, tree);
    world.run("graph a --format dot").prints(&[
        "digraph",
        "\"a\" -> \"c\";",
        "\"b\" -> \"z\" [style=dashed",
    ]);
    world
        .run("graph a --format mermaid")
        .prints(&["flowchart", "n0[\"z 1.0\"]", "n2 --> n0"]);
}

#[test]
fn a_cycle_is_spelled_out() {
    let world = World::new();
    world.simple("a", "[depends]\nrun = ['b']");
    world.simple("b", "[depends]\nbuild = ['c']");
    world.simple("c", "[depends]\nrun = ['b']");
    world
        .run("plan a")
        .fails(&["dependency cycle: b -> c -> b", "recipes/c.toml"]);
}

#[test]
fn the_command_line_beats_later_profiles_which_beat_earlier_ones() {
    let world = World::new();
    with_versions(&world, "a", "");
    world.write("one.toml", "[versions]\na = '1.0'");
    world.write(
        "site/two.toml",
        "[versions]\na = { debian = '1.9', upstream = '1.10' }",
    );
    assert_eq!(world.plan("a"), ["a 2.0 build"]);
    assert_eq!(world.plan("a --profile one.toml"), ["a 1.0 build"]);
    let both = "--profiles site --profile one.toml --profile two";
    assert_eq!(
        world.plan(&format!("a {both} --sources upstream")),
        ["a 1.10 build"]
    );
    assert_eq!(world.plan(&format!("a {both}")), ["a 1.9 build"]);
    assert_eq!(world.plan(&format!("a@2 {both}")), ["a 2.0 build"]);
}

#[test]
fn repeatable_options_before_and_after_the_verb_add_up() {
    let world = World::new();
    world.simple("a", "[depends]\nrun = ['b']");
    world.simple("b", "");
    world.shell("mkdir more; mv recipes/b.toml more");
    assert_eq!(world.plan("a --recipes more").len(), 2);
}

#[test]
fn an_overlay_replaces_a_built_in_recipe() {
    let world = World::new();
    world.simple("rccl", "");
    assert_eq!(world.plan("rccl"), ["rccl 1.0 build"]);
}

#[test]
fn options_switch_dependencies_and_flags() {
    let world = World::new();
    world.simple("extra", "");
    let recipe = "[options.tests]\ndefault = false\n[options.mode]\ndefault = 'a'\nvalues = ['a', 'b']
        [options.new]\ndefault = false\nwhen = 'version >= 2'
        [depends]\nbuild = [{ name = 'extra', when = 'tests' }]
        [build]\nsystem = 'cmake'\nflags = ['-DT={option:tests}', { flags = '-DB', when = 'mode == b' }]";
    world.recipe_from("a", "", recipe);
    assert_eq!(
        (world.plan("a").len(), world.plan("a -o a.tests=on").len()),
        (1, 2)
    );
    let flags = |args: &str| {
        world.run(&format!("show a --json {args}")).json()["build"]["flags"].to_string()
    };
    assert_eq!(flags(""), r#"["-DT=OFF"]"#);
    assert_eq!(flags("-o a.tests=true -o a.mode=b"), r#"["-DT=ON","-DB"]"#);
    world
        .run("plan a -o a.speed=1")
        .fails(&["no option `speed`", "mode, new, tests"]);
    world.run("plan a -o a.mode=c").fails(&["one of a, b"]);
    world
        .run("plan a -o a.new=true")
        .fails(&["a 1.0 does not offer", "version >= 2"]);
    world
        .run("plan a -o extra.x=1")
        .fails(&["extra, which is not in this plan"]);
}

#[test]
fn dependents_narrow_a_version_and_conflicts_name_both() {
    let world = World::new();
    with_versions(&world, "lib", "[options.shared]\ndefault = true");
    world.simple(
        "old",
        "[depends]\nrun = [{ name = 'lib', version = '< 2', options = { shared = false } }]",
    );
    world.simple(
        "new",
        "[depends]\nrun = [{ name = 'lib', version = '>= 2' }]",
    );
    world.simple(
        "dyn",
        "[depends]\nrun = [{ name = 'lib', options = { shared = true } }]",
    );
    assert_eq!(world.plan("old")[0], "lib 1.10 build");
    world
        .run("plan old new")
        .fails(&["old 1.0 needs < 2", "new 1.0 needs >= 2"]);
    world
        .run("plan old lib@2.0")
        .fails(&["the command line gives 2.0", "old 1.0 needs < 2"]);
    world
        .run("plan old dyn")
        .fails(&["lib.shared", "dyn 1.0", "old 1.0"]);
    world
        .run("plan old -o lib.shared=true")
        .fails(&["the command line", "old 1.0"]);
    world
        .run("plan lib@1.9 lib@2.0")
        .fails(&["lib@1.9", "lib@2.0"]);
}

#[test]
fn an_heir_changes_a_few_things_and_a_bundle_only_groups() {
    let world = World::new();
    world.simple("dep", "");
    let parent = "[options.mpi]\ndefault = true\n[depends]\nrun = [{ name = 'dep', when = 'mpi' }]";
    world.recipe_from(
        "parent",
        "",
        &(script("echo $OPTION_MPI > $OUT/mpi") + parent),
    );
    world.write(
        "recipes/child.toml",
        "[package]\nname = 'child'\ninherits = 'parent'\n[options.mpi]\ndefault = false",
    );
    world.recipe_from(
        "all",
        "",
        "[depends]\nrun = ['child']\n[build]\nsystem = 'bundle'",
    );
    world.install("all");
    assert_eq!(world.shell("ls p; cat p/mpi"), "mpi\nOFF\n");
    world.write(
        "recipes/parent.toml",
        "[package]\nname = 'parent'\ninherits = 'child'",
    );
    world.run("plan child").fails(&["child -> parent -> child"]);
}

#[test]
fn a_profile_replaces_one_package_with_another() {
    let world = World::new();
    world.simple("stock", "");
    with_versions(&world, "fork", "");
    world.simple("extra", "");
    world.simple(
        "a",
        "[depends]\nrun = ['stock', { name = 'extra', when = 'stock >= 2' }]",
    );
    world.write("fork.toml", "[replace]\nstock = 'fork'");
    assert_eq!(
        world.plan("a --profile fork.toml"),
        ["extra 1.0 build", "fork 2.0 build", "a 1.0 build"]
    );
}

#[test]
fn a_fault_of_a_version_that_is_not_chosen_in_the_end_is_none() {
    let world = World::new();
    world.simple(
        "lib",
        "[versions.'2.0']\n[depends]\nrun = [{ name = 'absent', when = 'version >= 2' }]",
    );
    world.simple(
        "user",
        "[depends]\nrun = [{ name = 'lib', version = '< 2' }]",
    );
    assert_eq!(world.plan("lib user"), ["lib 1.0 build", "user 1.0 build"]);
    world.run("plan lib").fails(&["absent"]);
}
