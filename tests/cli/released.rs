//! The baseline's lock and keys, as the released commit wrote them, must stay valid: users' locks
//! and caches depend on them. Never regenerate these files.
//!
//! `tests/compat/check-released.sh` checks the state that depends on the host.

use crate::support::World;
use std::collections::BTreeMap;

const LOCK: &str = include_str!("../compat/rccl-gfx90a.lock");
const KEYS: &str = include_str!("../compat/keys-gfx90a.tsv");
const BASELINE: &str = "--toolchain pinned --sources debian --gpu gfx90a";

#[track_caller]
fn assert_released_keys(world: &World, options: &str) {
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
    let released: BTreeMap<_, _> = KEYS
        .lines()
        .map(|row| row.split_once('\t').unwrap())
        .collect();
    assert_eq!(planned, released);
}

#[test]
fn the_baseline_keeps_its_keys() {
    assert_released_keys(&World::new(), BASELINE);
}

#[test]
fn the_released_lock_is_accepted_and_gives_the_same_keys() {
    let world = World::new();
    world.write("rocbuild.lock", LOCK);
    // The fixture's own `--toolchain host` would be drift.
    assert_released_keys(&world, "--locked --toolchain pinned");
    assert_eq!(world.read("rocbuild.lock"), LOCK);
}

#[test]
fn locking_the_baseline_again_only_adds_its_recipes_and_newer_options() {
    let world = World::new();
    world.run(&format!("lock rccl --offline {BASELINE}")).ok();
    let lock = world
        .read("rocbuild.lock")
        .replace("format = 2", "format = 1")
        .replace(
            "[packages.hip.options]\nrocm-core = false\nrocprofiler-register = false\n\n",
            "",
        )
        .replace(
            "[packages.rocr-runtime.options]\nrocprofiler-register = false\n\n",
            "",
        );
    assert_eq!(lock.split_once("\n[recipes.").unwrap().0, LOCK);
}
