//! The baseline's locks and keys, as releases wrote them, must stay valid: users' locks and caches
//! depend on them. Never regenerate these files. RCCL's own key has changed, with its patches.
//!
//! `tests/compat/check-released.sh` checks the state that depends on the host.

use crate::support::World;
use std::collections::BTreeMap;

const FORMAT_1: &str = include_str!("../compat/rccl-gfx90a.lock");
const FORMAT_2: &str = include_str!("../compat/rccl-gfx90a-format2.lock");
const KEYS: &str = include_str!("../compat/keys-gfx90a.tsv");
const BASELINE: &str = "--toolchain pinned --sources debian --gpu gfx90a";
/// The fixture's own `--toolchain host` would be drift.
const LOCKED: &str = "--locked --toolchain pinned";
const FAULTY: &str = "rocbuild.lock holds a faulty build of rccl 5.4.3";

/// The packages of the plan whose keys are not the released ones.
#[track_caller]
fn with_other_keys(world: &World, options: &str) -> Vec<&'static str> {
    let plan = world
        .run(&format!("plan rccl --offline --json {options}"))
        .json();
    let mut planned = BTreeMap::new();
    for package in plan["packages"].as_array().unwrap() {
        planned.insert(
            package["name"].as_str().unwrap(),
            package["key"].as_str().unwrap(),
        );
    }
    let released = KEYS.lines().map(|row| row.split_once('\t').unwrap());
    assert_eq!(planned.len(), released.clone().count());
    let changed = released.filter(|(name, key)| planned[name] != *key);
    changed.map(|(name, _)| name).collect()
}

#[test]
fn the_baseline_keeps_its_keys() {
    assert_eq!(with_other_keys(&World::new(), BASELINE), ["rccl"]);
}

#[test]
fn a_lock_of_format_2_gives_all_the_released_keys_and_a_warning() {
    let world = World::new();
    world.write("rocbuild.lock", FORMAT_2);
    assert_eq!(with_other_keys(&world, LOCKED), [""; 0]);
    world.run(&format!("plan {LOCKED}")).ok().says(&[FAULTY]);
    assert_eq!(world.read("rocbuild.lock"), FORMAT_2);
}

#[test]
fn a_lock_of_format_1_holds_but_for_rccl_until_it_is_renewed() {
    let world = World::new();
    world.write("rocbuild.lock", FORMAT_1);
    world
        .run(&format!("plan hip rocm-smi hipify {LOCKED}"))
        .ok();
    let refused = world
        .run(&format!("plan {LOCKED}"))
        .fails(&[FAULTY, "rccl.recipe"]);
    assert_eq!(refused.stderr.matches(": locked ").count(), 1);
    assert_eq!(world.read("rocbuild.lock"), FORMAT_1);
    world.run("lock --toolchain pinned").ok();
    assert_eq!(with_other_keys(&world, LOCKED), ["rccl"]);
}

#[test]
fn locking_the_baseline_again_only_adds_the_patches_of_rccl() {
    let world = World::new();
    world.run(&format!("lock rccl --offline {BASELINE}")).ok();
    let text = world.read("rocbuild.lock");
    let (text, _) = text.split_once("\n[[patches.rccl]]").unwrap();
    let patches = regex::Regex::new(r"\[\[recipes.rccl.patch\]\]\n.*\n\n").unwrap();
    let digest = regex::Regex::new(r#"(version = "5.4.3"\nrecipe = ).*"#).unwrap();
    // Two licences have been corrected since, which is no drift.
    let text = text.replace(" AND Apache-2.0\"\nname = \"hip\"", "\"\nname = \"hip\"");
    let text = &text.replace(
        " AND Apache-2.0 WITH LLVM-exception\"\nname = \"rccl\"",
        "\"\nname = \"rccl\"",
    );
    assert_eq!(
        digest.replace(&patches.replace_all(text, ""), "$1"),
        digest.replace(FORMAT_2, "$1")
    );
}
