//! Signed binary caches.

use crate::support::*;
use std::fs;

const CACHE: &str = "--cache cache --trust team.pub";

/// `app` and what it needs, built and pushed, with the sources then gone.
fn pushed() -> World {
    let world = World::new();
    world.simple("tool", "");
    world.simple("lib", "");
    let build =
        script("cp data $OUT; mkdir $OUT/empty; ln -s ./data $OUT/link; echo $PREFIX > $OUT/where");
    world.recipe(
        "app",
        &[("data", "payload")],
        &(build + "[depends]\nbuild = ['tool']\nrun = ['lib']"),
    );
    world.install("app");
    world.run("cache keygen team").ok();
    world
        .run("cache push app --cache cache --key team.key")
        .ok()
        .says(&["pushed 3"]);
    world
}

/// The cache's entry for a package's input key, and its archive.
fn files_of(world: &World, name: &str) -> (String, String) {
    let plan = world.run(&format!("plan {name} --json")).json();
    let key = plan["packages"].as_array().unwrap().last().unwrap()["key"]
        .as_str()
        .unwrap()
        .to_owned();
    let entry = format!("cache/entries/{key}.json");
    let content: serde_json::Value = serde_json::from_str(&world.read(&entry)).unwrap();
    (
        entry,
        format!(
            "cache/archives/{}.tar.zst",
            content["archive"]["sha256"].as_str().unwrap()
        ),
    )
}

#[test]
fn an_install_from_the_cache_needs_no_source_sandbox_or_build_dependency() {
    let world = pushed();
    world.shell("rm -r archives bin/bwrap");
    assert_eq!(
        world.plan(&format!("app --root new {CACHE}")),
        ["lib 1.0 download", "app 1.0 download"]
    );
    let outcome = world
        .run(&format!(
            "install app --root new --prefix q --json --no-build {CACHE}"
        ))
        .json();
    assert_eq!(outcome["downloaded"], serde_json::json!(["lib", "app"]));
    assert_eq!(
        world.shell("cat q/link q/where"),
        format!("payload{}\n", world.path("q").display())
    );
    assert_eq!(
        world.run("provenance app --root new").json(),
        world.run("provenance app").json()
    );
    world.run("verify --root new").ok();
}

#[test]
fn a_cache_is_read_over_http_and_one_out_of_reach_is_a_warning() {
    let world = pushed();
    let folder = world.path("cache");
    let server = Server::new(move |url, _| {
        fs::read(folder.join(&url[1..])).map_or((404, vec![]), |body| (200, body))
    });
    let down = Server::new(|_, _| (400, vec![]));
    let caches = format!(
        "--cache {} --cache {} --trust team.pub",
        down.url, server.url
    );
    world
        .run(&format!("install app --root new --no-build {caches}"))
        .ok()
        .says(&["is unreachable"]);
    assert_eq!(down.requests().len(), 2);
    world
        .run(&format!(
            "install app --root third --no-build --offline {caches}"
        ))
        .fails(&["--no-build"]);
    world.simple("more", "");
    world.install("more");
    world
        .run(&format!(
            "cache push more --key team.key --cache {}",
            server.url
        ))
        .fails(&["read-only"]);
}

#[test]
fn each_kind_of_bad_entry_is_named_and_built_around() {
    let world = pushed();
    world.run("cache keygen stranger").ok();
    world
        .run("cache push app --cache strange --key stranger.key")
        .ok();
    let ((entry, archive), (other_entry, other_archive)) =
        (files_of(&world, "app"), files_of(&world, "lib"));
    world.shell(&format!("grep -l '\"name\":\"app\",\"version\":\"1.0\",\"output' cache/entries/*.json | grep -vF {entry} | xargs rm; cp -r cache good"));
    let strange = entry.replace("cache/", "strange/");
    for (number, (damage, named)) in [
        (format!("rm {entry}.minisig"), "it is unsigned"),
        (
            format!("cp {strange}.minisig {entry}.minisig"),
            "which is not trusted",
        ),
        (
            format!("truncate -s 60 {entry}.minisig"),
            "signature is truncated",
        ),
        (format!("truncate -s 100 {entry}"), "it was truncated"),
        (format!("sed -i s/1.0/6.6/ {entry}"), "it was altered"),
        (
            format!("cp {other_entry} {entry}; cp {other_entry}.minisig {entry}.minisig"),
            "it was swapped",
        ),
        (format!("truncate -s -1 {archive}"), "archive is truncated"),
        (
            format!("printf xxxx | dd of={archive} seek=1 bs=20 conv=notrunc"),
            "archive was altered",
        ),
        (
            format!("cat {other_archive} {other_archive} {other_archive} > {archive}"),
            "altered or swapped",
        ),
        (format!("rm {archive}"), "archive is missing"),
    ]
    .into_iter()
    .enumerate()
    {
        world.shell(&format!("rm -r cache; cp -r good cache; {damage}"));
        let install = format!("install app --json --root root{number} {CACHE}");
        world.run(&format!("{install} --no-build")).fails(&[
            "refusing app 1.0",
            named,
            "--no-build",
        ]);
        world.run(&format!("path app --root root{number}")).exits(1);
        assert_eq!(
            world.run(&install).json()["built"],
            serde_json::json!(["app"]),
            "{damage}"
        );
    }
}

