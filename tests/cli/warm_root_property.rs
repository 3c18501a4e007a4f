//! Whatever was built before, a root gives what an empty root gives. And a lock gives what it gave
//! when it was written, or is refused.

use crate::support::*;
use proptest::{prelude::*, test_runner::RngSeed};
use std::collections::BTreeMap;

/// Something that a user can change. Each has the values 0, 1 and 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Knob {
    Script,
    Archive,
    RecipePatch,
    Substitution,
    BuildVariable,
    ExportedVariable,
    ExportedFile,
    /// A build dependency that changes no output, but does change the build order.
    Order,
    DependencyKind,
    ProfileVersion,
    ProfileOption,
    ProfileReplacement,
    FlagOption,
    FlagGpu,
    FlagPatch,
    FlagSource,
    ExternalData,
    ExternalDeepLibrary,
    ExternalOtherPath,
}

use Knob::*;

#[rustfmt::skip]
const KNOBS: [Knob; 19] = [
    Script, Archive, RecipePatch, Substitution, BuildVariable, ExportedVariable, ExportedFile, Order,
    DependencyKind, ProfileVersion, ProfileOption, ProfileReplacement, FlagOption, FlagGpu, FlagPatch,
    FlagSource, ExternalData, ExternalDeepLibrary, ExternalOtherPath,
];

const EXTERNAL_FILES: [(Knob, &str); 3] = [
    (ExternalData, "site/share/data"),
    (ExternalDeepLibrary, "site/lib/release/libsite.a"),
    (ExternalOtherPath, "more/include/more.h"),
];

type Setting = BTreeMap<Knob, usize>;

#[derive(Clone, Debug)]
struct Step {
    knob: Knob,
    turn_by: usize,
    locks_again: bool,
}

/// Every knob is turned once, in any order.
fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = |knob| {
        (1..3usize, prop::bool::weighted(0.3)).prop_map(move |(turn_by, locks_again)| Step {
            knob,
            turn_by,
            locks_again,
        })
    };
    Vec::from(KNOBS.map(step)).prop_shuffle()
}

fn patch_adding(name: &str, value: usize) -> String {
    format!("--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+{name} {value}\n")
}

/// A build that installs what `commands` print.
fn printing(name: &str, commands: &str) -> String {
    script(&format!("mkdir $OUT/out; ({commands}) > $OUT/out/{name}"))
}

/// `app` is built on `base`, on the external `site`, and on `left` and `right`, which export one variable.
fn write_recipes(world: &World, setting: &Setting) {
    let archive = world.archive(&tar(&[("file", &format!("mark {}\n", setting[&Archive]))]));
    let commands = format!(
        "cat *; echo {} {{version}} $OPTION_WORD $WORD",
        setting[&Script]
    );
    let base = format!(
        "{}env.WORD = '{}'
        [versions.2]\nsources = [{{ {archive} }}]\n[versions.3]\nsources = [{{ {archive} }}]
        [options.word]\ndefault = 'none'
        [[patch]]\nfile = 'base.patch'
        [[substitute]]\nfiles = 'file'\nfind = 'mark'\nreplace = 'replaced {}'",
        printing("base", &commands),
        setting[&BuildVariable],
        setting[&Substitution],
    );
    world.recipe_from("base", &format!("{{ {archive} }}"), &base);
    let patch = patch_adding("of-recipe", setting[&RecipePatch]);
    world.write("patches/base.patch", patch);
    for name in ["left", "right", "second", "third"] {
        let needs_tool = ["left", "right", "nothing"][setting[&Order]] == name;
        let rest = format!(
            "[depends]\nbuild = [{}]\n[export]\nvars.SHARED = '{name} {}'",
            if needs_tool { "'tool'" } else { "" },
            setting[&ExportedVariable],
        );
        world.recipe_from(name, "", &(printing(name, "true") + &rest));
    }
    world.simple("tool", "");
    let external_files = EXTERNAL_FILES.map(|(_, file)| world.path(file).display().to_string());
    let commands = format!(
        "cat $PREFIX/out/base {}; echo $SHARED $OPTION_WORD",
        external_files.join(" ")
    );
    let mut depends = BTreeMap::from([("build", vec![]), ("dev", vec![])]);
    depends.insert("run", vec!["left", "right", "site"]);
    let kind = ["build", "dev", "run"][setting[&DependencyKind]];
    depends.get_mut(kind).unwrap().push("base");
    let app = format!(
        "{}[depends]\n{}[options.word]\ndefault = 'none'
        [export.files]\n'out/exported' = '{} @GPU_TARGETS@'",
        printing("app", &commands),
        toml::to_string(&depends).unwrap(),
        setting[&ExportedFile],
    );
    world.recipe_from("app", "", &app);
}

