//! Servers, mirrors, git and the download cache.

use crate::support::*;

fn source() -> Vec<u8> {
    tar(&[("file", "content")])
}

fn served_from(url: &str) -> World {
    let world = World::new();
    let keys = format!(
        "{{ url = '{url}/a-1.0.tar', sha256 = '{}' }}",
        sha256(&source())
    );
    world.recipe_from("a", &keys, &script("cp file $OUT"));
    world
}

#[test]
fn a_flaky_server_is_tried_again_and_the_cache_then_serves_offline() {
    let server = Server::new(|_, earlier| {
        if earlier < 2 {
            (503, vec![])
        } else {
            (200, source())
        }
    });
    let world = served_from(&server.url);
    world
        .run("fetch a --offline")
        .fails(&["--offline", &sha256(&source())]);
    assert!(server.requests().is_empty());
    world.run("fetch a").ok().says(&["503", "trying again"]);
    world.install("a --offline");
    assert_eq!(
        (world.read("p/file"), server.requests().len()),
        ("content".into(), 3)
    );
}

#[test]
fn a_missing_file_is_asked_for_once_and_no_password_shows() {
    let server = Server::new(|_, _| (404, vec![]));
    let world = served_from(&server.url.replace("://", "://user:hunter2@"));
    let run = world.run("install a").fails(&["404", "a-1.0.tar"]);
    let shown = [
        run.stderr,
        world.run("show a").ok().stdout,
        world.run("show a --json").ok().stdout,
    ];
    assert!(!shown.concat().contains("hunter2"));
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_wrong_digest_shows_both_and_caches_nothing() {
    let server = Server::new(|_, _| (200, b"<html>".to_vec()));
    let world = served_from(&server.url);
    world
        .run("install a")
        .fails(&[&sha256(&source()), &sha256(b"<html>")]);
    assert_eq!(
        world.shell("find root -path 'root/downloads/*' -o -path 'root/scratch/*'"),
        ""
    );
}

#[test]
fn a_damaged_download_is_fetched_again() {
    let server = Server::new(|_, _| (200, source()));
    let world = served_from(&server.url);
    world.run("fetch a").ok();
    world.shell(&format!(
        "cd root/downloads; rm -f {0}; echo junk > {0}",
        sha256(&source())
    ));
    world.run("install a").ok().says(&["damaged"]);
}

#[test]
fn mirrors_come_first_and_find_a_file_under_any_name() {
    let origin = Server::new(|_, _| (200, source()));
    let liar = Server::new(|_, _| (200, b"<html>".to_vec()));
    let indexed = Server::new(|url, _| match url {
        "/m/SHA256SUMS" => (200, format!("{}  odd+name\r\n", sha256(&source())).into()),
        "/m/odd+name" => (200, source()),
        _ => (404, vec![]),
    });
    let world = served_from(&origin.url);
    world.write("mirror/deep/anything", source());
    world.write("mirror/a-1.0.tar", "the right name, and the wrong content");
    world
        .run(&format!(
            "fetch a --root one --offline --mirror {} --mirror mirror",
            liar.url
        ))
        .ok();
    assert!(liar.requests().is_empty());
    let run = world.run(&format!(
        "fetch a --root two --mirror {} --mirror {}/m",
        liar.url, indexed.url
    ));
    run.ok().says(&["skipping", &sha256(b"<html>")]);
    assert!(origin.requests().is_empty());
}

#[test]
fn a_proxy_is_used_unless_the_host_is_exempt() {
    let (origin, proxy) = (
        Server::new(|_, _| (200, source())),
        Server::new(|_, _| (200, source())),
    );
    let mut world = served_from(&origin.url);
    world.set("HTTP_PROXY", &proxy.url);
    world.run("fetch a --root one").ok();
    world.set("NO_PROXY", "127.0.0.1");
    world.run("fetch a --root two").ok();
    assert_eq!((proxy.requests().len(), origin.requests().len()), (1, 1));
}

#[test]
fn a_new_version_with_the_old_digest_is_not_quietly_built() {
    let server = Server::new(|url, _| {
        (
            200,
            if url.contains("1.0") {
                source()
            } else {
                tar(&[("file", "new")])
            },
        )
    });
    let world = served_from(&server.url);
    world.install("a");
    let text = world
        .read("recipes/a.toml")
        .replace("\"1.0\"", "\"2.0\"")
        .replace("a-1.0", "a-2.0");
    world.write("recipes/a.toml", text);
    world
        .run("install a")
        .fails(&["its sha256 is that of a 1.0", "rocbuild bump"]);
}

#[test]
fn a_copied_digest_is_noticed_whatever_other_packages_share_the_archive() {
    let server = Server::new(|url, _| match url.contains("1.0") {
        true => (200, source()),
        false => (200, tar(&[("file", "new")])),
    });
    let world = served_from(&server.url);
    world.run("fetch a").ok();
    world.shell("sed -i 's/1[.]0\"/2.0\"/; s/a-1[.]0/a-2.0/' recipes/a.toml");
    // `b` takes the archive from the download cache, which shows nothing about the new URL.
    world.shell("sed 's/\"a\"/\"b\"/' recipes/a.toml > recipes/b.toml");
    world.run("fetch b").ok();
    world.run("fetch a").fails(&["its sha256 is that of a 1.0"]);

    // As earlier releases kept it.
    let digest = sha256(&source());
    world.shell(&format!(
        "cd root/downloads; mv {digest}.a.json {digest}.json"
    ));
    world.run("fetch a").fails(&["its sha256 is that of a 1.0"]);
}

#[test]
fn a_commit_is_fetched_with_its_tree_hash() {
    let world = World::new();
    let (commit, url) = (world.repository(), world.path("repo"));
    let keys = format!("git = 'file://{}', commit = '{commit}'", url.display());
    world.recipe_from(
        "a",
        &format!("{{ {keys} }}"),
        &script("ls -A > $OUT/names; cp file $OUT"),
    );
    // The Nix archive of a folder that holds only `file`.
    let words =
        "nix-archive-1,(,type,directory,entry,(,name,file,node,(,type,regular,contents,old\n,),),)";
    let padded = |w: &str| {
        [
            &(w.len() as u64).to_le_bytes(),
            w.as_bytes(),
            &[0; 8][..(8 - w.len() % 8) % 8],
        ]
        .concat()
    };
    let hash = sha256(&words.split(',').flat_map(padded).collect::<Vec<_>>());
    world
        .run("fetch a")
        .prints(&[&format!("tree_sha256 = \"{hash}\"")]);
    world.shell("rm -rf repo");
    world.install("a --offline");
    assert_eq!(world.read("p/names") + &world.read("p/file"), "file\nold\n");
    world.recipe_from(
        "a",
        &format!("{{ {keys}, tree_sha256 = '{}' }}", sha256(b"")),
        &script(""),
    );
    world.run("fetch a").fails(&[&hash, &sha256(b"")]);
}

#[test]
fn a_branch_plans_but_builds_only_when_pinned() {
    let world = World::new();
    let (commit, url) = (world.repository(), world.path("repo"));
    world.recipe_from(
        "a",
        &format!("{{ git = 'file://{}', branch = 'main' }}", url.display()),
        &script("cp file $OUT"),
    );
    world.run("plan a").prints(&["unpinned"]);
    world.run("install a").fails(&["--pin a=COMMIT"]);
    world
        .run(&format!("install a --pin a={}", "1".repeat(40)))
        .fails(&["no such commit"]);
    world.install(&format!("a --pin a={commit}"));
    assert_eq!(world.read("p/file"), "old\n");
    world.write("pins.toml", format!("[pins]\na = '{commit}'"));
    assert_eq!(world.plan("a --profile pins.toml"), ["a 1.0 reuse"]);
}

const TLS_SERVER: &str = "import http.server as h, ssl
server = h.HTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain('server.pem', 'server.key')
server.socket = tls.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()";

#[test]
fn a_companys_certificate_authority_is_trusted_only_when_named() {
    let site = World::new();
    site.write("a-1.0.tar", source());
    let make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    site.shell(&format!(
        "{make} -subj /CN=company -keyout ca.key -out ca.pem
         {make} -subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
           -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    ));
    let python = duct::cmd!("/usr/bin/python3", "-c", TLS_SERVER).dir(site.path(""));
    let server = python.stderr_null().reader().unwrap();
    let port = std::io::BufRead::lines(std::io::BufReader::new(&server))
        .next()
        .unwrap()
        .unwrap();
    let mut world = served_from(&format!("https://127.0.0.1:{port}"));
    let untrusted = world.run("install a");
    world.set("SSL_CERT_FILE", site.path("ca.pem"));
    let trusted = world.run("install a");
    server.kill().unwrap();
    untrusted.fails(&["certificate", "SSL_CERT_FILE"]);
    trusted.ok();
}
