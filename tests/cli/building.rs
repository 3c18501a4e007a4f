//! Builds with the host's real compiler and CMake, in the real sandbox.

use crate::support::*;
use serde_json::Value;
use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

const GREET: &str = "cmake_minimum_required(VERSION 3.16)
project(greet C)
add_library(greet SHARED greet.c)
install(TARGETS greet EXPORT greet)
install(EXPORT greet FILE greet-config.cmake DESTINATION lib/cmake/greet)";

const HELLO: &str = "cmake_minimum_required(VERSION 3.16)
project(hello C)
find_package(greet REQUIRED)
add_executable(hello hello.c)
target_link_libraries(hello greet)
install(TARGETS hello DESTINATION libexec/a/deep/folder/for/it)";

const MAIN: (&str, &str) = (
    "hello.c",
    "int greet(void); int main(void) { return greet(); }",
);
const CMAKE: &str = "[build]\nsystem = 'cmake'\n";

fn with_library() -> World {
    let world = World::new();
    let code = "#include <stdio.h>\nint greet(void) { return puts(\"hi\") < 0; }";
    world.recipe(
        "greet",
        &[("CMakeLists.txt", GREET), ("greet.c", code)],
        CMAKE,
    );
    world
}

pub fn with_program() -> World {
    let world = with_library();
    world.recipe(
        "hello",
        &[("CMakeLists.txt", HELLO), MAIN],
        &format!("{CMAKE}[depends]\nrun = ['greet']"),
    );
    world
}

#[test]
fn a_cmake_program_finds_its_library_with_no_variable_set() {
    let world = with_program();
    assert_eq!(world.install("hello"), ["greet", "hello"]);
    assert_eq!(
        world.shell("env -i p/libexec/a/deep/folder/for/it/hello"),
        "hi\n"
    );
    assert_eq!(world.shell("grep -rl /rocbuild/ p/ || true"), "");
    assert!(world.install("hello").is_empty());
}

#[test]
fn a_hand_written_link_gets_a_run_path_too() {
    let world = with_library();
    let build = script("mkdir $OUT/bin; $CC -o $OUT/bin/hello hello.c -lgreet");
    world.recipe(
        "hello",
        &[MAIN],
        &format!("{build}[depends]\nrun = ['greet']"),
    );
    world.install("hello");
    assert_eq!(world.shell("env -i p/bin/hello"), "hi\n");
}

#[test]
fn a_library_of_a_build_dependency_may_not_be_loaded() {
    let world = with_library();
    let build = script("$CC -o $OUT/hello hello.c -lgreet");
    world.recipe(
        "hello",
        &[MAIN],
        &format!("{build}[depends]\nbuild = ['greet']"),
    );
    world
        .run("install hello")
        .fails(&["check phase", "hello needs libgreet.so", "[depends] run"]);
}

#[test]
fn too_new_a_libstdcxx_is_refused() {
    let world = World::new();
    let code = "#include <string>\nstd::string twice(std::string s) { return s + s; }";
    world.recipe(
        "text",
        &[("a.cc", code)],
        &script("$CXX -shared -fPIC -o $OUT/libtext.so a.cc"),
    );
    world.write("old.toml", "max_glibcxx = '3.4.19'");
    world
        .run("install text --profile old.toml")
        .fails(&["libtext.so needs GLIBCXX_3.4.2", "3.4.19"]);
    assert_eq!(world.install("text"), ["text"]);
}

#[test]
fn autotools_builds_and_drops_libtool_files() {
    let world = World::new();
    let configure = r#"#!/bin/sh
printf 'all:\n\techo "%s" > flags\ninstall:\n\ttouch x.la\n\tcp flags x.la $(DESTDIR)$(PREFIX)\n' "$*" > Makefile"#;
    world.recipe(
        "auto",
        &[("configure", configure)],
        "[build]\nsystem = 'autotools'\nflags = ['--with-x']",
    );
    world.install("auto");
    assert_has(&world.read("p/flags"), &["--prefix=", "/p/lib --with-x"]);
    assert!(!world.has("p/x.la"));
}

