//! What `lint` finds in a recipe's `[packaging]`.

use crate::support::{World, script};

#[test]
fn entries_that_export_would_refuse_are_found_with_their_place() {
    let world = World::new();
    for (table, format, message) in [
        ("build = 'perll'", "rpm", "did you mean `perl`"),
        ("rpm.name = 'a b'", "rpm", "bad package name"),
        ("rpm.license = 'Mine'", "rpm", "not an SPDX expression"),
        ("rpm.files = [\"a\\nb\"]", "rpm", "line break"),
        ("rpm.bundled = 'a >= 1'", "rpm", "names no bundled library"),
        ("gpu_variables = 'GPUS'", "guix", "does not set `GPUS`"),
        ("rpm.prefix = '/opt/a'", "rpm", "into /usr only"),
        ("rpm.flags = ['{option:none}']", "rpm", "no option `none`"),
        (
            "rpm.build = [{ names = 'a', when = 'none' }]",
            "rpm",
            "neither a package nor an option",
        ),
        ("description = '%files'", "rpm", "a comment or a directive"),
        (
            "easybuild.build = 'Pearl'",
            "easybuild",
            "no version of Pearl",
        ),
        (
            "easybuild.run = 'a b c d'",
            "easybuild",
            "names no easyconfig",
        ),
        (
            "easybuild.versionsuffix = '-a b'",
            "easybuild",
            "an easyconfig",
        ),
        (
            "easybuild.parts = ['none']",
            "easybuild",
            "no recipe `none`",
        ),
        ("guix.build = 'perl'", "guix", "names no Guix package"),
        ("guix.licenses.MIT = 'a b'", "guix", "Guix's name for MIT"),
    ] {
        let rest = format!("[build]\nsystem = 'meson'\n[packaging]\n{table}\n");
        world.recipe("hello", &[("a", "")], &rest);
        world
            .run(&format!("export {format} hello --out out"))
            .fails(&[message]);
        world.run("lint hello").fails(&[message, "hello.toml:"]);
    }
}

#[test]
fn an_entry_is_checked_even_if_its_condition_does_not_hold() {
    let world = World::new();
    world.simple(
        "hello",
        "[packaging.guix]\nrun = [{ names = 'perl', when = 'version > 9' }]",
    );
    world.run("export guix hello --out out").ok();
    world.run("lint hello").fails(&["names no Guix package"]);
}

#[test]
fn file_lists_are_compared_with_a_finished_build() {
    let world = World::new();
    let build = script("cd $OUT; mkdir -p lib include/a; touch lib/a.1 lib/a.1.0 include/a/a.h");
    let write = |lists: &str| {
        world.recipe(
            "hello",
            &[("a", "")],
            &format!("{build}[packaging.rpm]\n{lists}\n"),
        );
    };
    write("files = ['%{_libdir}/a.2{,.*}', '%dir %{_includedir}/a']");
    world.run("lint hello").ok();
    world.install("hello");
    world.run("lint hello").fails(&[
        "installed nothing that this matches",
        "a.2{,.*}",
        "has include/a/a.h, lib/a.1, lib/a.1.0",
        "found 2 to fix",
    ]);

    write("files = ['%{_libdir}/a.1{,.*}', '%doc README']\ndevel_files = ['%{_includedir}/a/']");
    world.run("lint hello").ok();
    write("files = ['%{_unitdir}/a']");
    world
        .run("lint hello")
        .ok()
        .says(&["not compared", "%{_unitdir}/a"]);
}

#[test]
fn file_lists_may_spell_out_usr() {
    let world = World::new();
    let build = script("mkdir $OUT/lib $OUT/share; touch $OUT/lib/one $OUT/share/two");
    let lists = "[packaging.rpm]\nfiles = ['/usr/lib64/one', '%doc /usr/share/two']";
    world.recipe_from("a", "", &(build + lists));
    world.install("a");
    world.run("lint a").ok();
}
