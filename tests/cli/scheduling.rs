//! Budgets of jobs and memory, builds that resume, device links, and the chart of a run.

use crate::{support::*, targets::BUNDLER};
use std::{fs, process::Stdio};

const CMAKE: &str = "[build]\nsystem = 'cmake'\n";

/// A CMake project with a rule for each script, run in the build folder. The first comes first.
fn with_rules(world: &World, name: &str, scripts: &[&str], rest: &str) {
    let mut lists = String::from("cmake_minimum_required(VERSION 3.16)\nproject(a NONE)\n");
    let names: Vec<_> = (0..scripts.len())
        .map(|number| format!("rule{number}"))
        .collect();
    for (number, rule) in names.iter().enumerate() {
        let after = if number == 0 { "" } else { "DEPENDS rule0" };
        lists += &format!(
            "add_custom_command(OUTPUT {rule} COMMAND sh -e ${{CMAKE_SOURCE_DIR}}/{rule}.sh COMMAND touch {rule} {after})\n"
        );
    }
    lists += &format!("add_custom_target(rules ALL DEPENDS {})\n", names.join(" "));
    lists += &format!("install(FILES ${{CMAKE_BINARY_DIR}}/trail DESTINATION . RENAME {name})");
    let files: Vec<_> = names.iter().map(|rule| format!("{rule}.sh")).collect();
    let files = files
        .iter()
        .map(String::as_str)
        .zip(scripts.iter().copied());
    let files: Vec<_> = files.chain([("CMakeLists.txt", &*lists)]).collect();
    world.recipe(name, &files, &format!("{CMAKE}{rest}"));
}

#[test]
fn three_packages_never_run_more_than_two_compilers_at_j2() {
    let world = World::new();
    let compile = "date +'%s%N 1' >> trail; sleep 0.1; date +'%s%N -1' >> trail";
    ["a", "b", "c"]
        .iter()
        .for_each(|name| with_rules(&world, name, &[compile; 5], ""));
    world.install("a b c -j2");
    let most = "sort -n p/a p/b p/c | awk '{ now += $2; if (now > most) most = now } END { print NR, most <= 2 }'";
    assert_eq!(world.shell(most), "30 1\n");
}

#[test]
fn the_longest_path_starts_first() {
    let world = World::new();
    world.simple("a", "[[resources]]\nseconds = 50");
    world.simple("b", "[[resources]]\nseconds = 1");
    world.simple("c", "[[resources]]\nseconds = 90\n[depends]\nrun = ['b']");
    let log = world.run("install a c -j1").ok().stderr;
    let order: Vec<_> = log
        .lines()
        .filter_map(|line| line.strip_prefix("building "))
        .collect();
    assert_eq!(order, ["b 1.0", "c 1.0", "a 1.0"]);
}

#[test]
fn jobs_are_held_back_to_fit_and_a_link_that_cannot_fit_is_refused() {
    let mut world = World::new();
    world.set("SLURMD_NODENAME", "node");
    world.set("SLURM_MEM_PER_NODE", "1000");
    let build = script("echo $JOBS > $OUT/a");
    world.recipe_from("a", "", &format!("{build}[[resources]]\njob_mib = 300"));
    world
        .run("install a -j8 --prefix p")
        .ok()
        .says(&["to fit in memory"]);
    assert_eq!(world.read("p/a"), "3\n");

    world.recipe_from(
        "a",
        "",
        &(script("echo $JOBS again > $OUT/a") + "[[resources]]\njob_mib = 2000"),
    );
    world.run("install a").fails(&["single compile of a"]);

    world.simple("first", "");
    world.simple(
        "b",
        "[[resources]]\nlink_mib = 2048\n[depends]\nrun = ['first']",
    );
    world.run("install b").fails(&[
        "single link of b",
        "2.00 GiB",
        "Slurm job allows 1000.00 MiB",
    ]);
    assert!(!world.has("root/logs/first"));
}

#[test]
fn after_a_kill_the_build_goes_on_with_fewer_jobs_and_keeps_what_is_finished() {
    let world = World::new();
    let greedy = "test $JOBS = 1 || { echo 'cc: fatal error: Killed signal terminated program cc1'; exit 1; }";
    with_rules(&world, "a", &["echo first >> trail", greedy], "");
    world
        .run("install a -j2 --prefix p")
        .ok()
        .says(&["ran out of memory", "fewer jobs"]);
    assert_eq!(world.read("p/a"), "first\n");
    assert_eq!(world.shell("ls root/unfinished"), "");
}

#[test]
fn after_a_kill_make_starts_again_since_it_would_keep_half_a_file() {
    let world = World::new();
    let makefile = "data:\n\t(echo half; test $(JOBS) = 1 || { echo Killed >&2; exit 137; }; echo whole) > data\n\
        install:\n\tcp data $(DESTDIR)$(PREFIX)";
    world.recipe(
        "a",
        &[("configure", "#!/bin/sh"), ("Makefile", makefile)],
        "[build]\nsystem = 'autotools'",
    );
    world
        .run("install a -j2 --prefix p")
        .ok()
        .says(&["fewer jobs"]);
    assert_eq!(world.read("p/data"), "half\nwhole\n");
}

