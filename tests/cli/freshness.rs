//! What is rebuilt after a change, and the reasons given.

use crate::support::*;
use proptest::{prelude::*, test_runner::RngSeed};

fn pair() -> World {
    let world = World::new();
    world.simple("base", "");
    world.simple("top", "[depends]\nrun = ['base']");
    world.install("top");
    world
}

#[test]
fn comments_descriptions_jobs_and_new_options_change_nothing() {
    let world = pair();
    let text = world
        .read("recipes/base.toml")
        .replace("A fixture", "Reworded");
    world.write(
        "recipes/base.toml",
        format!("# A comment\n{text}[options.new]\ndefault = false"),
    );
    assert_eq!(world.plan("top -j7"), ["base 1.0 reuse", "top 1.0 reuse"]);
}

#[test]
fn a_dependency_with_the_same_output_cuts_the_rebuild_off() {
    let world = pair();
    world.recipe_from("base", "", &script("true; echo base > $OUT/base"));
    world
        .run("plan top")
        .prints(&["build steps changed", "dependency base changed"]);
    assert_eq!(world.install("top"), ["base"]);
    assert_eq!(world.plan("top"), ["base 1.0 reuse", "top 1.0 reuse"]);
}

#[test]
fn a_dependency_with_another_output_or_other_exports_rebuilds_its_dependents() {
    let world = pair();
    world.simple("base", "[export]\nvars = { MODE = 'fast' }");
    assert_eq!(world.install("top"), ["top"]);
    world.recipe_from("base", "", &script("echo other > $OUT/base"));
    assert_eq!(world.install("top"), ["base", "top"]);
}

#[test]
fn a_change_deep_below_an_unchanged_output_still_counts() {
    let world = pair();
    world.recipe_from(
        "app",
        "",
        &(script("cp $PREFIX/base $OUT/copy") + "[depends]\nbuild = ['top']"),
    );
    world.install("app");
    world.recipe_from("base", "", &script("echo other > $OUT/base"));
    assert_eq!(world.install("app"), ["app", "base", "top"]);
    assert_eq!(world.read("p/copy"), "other\n");
}

#[test]
fn reasons_give_old_and_new_values() {
    let world = World::new();
    world.recipe_from(
        "a",
        "",
        &(script("echo $OPTION_SIZE > $OUT/a") + "[options.size]\ndefault = 1"),
    );
    world.run("plan a").prints(&["not built yet"]);
    world.install("a");
    world
        .run("plan a -o a.size=2")
        .prints(&["option size changed from `1` to `2`"]);
}

#[test]
fn outputs_are_the_same_in_another_root_and_with_another_umask() {
    let world = World::new();
    let build = script("mkdir $OUT/bin; $CC -g -o $OUT/bin/a a.c; ls -l a.c > $OUT/listing");
    world.recipe(
        "a",
        &[(
            "a.c",
            "char *s = __FILE__ __DATE__ __TIME__; int main(void) {}",
        )],
        &build,
    );
    world.install("a");
    let name = |root: &str| {
        world
            .run(&format!("path a --root {root}"))
            .ok()
            .stdout
            .replace(root, "")
    };
    let binary = env!("CARGO_BIN_EXE_rocbuild");
    world.shell(&format!("umask 077; TZ=Asia/Tokyo {binary} --recipes recipes --toolchain host --root second install a"));
    assert_eq!(name("root"), name("second"));
}

#[test]
fn checks_run_again_when_a_dependency_is_no_longer_installed() {
    let world = World::new();
    world.simple("lib", "");
    world.simple(
        "a",
        "[depends]\ndev = ['lib']\n[check]\ncommands = 'test -e $PREFIX/lib'",
    );
    world.install("a");
    world.simple(
        "a",
        "[depends]\nbuild = ['lib']\n[check]\ncommands = 'test -e $PREFIX/lib'",
    );
    world.run("install a").fails(&["check phase"]);
}

const LINES: [&str; 6] = [
    "package.name = 'a'",
    "package.summary = 'A fixture'",
    "package.license = 'MIT'",
    "versions.'1.0'.sources = []",
    "build.system = 'script'",
    "build.script = 'true'",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 16, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_key_follows_the_values_and_not_the_layout(
        shuffled in Just(LINES.to_vec()).prop_shuffle(),
        gap in "[ \t]{0,3}(#[a-zé ]{0,9})?(\r?\n){1,3}[ \t]{0,3}",
        value in "[a-zé ]{1,4}",
    ) {
        let world = World::new();
        let key = |text: String| {
            world.write("recipes/a.toml", text);
            world.run("plan a --json").json()["packages"][0]["key"].take()
        };
        let plain = LINES.join("\n");
        prop_assert_eq!(key(plain.clone()), key(shuffled.join(&gap)));
        let with = |first: &str, second: &str| key(format!("{plain}\nbuild.env = {{ A = '{first}', B = '{second}' }}"));
        prop_assert_ne!(with(&value, ""), with("", &value));
    }
}
