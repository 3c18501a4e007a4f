//! Debian's files: through the real apt, from the pool and from the snapshot service, all on loopback.

use crate::support::*;
use serde_json::json;
use std::io::Write;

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

fn xz(text: &str) -> Vec<u8> {
    let mut writer = lzma_rust2::XzWriter::new(Vec::new(), Default::default()).unwrap();
    writer.write_all(text.as_bytes()).unwrap();
    writer.finish().unwrap()
}

/// Stands for a `.deb`. Sources are recognised by their content, so a tar will do.
fn binary(revision: u8) -> Vec<u8> {
    tar(&[("origin", &format!("revision {revision}"))])
}

/// Debian's archive, whose indexes list both files. The pool has them only if `has_files`.
fn pool(has_files: bool) -> Server {
    let sources = xz(&format!(
        "Package: other\nVersion: 1-1\nDirectory: pool/main/o/other\nChecksums-Sha256:\n {} 1 other_1.orig.tar.gz\n\n\
         Package: a\nVersion: 1.0+dfsg-1\nChecksums-Sha256:\n {} 1 a_1.0+dfsg.orig.tar.gz\nDirectory: pool/main/a/a\n",
        sha256(b"other"),
        sha256(&orig())
    ));
    let packages = xz(&format!(
        "Package: libb\nVersion: 1.0-1\nFilename: pool/main/b/b/libb_1.0-1_amd64.deb\nSHA256: {}\n",
        sha256(&binary(1))
    ));
    Server::new(move |url, _| match url {
        "/debian/dists/forky/main/source/Sources.xz" => (200, sources.clone()),
        "/debian/dists/forky/main/binary-amd64/Packages.xz" => (200, packages.clone()),
        "/debian/pool/main/a/a/a_1.0+dfsg.orig.tar.gz" if has_files => (200, orig()),
        "/debian/pool/main/b/b/libb_1.0-1_amd64.deb" if has_files => (200, binary(1)),
        _ => (404, vec![]),
    })
}

fn snapshots() -> Server {
    let binary_revision = |version| json!({"name": "libb", "source": "b", "version": version, "binary_version": version});
    let files = |files: &[(&str, &str)]| {
        let info = files
            .iter()
            .map(|(hash, name)| (hash.to_string(), json!([{"name": name, "size": 1}])));
        json!({"result": [], "fileinfo": serde_json::Map::from_iter(info)})
    };
    Server::new(move |url, _| {
        let answer = match url {
            "/mr/package/a/" => {
                json!({"result": [{"version": "2.0-1"}, {"version": "1:1.0+dfsg-1"}]})
            }
            "/mr/package/a/1:1.0+dfsg-1/srcfiles?fileinfo=1" => files(&[
                ("01", "a_1.0+dfsg-1.dsc"),
                ("02", "a_1.0+dfsg-1.debian.tar.xz"),
                ("03", "a_1.0+dfsg.orig.tar.gz"),
            ]),
            "/mr/binary/libb/" => {
                json!({"result": (["2.0-1", "1.0-2", "1.0-1"].map(binary_revision))})
            }
            "/mr/package/b/1.0-2/binfiles/libb/1.0-2?fileinfo=1" => {
                files(&[("04", "libb_1.0-2_amd64.deb")])
            }
            "/mr/package/b/1.0-1/binfiles/libb/1.0-1?fileinfo=1" => files(&[
                ("05", "libb_1.0-1_arm64.deb"),
                ("06", "libb_1.0-1_amd64.deb"),
            ]),
            "/file/03" => return (200, orig()),
            "/file/04" => return (200, binary(2)),
            "/file/06" => return (200, binary(1)),
            _ => return (404, vec![]),
        };
        (200, answer.to_string().into())
    })
}

/// A machine with no apt, and with recipes for a source package and a binary one.
fn other_machine(pool: &Server, snapshots: &Server) -> World {
    let mut world = World::new();
    world.set("ROCBUILD_DEBIAN_ARCHIVE", format!("{}/debian", pool.url));
    world.set("ROCBUILD_DEBIAN_SNAPSHOTS", &snapshots.url);
    let upstream = world.archive(&tar(&[("origin", "upstream")]));
    for (name, package, file) in [
        ("a", "source = 'a'", orig()),
        ("b", "binary = 'libb'", binary(1)),
    ] {
        let debian = format!(
            "debian = {{ {package}, suite = 'forky', sha256 = '{}' }}",
            sha256(&file)
        );
        let steps = script(&format!("cp origin $OUT/{name}"));
        world.recipe_from(name, &format!("{{ {upstream}, {debian} }}"), &steps);
    }
    world
}

#[test]
fn without_apt_the_files_come_from_the_pool() {
    let (pool, snapshots) = (pool(true), snapshots());
    let world = other_machine(&pool, &snapshots);
    world.run("plan a b").ok();
    world.run("install a b --offline").fails(&["--offline"]);
    assert!(pool.requests().is_empty());
    world.install("a b");
    assert_eq!(
        [world.read("p/a"), world.read("p/b")],
        ["debian", "revision 1"]
    );
    assert!(snapshots.requests().is_empty());
}

