//! Compiles and pure tools from the cache, and HIP compiles side by side.
//! `tests/stack/check-compiles.sh` tries them with the real clang.

mod sharing;

use crate::{support::*, targets::BUNDLER};

/// Starts each line of its input as clang starts a job.
const DRIVER: &str = r#"#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
int main(int count, char **arguments, char **variables) {
  for (char line[1000], *words[50]; fgets(line, sizeof line, stdin);) {
    int child, status, i = 0;
    for (words[0] = strtok(line, " \n"); words[i]; words[++i] = strtok(NULL, " \n")) {}
    if (posix_spawn(&child, words[0], NULL, NULL, words, variables) || wait(&status) < 0 || status) return 1;
  }
}"#;

/// The output is the preprocessed source. With `$TOGETHER`, a pass ends only once both have started.
/// What a pass does for the test's sake is not watched.
const COMPILER: &str = r#"#!/bin/sh
target=${3#-D} out=$5
for word; do [ "$last" = -dependency-file ] && depfile=$word; last=$word; done
unwatched() { LD_PRELOAD= sh -c "$1"; }
unwatched "touch $target.started"; echo "warning for $target" >&2
[ -z "$TOGETHER" ] || unwatched 'until test -e one.started -a -e two.started; do sleep 0.05; done'
[ -z "$ALONE" ] || unwatched 'mkdir busy && sleep 0.1 && rmdir busy' || exit
eval "$ALSO"
cc -E -P -x c -Ifirst -Isecond -DTARGET=$target -MD -MF "$depfile" k.hip > $out || exit
if test -e blob; then cat blob >> $out; fi"#;

const BUILD: &str = r#"cc driver.c -o driver
export JOBS=-j8 one=$(mktemp) two=$(mktemp)
./driver <<END
./compiler -cc1 -emit-obj -Done -o $one -dependency-file k.d -x hip k.hip
./compiler -cc1 -emit-obj -Dtwo -o $two $MORE -dependency-file k.d -x hip k.hip
./bundle $one $two
END
grep -q /value.h k.d
cp bundled $OUT/a
echo "compiled:" $(ls *.started 2> /dev/null)"#;

fn write_recipe(world: &World, headers: &[(&str, &str)], before: &str, rest: &str) {
    let mut files = vec![
        ("driver.c", DRIVER),
        ("compiler", COMPILER),
        ("bundle", "#!/bin/sh\ncat \"$@\" > bundled"),
        ("k.hip", "#include <value.h>\nTARGET VALUE\n"),
    ];
    files.extend(headers);
    let build = script(&format!("{before}\n{BUILD}\nTARGETS=gfx90a{BUNDLER}"));
    world.recipe("a", &files, &format!("{build}{rest}\n[gpu]"));
}

const VALUE: (&str, &str) = ("second/value.h", "#define VALUE 1\n");

#[test]
fn passes_run_together_and_are_cached_by_all_that_they_read() {
    let world = World::new();
    let install = |headers: &[(&str, &str)], before: &str| {
        write_recipe(&world, headers, before, "");
        world.install("a -j2");
        world.run("log a").ok()
    };
    let compiled = ["\ncompiled: one.started two.started\n", "0 of 2 compiles"];
    install(&[VALUE], "export TOGETHER=1").prints(&compiled);
    assert_eq!(world.read("p/a"), "one 1\ntwo 1\n");

    let seconds = || world.shell("grep -o 'seconds[^,]*' root/usage/a/*");
    let cold = seconds();
    let cached = ["\ncompiled:\n", "2 of 2 compiles", "\nwarning for two\n"];
    install(&[VALUE, ("unread.h", "")], "").prints(&cached);
    assert_eq!(world.read("p/a"), "one 1\ntwo 1\n");

    assert_eq!(
        seconds(),
        cold,
        "a cached build says nothing of the next cold one"
    );

    install(&[("second/value.h", "#define VALUE 2\n")], "").prints(&compiled);
    assert_eq!(world.read("p/a"), "one 2\ntwo 2\n");

    // Every file that the first build read is the same, but a new one hides its header.
    install(&[VALUE, ("first/value.h", "#define VALUE 3\n")], "").prints(&compiled);
    assert_eq!(world.read("p/a"), "one 3\ntwo 3\n");

    // The first results are still there, though the command has since had other inputs.
    install(&[VALUE], ": again").prints(&cached);
    assert_eq!(world.read("p/a"), "one 1\ntwo 1\n");

    install(
        &[VALUE],
        "echo '# another compiler' | sed -i '1r /dev/stdin' compiler",
    )
    .prints(&compiled);

    world.run("reproduce a").ok();
    let second = world.shell("cat root/logs/.second/a/*");
    assert_has(&second, &compiled[..1]);
    assert!(!second.contains("from the cache"), "{second}");
}

#[test]
fn a_damaged_entry_is_compiled_again_and_replaced() {
    let world = World::new();
    for (number, (damage, cached)) in [
        ("true", "0 of 2"),
        (
            "sed -i 's/one 1/one 7/' $(grep -rl 'one 1' root/links/a)",
            "1 of 2",
        ),
        ("truncate -s -1 root/links/a/*.inputs", "0 of 2"),
        ("true", "2 of 2"),
    ]
    .into_iter()
    .enumerate()
    {
        world.shell(damage);
        write_recipe(&world, &[VALUE], &format!(": {number}"), "");
        world.install("a");
        assert_eq!(world.read("p/a"), "one 1\ntwo 1\n");
        world.run("log a").prints(&[cached]);
    }
}

#[test]
fn a_file_that_no_depfile_lists_counts_and_so_does_one_that_is_only_asked_for() {
    let world = World::new();
    let asking = "#if __has_include(<other.h>)\n#define VALUE 2\n#else\n#define VALUE 1\n#endif\n";
    for (file, content, expected, said) in [
        ("unread", "", "one 1\ntwo 1\n", "0 of 2"),
        ("first/other.h", "", "one 2\ntwo 2\n", "0 of 2"),
        ("blob", "A", "one 1\nAtwo 1\nA", "0 of 2"),
        ("blob", "B", "one 1\nBtwo 1\nB", "0 of 2"),
        ("unread", "B", "one 1\ntwo 1\n", "2 of 2"),
    ] {
        let files = [
            ("second/value.h", asking),
            ("first/.keep", ""),
            (file, content),
        ];
        write_recipe(&world, &files, "", "");
        world.install("a");
        assert_eq!(world.read("p/a"), expected);
        world.run("log a").prints(&[said]);
    }
}

#[test]
fn a_pass_whose_result_a_list_of_paths_cannot_explain_is_not_cached() {
    for (also, reason) in [
        ("date > /dev/null", "the tool asks for the date"),
        ("(cd /)", "the tool changes its folder"),
        ("read up < /proc/uptime", "the tool opens /proc/uptime"),
        (
            "test -e late; unwatched \"touch late\"",
            "late has just changed",
        ),
    ] {
        let world = World::new();
        for number in 0..2 {
            let before = format!("export ALSO='{also}'; : {number}");
            write_recipe(&world, &[VALUE], &before, "");
            world.install("a -j1");
        }
        let log = world.run("log a").prints(&[reason]).stdout;
        assert!(!log.contains("2 of 2 compiles"), "{log}");
    }
}

#[test]
fn plain_c_is_cached_and_a_result_goes_to_the_output_that_is_asked_for() {
    let world = World::new();
    let files = [
        ("driver.c", DRIVER),
        ("compiler", COMPILER),
        ("k.hip", "TARGET\n"),
    ];
    let build = r#"gcc driver.c -o driver; echo kept > linked; ln linked b.o
for name in a b; do
  echo "./compiler -cc1 -emit-obj -Dc -o $name.o -MT a.o -dependency-file $name.d -x c k.hip" | ./driver
done
cmp a.d b.d; cat a.o b.o linked > $OUT/a"#;
    world.recipe("a", &files, &(script(build) + "env.CC = 'clang'"));
    world.install("a");
    assert_eq!(world.read("p/a"), "c\nc\nkept\n");
    world.run("log a").prints(&["1 of 2 compiles"]);
}

#[test]
fn a_check_of_cmake_has_the_same_folder_each_time_and_is_cached_whatever_its_target_is_called() {
    let world = World::new();
    let project = "cmake_minimum_required(VERSION 3.25)\nproject(a C)
        try_compile(works SOURCE_FROM_CONTENT a.c \"int main(void) {}\" OUTPUT_VARIABLE said)
        message(${said})";
    let files = [
        ("driver.c", DRIVER),
        ("compiler", COMPILER),
        ("k.hip", "TARGET\n"),
        ("CMakeLists.txt", project),
    ];
    let build = r#"gcc driver.c -o driver; CC=gcc cmake -B build
compile() {
  echo "./compiler -cc1 -emit-obj -Dc -o k.o -MT $1 -cuid=$1 -dependency-file d -x c k.hip" | ./driver -o "$@"
  cat k.o >> $OUT/a
}
compile CMakeFiles/cmTC_1a2b3.dir/k.o
compile CMakeFiles/cmTC_4c5d6.dir/k.o
compile CMakeFiles/cmTC_4c5d6.dir/k.o -DOTHER
compile CMakeFiles/first.dir/k.o
compile CMakeFiles/other.dir/k.o"#;
    world.recipe("a", &files, &(script(build) + "env.CC = 'clang'"));
    world.install("a");
    assert_eq!(world.read("p/a"), "c\n".repeat(5));
    let said = ["/CMakeScratch/TryCompile-000000", "1 of 5 compiles"];
    world.run("log a").prints(&said);
}

/// Its output is its input, and what a variable asks for.
const SMALL_BUNDLER: &str = r#"#!/bin/sh
{ cat "${2#-input=}"; echo "$OFFLOAD_BUNDLER_COMPRESS"; } > "${3#-output=}""#;

#[test]
fn a_small_bundle_is_cached_by_its_content_and_the_bundlers_variables() {
    let world = World::new();
    let build = r#"cc driver.c -o driver; mv bundle clang-offload-bundler
bundle() { echo "$COMPILER_PATH/clang-offload-bundler -type=o -input=$1 -output=$2 $3" | ./driver; }
printf a > first; printf a > copy; printf b > other; head -c 2000000 /dev/zero > large
bundle first 1; bundle copy 2; bundle other 3; OFFLOAD_BUNDLER_COMPRESS=z bundle first 4
bundle first 5 -unbundle; bundle first 6 -unbundle
bundle first /dev/null; bundle first unknown -verbose; bundle large large.o
test -c /dev/null -a -s unknown -a -s large.o; cat 1 2 3 4 5 6 > $OUT/a"#;
    let files = [("driver.c", DRIVER), ("bundle", SMALL_BUNDLER)];
    let build = script(&format!("{build}\nTARGETS=gfx90a{BUNDLER}"));
    world.recipe("a", &files, &format!("{build}\n[gpu]"));
    world.install("a");
    assert_eq!(world.read("p/a"), "a\na\nb\naz\na\na\n");
    world.run("log a").prints(&["2 of 6 bundles"]);
}

/// Translates its first argument to its second, by a table that no argument names.
const TOOL: &str = r#"#!/usr/bin/env sh
test -e "$1" || { echo "no $1" >&2; exit 3; }
echo "translating $1"; sed -f table "$1" > "$2"; echo "$STYLE" >> /dev/null; eval "$ALSO""#;

fn run_pure_tool(world: &World, input: &str, table: &str, call: &str) -> Run {
    let files = [("bin/tool", TOOL), ("in", input), ("table", table)];
    let build = script(&format!("{call}\ncp out $OUT/a"));
    world.recipe("a", &files, &(build + "pure_tools = ['other', 'tool']"));
    world.install("a");
    world.run("log a").prints(&["\ntranslating in\n"])
}

#[test]
fn a_pure_tool_is_cached_by_its_arguments_variables_and_all_that_it_reads() {
    let world = World::new();
    for (input, table, call, expected, said) in [
        ("cuda", "s/cuda/hip/", "bin/tool in out", "hip", "0 of 1"),
        (
            "cuda",
            "s/cuda/hip/",
            "JOBS=9 bin/tool in out",
            "hip",
            "1 of 1",
        ),
        ("cuda2", "s/cuda/hip/", "bin/tool in out", "hip2", "0 of 1"),
        ("cuda", "s/cuda/roc/", "bin/tool in out", "roc", "0 of 1"),
        (
            "cuda",
            "s/cuda/hip/",
            "STYLE=1 bin/tool in out",
            "hip",
            "0 of 1",
        ),
        (
            "cuda",
            "s/cuda/hip/",
            "bin/tool in b; mv b out",
            "hip",
            "0 of 1",
        ),
    ] {
        run_pure_tool(&world, input, table, call).prints(&[&format!("{said} runs of pure tools")]);
        assert_eq!(world.read("p/a"), expected);
    }
    let failing = "bin/tool absent out || echo status $?; bin/tool in out";
    run_pure_tool(&world, "cuda", "", failing).prints(&["\nno absent\nstatus 3\n"]);
    world.run("reproduce a").ok();
}

#[test]
fn a_run_that_is_not_pure_is_not_cached() {
    for (call, reason) in [
        ("echo | bin/tool in out", "tool has a standard input"),
        (
            "ALSO=': > extra' bin/tool in out; rm extra",
            "which no argument names",
        ),
        ("ALSO='rm in' bin/tool in out; test ! -e in", "changes in"),
        ("ALSO='echo >> out' bin/tool in out", "changes out"),
        (
            "ALSO='read word < out || :' bin/tool in out",
            "out has just changed",
        ),
    ] {
        let world = World::new();
        for number in 0..2 {
            let call = format!("{call}; : {number}");
            let log = run_pure_tool(&world, "cuda", "", &call).prints(&[reason]);
            assert!(!log.stdout.contains("1 of 1 runs"), "{log:?}");
        }
    }
}

#[test]
fn a_pure_tool_is_a_file_name_and_in_no_key() {
    let world = World::new();
    let plan = |tools: &str| {
        world.simple("a", &format!("pure_tools = [{tools}]"));
        world.run("plan a --json")
    };
    assert_eq!(plan("").json(), plan("'tool'").json());
    plan("'bin/tool'").fails(&["`bin/tool` is no program's file name", "a.toml"]);
}

#[test]
fn a_pass_with_an_unknown_option_is_left_to_clang() {
    let world = World::new();
    for number in 0..2 {
        write_recipe(&world, &[VALUE], &format!("MORE=-fnew; : {number}"), "");
        world.install("a");
    }
    world.run("log a").prints(&[
        "\ncompiled: two.started\n",
        "the option -fnew is unknown",
        "1 of 1 compiles",
    ]);
}

/// Its output is its last argument, and the file that this names after `INPUT`.
const LINKER: &str = r#"#!/bin/sh
for word; do [ "$last" = -o ] && out=$word; last=$word; done
echo 'a warning of the linker' >&2
read -r first named < $last
cat $last $named > $out"#;

#[test]
fn a_link_is_cached_by_all_that_it_reads() {
    let world = World::new();
    let build = r#"cc driver.c -o driver; mv bundle clang-offload-bundler; out=$(mktemp)
printf '%s\n' "$COMPILER_PATH/lld -shared -o $out object" "$COMPILER_PATH/clang-offload-bundler $out" |
  ./driver --hip-link -fgpu-rdc
cp bundled $OUT/a"#;
    for (object, other, expected, said) in [
        ("code", "1", "code", "0 of 1 device links"),
        ("code", "2", "code", "1 of 1 device links"),
        (
            "INPUT other\n",
            "3",
            "INPUT other\n3",
            "0 of 1 device links",
        ),
        (
            "INPUT other\n",
            "4",
            "INPUT other\n4",
            "0 of 1 device links",
        ),
    ] {
        let files = [
            ("driver.c", DRIVER),
            ("lld", LINKER),
            ("bundle", "#!/bin/sh\ncat \"$@\" > bundled"),
            ("object", object),
            ("other", other),
        ];
        let build = script(&format!("{build}\nTARGETS=gfx90a{BUNDLER}"));
        world.recipe("a", &files, &format!("{build}\n[gpu]"));
        world.install("a");
        assert_eq!(world.read("p/a"), expected);
        world
            .run("log a")
            .prints(&[said, "\na warning of the linker\n"]);
    }
}

#[test]
fn plain_clang_intercepts_nothing_and_changes_no_key_or_output() {
    let install = |flag: &str, variable: &str| {
        let mut world = World::new();
        world.set("ROCBUILD_PLAIN_CLANG", variable);
        let probe = r#"echo "hooks: [$LD_PRELOAD$COMPILER_PATH]""#;
        write_recipe(&world, &[VALUE], probe, "");
        world.install(&format!("a {flag}"));
        let log = world.run("log a").ok().stdout;
        let signs = [
            !log.contains("\nhooks: []\n"),
            log.contains("from the cache"),
            world.has("root/links"),
        ];
        (signs, world.shell("ls root/records root/store"))
    };
    let (signs, keys_and_outputs) = install("", "0");
    assert_eq!(signs, [true; 3]);
    let plain = ([false; 3], keys_and_outputs);
    assert_eq!(install("--plain-clang", ""), plain);
    assert_eq!(install("", "1"), plain);
}

#[test]
fn passes_run_together_without_namespaces_too() {
    let world = World::new();
    world.shell("rm bin/bwrap");
    write_recipe(&world, &[VALUE], "export TOGETHER=1", "");
    world.install("a -j2 --isolation environment");
    assert_eq!(world.read("p/a"), "one 1\ntwo 1\n");
    assert!(!world.has("root/links/.used"));
}

#[test]
fn a_failed_pass_fails_the_build_with_its_message() {
    let world = World::new();
    write_recipe(
        &world,
        &[("second/value.h", "#error no such GPU\n")],
        "",
        "",
    );
    for _ in 0..2 {
        world.run("install a -j2").fails(&["no such GPU"]);
    }
}

#[test]
fn passes_keep_to_the_jobs_and_to_the_memory() {
    let world = World::new();
    write_recipe(&world, &[VALUE], "export ALONE=1", "");
    assert_eq!(world.install("a -j1"), ["a"]);

    let mut world = World::new();
    world.set("SLURMD_NODENAME", "node");
    world.set("SLURM_MEM_PER_NODE", "1000");
    write_recipe(
        &world,
        &[VALUE],
        "export ALONE=1",
        "[[resources]]\njob_mib = 600",
    );
    assert_eq!(world.install("a -j2"), ["a"]);
}

#[test]
fn a_sanitized_program_runs_behind_the_preloaded_hook_and_clock() {
    let world = World::new();
    let run = "echo 'int main(void) {}' > main.c; cc -fsanitize=address main.c; ./a.out";
    write_recipe(&world, &[VALUE], run, "env.ASAN_OPTIONS = 'detect_leaks=0'");
    world.run("reproduce a").ok();
}