#[test]
fn the_sandbox_has_nothing_of_the_callers() {
    let mut world = World::new();
    for name in [
        "ROCM_PATH",
        "HIP_PATH",
        "CXXFLAGS",
        "CPATH",
        "LD_LIBRARY_PATH",
    ] {
        world.set(name, "/callers");
    }
    let secret = world.write("secret", "");
    let probe = format!(
        "env > $OUT/env; test ! -e {}; test ! -e /opt; test ! -e /home; ! touch $PREFIX/x /usr/x
         tail -n +3 /proc/net/dev | cut -d: -f1 | grep -v -e tun -e sit -e gre -e vti -e erspan > $OUT/interfaces",
        secret.display()
    );
    world.recipe_from("probe", "", &script(&probe));
    world.install("probe");
    assert!(!world.read("p/env").contains("/callers"));
    assert_eq!(world.read("p/interfaces").trim(), "lo");
}

#[test]
fn a_failure_shows_the_phase_the_first_error_and_the_log() {
    let world = World::new();
    let build =
        script("seq 40; echo 'a.c:1:1: warning: harmless'; $CC -c a.c || { seq 100 140; exit 1; }");
    world.recipe("broken", &[("a.c", "int f(void) { return oops; }")], &build);
    let run = world.run("install broken --prefix p");
    let run = run.fails(&[
        "broken 1.0 failed in the build phase",
        "oops",
        "root/logs/broken/",
        "hint:",
    ]);
    assert!(!run.stderr.contains("harmless") && !run.stderr.contains("| 140") && !world.has("p"));
    world.run("log broken").prints(&["harmless", "140"]);
    assert_eq!(world.plan("broken"), ["broken 1.0 build"]);
}

/// The package, phase and log text of each failed build that `--json` names, in order of name.
fn failures(run: Run) -> Vec<[String; 3]> {
    let report: Value = serde_json::from_str(&run.exits(1).stdout).unwrap();
    assert_eq!(report["error"]["kind"], "build_failed");
    let mut found = Vec::new();
    for failure in report["error"]["failures"].as_array().unwrap() {
        let field = |name: &str| failure[name].as_str().unwrap_or("unknown").to_owned();
        let log = std::fs::read_to_string(field("log")).unwrap();
        let last_line = log.lines().last().unwrap_or_default().to_owned();
        found.push([field("package"), field("phase"), last_line]);
    }
    found.sort();
    found
}

fn with_two_failures() -> World {
    let world = World::new();
    world.recipe_from("a", "", &script("echo a broke; false"));
    world.simple("b", "[check]\ncommands = 'echo b broke; false'");
    world
}

const TWO_FAILURES: [[&str; 3]; 2] = [["a", "build", "a broke"], ["b", "check", "b broke"]];

#[test]
fn json_names_the_package_phase_and_log_of_each_failure() {
    let world = with_two_failures();
    assert_eq!(failures(world.run("install a --json")), TWO_FAILURES[..1]);
    assert_eq!(failures(world.run("install a b -j2 --json")), TWO_FAILURES);
}

/// Installs a mock Slurm whose `sbatch` runs `job` at once, with the job's script as its input.
fn mock_slurm(world: &World, job: &str) {
    let find_log = "for word; do case $word in --output=*) log=${word#*=};; esac; done";
    let sbatch = format!("{find_log}\n{job} > $log 2>&1\necho $$");
    world.program("bin/sbatch", &sbatch);
    for name in ["squeue", "scancel", "sinfo"] {
        world.program(&format!("bin/{name}"), "");
    }
}

#[test]
fn slurm_jobs_pass_on_their_output_and_their_failures() {
    let world = with_two_failures();
    mock_slurm(&world, "/bin/sh");
    let run = world.run("install a b --slurm -v --json");
    let run = run.says(&["\na> a broke\n", "\nb> b broke\n"]);
    assert_eq!(failures(run), TWO_FAILURES);

    mock_slurm(&world, "echo out of time");
    let run = world.run("install a --slurm --json");
    assert_eq!(failures(run), [["a", "unknown", "out of time"]]);
}

#[test]
fn verbose_tags_each_line_and_leaves_the_json_alone() {
    let world = World::new();
    let talk = |name| {
        script(&format!(
            "echo out; echo err >&2; printf end; touch $OUT/{name}"
        ))
    };
    for name in ["a", "b", "quiet"] {
        world.recipe_from(name, "", &talk(name));
    }
    let run = world.run("install a b -j2 -v --json");
    for tag in ["a> ", "b> "] {
        let lines = run.stderr.lines().filter_map(|it| it.strip_prefix(tag));
        let text = Vec::from_iter(lines).join("\n");
        assert_has(&text, &["== build", "\nout\nerr\nend\n"]);
    }
    assert_eq!(run.json()["built"].as_array().unwrap().len(), 2);
    assert!(!world.run("install quiet").ok().stderr.contains("quiet>"));
}

