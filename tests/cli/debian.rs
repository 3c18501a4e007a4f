//! The real apt, against an archive on loopback.

use crate::support::*;

fn orig() -> Vec<u8> {
    tar(&[("origin", "debian")])
}

/// Like a package cache, it has the `.orig` archive but not the `.dsc`.
fn archive() -> Server {
    let (digest, size) = (sha256(&orig()), orig().len());
    let sources = format!(
        "Package: a\nBinary: a\nVersion: 1.0-1\nArchitecture: any\nDirectory: pool\nChecksums-Sha256:\n \
         {digest} {size} a_1.0.orig.tar.gz\n {} 1 a_1.0-1.dsc\n",
        sha256(b"x")
    );
    Server::new(move |url, _| match url {
        "/debian/dists/forky/main/source/Sources" => (200, sources.clone().into()),
        "/debian/pool/a_1.0.orig.tar.gz" => (200, orig()),
        _ => (404, vec![]),
    })
}

fn debian_machine(server: &Server, debian_digest: &str) -> World {
    let mut world = World::new();
    world.link_tool("apt-get");
    world.link_tool("apt-cache");
    world.link_tool("dpkg");
    let list = world.write(
        "apt/sources.list",
        format!("deb {}/debian bookworm main\n", server.url),
    );
    let config = format!("Dir::Etc \"{}\";\n", list.parent().unwrap().display());
    world.set("APT_CONFIG", world.write("apt.conf", config));
    let upstream = world.archive(&tar(&[("origin", "upstream")]));
    let debian =
        format!("debian = {{ source = 'a', suite = 'forky', sha256 = '{debian_digest}' }}");
    world.recipe_from(
        "a",
        &format!("{{ {upstream}, {debian} }}"),
        &script("cp origin $OUT"),
    );
    world
}

#[test]
fn a_debian_machine_prefers_debian_and_decides_without_the_network() {
    let server = archive();
    let world = debian_machine(&server, &sha256(&orig()));
    world.run("show a").prints(&["Debian's a (forky)"]);
    assert!(server.requests().is_empty());
    world.install("a");
    assert_eq!(world.read("p/origin"), "debian");
    world.install("a --sources upstream");
    assert_eq!(world.read("p/origin"), "upstream");
}

#[test]
fn a_withdrawn_file_moves_the_root_to_upstream_unless_debian_was_demanded() {
    let server = archive();
    let world = debian_machine(&server, &sha256(b"an older archive"));
    world.run("install a --sources debian").fails(&[
        "Debian no longer serves a",
        &format!("forky has a_1.0.orig.tar.gz, sha256 {}", sha256(&orig())),
    ]);
    world
        .run("install a --prefix p")
        .ok()
        .says(&["no longer serves", "upstream's sources from now on"]);
    assert_eq!(world.read("p/origin"), "upstream");
    assert_eq!(world.plan("a"), ["a 1.0 reuse"]);
}

#[test]
fn another_machine_takes_upstream() {
    let world = debian_machine(&archive(), &sha256(&orig()));
    world.write(
        "apt/sources.list",
        "deb http://127.0.0.1:9/ubuntu noble main\n",
    );
    world.install("a");
    assert_eq!(world.read("p/origin"), "upstream");
    world
        .run("install a --sources debian")
        .fails(&["apt is not set up for Debian"]);
}

#[test]
fn a_mirror_without_the_suite_moves_the_root_to_upstream() {
    let server = Server::new(|_, _| (404, vec![]));
    let world = debian_machine(&server, &sha256(&orig()));
    world
        .run("install a --prefix p")
        .ok()
        .says(&["has no `deb-src` index for forky"]);
    assert_eq!(world.read("p/origin"), "upstream");
}

#[test]
fn a_root_that_took_a_vendor_for_debian_recovers() {
    let server = archive();
    let world = debian_machine(&server, &sha256(&orig()));
    world.run("fetch a").ok();
    world.shell("chmod -R u+w root; rm -r root/downloads");
    let url = &server.url;
    let lines = format!(
        "deb {url}/debian stable main\ndeb {url}/ubuntu noble main\ndeb {url}/ubuntu noble-updates main\n"
    );
    world.write("apt/sources.list", lines);
    world.install("a");
    assert_eq!(world.read("p/origin"), "upstream");
}

#[test]
fn a_lock_warns_of_expiry_and_its_remedy_works() {
    let server = archive();
    let world = debian_machine(&server, &sha256(b"an older archive"));
    world.run("lock a").ok().says(&[
        "expire",
        "`rocbuild mirror create --locked --out DIR --recipes recipes --toolchain host`",
    ]);
    let relock = "lock --sources upstream --recipes recipes --toolchain host";
    world
        .run("install a --locked")
        .fails(&[&format!("`rocbuild {relock}`")]);
    world.run(relock).ok();
    assert_eq!(world.install("a --locked"), ["a"]);
}

#[test]
fn new_takes_a_source_package() {
    let server = archive();
    let world = debian_machine(&server, &sha256(&orig()));
    world.run("new debian:a --name b").ok();
    let origin = format!(
        "source = \"a\", suite = \"forky\", sha256 = \"{}\"",
        sha256(&orig())
    );
    assert_has(
        &world.read("recipes/b.toml"),
        &[&origin, "[versions.\"1.0\"]"],
    );
    world.run("fetch b --offline").ok();
    world
        .run("new debian:a/sid")
        .fails(&["no source package a in sid"]);
    world
        .run("new debian:a --version 2")
        .fails(&["only other versions of a", "forky has 1.0"]);
    world.run("new debian:-o").exits(2);
}

#[test]
fn bump_keeps_or_finds_a_debian_origin() {
    let server = archive();
    let world = debian_machine(&server, &sha256(b""));
    let upstream = tar(&[("origin", "upstream")]);
    let url = format!("file://{}", world.path("a-0.9.tar").display());
    let keys = format!("url = '{url}', sha256 = '{}'", sha256(b"0.9"));
    let debian = format!(
        "debian = {{ source = 'a', suite = 'sid', sha256 = '{}' }}",
        sha256(b"")
    );
    for (old, has_upstream) in [
        (&debian, false),
        (&keys, false),
        (&format!("{keys}, {debian}"), true),
    ] {
        if has_upstream {
            world.write("a-1.0.tar", &upstream);
        }
        let version = format!("[versions.'0.9']\nsources = [{{ {old} }}]\n");
        world.write(
            "recipes/a.toml",
            header("a") + &version + &script("cp origin $OUT"),
        );
        world.write("a-1.1.tar", &upstream);
        world
            .run("bump a 1.1 --sources debian")
            .fails(&["a 1.1 was not found in Debian"]);
        world.run("bump a 1.0").ok();
        world.install("a --sources debian");
        assert_eq!(world.read("p/origin"), "debian");
        world.install("a --sources upstream");
        assert_eq!(world.read("p/origin") == "upstream", has_upstream);
    }
}