#[test]
fn archives_are_the_same_from_any_root_and_other_bytes_are_refused() {
    let world = pushed();
    world.run("install app --root second").ok();
    world
        .run("cache push app --root second --cache again --key team.key")
        .ok();
    world.shell("diff -r -x '*.minisig' cache again");
    world
        .run("cache push app --root second --cache cache --key team.key")
        .ok()
        .says(&["pushed 0; 3"]);
    world.shell(&format!("rm {}.minisig", files_of(&world, "app").0));
    world
        .run("cache push app --cache cache --key team.key")
        .ok()
        .says(&["pushed 1; 2"]);

    world.recipe_from("dice", "", &script("head -c 16 /dev/urandom > $OUT/dice"));
    let push = |root: &str| {
        world.run(&format!("install dice --root {root}")).ok();
        world.run(&format!(
            "cache push dice --root {root} --cache cache --key team.key"
        ))
    };
    push("root").ok();
    let before = world.shell("cat cache/entries/*; ls cache/archives");
    push("second").fails(&["dice 1.0 is not reproducible", "reproducibility failure"]);
    assert_eq!(
        world.shell("cat cache/entries/*; ls cache/archives"),
        before
    );
}

#[test]
fn early_cutoff_works_through_the_cache() {
    let world = pushed();
    world.recipe_from("lib", "", &script("true; echo lib > $OUT/lib"));
    let outcome = world
        .run(&format!("install app --root new --json {CACHE}"))
        .json();
    assert_eq!(outcome["built"], serde_json::json!(["lib"]));
    assert_eq!(outcome["downloaded"], serde_json::json!(["tool", "app"]));
}

#[test]
fn the_stock_tool_checks_our_signatures_and_we_sign_with_its_keys() {
    let world = pushed();
    assert_has(
        &world.shell(&format!(
            "minisign -V -p team.pub -m {}",
            files_of(&world, "app").0
        )),
        &["app 1.0 key:"],
    );
    world.shell("minisign -G -W -p stock.pub -s stock.key");
    world
        .run("cache push app --cache stock --key stock.key")
        .ok();
    let key = world.shell("tail -1 stock.pub");
    world
        .run(&format!(
            "install app --root new --no-build --cache stock --trust {key}"
        ))
        .ok();
}

#[test]
fn keys_are_never_overwritten_guessed_or_echoed() {
    let world = pushed();
    world.run("cache keygen team").fails(&["already exists"]);
    assert_eq!(world.shell("stat -c %a team.key"), "600\n");
    world.run("plan app --cache cache").fails(&["--trust"]);
    let run = world
        .run("plan app --cache cache --trust team.key")
        .fails(&["neither a public key"]);
    assert!(!run.stderr.contains(world.shell("tail -1 team.key").trim()));
    world
        .run("cache push app --cache cache --key team.pub")
        .fails(&["not a usable secret key"]);
}

#[test]
fn what_was_built_against_a_refused_output_is_withheld() {
    let world = pushed();
    world.recipe_from("dice", "", &script("head -c 16 /dev/urandom > $OUT/dice"));
    world.simple("game", "[depends]\nrun = ['dice']");
    world.install("dice");
    world
        .run("cache push dice --cache cache --key team.key")
        .ok();
    world.run("install game --root second").ok();
    world
        .run("cache push game --root second --cache cache --key team.key")
        .fails(&["withheld: game"]);
    assert_eq!(
        world.plan(&format!("game --root third {CACHE}")),
        ["dice 1.0 download", "game 1.0 build"]
    );
}

#[test]
fn pushing_again_mends_an_entry_and_can_change_its_key() {
    let world = pushed();
    let (entry, archive) = files_of(&world, "app");
    for damage in [
        format!("truncate -s -1 {archive}"),
        format!("sed -i 's/\"output\":\"....../\"output\":\"abcdef/' {entry}"),
    ] {
        world.shell(&damage);
        world
            .run("cache push app --cache cache --key team.key")
            .ok()
            .says(&["pushed 1"]);
    }
    world.run("cache keygen keys/new").ok();
    world
        .run("cache push app --cache cache --key keys/new.key")
        .ok()
        .says(&["pushed 0", "--resign"]);
    world
        .run("cache push app --cache cache --key keys/new.key --resign")
        .ok()
        .says(&["pushed 3"]);
    world
        .run("install app --root new --no-build --cache cache --trust keys/new.pub")
        .ok();
}

#[test]
fn a_query_reaches_the_server_and_no_secret_reaches_the_user() {
    let world = pushed();
    let server = Server::new(|_, _| (403, vec![]));
    let run = world.run(&format!(
        "plan app --root new --trust team.pub --cache {}/c?token=hush --cache nowhere",
        server.url
    ));
    let run = run.ok().says(&["token=***", "cache nowhere is not used"]);
    assert!(
        server.requests()[0].starts_with("/c/entries/")
            && server.requests()[0].ends_with("?token=hush")
    );
    let slash = world
        .run("plan app --trust team.pub --cache http://me:hush/hush@127.0.0.1")
        .exits(1);
    let key = world
        .run("cache push app --cache cache --key hush")
        .fails(&["--key"]);
    for run in [run, slash, key] {
        assert!(!run.stderr.contains("hush"), "{}", run.stderr);
    }
}
