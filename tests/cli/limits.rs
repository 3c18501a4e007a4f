//! Input past a stated limit.

use crate::support::*;
use std::{io::Write, net::TcpListener};

#[test]
fn a_download_that_is_too_large_is_refused_by_its_stated_length() {
    let (world, listener) = (World::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}/a.tar", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        stream.peek(&mut [0]).unwrap();
        stream
            .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 20000000000\r\n\r\n")
            .unwrap();
        std::io::copy(&mut stream, &mut std::io::sink())
    });
    let huge = world.write("huge", "");
    std::fs::File::create(&huge)
        .unwrap()
        .set_len(20 << 30)
        .unwrap();
    for url in [url, format!("file://{}", huge.display())] {
        let source = format!("{{ url = '{url}', sha256 = '{}' }}", sha256(b""));
        world.recipe_from("a", &source, &script("true"));
        world.run("install a").fails(&[&url, "limit of 16.00 GiB"]);
    }
}

#[test]
fn an_archive_that_is_too_large_is_refused_by_its_header() {
    let (world, mut header) = (World::new(), tar::Header::new_gnu());
    header.set_path("top/zeros").unwrap();
    header.set_size(65 << 30);
    header.set_cksum();
    world.recipe_from(
        "a",
        &format!("{{ {} }}", world.archive(header.as_bytes())),
        &script("true"),
    );
    world
        .run("install a")
        .fails(&["cannot unpack", "limit of 64.00 GiB"]);
}

#[test]
fn the_longest_chain_plans_and_a_longer_one_is_refused() {
    let world = World::new();
    world.simple("p1", "");
    for number in 2..=4097 {
        world.simple(
            &format!("p{number}"),
            &format!("[depends]\nrun = ['p{}']", number - 1),
        );
    }
    assert_eq!(world.plan("p4096").len(), 4096);
    world.run("plan p4097").fails(&["p4097", "limit of 4096"]);
}

#[test]
fn a_log_is_printed_as_json_without_being_held_in_memory() {
    let world = World::new();
    let steps = "printf '%s%s\\n' https:// me:swordfish@example.org; \
                 head -c 32M /dev/zero | tr '\\0' x; touch $OUT/a";
    world.recipe_from("a", "", &script(steps));
    world.install("a");
    let rocbuild = env!("CARGO_BIN_EXE_rocbuild");
    let json = world.shell(&format!(
        "ulimit -d 24000; '{rocbuild}' --root root log a --json"
    ));
    let report: serde_json::Value = serde_json::from_str(&json).unwrap();
    let text = report["text"].as_str().unwrap();
    assert!(text.len() > 32 << 20);
    assert!(text.contains("https://***@example.org\n"));
}
