//! Compile results that go through a signed cache.

use super::{VALUE, write_recipe};
use crate::{
    network::{PUSH, with_bucket},
    support::*,
};

const CACHE: &str = "--cache cache --trust team.pub";

/// The cache has `a` with its compiles. The recipe then changes, as by a patch that no compile reads.
fn pushed() -> World {
    let world = World::new();
    write_recipe(&world, &[VALUE], "", "");
    world.install("a");
    world.run("lock a --lock-file a.lock").ok();
    world.run("cache keygen team").ok();
    push(&world, "--key team.key").says(&["pushed the compiles of a"]);
    write_recipe(&world, &[VALUE], ": patched", "");
    world
}

fn push(world: &World, flags: &str) -> Run {
    world
        .run(&format!("cache push a --compiles --cache cache {flags}"))
        .ok()
}

/// Builds `a` in `root`, and checks how many of its two compiles came from a cache.
#[track_caller]
fn build(world: &World, root: &str, flags: &str, cached: usize) -> Run {
    let run = world
        .run(&format!(
            "install a --root {root} --prefix {root}-prefix {flags}"
        ))
        .ok();
    let said = format!("from the cache: {cached} of 2 compiles");
    world.run(&format!("log a --root {root}")).prints(&[&said]);
    run
}

#[test]
fn a_patched_build_in_a_new_root_takes_the_results_that_fit_and_can_pass_them_on() {
    let world = pushed();
    let server = Server::new({
        let cache = world.path("cache");
        move |url, _| std::fs::read(cache.join(&url[1..])).map_or((404, Vec::new()), |it| (200, it))
    });
    let over_http = format!("--cache {} --trust team.pub", server.url);
    build(&world, "new", &over_http, 2).says(&["downloading the compiles of a"]);
    assert_eq!(world.read("new-prefix/a"), "one 1\ntwo 1\n");
    world.run(&format!("reproduce a --root new {CACHE}")).ok();

    world.run("cache keygen other").ok();
    push(&world, "--root new --key other.key").says(&["pushed the compiles of a"]);
    write_recipe(&world, &[VALUE], ": patched again", "");
    build(&world, "third", "--cache cache --trust other.pub", 2);

    write_recipe(
        &world,
        &[VALUE, ("first/value.h", "#define VALUE 3\n")],
        "",
        "",
    );
    build(&world, "new", &over_http, 0);
    assert_eq!(world.read("new-prefix/a"), "one 3\ntwo 3\n");
    let requests = server.requests();
    assert_eq!(
        requests
            .iter()
            .filter(|url| url.contains("archives"))
            .count(),
        1
    );
}

#[test]
fn results_serve_only_while_their_key_is_trusted_and_the_output_remembers_that_key() {
    let world = pushed();
    world.run("cache keygen other").ok();
    let stranger = "--cache cache --trust other.pub";
    build(&world, "new", CACHE, 2);
    assert_eq!(
        world.plan(&format!("a --root new {CACHE}")),
        ["a 1.0 reuse"]
    );
    assert_eq!(
        world.plan(&format!("a --root new {stranger}")),
        ["a 1.0 build"]
    );
    build(&world, "new", stranger, 0);
}

#[test]
fn each_kind_of_bad_entry_is_named_and_compiled_around() {
    let archive = "cache/archives/$(grep -o '\"sha256\": *\"[^\"]*' cache/compiles/*.json | cut -d'\"' -f4).tar.zst";
    let from_second =
        "for end in json json.minisig; do cp second/compiles/*.$end cache/compiles/*.$end; done";
    for (damage, flags_of_second, reason) in [
        ("rm cache/compiles/*.minisig", "", "it is unsigned"),
        (
            "sed -i s/1.0\\\"/1.1\\\"/ cache/compiles/*.json",
            "",
            "it was altered",
        ),
        (&format!("echo >> {archive}"), "", "its archive was altered"),
        (&format!("rm {archive}"), "", "its archive is missing"),
        (from_second, "--key other.key", "which is not trusted"),
        (from_second, "--key team.key", "it was swapped"),
    ] {
        let world = pushed();
        if !flags_of_second.is_empty() {
            world.run("cache keygen other").ok();
            write_recipe(&world, &[VALUE], "", "[options.variant]\ndefault = true");
            world.install("a");
            world
                .run(&format!(
                    "cache push a --compiles --cache second {flags_of_second}"
                ))
                .ok();
            write_recipe(&world, &[VALUE], ": patched", "");
        }
        world.shell(damage);
        build(&world, "new", CACHE, 0).says(&["refusing the compiles of a 1.0", reason]);
    }
}

#[test]
fn a_damaged_result_is_not_pushed_and_a_root_without_results_says_so() {
    let world = pushed();
    world.install("a");
    world.shell("sed -i 's/one 1/one 7/' $(grep -rl 'one 1' root/links/a)");
    push(&world, "--key team.key");
    write_recipe(&world, &[VALUE], ": patched again", "");
    build(&world, "new", CACHE, 1);
    assert_eq!(world.read("new-prefix/a"), "one 1\ntwo 1\n");

    world.run("gc --caches --root new").ok();
    let run = push(&world, "--root new --key team.key");
    assert!(
        !run.stderr.contains("warning"),
        "the cache has some: {run:?}"
    );
    world.shell("rm -r cache/compiles");
    push(&world, "--root new --key team.key").says(&["this root has no compile results of a"]);
}

#[test]
fn results_that_another_push_or_a_prune_spoils_meanwhile_are_sent_again() {
    for is_pruned in [false, true] {
        let mut is_done = false;
        let world = with_bucket(move |request, objects| {
            let entry = request.path.strip_suffix(".minisig")?;
            if request.method == "PUT" && entry.contains("compiles") && !is_done {
                is_done = true;
                let mut objects = objects.lock().unwrap();
                match is_pruned {
                    true => objects.retain(|name, _| !name.contains("archives")),
                    false => objects.get_mut(entry).unwrap().push(b' '),
                }
            }
            None
        });
        write_recipe(&world, &[VALUE], "", "");
        world.install("a");
        world.run(&format!("{PUSH} --compiles")).ok();
        write_recipe(&world, &[VALUE], ": patched", "");
        build(&world, "new", "--cache s3://b/f --trust rocbuild.pub", 2);
    }
}

#[test]
fn pruning_keeps_the_compiles_of_a_locked_package_and_deletes_old_ones() {
    let world = pushed();
    world.shell("touch -d '40 days ago' cache/*/*");
    let prune = |rule: &str| world.run(&format!("cache prune --cache cache {rule}"));
    prune("--keep a.lock").prints(&["deleted 0 entries and 0 archives"]);
    build(&world, "new", CACHE, 2);
    prune("--older-than 30d").prints(&["a 1.0 (compiles)", "deleted 3 entries and 2 archives"]);
    assert_eq!(world.shell("find cache -mindepth 2"), "");
}
