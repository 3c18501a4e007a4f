//! What `run`, `env`, `test` and `doctor` do about other copies of an environment's libraries.

use crate::support::*;

/// The environment `p` has a public libword and a private libprivate, which both say "own". The
/// folders `other` and `system` have a copy of one each. `./opener` opens libword by name.
pub fn with_another_rocm() -> World {
    let world = World::new();
    let library = r#"library() { mkdir -p $1
        echo "const char *$2(void) { return \"$3\"; }" | cc -xc -shared -fPIC -Wl,-soname,lib$2.so.1 -o $1/lib$2.so.1 -; }"#;
    let main = "#include <stdio.h>\nconst char *word(void), *private(void);
        int main(void) { printf(\"%s %s\\n\", word(), private()); }";
    let build = format!(
        "{library}; library $OUT/lib word own; library $OUT/lib/inner private own; mkdir $OUT/bin
        cc main.c $OUT/lib/libword.so.1 $OUT/lib/inner/libprivate.so.1 -o $OUT/bin/say \
        -Wl,--enable-new-dtags,-rpath,'$ORIGIN/../lib:$ORIGIN/../lib/inner'"
    );
    let rest = "[test]\nrun = 'say'\n[export]\nvars = { ROCM_PATH = '{prefix}' }
        paths = { MANPATH = '{prefix}/man', XDG_DATA_DIRS = '{prefix}/share' }";
    world.recipe("a", &[("main.c", main)], &(script(&build) + rest));
    world.install("a");
    world.write(
        "opener.c",
        r#"#include <dlfcn.h>
        #include <stdio.h>
        int main(void) { puts(((const char *(*)(void))dlsym(dlopen("libword.so.1", RTLD_NOW), "word"))()); }"#,
    );
    world.shell(&format!(
        "{library}; library other word other; library system private system; cc opener.c -o opener -ldl"
    ));
    world.link_tool("bash");
    world
}

#[test]
fn the_environments_libraries_go_before_another_rocm() {
    let mut world = with_another_rocm();
    world.set("LD_LIBRARY_PATH", world.path("other"));
    for (command, expected) in [
        ("run --prefix p say", "own own\n"),
        ("run --prefix p ./opener", "own\n"),
        ("test --prefix p", "own own\na: passed\n"),
    ] {
        let run = world.run(command).ok();
        assert_eq!(run.stdout, expected);
        assert!(!run.stderr.contains("warning"), "{}", run.stderr);
    }
    world.write("env.sh", world.run("env --prefix p").ok().stdout);
    assert_eq!(
        world.shell("export LD_LIBRARY_PATH=other; ./opener; . ./env.sh; ./opener"),
        "other\nown\n"
    );
    assert_has(
        &world.run("doctor --prefix p").stdout,
        &[
            "other, on LD_LIBRARY_PATH, hides",
            "libword.so.1",
            "put the environment first",
        ],
    );
    world.set("LD_LIBRARY_PATH", "p/lib:other");
    assert_has(&world.run("doctor --prefix p").stdout, &["nothing hides"]);
}

#[test]
fn what_still_hides_a_library_is_named() {
    let mut world = with_another_rocm();
    world.shell("cc opener.c -o fixed -ldl -Wl,--disable-new-dtags,-rpath,'$ORIGIN/other'");
    world
        .run("run --prefix p ./fixed")
        .prints(&["other"])
        .says(&["/other, in the RPATH of", "libword.so.1"]);

    let folders = format!("other:{}", world.path("system").display());
    world.set("LD_LIBRARY_PATH", folders);
    let warning = ["system, on LD_LIBRARY_PATH, hides", "libprivate.so.1"];
    for command in ["run --prefix p say", "test --prefix p"] {
        world.run(command).prints(&["own system"]).says(&warning);
    }
    world.run("env --prefix p").ok().says(&warning);
    assert_has(&world.run("doctor --prefix p").stdout, &warning);

    world.shell("cp other/libword.so.1 renamed.so");
    world.set("LD_PRELOAD", "./renamed.so");
    world
        .run("run --prefix p say")
        .prints(&["other system"])
        .says(&["./renamed.so, in LD_PRELOAD, hides"]);
}

#[test]
fn a_search_path_that_was_not_set_keeps_its_default() {
    let mut world = with_another_rocm();
    let show = "/usr/bin/printenv MANPATH XDG_DATA_DIRS";
    let prefix = world.path("p").display().to_string();
    let expected = format!("{prefix}/man:\n{prefix}/share:/usr/local/share:/usr/share\n");
    assert_eq!(
        world.run(&format!("run --prefix p {show}")).ok().stdout,
        expected
    );
    world.write("env.sh", world.run("env --prefix p").ok().stdout);
    world.write(
        "env.fish",
        world.run("env --prefix p --shell fish").ok().stdout,
    );
    for shell in ["sh -uc '. ./env.sh", "fish -c 'source env.fish"] {
        assert_eq!(
            world.shell(&format!("HOME=$PWD/home {shell}; {show}'")),
            expected
        );
        assert_eq!(
            world.shell(&format!(
                "HOME=$PWD/home MANPATH=/a XDG_DATA_DIRS=/b {shell}; {show}'"
            )),
            format!("{prefix}/man:/a\n{prefix}/share:/b\n")
        );
    }
    world.set("PATH", "");
    world
        .run("run --prefix p printenv PATH")
        .prints(&["/p/bin:", ":/usr/bin"]);
}
