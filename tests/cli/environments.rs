//! Environments, their generations, and garbage collection.

use crate::support::*;
use std::os::unix::fs::PermissionsExt;

fn stack() -> World {
    let world = World::new();
    for name in ["tool", "lib", "headers", "other"] {
        world.simple(name, "");
    }
    world.simple(
        "app",
        "[depends]\nbuild = ['tool']\nrun = ['lib']\ndev = ['headers']",
    );
    world
}

#[test]
fn install_adds_uninstall_removes_and_rollback_returns() {
    let world = stack();
    world.install("app");
    world.install("other");
    assert_eq!(world.shell("ls p"), "app\nheaders\nlib\nother\n");
    world
        .run("uninstall lib --prefix p")
        .fails(&["lib is needed by app"]);
    world
        .run("uninstall ap --prefix p")
        .fails(&["did you mean `app`"]);
    world.run("uninstall app --prefix p").ok();
    assert_eq!(world.shell("ls p"), "other\n");
    world.run("rollback --prefix p").ok();
    world.run("rollback --prefix p").ok();
    assert_eq!(world.shell("ls p"), "app\nheaders\nlib\n");
    world
        .run("rollback --prefix p")
        .fails(&["no generation before 1"]);
    world.run("rollback --prefix p --to 3").ok();
    world
        .run("list --kind generations --prefix p")
        .prints(&["3  current  other 1.0"]);
}

#[test]
fn the_same_install_makes_no_generation_and_a_failed_one_changes_nothing() {
    let world = stack();
    world.install("app");
    world
        .run("install app --prefix p")
        .ok()
        .says(&["up to date", "generation 1"]);
    world.recipe_from("lib", "", &script("echo broken > $OUT/lib; false"));
    world.run("install app --prefix p").exits(1);
    assert_eq!(world.read("p/lib"), "lib\n");
}

#[test]
fn replacing_a_library_warns_about_those_that_load_it() {
    let world = stack();
    world.install("app");
    world.recipe_from("lib", "", &script("echo new > $OUT/lib"));
    world
        .run("install lib --prefix p")
        .ok()
        .says(&["app was built against another lib"]);
}

#[test]
fn gc_keeps_what_any_generation_needs() {
    let world = stack();
    world.install("app");
    world.install("other");
    world.run("uninstall other --prefix p").ok();
    world
        .run("gc --dry-run")
        .prints(&["would delete 1 outputs"]);
    world.run("path tool").ok();
    world
        .run("gc")
        .prints(&["deleted 1 outputs and 0 generations"]);
    world.run("path tool").fails(&["has not been built"]);
    assert_eq!(
        world.plan("app"),
        ["headers 1.0 reuse", "lib 1.0 reuse", "app 1.0 reuse"]
    );
    world
        .run("gc --keep 1 --caches")
        .prints(&["deleted 1 outputs and 2 generations"]);
    world.run("plan other").prints(&["no longer in the store"]);
    assert!(world.install("app").is_empty());
    assert_eq!(world.read("p/app"), "app\n");
}

#[test]
fn text_and_links_follow_the_prefix_and_all_is_read_only() {
    let world = World::new();
    let build = "mkdir $OUT/bin; echo data > $OUT/data; ln -s $PREFIX/data $OUT/bin/link
        printf '#!/bin/sh\\ncat \"%s/bin/link\"' $PREFIX > $OUT/bin/show; chmod +x $OUT/bin/show";
    world.recipe_from("a", "", &script(build));
    let prefix = format!("{}/p", "long".repeat(50));
    world.run(&format!("install a --prefix {prefix}")).ok();
    assert_eq!(world.shell(&format!("{prefix}/bin/show")), "data\n");
    let stored = world.run("path a").ok().stdout;
    for path in [
        format!("{prefix}/bin"),
        format!("{prefix}/bin/show"),
        format!("{}/data", stored.trim()),
    ] {
        assert_eq!(
            world.path(&path).metadata().unwrap().permissions().mode() & 0o222,
            0,
            "{path}"
        );
    }
    world
        .run("install a --prefix $(x)")
        .fails(&["would break a's bin/show"]);
}

#[test]
fn different_files_at_one_path_name_both_owners() {
    let world = World::new();
    for (name, text) in [("a", "one"), ("b", "one"), ("c", "two")] {
        world.recipe_from(
            name,
            "",
            &script(&format!("echo {text} > $OUT/file; touch $OUT/{name}")),
        );
    }
    world.install("a b");
    world
        .run("install c --prefix p")
        .fails(&["a and c both install file"]);
    assert_eq!(world.shell("ls p"), "a\nb\nfile\n");
}

#[test]
fn someone_elses_folder_is_refused_and_an_empty_one_is_taken() {
    let world = stack();
    world.write("mine/notes", "keep");
    world.shell("ln -s mine link; mkdir p");
    for prefix in ["mine", "link", "mine/notes"] {
        let run = world
            .run(&format!("install lib --prefix {prefix}"))
            .fails(&["did not put there"]);
        assert!(!run.stderr.contains("building"));
    }
    assert_eq!(world.read("link/notes"), "keep");
    world.run("install lib --prefix p/").ok();
    assert!(world.has("p/lib"));
}

