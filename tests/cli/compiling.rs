//! HIP compiles side by side and from the cache.
//! `tests/stack/check-compiles.sh` tries them with the real clang.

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

/// The output is the preprocessed source. With `together`, a pass ends only once both have started.
const COMPILER: &str = r#"#!/bin/sh
action=$2 target=${3#-D} out=$5
for word; do [ "$last" = -dependency-file ] && depfile=$word; last=$word; done
preprocess() { cc -E -P -x c -Ifirst -Isecond -DTARGET=$target -MD -MF "$depfile" k.hip; }
if [ $action = -Eonly ]; then preprocess > /dev/null; exit; fi
touch $target.started; echo "warning for $target" >&2
if test -e together; then until test -e one.started -a -e two.started; do sleep 0.05; done; fi
if test -e alone; then mkdir busy && sleep 0.1 && rmdir busy || exit; fi
preprocess > $out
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
    let compiled = [
        "\ncompiled: one.started two.started\n",
        "0 of 2 HIP compiles",
    ];
    install(&[VALUE], "touch together").prints(&compiled);
    assert_eq!(world.read("p/a"), "one 1\ntwo 1\n");

    let seconds = || world.shell("grep -o 'seconds[^,]*' root/usage/a/*");
    let cold = seconds();
    let cached = [
        "\ncompiled:\n",
        "2 of 2 HIP compiles",
        "\nwarning for two\n",
    ];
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
        ("sed -i 's/one 1/one 7/' root/links/a/*", "1 of 2"),
        ("truncate -s -1 root/links/a/*", "0 of 2"),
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
fn a_pass_that_reads_an_unlisted_file_is_not_cached() {
    let world = World::new();
    for blob in ["A", "B"] {
        write_recipe(&world, &[VALUE, ("blob", blob)], "", "");
        world.install("a");
        assert_eq!(world.read("p/a"), format!("one 1\n{blob}two 1\n{blob}"));
        world.run("log a").prints(&["not cached: blob is read"]);
    }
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
        "1 of 1 HIP compiles",
    ]);
}

/// Its output is its last argument, and the file that this names after `INPUT`.
const LINKER: &str = r#"#!/bin/sh
for word; do [ "$last" = -o ] && out=$word; last=$word; done
echo 'a warning of the linker' >&2
read -r first named < $last
cat $last $named > $out"#;

#[test]
fn a_link_is_cached_only_if_its_arguments_name_all_that_it_reads() {
    let world = World::new();
    let build = r#"cc driver.c -o driver; mv bundle clang-offload-bundler; out=$(mktemp)
printf '%s\n' "$COMPILER_PATH/lld -shared -o $out object" "$COMPILER_PATH/clang-offload-bundler $out" |
  ./driver --hip-link -fgpu-rdc
cp bundled $OUT/a"#;
    for (object, other, expected, said) in [
        ("code", "1", "code", "0 of 1 device links"),
        ("code", "2", "code", "1 of 1 device links"),
        ("INPUT other\n", "3", "INPUT other\n3", "other is read"),
        ("INPUT other\n", "4", "INPUT other\n4", "other is read"),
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
    write_recipe(&world, &[VALUE], "touch alone", "");
    assert_eq!(world.install("a -j1"), ["a"]);

    let mut world = World::new();
    world.set("SLURMD_NODENAME", "node");
    world.set("SLURM_MEM_PER_NODE", "1000");
    write_recipe(
        &world,
        &[VALUE],
        "touch alone",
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
