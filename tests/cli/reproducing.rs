//! `reproduce` and `verify`.

use crate::support::*;

#[test]
fn a_steady_package_is_rebuilt_and_found_the_same() {
    let world = World::new();
    world.simple("lib", "");
    let build = script("$CC -g -o $OUT/a a.c; (id; umask; date +%Z; cat $PREFIX/lib) > $OUT/seen");
    world.recipe(
        "a",
        &[("a.c", "char *s = __DATE__; int main(void) {}")],
        &(build + "[depends]\nbuild = ['lib']"),
    );
    let run = world.run("reproduce a").prints(&["same     a 1.0"]);
    assert_eq!(
        ["built a", "built lib"].map(|line| run.stderr.matches(line).count()),
        [2, 1]
    );
    world
        .run("reproduce a --deps")
        .prints(&["same     lib 1.0", "same     a 1.0"]);
}

#[test]
fn a_random_number_fails_with_its_file_section_and_strings() {
    let world = World::new();
    let build = "echo \"const char id[] = \\\"id-$(od -An -N8 -tx8 /dev/urandom)\\\";\" > a.c
        $CC -shared -o $OUT/liba.so a.c; echo steady > $OUT/steady";
    world.recipe_from("a", "", &script(build));
    world.program("bin/diffoscope", "echo \"diffoscope got $#\"");
    let run = world
        .run("reproduce a")
        .fails(&["not reproducible: a", "diffoscope got 4"]);
    assert_has(
        &run.stdout,
        &[
            "liba.so differs",
            ".rodata",
            "only in the first: id-",
            "only in the second: id-",
        ],
    );
    assert!(!run.stdout.contains("steady"));
}

#[test]
fn the_date_and_the_job_count_differ_between_the_builds() {
    let world = World::new();
    world.recipe_from(
        "a",
        "",
        &script("date +%Y > $OUT/year; echo $JOBS > $OUT/jobs"),
    );
    assert_has(
        &world.run("reproduce a").exits(1).stdout,
        &["year differs", "jobs differs"],
    );
}

#[test]
fn verify_finds_and_mends_damage() {
    let world = World::new();
    world.simple("lib", "");
    let rest = "[depends]\nrun = ['lib']\n[options.word]\ndefault = 'plain'";
    world.recipe_from(
        "a",
        "",
        &(script("echo $OPTION_WORD > $OUT/a; echo $PREFIX > $OUT/where") + rest),
    );
    world.install("a -o a.word=chosen");
    world.run("verify").ok();

    world.shell("chmod u+w p/. p/where; echo x > p/where; rm -f p/lib; touch p/extra");
    assert_has(
        &world.run("verify").exits(1).stdout,
        &["where differs", "lib is missing", "extra was added"],
    );
    assert!(
        !world
            .run("verify --repair")
            .ok()
            .stderr
            .contains("building")
    );

    // The store shares this file, so it has to be built again, with the same option.
    world.shell("chmod u+w p/a; echo x > p/a");
    assert_has(
        &world.run("verify").exits(1).stdout,
        &["root/store/", "a differs"],
    );
    world.run("verify --repair").ok().says(&["built a"]);
    assert_eq!(world.shell("ls p; cat p/a"), "a\nlib\nwhere\nchosen\n");
}

#[test]
fn what_cannot_be_made_again_is_not_called_mended() {
    let world = World::new();
    world.recipe_from("a", "", &script("head -c 16 /dev/urandom > $OUT/a"));
    world.install("a");
    world.shell("chmod u+w p/a; echo x > p/a");
    world
        .run("verify --repair")
        .fails(&["a cannot be made again with the same bytes"]);
    world.install("a");
    world.run("gc --keep 1").ok();
    world.run("verify").ok();
}

#[test]
fn verify_finds_damaged_records_and_deletes_nothing_on_a_mistyped_option() {
    let world = World::new();
    world.run("verify").fails(&["is not a root"]);
    world.simple("a", "");
    world.install("a");
    world.shell("truncate -s 10 root/records/*");
    world
        .run("verify --repair --cache cache")
        .fails(&["--trust"]);
    world.run("verify").exits(1);
    world.run("verify --repair").ok();
    assert_eq!(world.install("a"), ["a"]);
}