#[test]
fn env_and_run_give_the_same_variables_whatever_they_hold() {
    let world = World::new();
    let export = r#"[export]
vars = { ODD = "it's \"$HOME\" `x` \\ é\nz" }
paths = { LIST_PATH = "{prefix}/list" }"#;
    world.recipe_from(
        "a",
        "",
        &(script("mkdir $OUT/bin; cp /usr/bin/printenv $OUT/bin/printenv") + export),
    );
    world.run("install a").ok();
    let prefix = world.path("root/environments/default");
    let expected = format!("it's \"$HOME\" `x` \\ é\nz\n{}/list\n", prefix.display());
    assert_eq!(
        world.run("run -- printenv ODD LIST_PATH").ok().stdout,
        expected
    );
    world.run("run -- printenv UNSET").exits(1);
    world.run("run -- nothing").fails(&["cannot run nothing"]);
    world.write("env.sh", world.run("env").ok().stdout);
    assert_eq!(world.shell(". ./env.sh; printenv ODD LIST_PATH"), expected);
    world.write("env.fish", world.run("env --shell fish").ok().stdout);
    assert_eq!(
        world.shell("HOME=$PWD/home fish -c 'source env.fish; printenv ODD LIST_PATH'"),
        expected
    );
}

#[test]
fn a_folder_whose_files_gc_would_delete_is_no_root() {
    let world = stack();
    world.write("project/logs/mine", "keep");
    world
        .run("install lib --root project")
        .fails(&["a `logs` folder that rocbuild did not make"]);
    world.run("gc --caches --root project").ok();
    assert_eq!(world.read("project/logs/mine"), "keep");
}

#[test]
fn prefixes_that_cannot_work_are_refused() {
    let world = stack();
    world.install("lib");
    world.recipe_from("text", "", &script("echo $PREFIX > $OUT/text"));
    for (prefix, why) in [
        ("~/rocm", "did not expand"),
        ("root/scratch/p", "rocbuild empties"),
        ("p/inner", "inside the environment"),
        ("a:b", "would break"),
    ] {
        world
            .run(&format!("install text --prefix {prefix}"))
            .fails(&[why]);
    }
}

#[test]
fn replacing_a_package_that_was_asked_for_is_announced() {
    let world = stack();
    world.recipe_from(
        "lib",
        "",
        &(script("echo $OPTION_FAST > $OUT/lib") + "[options.fast]\ndefault = false"),
    );
    world.install("lib -o lib.fast=true");
    world
        .run("install app --prefix p")
        .ok()
        .says(&["the lib 1.0 that you installed is replaced"]);
}

#[test]
fn gc_follows_a_moved_root_and_lets_go_of_a_removed_prefix() {
    let world = stack();
    world.run("install lib").ok();
    world.install("other");
    world.shell("mv root moved; rm p");
    world.run("gc --root moved").prints(&["deleted 0 outputs"]);
    world
        .run("gc --root moved --keep 1")
        .prints(&["deleted 1 outputs and 1 generations"]);
    world.run("path lib --root moved").ok();
}

#[test]
fn other_users_can_enter_an_environment_whatever_the_umask() {
    let world = stack();
    let rocbuild = env!("CARGO_BIN_EXE_rocbuild");
    world.shell(&format!("umask 027; {rocbuild} --root root --recipes recipes --toolchain host install lib --prefix p"));
    assert_eq!(world.shell("stat -c %a .p.rocbuild p/"), "755\n555\n");
}

#[test]
fn a_groups_folder_stays_the_groups() {
    let world = stack();
    let rocbuild = env!("CARGO_BIN_EXE_rocbuild");
    world.shell(&format!("mkdir -m 2775 g; umask 002; {rocbuild} --root g/root --recipes recipes --toolchain host install lib --prefix g/p"));
    assert_eq!(
        world.shell("stat -c %a g/.p.rocbuild g/root/store g/.p.rocbuild/lock"),
        "2775\n2775\n664\n"
    );
}

#[test]
fn a_script_runs_in_a_prefix_with_a_space() {
    let world = World::new();
    let build = "mkdir $OUT/bin; cd $OUT/bin; cp /bin/sh shell; printf '#!%s/bin/shell -e\\necho $-' $PREFIX > tool; chmod +x tool";
    world.recipe_from("a", "", &script(build));
    Run::of(&mut world.command(&["install", "a", "--prefix", "my rocm"])).ok();
    assert_has(&world.shell("env -i 'my rocm/bin/tool'"), &["e"]);
    world.run("verify").ok();
}

#[test]
fn a_program_that_cmake_links_follows_the_prefix() {
    let world = World::new();
    let config = r#"get_filename_component(FILE "${CMAKE_CURRENT_LIST_FILE}" REALPATH)
        get_filename_component(TOP "${FILE}/../../../.." ABSOLUTE)
        set(WORD ${TOP}/lib/libword.so)"#;
    let build = "mkdir -p $OUT/lib/cmake/word; cp word-config.cmake $OUT/lib/cmake/word
        echo \"int word(void) { return $OPTION_N; }\" | $CC -xc -shared -Wl,-soname,libword.so -o $OUT/lib/libword.so -";
    world.recipe(
        "word",
        &[("word-config.cmake", config)],
        &(script(build) + "[options.n]\ndefault = 1"),
    );
    world.install("word");
    world.write(
        "app/main.c",
        "int word(void); int main(void) { return word(); }",
    );
    world.write(
        "app/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(app C)\nfind_package(word)
        add_executable(app main.c)\ntarget_link_libraries(app ${WORD})",
    );
    world.shell("cmake -S app -B app -DCMAKE_PREFIX_PATH=$PWD/p; cmake --build app");
    world.install("word -o word.n=2");
    world.run("gc --keep 1").ok();
    assert_eq!(world.shell("app/app || echo $?"), "2\n");
    world.run("verify").ok();
}
