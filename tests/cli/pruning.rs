//! `cache prune`.

use crate::{network::*, support::*};
use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

/// The cache has `lib`, and `new` and `old`, which need it. Each of the two has a lock.
fn filled() -> World {
    let world = World::new();
    world.simple("lib", "");
    world.run("cache keygen").ok();
    for name in ["old", "new"] {
        world.simple(name, "[depends]\nrun = ['lib']");
        world.install(name);
        world
            .run(&format!("lock {name} --lock-file {name}.lock"))
            .ok();
        world.run(&format!("cache push {name} --cache cache")).ok();
        if name == "old" {
            world.shell("touch -d '40 days ago' cache/*/*");
        }
    }
    world
}

/// The packages that an empty root would get from the cache.
fn offered(world: &World) -> String {
    let plan = world.plan("old new --root empty --cache cache --trust rocbuild.pub");
    let mut names = Vec::from_iter(
        plan.iter()
            .filter_map(|it| it.strip_suffix(" 1.0 download")),
    );
    names.sort();
    names.join(" ")
}

#[test]
fn an_entry_goes_if_it_is_old_and_no_lock_needs_it() {
    for (rule, left) in [
        ("--older-than 6w", "lib new old"),
        ("--older-than 30d", "new"),
        ("--keep old.lock", "lib old"),
        ("--keep old.lock new.lock", "lib new old"),
        ("--keep new.lock --older-than 24h", "lib new"),
        ("--keep old.lock --older-than 30d", "lib new old"),
    ] {
        let world = filled();
        let prune = format!("cache prune --cache cache {rule} --json");
        let before = world.shell("ls -R cache");
        let listed = world.run(&format!("{prune} --dry-run")).json();
        assert_eq!(world.shell("ls -R cache"), before);
        assert_eq!(world.run(&prune).json(), listed);
        assert_eq!(offered(&world), left, "{rule}");
        // Each package has two entries, their signatures and an archive.
        let files = world.shell("ls cache/*/*").lines().count();
        assert_eq!(files, 5 * left.split(' ').count(), "{rule}");
    }
}

#[test]
fn a_lock_is_followed_even_when_the_recipes_have_moved_on() {
    let world = filled();
    world.shell("sed -i 's/echo lib/echo newer/' recipes/lib.toml");
    world
        .run("cache prune --cache cache --keep new.lock")
        .prints(&["old 1.0", "deleted 2 entries and 1 archives"]);
    let install = "install --lock-file new.lock --root empty --no-build";
    world
        .run(&format!("{install} --cache cache --trust rocbuild.pub"))
        .ok();
}

#[test]
fn nothing_is_deleted_on_a_doubt() {
    let world = filled();
    let before = world.shell("ls -R cache");
    let prune = |rule: &str| world.run(&format!("cache prune --cache cache {rule}"));
    prune("").exits(2);
    prune("--older-than 30").exits(2).says(&["90d"]);
    prune("--keep new.lock gone.lock").fails(&["gone.lock"]);
    world.shell("sed -i 's/^fingerprint = \"....../fingerprint = \"abcdef/' new.lock");
    prune("--keep new.lock").fails(&["cannot tell what new.lock needs"]);
    world.shell("sed -i 's/\"format\":1/\"format\":9/' $(ls cache/entries/*.json | tail -1)");
    prune("--older-than 0h").fails(&["format 9"]);
    assert_eq!(world.shell("ls -R cache"), before);
    world
        .run("cache prune --cache nowhere --older-than 1d")
        .fails(&["no cache nowhere"]);
}

#[test]
fn the_archive_of_a_push_under_way_and_strangers_files_stay() {
    let world = filled();
    let [abandoned, fresh] =
        [b"1", b"2"].map(|it| format!("cache/archives/{}.tar.zst", sha256(it)));
    world.shell(&format!(
        "touch -d '40 days ago' cache/*/* {abandoned} cache/archives/notes cache/entries/notes.json; \
         touch {fresh} $(ls cache/archives/*.zst | grep -v {abandoned} | head -1)"
    ));
    world
        .run("cache prune --cache cache --older-than 1d")
        .prints(&["6 entries and 3 archives"]);
    assert_eq!(world.shell("ls cache/*/*").lines().count(), 4);
    assert!(world.has(&fresh) && !world.has(&abandoned));
}

#[test]
fn a_reader_beside_a_prune_sees_a_miss_and_no_tampering() {
    for (last_read, said) in [(".json", ""), (".minisig", "has just been pruned")] {
        let world = filled();
        let (folder, mut reads) = (world.path("cache"), 0);
        let url = serve(move |request| {
            let is_pruned = reads > 0;
            reads += usize::from(request.path.ends_with(last_read));
            match std::fs::read(folder.join(&request.path[1..])) {
                Ok(file) if !is_pruned => reply(200, "", file),
                _ => reply(404, "", ""),
            }
        });
        let install = format!("install lib --root empty --cache {url} --trust rocbuild.pub");
        let run = world.run(&install).ok().says(&[said]);
        assert!(
            !run.stderr.contains("unsigned") && !run.stderr.contains("missing"),
            "{run:?}"
        );
    }
}

#[test]
fn a_push_whose_archive_is_pruned_meanwhile_sends_it_again() {
    let mut is_done = false;
    let world = with_bucket(move |request, objects| {
        if request.method == "PUT" && request.path.contains("entries") && !is_done {
            is_done = true;
            objects.lock().unwrap().clear();
        }
        None
    });
    world.run(PUSH).ok();
    world.run(TAKE).ok();
}

#[test]
fn a_bucket_is_pruned_page_by_page_and_a_file_that_is_written_meanwhile_stays() {
    let deleted = Arc::new(Mutex::new(Vec::new()));
    let (shared, mut rewritten) = (deleted.clone(), None);
    let world = with_bucket(move |request, objects| {
        let mut objects = objects.lock().unwrap();
        if request.method == "DELETE" {
            objects.remove(&request.path);
            shared.lock().unwrap().push(request.path.clone());
            rewritten = rewritten.take().or(objects.keys().next().cloned());
            return Some(reply(204, "", ""));
        }
        let query = BTreeMap::from_iter(url::form_urlencoded::parse(request.query.as_bytes()));
        let start = format!("/b/{}", query.get("prefix")?);
        let after = query.get("continuation-token").map_or("", |it| it);
        let mut names = objects
            .keys()
            .filter(|it| it.starts_with(&start) && it.as_str() > after);
        let page = names.next().map_or(String::new(), |name| {
            let day = if Some(name) == rewritten.as_ref() { 2 } else { 1 };
            format!(
                "<Contents><Key>{}</Key><Size>1</Size><LastModified>2020-01-0{day}T00:00:00.000Z</LastModified>\
                 </Contents><IsTruncated>true</IsTruncated><NextContinuationToken>{name}</NextContinuationToken>",
                &name["/b/".len()..]
            )
        });
        let space = "http://s3.amazonaws.com/doc/2006-03-01/";
        Some(reply(
            200,
            "",
            format!("<ListBucketResult xmlns=\"{space}\">{page}</ListBucketResult>"),
        ))
    });
    world.run(PUSH).ok();
    world
        .run("cache prune --cache s3://b/f --older-than 1d")
        .prints(&["deleted 4 entries and 1 archives"]);
    let deleted = deleted.lock().unwrap();
    let endings = Vec::from_iter(deleted.iter().map(|it| it.rsplit('.').next().unwrap()));
    assert_eq!(endings.join(" "), "json minisig ".repeat(4) + "zst");
}
