//! Modulefiles, loaded with Lmod. `tests/stack/check-modules.sh` tries Environment Modules too.

use crate::{activation::with_another_rocm, support::*};

/// Runs a script in which `module` is Lmod, with the modules in `m`, and `rocbuild` is this world's.
fn with_lmod(world: &World, script: &str) -> String {
    let rocbuild = env!("CARGO_BIN_EXE_rocbuild");
    world.shell(&format!(
        r#"exec 2>&1; export HOME=$PWD/home MODULEPATH=$PWD/m
        module() {{ commands=$(/usr/share/lmod/lmod/libexec/lmod sh "$@"); eval "$commands"; }}
        rocbuild() {{ '{rocbuild}' --root root --recipes recipes --toolchain host --gpu gfx90a "$@"; }}
        {script}"#
    ))
}

#[test]
fn a_modulefile_sets_what_env_sets() {
    let world = World::new();
    world.simple(
        "hello",
        "[export]\nvars = { ODD = '$a [b] \"c\" \\d' }\npaths = { MANPATH = '{prefix}/man' }\n",
    );
    world.install("hello");
    let lua = world
        .run("module --prefix p")
        .prints(&[r#"pushenv("ODD", "$a [b] \"c\" \\d")"#]);
    let tcl = world.run("module --prefix p --format tcl");
    let tcl = tcl.prints(&[
        "#%Module",
        "conflict rocm",
        r#"push ODD "\$a \[b\] \"c\" \\d""#,
    ]);
    let env = world.run("env --prefix p --json").json();
    let paths = env["paths"].as_object().unwrap();
    assert!(paths.contains_key("MANPATH"));
    for (name, entries) in paths {
        assert!(
            lua.stdout
                .contains(&format!("prepend_path(\"{name}\", {})", entries[0]))
        );
        assert!(
            tcl.stdout
                .contains(&format!("prepend-path {name} {}", entries[0]))
        );
    }
}

#[test]
fn it_is_written_under_its_name() {
    let world = World::new();
    world.run("module --prefix p").fails(&["hint: "]);
    world.simple("hello", "");
    world.install("hello");
    world
        .run("module --prefix p --out m")
        .prints(&["m/rocm/any.lua"]);
    world
        .run("module --prefix p --out m --format tcl --name hello/mi250x")
        .ok();
    assert!(world.read("m/hello/mi250x").contains("conflict hello\n"));
    world.run("module --prefix p --out m --name ../x").exits(2);
}

#[test]
fn two_releases_each_keep_a_name() {
    let world = World::new();
    world.simple("a", "[versions.2]");
    for (spec, prefix) in [("a@1.0", "one"), ("a@2", "two")] {
        world.run(&format!("install {spec} --prefix {prefix}")).ok();
        world
            .run(&format!("module --prefix {prefix} --out modules"))
            .prints(&["rocm/any.lua"]);
    }
    for (name, prefix) in [
        ("any-a-1.0", "/one/bin"),
        ("any-a-2", "/two/bin"),
        ("any", "/two/bin"),
    ] {
        assert_has(&world.read(&format!("modules/rocm/{name}.lua")), &[prefix]);
    }
    world.run("install a@2 --prefix one").ok();
    world
        .run("module --prefix one --out modules")
        .ok()
        .says(&["any-a-1.0.lua leads to the same prefix"]);
}

#[test]
fn loading_gives_the_environments_libraries_and_unloading_restores_all() {
    let world = with_another_rocm();
    let script = "export ROCM_PATH=/site LD_LIBRARY_PATH=other
        module load rocm/any; ./opener; echo $ROCM_PATH,$MANPATH,$XDG_DATA_DIRS | sed s,$PWD/,,g
        module unload rocm/any; ./opener
        echo $ROCM_PATH,$LD_LIBRARY_PATH,${MANPATH-unset},${XDG_DATA_DIRS-unset}; env | sed -n /^ROCBUILD_/p";
    for format in ["lua", "tcl"] {
        world.shell("rm -rf m");
        world
            .run(&format!("module --prefix p --out m --format {format}"))
            .ok();
        // Lmod writes an empty entry at the end of a list as two colons.
        assert_eq!(
            with_lmod(&world, script).replace("::", ":"),
            "own\np,p/man:,p/share:/usr/local/share:/usr/share\nother\n/site,other,unset,unset\n",
            "{format}"
        );
    }
}

#[test]
fn a_later_module_does_not_hide_the_libraries_and_a_folder_that_does_is_named() {
    let world = with_another_rocm();
    world.run("module --prefix p --out m").ok();
    world.write("m/site.lua", "prepend_path('LD_LIBRARY_PATH', 'other')");
    assert_eq!(
        with_lmod(&world, "module load rocm/any; module load site; ./opener"),
        "own\n"
    );
    let output = with_lmod(
        &world,
        "export LD_LIBRARY_PATH=other:system; module load rocm/any",
    );
    assert_has(
        &output,
        &["system, on LD_LIBRARY_PATH, hides", "libprivate.so.1"],
    );
    assert!(!output.contains("libword"), "{output}");
}

#[test]
fn the_module_of_a_generation_never_moves() {
    let world = World::new();
    let build = "mkdir $OUT/bin; echo $OPTION_N > $OUT/n
        printf '#!/bin/sh\\ncat %s/n' $PREFIX > $OUT/bin/show; chmod +x $OUT/bin/show";
    world.recipe_from("a", "", &(script(build) + "[options.n]\ndefault = 1"));
    world.install("a");
    world.install("a -o a.n=2");
    world
        .run("module --prefix p@3")
        .fails(&["no generation 3", "1, 2"]);
    world
        .run("module --prefix p@2 --out m")
        .prints(&["m/rocm/any-a-1.0-gen2.lua"]);
    assert_eq!(world.shell("ls m/rocm"), "any-a-1.0-gen2.lua\n");
    world.run("rollback --prefix p").ok();
    world
        .run("gc --keep 1")
        .prints(&["0 outputs and 1 generations"]);
    world
        .run("install a -o a.n=3 --prefix p")
        .ok()
        .says(&["generation 3"]);
    assert_eq!(
        with_lmod(&world, "module load rocm/any-a-1.0-gen2; show"),
        "2\n"
    );
    world.run("module --prefix p@2 --out m").ok();
    world.run("verify").ok();

    for change in [
        "install a --prefix p@2",
        "uninstall a --prefix p@2",
        "install a --prefix p@1",
    ] {
        world.run(change).fails(&["never changes"]);
    }
    world
        .run("module --prefix p --out m --name rocm/any-a-1.0-gen2")
        .fails(&["p@2", "never moves"]);
    world.shell("rm p@2");
    world
        .run("gc --keep 1")
        .prints(&["2 outputs and 2 generations"]);
}

#[test]
fn loading_an_environments_module_changes_no_plan() {
    let world = World::new();
    let build = "mkdir $OUT/bin; echo 'exit 1' > $OUT/bin/perl; chmod +x $OUT/bin/perl";
    world.recipe_from("a", "", &script(build));
    world.install("a");
    world.program("venv/bin/python3", "exit 1");
    world.write("m/site.lua", "");
    world.run("module --prefix p --out m").ok();
    // A site's module and a Python on PATH change the host's toolchain only together.
    let (python, site) = ("PATH=$PWD/venv/bin:$PATH", "module load site");
    let plan = "rocbuild plan --locked > log 2>&1 && echo same || grep -o drifted log";
    for (before, after) in [(python, site), (site, python)] {
        let script = format!(
            "{before}; rocbuild lock a > log 2>&1; module load rocm/any; {plan}; {after}; {plan}"
        );
        assert_eq!(with_lmod(&world, &script), "same\ndrifted\n", "{before}");
    }
}
