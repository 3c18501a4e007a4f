//! The version of RCCL that suits the GPUs and the consumer.

use crate::support::*;

const PINNED: &str = "--toolchain pinned --sources debian";

fn untested(world: &World, args: &str) -> Vec<String> {
    let plan = world.run(&format!("plan rccl --json {args}")).json();
    let packages = plan["packages"].as_array().unwrap().iter();
    packages
        .filter(|package| !["built", "simulated"].contains(&package["status"].as_str().unwrap()))
        .map(|package| format!("{} {}", package["name"], package["version"]).replace('"', ""))
        .collect()
}

/// Makes `venv/lib/plugin.so`, which calls `symbols` in the copy of RCCL that lies beside it.
fn plugin(world: &World, hip: u32, symbols: &[&str]) {
    let definitions: String = symbols
        .iter()
        .map(|name| format!("int {name}(void) {{ return 1; }}\n"))
        .collect();
    let declarations: String = symbols
        .iter()
        .map(|name| format!("int {name}(void);\n"))
        .collect();
    let calls = symbols.join("() + ");
    world.write("venv/lib/rccl.c", definitions);
    world.write(
        "venv/lib/plugin.c",
        format!("{declarations}int call(void) {{ return {calls}(); }}"),
    );
    world.shell(&format!(
        "cd venv/lib
         cc -shared -o libamdhip64.so -Wl,-soname,libamdhip64.so.{hip} -xc /dev/null
         cc -shared -o librccl.so.1 -Wl,-soname,librccl.so.1 rccl.c
         cc -shared -fPIC -o plugin.so plugin.c -Wl,--no-as-needed,--disable-new-dtags,-rpath,'$ORIGIN' \
           librccl.so.1 libamdhip64.so
         mv libamdhip64.so libamdhip64.so.{hip}"
    ));
}

#[test]
fn a_new_gpu_changes_only_rccl() {
    let world = World::new();
    for (gpu, why) in [
        ("mi300x", "does not support gfx942"),
        ("rx9070,mi250x", "does not support gfx1201"),
        ("rx7900xtx", "is built for gfx1100 only if it is named"),
        ("gfx1102,gfx90a", "is built for gfx1102 only if it is named"),
    ] {
        let args = format!("{PINNED} --gpu {gpu}");
        assert_eq!(untested(&world, &args), ["rccl 6.4.1"]);
        let why = format!("taking rccl 6.4.1, since rccl 5.4.3 {why}");
        world
            .run(&format!("plan rccl {args}"))
            .says(&[&why, "untested"]);
    }
    assert!(untested(&world, &format!("{PINNED} --gpu gfx90a")).is_empty());
}

#[test]
fn a_version_that_must_be_named_is_never_a_default() {
    let world = World::new();
    let named = format!("rccl@5.4.3 {PINNED} --gpu gfx1100");
    assert_eq!(world.plan(&named).last().unwrap(), "rccl 5.4.3 build");
    // No fallback has gfx803.
    world
        .run(&format!("plan rccl {PINNED} --gpu gfx803,gfx1100"))
        .fails(&["only if it is named", "`rccl@5.4.3`"]);
    let refusal = ["only if it is named", "`rccl@6.4.1` or `rccl@5.4.3`"];
    world
        .run(&format!(
            "plan rccl {PINNED} --gpu gfx1100 --profile baseline"
        ))
        .fails(&refusal);
    world.write("site/rocbuild.toml", "packages = ['rccl']\ngpu = 'gfx90a'");
    world.run(&format!("lock {PINNED} --project site")).ok();
    let over_lock = world.plan(&format!("{PINNED} --project site --gpu gfx1100"));
    assert_eq!(over_lock.last().unwrap(), "rccl 6.4.1 build");
    world.run(&format!("lock {named}")).ok();
    world.run(&format!("plan {PINNED} --locked")).ok();
    let renewed = world.run(&format!("lock {PINNED} --json")).json();
    assert_eq!(renewed["packages"]["rccl"]["version"], "5.4.3");
}

#[test]
fn a_gpu_that_the_runtime_lacks_is_refused_with_a_way_on_that_plans() {
    let world = World::new();
    for (package, gpu, refusal) in [
        ("rccl", "mi355x", "hip 6.4.3 does not support gfx950"),
        ("rccl", "mi355x,mi250x", "hip 6.4.3 does not support gfx950"),
        ("hip", "mi355x", "hip 6.4.3 does not support gfx950"),
        ("rccl@5.4.3", "mi355x", "rccl 5.4.3 does not support gfx950"),
        (
            "rccl@6.3.3",
            "gfx940",
            "comgr 7.0.2 does not support gfx940",
        ),
        ("rccl", "gfx941", "rccl 5.4.3 does not support gfx941"),
    ] {
        let plan = |args: &str| world.run(&format!("plan {args} {PINNED} --gpu {gpu}"));
        let refused = plan(package).fails(&[refusal, "hint: use `"]);
        let name = package.split('@').next().unwrap();
        // A way on replaces the version only of the package that was refused.
        let kept = if refusal.starts_with(name) {
            name
        } else {
            package
        };
        for way in refused
            .stderr
            .rsplit("hint: ")
            .next()
            .unwrap()
            .split('`')
            .skip(1)
            .step_by(2)
        {
            plan(&format!("{kept} {way}")).ok();
        }
    }
}