/// Writes the profile and what the overrides name, and returns the arguments.
fn write_choices(world: &World, setting: &Setting) -> String {
    let [site, more] = ["site", "more"].map(|name| world.path(name).display().to_string());
    let profile = format!(
        "versions.base = '{}'\noptions.base.word = 'w{}'\nreplace.right = '{}'
        externals.site = {{ prefix = '{site}', version = '1', paths = ['{more}'] }}",
        ["1.0", "2", "3"][setting[&ProfileVersion]],
        setting[&ProfileOption],
        ["right", "second", "third"][setting[&ProfileReplacement]],
    );
    world.write("site.toml", profile);
    let mut arguments = format!(
        "app --profile site.toml -o app.word=w{} --gpu {}",
        setting[&FlagOption],
        ["gfx90a", "gfx942", "gfx1100"][setting[&FlagGpu]],
    );
    if setting[&FlagPatch] > 0 {
        world.write("fix.patch", patch_adding("of-flag", setting[&FlagPatch]));
        arguments += " --with-patch base=fix.patch";
    }
    if setting[&FlagSource] > 0 {
        let text = format!("mark in a folder {}\n", setting[&FlagSource]);
        world.write("checkout/file", text);
        arguments += " --with-source base=checkout";
    }
    arguments
}

/// An external's files count by their times, so only those that change are written.
fn write_external(world: &World, setting: &Setting, knobs: &[Knob]) {
    for (knob, file) in EXTERNAL_FILES.iter().filter(|it| knobs.contains(&it.0)) {
        world.write(file, format!("{}\n", setting[knob]));
    }
}

fn files_in(world: &World, prefix: &str) -> BTreeMap<String, String> {
    let entries = std::fs::read_dir(world.path(&format!("{prefix}/out"))).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names
        .map(|name| (name.clone(), world.read(&format!("{prefix}/out/{name}"))))
        .collect()
}

/// Raise this for a longer search.
fn cases() -> u32 {
    std::env::var("PROPTEST_CASES").map_or(2, |count| count.parse().unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: cases(), rng_seed: RngSeed::Fixed(1), max_shrink_iters: 0, failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_warm_root_gives_what_an_empty_root_gives(start in prop::array::uniform19(0..3usize), steps in steps()) {
        let world = World::new();
        let mut setting = Setting::from_iter(KNOBS.into_iter().zip(start));
        write_external(&world, &setting, &KNOBS);
        let first = Step { knob: Script, turn_by: 0, locks_again: true };
        let mut locked_files = BTreeMap::new();
        // Whether the locked folder or the external has been written to since the lock was.
        let mut may_refuse = false;
        for (number, step) in [&first].into_iter().chain(&steps).enumerate() {
            setting.insert(step.knob, (setting[&step.knob] + step.turn_by) % 3);
            write_external(&world, &setting, &[step.knob]);
            write_recipes(&world, &setting);
            let arguments = write_choices(&world, &setting);

            let empty = format!("empty-{number}");
            world.run(&format!("install {arguments} --root {empty} --prefix {empty}-env")).ok();
            let expected = files_in(&world, &format!("{empty}-env"));
            world.run(&format!("install {arguments} --prefix warm")).ok();
            prop_assert_eq!(&files_in(&world, "warm"), &expected, "after {:?}", step);

            may_refuse |= step.knob == FlagSource || EXTERNAL_FILES.iter().any(|it| it.0 == step.knob);
            if step.locks_again {
                world.run(&format!("lock {arguments}")).ok();
                (locked_files, may_refuse) = (expected, false);
            }
            let locked = world.run("install --locked --prefix locked");
            if may_refuse && locked.code != Some(0) {
                locked.fails(&["has drifted from rocbuild.lock"]);
            } else {
                locked.ok();
                prop_assert_eq!(&files_in(&world, "locked"), &locked_files, "locked, after {:?}", step);
            }
        }
    }
}