#[test]
fn what_the_pool_lacks_comes_from_the_snapshot_service() {
    for pool in [pool(false), Server::new(|_, _| (404, vec![]))] {
        let snapshots = snapshots();
        let world = other_machine(&pool, &snapshots);
        world
            .run("install a b --prefix p")
            .ok()
            .says(&["a came from Debian's snapshot service", "404"]);
        assert_eq!(
            [world.read("p/a"), world.read("p/b")],
            ["debian", "revision 1"]
        );
        let mut downloaded = snapshots.requests();
        downloaded.retain(|url| url.starts_with("/file/"));
        downloaded.sort();
        assert_eq!(downloaded, ["/file/03", "/file/04", "/file/06"]);
    }
}

#[test]
fn what_apt_cannot_deliver_comes_from_the_snapshot_service() {
    let (archive, snapshots) = (Server::new(|_, _| (404, vec![])), snapshots());
    let mut world = debian_machine(&archive, &sha256(&orig()));
    world.set("ROCBUILD_DEBIAN_SNAPSHOTS", &snapshots.url);
    world
        .run("install a --prefix p")
        .ok()
        .says(&["has no `deb-src` index for forky"]);
    assert_eq!(world.read("p/origin"), "debian");
}

#[test]
fn a_file_that_is_nowhere_is_never_replaced_by_another() {
    let (archive, pool, snapshots) = (archive(), pool(true), snapshots());
    let mut world = debian_machine(&archive, &sha256(b"an older archive"));
    world.set("ROCBUILD_DEBIAN_ARCHIVE", format!("{}/debian", pool.url));
    world.set("ROCBUILD_DEBIAN_SNAPSHOTS", &snapshots.url);
    world.run("install a").fails(&[
        &format!(
            "apt: forky has a_1.0.orig.tar.gz, sha256 {}",
            sha256(&orig())
        ),
        "Debian's archive: forky does not list the file",
        "Debian's snapshot service: cannot fetch /file/03: the sha256 is wrong",
        "`--sources upstream`",
    ]);
    world.install("a --sources upstream");
    assert_eq!(world.read("p/origin"), "upstream");
}

#[test]
fn a_sign_in_page_in_place_of_either_service_is_named() {
    let page = || Server::new(|_, _| (200, b"<html>Sign in</html>".into()));
    let (pool, snapshots) = (page(), page());
    let mut world = other_machine(&pool, &snapshots);
    world.run("fetch a").fails(&[
        "cannot read /debian/dists/forky/main/source/Sources.xz",
        "cannot read /mr/package/a/",
    ]);
    world.set("ROCBUILD_DEBIAN_ARCHIVE", "a mirror");
    world
        .run("fetch a")
        .fails(&["ROCBUILD_DEBIAN_ARCHIVE is not a URL"]);
}

#[test]
fn a_root_or_a_lock_that_has_chosen_upstream_keeps_it() {
    let (pool, snapshots) = (pool(true), snapshots());
    let world = other_machine(&pool, &snapshots);
    world.run("lock a --sources upstream").ok();
    world.install("a --locked");
    assert_eq!(world.read("p/a"), "upstream");
    world.write(
        "root/rocbuild.json",
        r#"{"format": 1, "origin": "upstream"}"#,
    );
    world.install("b");
    assert_eq!(world.read("p/b"), "upstream");
    assert!(pool.requests().is_empty());
}

#[test]
fn the_default_stack_is_tested_on_every_host_and_an_export_says_when_it_is_not() {
    let world = World::new();
    let untested = |flags: &str| {
        let plan = world
            .run(&format!("plan rccl --gpu gfx90a --json {flags}"))
            .json();
        let packages = plan["packages"].as_array().unwrap();
        packages
            .iter()
            .filter(|it| it["status"] == "untested")
            .count()
    };
    assert_eq!(untested(""), 0);
    assert_ne!(untested("--sources upstream"), 0);
    world
        .run("export rpm rocm-smi --out a")
        .ok()
        .says(&["untested", "rocm-smi 6.4.1"]);
    let from_debian = world
        .run("export rpm rocm-smi --out b --sources debian")
        .ok();
    assert!(
        !from_debian.stderr.contains("untested"),
        "{}",
        from_debian.stderr
    );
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

#[test]
fn a_login_in_apts_sources_is_used_and_is_not_left_in_the_root() {
    let server = archive();
    let world = debian_machine(&server, &sha256(&orig()));
    let plain = server.url.clone();
    let guarded = crate::network::serve(move |request| match request.header("authorization") {
        Some(_) => {
            crate::network::reply(302, &format!("Location: {plain}{}\r\n", request.path), "")
        }
        None => crate::network::reply(401, "", ""),
    });
    let url = guarded.replace("//", "//me:hush@");
    let line = format!("deb {url}/debian bookworm main\n");
    world.write("apt/sources.list", &line);
    world.install("a --sources upstream");
    world.write("root/apt/sid-deb/sources.list", &line);
    world.install("a --sources debian");
    assert_eq!(world.read("p/origin"), "debian");
    assert_eq!(
        world.shell("grep -rla hush root || true; find root -name '*hush*'"),
        ""
    );
}