#[test]
fn verbose_shows_a_line_while_its_command_still_runs() {
    let world = World::new();
    world.recipe_from("a", "", &script("echo early; sleep 120; echo late"));
    let mut command = world.command(&["install", "a", "-v"]);
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    let is_shown = lines.any(|line| line.unwrap() == "a> early");
    let log = world.run("log a").stdout;
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(is_shown && log.ends_with("\nearly\n"), "{log}");
}

#[test]
fn common_failures_get_their_own_remedies() {
    let world = World::new();
    for (command, remedy) in [
        ("no-such-tool", "[depends] build"),
        ("touch $PREFIX/file", "$DESTDIR$PREFIX"),
        ("kill -9 $$", "ran out of memory"),
        (
            "echo 'curl: (6) Could not resolve host'; false",
            "as a source",
        ),
        (
            "echo \"x.h:1:1: fatal error: 'cmath' file not found\"; false",
            "libstdc++ development",
        ),
        (
            "mkdir $DESTDIR/etc; touch $DESTDIR/etc/rc",
            "/etc/rc was installed outside the prefix",
        ),
        ("ln -s {source}/x $OUT/x", "exists only during the build"),
    ] {
        world.recipe_from("bad", "", &script(command));
        world.run("install bad").fails(&[remedy]);
    }
}

#[test]
fn checks_name_what_is_missing_and_run_again_when_they_change() {
    let world = World::new();
    world.simple("a", "[check]\nfiles = ['bin/a']");
    world
        .run("install a")
        .fails(&["bin/a was not installed", "there is a"]);
    world.simple("a", "[check]\nfiles = ['a']\ncommands = 'grep a $PREFIX/a'");
    assert_eq!(world.install("a"), ["a"]);
    world.simple("a", "[check]\ncommands = 'grep b $PREFIX/a'");
    world.run("install a").fails(&["check phase"]);
    world.simple("a", "[check]\ncommands = 'test -s $PREFIX/a'");
    assert!(world.install("a").is_empty());
}

#[test]
fn check_commands_do_not_see_build_dependencies() {
    let world = World::new();
    world.simple("tool", "");
    world.simple(
        "a",
        "[depends]\nbuild = ['tool']\n[check]\ncommands = 'cat $PREFIX/tool'",
    );
    world.run("install a").fails(&["check phase", "tool"]);
}

#[test]
fn exported_variables_reach_dependents_and_option_text_stays_text() {
    let world = World::new();
    world.simple("base", "[export]\nvars = { BASE = '{prefix}/base' }");
    let rest = "[depends]\nbuild = ['base']\n[options.the-word]\ndefault = ''";
    world.recipe_from(
        "a",
        "",
        &(script("cat $BASE > $OUT/a; printf %s \"$OPTION_THE_WORD\" >> $OUT/a") + rest),
    );
    let word = "'; $(false) \"{prefix}\" é";
    Run::of(&mut world.command(&[
        "install",
        "a",
        "--prefix",
        "p",
        "-o",
        &format!("a.the-word={word}"),
    ]))
    .ok();
    assert_eq!(world.read("p/a"), format!("base\n{word}"));
}

#[test]
fn a_text_file_that_names_a_folder_of_the_build_is_warned_of() {
    let world = World::new();
    world.recipe_from("a", "", &script("pwd > $OUT/where"));
    world
        .run("install a")
        .ok()
        .says(&["where names /rocbuild/source"]);
}

#[test]
fn content_that_cmake_could_not_fetch_is_explained() {
    let world = World::new();
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(a NONE)\ninclude(FetchContent)
        FetchContent_Declare(x URL file:///absent.tar)\nFetchContent_MakeAvailable(x)
        install(FILES ${x_SOURCE_DIR}/x.h DESTINATION include)";
    world.recipe(
        "a",
        &[("CMakeLists.txt", lists)],
        "[build]\nsystem = 'cmake'",
    );
    world.run("install a").fails(&["declare what it downloads"]);
}
