//! Modulefiles. `tests/stack/check-modules.sh` loads them with the real Lmod and Environment Modules.

use crate::support::*;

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
        .prints(&[r#"setenv("ODD", "$a [b] \"c\" \\d")"#]);
    let tcl = world.run("module --prefix p --format tcl");
    let tcl = tcl.prints(&[
        "#%Module",
        "conflict rocm",
        r#"setenv ODD "\$a \[b\] \"c\" \\d""#,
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
