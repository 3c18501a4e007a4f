//! Archive formats, placement, and entries that try to leave their folder.

use crate::support::*;
use std::io::{Cursor, Write};
use tar::EntryType;

const LIST: &str = "find . ! -type d | sort > $OUT/list";

fn zip(name: &str) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    writer
        .start_file(
            name,
            zip::write::SimpleFileOptions::default().unix_permissions(0o755),
        )
        .unwrap();
    writer.write_all(b"true").unwrap();
    writer.finish().unwrap().into_inner()
}

fn install(world: &World, archive: &[u8], build: &str) -> Run {
    world.recipe_from(
        "a",
        &format!("{{ {} }}", world.archive(archive)),
        &script(build),
    );
    world.run("install a --prefix p")
}

#[test]
fn every_format_is_read() {
    let world = World::new();
    let plain = tar(&[("run", "true")]);
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
    let mut xz = lzma_rust2::XzWriter::new(Vec::new(), Default::default()).unwrap();
    for encoder in [&mut gzip as &mut dyn Write, &mut bzip2, &mut xz] {
        encoder.write_all(&plain).unwrap();
    }
    let (gzip, zstd) = (
        gzip.finish().unwrap(),
        zstd::encode_all(&*plain, 0).unwrap(),
    );
    let mut deb = ar::Builder::new(Vec::new());
    for (name, data) in [("debian-binary", &b"2.0\n"[..]), ("data.tar.zst", &zstd)] {
        deb.append(&ar::Header::new(name.into(), data.len() as u64), data)
            .unwrap();
    }
    install(&world, &deb.into_inner().unwrap(), "top/run").ok();
    install(&world, &gzip[..gzip.len() / 2], "").fails(&["unpack phase"]);
    for archive in [
        plain,
        gzip,
        zstd,
        bzip2.finish().unwrap(),
        xz.finish().unwrap(),
        zip("top/run"),
    ] {
        install(&world, &archive, "./run").ok().says(&["built a"]);
    }
    install(&world, b"<html>not found</html>", "").fails(&["not a whole tar, zip or .deb archive"]);
}

#[test]
fn sources_are_picked_from_monorepos_and_placed_in_subfolders() {
    let world = World::new();
    let mono = world.archive(&tar(&[
        ("projects/a/main", ""),
        ("projects/a/ext/keep", ""),
        ("projects/b/x", ""),
    ]));
    let submodule = world.archive(&tar(&[("lib", "")]));
    let sources = format!("{{ {mono}, from = 'projects/a' }}, {{ {submodule}, into = 'ext' }}");
    world.recipe_from("a", &sources, &script(LIST));
    world.install("a");
    assert_eq!(world.read("p/list"), "./ext/keep\n./ext/lib\n./main\n");
    world.recipe_from(
        "a",
        &format!("{{ {mono}, from = 'projects/c' }}"),
        &script(LIST),
    );
    world.run("install a").fails(&["no folder `projects/c`"]);
}

/// A tar with names that the tar crate would refuse to write.
fn raw_tar(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (kind, name, target) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_link_name_literal(target).unwrap();
        header.set_entry_type(*kind);
        header.set_size(0);
        header.set_cksum();
        builder.append(&header, &[][..]).unwrap();
    }
    builder.into_inner().unwrap()
}

#[test]
fn no_entry_writes_outside_its_folder() {
    let world = World::new();
    let file = world
        .write("outside/file", "untouched")
        .display()
        .to_string();
    let folder = world.path("outside").display().to_string();
    let (regular, link) = (EntryType::Regular, EntryType::Symlink);
    for archive in [
        raw_tar(&[(regular, "../../../../outside/file", "")]),
        raw_tar(&[(regular, &file, "")]),
        raw_tar(&[(link, "door", &folder), (regular, "door/file", "")]),
        raw_tar(&[(EntryType::Link, "copy", &file)]),
        raw_tar(&[
            (link, "door", &folder),
            (EntryType::Link, "copy", "door/file"),
        ]),
        raw_tar(&[(EntryType::Fifo, "pipe", "")]),
        zip("../../../../outside/file"),
    ] {
        install(&world, &archive, "").fails(&["unpack phase"]);
    }
    install(
        &world,
        &raw_tar(&[(link, "name", &file), (regular, "name", "")]),
        "test -f name",
    )
    .ok();

    let door = world.archive(&raw_tar(&[(link, "door", &folder), (link, "name", &file)]));
    let second = world.archive(&tar(&[("file", "")]));
    world.recipe_from(
        "a",
        &format!("{{ {door} }}, {{ {second}, into = 'door/x' }}"),
        &script(""),
    );
    world.run("install a").fails(&["through the symbolic link"]);
    let edit = "[[substitute]]\nfiles = ['name', 'door/*']\nfind = 'un'\nreplace = ''";
    world.recipe_from("a", &format!("{{ {door} }}"), &(script("") + edit));
    world.run("install a").fails(&["match nothing"]);
    assert_eq!(
        world.shell("ls outside; cat outside/file"),
        "file\nuntouched"
    );
}

#[test]
fn a_file_named_twice_is_kept_and_a_pax_sparse_file_is_refused() {
    let world = World::new();
    world.shell("mkdir top; echo x > top/f; tar -cf twice.tar top top/f");
    world.shell("truncate -s 1M top/holes; tar --format=posix --sparse -cf sparse.tar top");
    let read = |name| std::fs::read(world.path(name)).unwrap();
    install(&world, &read("twice.tar"), "grep x f").ok();
    install(&world, &read("sparse.tar"), "").fails(&["holes", "sparse file"]);
}

#[test]
fn archives_as_people_make_them() {
    let world = World::new();
    world.shell("mkdir -p t/top/sub t/top/other; echo x > t/top/other/first; ln t/top/other/first t/top/sub/file");
    let content = |archive: &[u8], from: &str| {
        world.recipe_from(
            "a",
            &format!("{{ {}{from} }}", world.archive(archive)),
            &script("find . -name file > $OUT/found"),
        );
        world.install("a");
        world.read("p/found")
    };
    let made = |command: &str| {
        world.shell(&format!("cd t; {command} > ../made"));
        std::fs::read(world.path("made")).unwrap()
    };
    let plain = made("tar c --sort=name top");
    assert_eq!(content(&plain, ", from = 'sub'"), "./file\n");
    let littered = made("mkdir __MACOSX; touch ._top .DS_Store __MACOSX/._x; tar c .");
    assert_eq!(content(&littered, ""), "./sub/file\n");
    assert_eq!(content(&littered, ", from = 'top'"), "./sub/file\n");

    let skipped_frame = [0x50, 0x2a, 0x4d, 0x18, 0, 0, 0, 0];
    let mut long = zstd::Encoder::new(skipped_frame.to_vec(), 1).unwrap();
    long.window_log(29).unwrap();
    std::io::Write::write_all(&mut long, &plain).unwrap();
    let lzma = made(
        "tar c top | python3 -c 'import lzma, sys; sys.stdout.buffer.write(lzma.compress(sys.stdin.buffer.read(), lzma.FORMAT_ALONE))'",
    );
    for archive in [long.finish().unwrap(), lzma] {
        assert_eq!(content(&archive, ""), "./sub/file\n");
    }
}