#[test]
fn rccl_leaves_out_what_can_crash_or_only_serves_its_makers_tests() {
    let world = World::new();
    world
        .run("show rccl@6.4.1")
        .prints(&["-DENABLE_MSCCL_KERNEL=OFF"]);
    world
        .run("show rccl@7.0.2")
        .prints(&["-DFAULT_INJECTION=OFF", "-DENABLE_MSCCL_KERNEL=ON"]);
}

#[test]
fn status_holds_only_for_the_sources_that_were_built() {
    let untested = untested(&World::new(), "--toolchain pinned --sources upstream");
    assert!(untested.contains(&"hip 6.4.3".into()), "{untested:?}");
    assert!(!untested.contains(&"rccl 5.4.3".into()), "{untested:?}");
}

#[test]
fn an_option_that_is_newer_than_a_lock_keeps_its_default() {
    let world = World::new();
    world
        .run(&format!(
            "lock rccl@6.4.1 {PINNED} -o rccl.rocm-core=true -o rccl.rocprofiler-register=true"
        ))
        .ok();
    world.shell("sed -i '/^rocm-core = true/d; /^rocprofiler-register = true/d' rocbuild.lock");
    let plan = world.plan(&format!("rccl --locked {PINNED}"));
    assert!(plan.contains(&"rocprofiler-register 6.4.3 build".into()));
}

#[test]
fn a_consumer_gets_a_version_with_its_symbols() {
    let world = World::new();
    for (symbols, expected) in [
        (["ncclAllReduce", "ncclSend"], "rccl 5.4.3 build"),
        (["ncclAllReduce", "ncclCommRegister"], "rccl 6.4.1 build"),
        (["ncclCommSplit", "ncclCommShrink"], "rccl 7.1.1 build"),
    ] {
        plugin(&world, 6, &symbols);
        for path in ["venv", "venv/lib/plugin.so"] {
            let plan = world.plan(&format!("rccl {PINNED} --for {path}"));
            assert_eq!(plan.last().unwrap(), expected);
        }
    }
    world
        .run("plan rccl@5.4.3 --for venv")
        .fails(&["lacks ncclCommShrink, ncclCommSplit", "`rccl@7.1.1`"]);
    plugin(&world, 6, &["ncclOfTheFuture"]);
    world
        .run("plan rccl --for venv")
        .fails(&["lacks ncclOfTheFuture", "no version"]);
    world.run("plan rccl --for absent").fails(&["absent"]);
    world
        .run("plan rccl --for home")
        .ok()
        .says(&["--for changes nothing"]);
}

#[test]
fn a_consumer_of_another_hip_is_sent_to_its_release() {
    let world = World::new();
    plugin(&world, 7, &["ncclAllReduce"]);
    world
        .run(&format!("plan rccl {PINNED} --for venv"))
        .fails(&["hip 6.4.3 lacks libamdhip64.so.7", "`--profile rocm-7.2`"]);
    world
        .run(&format!("plan rccl {PINNED} --for venv --profile rocm-7.2"))
        .ok();
}

#[test]
fn run_for_puts_the_environments_library_before_a_bundled_one() {
    let world = World::new();
    let dependency = "mkdir $OUT/lib; echo 'int two(void) { return 2; }' | $CC -xc -shared -o $OUT/lib/libtwo.so -";
    world.recipe_from("two", "", &script(dependency));
    let build = script(
        "mkdir $OUT/lib; echo 'int two(void); int ncclAllReduce(void) { return two(); }' |
        $CC -xc -shared -fPIC -Wl,-soname,librccl.so.1 -o $OUT/lib/librccl.so.1 - -ltwo",
    );
    let api = "[depends]\nrun = ['two']\n[api]\nlibrary = 'librccl'\nsymbol_prefixes = ['nccl']\nhas = []";
    world.recipe_from("rccl", "", &(build + api));
    world.install("rccl");
    plugin(&world, 6, &["ncclAllReduce"]);
    world.write(
        "main.c",
        "#include <dlfcn.h>\nint main(int n, char **names) { return ((int (*)(void))dlsym(dlopen(names[1], RTLD_NOW), \"call\"))(); }",
    );
    world.shell("cc -o main main.c -ldl");
    world
        .run("run --prefix p -- ./main venv/lib/plugin.so")
        .exits(1);
    world
        .run("run --prefix p --for venv -- ./main venv/lib/plugin.so")
        .exits(2);
    let audit = world.run("audit p/lib/librccl.so.1 --for venv").exits(1);
    assert_has(&audit.stdout, &["plugin.so will load", "LD_PRELOAD"]);

    plugin(&world, 6, &["ncclAllReduce", "ncclCommSplit"]);
    world
        .run("run --prefix p --for venv -- ./main")
        .fails(&["lacks ncclCommSplit", "rocbuild install rccl --for venv"]);
    world
        .run("run --prefix p --for home -- ./main")
        .fails(&["links to no library"]);
}