#[test]
fn an_interrupted_build_resumes() {
    let world = World::new();
    let once = "test -e started || { touch started; sleep 600; }; echo second >> trail";
    with_rules(&world, "a", &["echo first >> trail", once], "");
    let mut child = world
        .command(&["install", "a"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the second rule runs", || {
        let mut work = fs::read_dir(world.path("root/unfinished"))
            .into_iter()
            .flatten()
            .flatten();
        work.any(|folder| folder.path().join("build/started").exists())
    });
    child.kill().unwrap();
    child.wait().unwrap();
    world
        .run("install a --prefix p")
        .ok()
        .says(&["goes on where it was cut off"]);
    assert_eq!(world.read("p/a"), "first\nsecond\n");
}

/// Calls its tools as clang does in a device link, through `COMPILER_PATH`.
const DRIVER: &str = r#"tools=${COMPILER_PATH:-bin} outputs=$(mktemp -d)
for target in one two; do
  cp $target input-$$-$target; $tools/lld input-$$-$target -o $outputs/$target.out
done
$tools/clang-offload-bundler $outputs/one.out $outputs/two.out; exit $?"#;

/// With `$TOGETHER`, a link ends only once both have started. The wait is no input of the link.
const LINKER: &str = r#"#!/bin/sh
touch "${3##*/}.started"
[ -z "$TOGETHER" ] || LD_PRELOAD= sh -c 'until test -e one.out.started -a -e two.out.started; do sleep 0.05; done'
! grep -q bad "$1" && cp "$1" "$3""#;

#[test]
fn device_links_run_together_and_are_cached_by_content() {
    let world = World::new();
    let install = |host: &str, second: &str, before: &str| {
        let bundler = (
            "bin/clang-offload-bundler",
            "#!/bin/sh\ncat \"$@\" > bundle",
        );
        let files = [
            ("driver", DRIVER),
            ("bin/lld", LINKER),
            bundler,
            ("one", "1"),
            ("two", second),
            ("host", host),
        ];
        let link = "cp /bin/sh bin/clang; bin/clang driver --hip-link -fgpu-rdc
            cat host bundle > $OUT/a; find . -name '*.started' -printf 'really linking\\n'";
        let build = script(&format!("{before}\n{link}\nTARGETS=gfx90a{BUNDLER}"));
        world.recipe("a", &files, &(build + "[gpu]"));
        world.run("install a -j2 --prefix p")
    };
    let links = || {
        (
            world
                .run("log a")
                .ok()
                .stdout
                .lines()
                .filter(|line| *line == "really linking")
                .count(),
            world.read("p/a"),
        )
    };
    install("x", "2", "export TOGETHER=1").ok();
    assert_eq!(links(), (2, "x12".into()));
    install("y", "2", "").ok();
    assert_eq!(links(), (0, "y12".into()));
    install("y", "3", "").ok();
    assert_eq!(links(), (1, "y13".into()));
    world.run("reproduce a").ok();
    assert_eq!(
        world.shell("cat root/logs/.second/a/* | grep -c '^really linking'"),
        "2\n"
    );
    install("y", "bad", "").fails(&["build phase"]);
}

#[test]
fn the_links_of_all_drivers_share_one_budget() {
    let world = World::new();
    let linker = "#!/bin/sh\nmkdir ../busy && sleep 0.1 && cp \"$1\" \"$3\" && rmdir ../busy";
    let files = [
        ("driver", DRIVER),
        ("bin/lld", linker),
        (
            "bin/clang-offload-bundler",
            "#!/bin/sh\ncat \"$@\" > bundle",
        ),
    ];
    let both = "cp /bin/sh bin/clang
        drive() (mkdir $1; cd $1; echo $1 1 > one; echo $1 2 > two; ../bin/clang ../driver --hip-link -fgpu-rdc)
        drive x & drive y; wait $!; cat ?/bundle > $OUT/a";
    world.recipe(
        "a",
        &files,
        &(script(&format!("{both}\nTARGETS=gfx90a{BUNDLER}")) + "[gpu]"),
    );
    world.install("a -j1");
    assert_eq!(world.read("p/a"), "x 1\nx 2\ny 1\ny 2\n");
}

#[test]
fn the_chart_has_each_package_and_marks_the_critical_path() {
    let world = World::new();
    world.simple("a", "");
    world.simple("b", "[depends]\nrun = ['a']");
    world.install("b --timings");
    let rows = [
        r#"class="critical"><th>a 1.0"#,
        r#"class="critical"><th>b 1.0"#,
        "<title>build:",
    ];
    assert_has(&world.read("rocbuild-timings.html"), &rows);
    world.install("b --timings=again.html");
    assert_has(&world.read("again.html"), &["nothing to build"]);
    world.recipe_from("a", "", &script("false"));
    world
        .run("install a --timings=recipes")
        .fails(&["cannot write", "build phase"]);
}
