//! A lock gives the locked bytes, or the difference is named.

use crate::{externals::fake_rocm, support::*};

const MI300X: &str = "simd_count 1216\ngfx_target_version 90402\nvendor_id 4098\n";

fn add_mi300x(world: &World) {
    world.write("sys/class/kfd/kfd/topology/nodes/0/properties", MI300X);
}

#[track_caller]
fn targets(run: Run) -> String {
    run.json()["gpu_targets"].to_string()
}

/// A project whose `a` is built from a header of the external `x`.
fn on_external() -> World {
    let world = World::new();
    world.write("x/include/x.h", "1");
    let build = script("cp {dep:x}/include/x.h $OUT/a");
    world.recipe_from("a", "", &(build + "[depends]\nrun = ['x']"));
    world.write(
        "rocbuild.toml",
        "packages = ['a']\nexternals.x = { prefix = 'x', version = '1', paths = ['more'] }",
    );
    world.write("more/libmore.so", "1");
    world.run("lock").ok();
    world
}

#[test]
fn exported_files_are_the_locked_ones_with_the_locked_targets() {
    let world = World::new();
    let export = |text| {
        world.simple(
            "a",
            &format!("[export.files]\nnote = '{text} @GPU_TARGETS@'"),
        )
    };
    export("old");
    world.run("lock a --gpu gfx1100").ok();
    export("new");
    world.install("--locked");
    assert_eq!(world.read("p/note"), "old gfx1100");
    world
        .run("plan --locked --gpu gfx90a")
        .fails(&["gpu_targets"]);
    world
        .run("export rpm a --locked --out out")
        .fails(&["a.export.files.note"]);
    world.run("lock").ok().says(&["a: exported files changed"]);
    world.install("--locked");
    assert_eq!(world.read("p/note"), "new gfx1100");
}

#[test]
fn any_file_of_an_external_counts_for_keys_and_locks() {
    let world = on_external();
    world.install("");
    for file in [
        "x/include/x.h",
        "x/lib/release/libx.a",
        "x/share/wrapper-data.txt",
        "more/libmore.so",
        "more/include/more.h",
    ] {
        world.write(file, "22");
        world.run("install --locked").fails(&["x.installed_files"]);
        let warning = "warning: the plan differs from rocbuild.lock in x.installed_files";
        world.run("plan").ok().says(&[warning]);
        assert_eq!(world.install(""), ["a"], "{file}");
        world.run("lock").ok().says(&["x: installed files changed"]);
    }
    world.write("x/lib/python/__pycache__/x.pyc", "");
    world.write("x/var/log", "");
    world.shell("ln -s / x/everything; ln -s .. x/above");
    assert!(world.install("--locked").is_empty());
}

#[test]
fn a_lock_from_before_the_fingerprint_of_all_files_holds() {
    let world = on_external();
    world.shell("grep -q ^installed_files rocbuild.lock; sed -i /^installed_files/d rocbuild.lock");
    world.run("sync --locked").ok();
}

#[test]
fn a_changed_toolchain_is_named_without_locked_too() {
    let mut world = World::new();
    world.simple("a", "");
    world.write("rocbuild.toml", "packages = ['a']");
    world.run("lock").ok();
    assert_eq!(world.run("plan").ok().stderr, "");
    world.program("modules/bin/cmake", "true");
    let path = [world.path("modules/bin"), world.path("bin")];
    world.set("PATH", std::env::join_paths(path).unwrap());
    world.set("LOADEDMODULES", "cmake");
    world.run("plan --locked").fails(&["toolchain.fingerprint"]);
    let warning = "warning: the plan differs from rocbuild.lock in toolchain.fingerprint";
    world.run("install").ok().says(&[warning]);
}

#[test]
fn a_fallback_in_a_lock_gives_way_to_a_machines_gpus() {
    for file in ["packages = ['rccl']", "packages = ['rccl']\ngpu = 'auto'"] {
        let world = World::new();
        let run = |args: &str| {
            world.run(&format!(
                "{args} --json --toolchain pinned --sources debian"
            ))
        };
        world.write("rocbuild.toml", file);
        run("lock").ok();
        assert_eq!(targets(run("plan --locked")), r#"["gfx90a"]"#);
        add_mi300x(&world);
        let planned = run("plan").says(&["differs from rocbuild.lock in gpu_targets"]);
        assert_eq!(targets(planned), r#"["gfx942"]"#);
        run("plan --locked").fails(&[r#"locked "gfx90a", now "gfx942""#, "`--gpu gfx90a`"]);
        assert_eq!(targets(run("plan --locked --gpu gfx90a")), r#"["gfx90a"]"#);
        assert_eq!(targets(run("lock")), r#"["gfx942"]"#);
        world.shell("rm -r sys/class");
        assert_eq!(targets(run("plan --locked")), r#"["gfx942"]"#);
    }
}

#[test]
fn targets_that_only_the_lock_names_are_compared_with_the_machine() {
    let world = World::new();
    world.simple("a", "[gpu]");
    world.run("lock a --gpu gfx90a").ok();
    add_mi300x(&world);
    let warning = "rocbuild.lock is for gfx90a, but this machine's GPUs need gfx942";
    let planned = world.run("plan --locked --json").says(&[warning]);
    assert_eq!(targets(planned), r#"["gfx90a"]"#);
    assert_eq!(world.run("plan --locked --gpu gfx90a").ok().stderr, "");
    world.run("lock a --gpu gfx90a,gfx9-4-generic").ok();
    assert_eq!(world.run("plan --locked").ok().stderr, "");
}

#[test]
fn a_profile_can_move_an_external_that_the_lock_has() {
    let world = on_external();
    world.write("y/include/x.h", "other");
    let moved = world.path("y").display().to_string();
    world.write(
        "y.toml",
        format!("externals.x = {{ prefix = '{moved}', version = '1' }}"),
    );
    world.install("--profile y.toml");
    assert_eq!(world.read("p/a"), "other");
}

#[test]
fn a_profile_can_undo_a_replacement_that_the_lock_has() {
    let world = World::new();
    world.simple("lib", "");
    world.simple("fork", "");
    world.simple("app", "[depends]\nrun = ['lib']");
    world.write("rocbuild.toml", "packages = ['app']\nreplace.lib = 'fork'");
    world.write("undo.toml", "replace.lib = 'lib'");
    world.run("lock").ok();
    assert_eq!(
        world.plan("--profile undo.toml"),
        ["lib 1.0 build", "app 1.0 build"]
    );
}

#[test]
fn a_profile_can_change_a_version_that_a_locked_recipe_only_reads() {
    let world = World::new();
    world.simple("other", "[versions.2]");
    world.recipe_from("a", "", &script("echo {version:other} > $OUT/a"));
    world.write("rocbuild.toml", "packages = ['a']");
    world.write("old.toml", "versions.other = '1.0'");
    world.run("lock").ok();
    world.install("--profile old.toml");
    assert_eq!(world.read("p/a"), "1.0\n");
    world.simple("other", "[versions.3]");
    world.install("");
    assert_eq!(world.read("p/a"), "2\n");
}

#[test]
fn flags_give_the_same_plan_over_a_lock_of_defaults_as_without_one() {
    let world = World::new();
    fake_rocm(&world, "rocm", "llvm/bin/clang");
    world.write("rocbuild.toml", "packages = ['rccl']");
    world.run("lock --gpu gfx90a --sources debian").ok();
    for flags in [
        "--gpu mi300x --sources debian",
        "--gpu gfx90a --sources upstream",
        "--gpu gfx90a --sources debian --rocm rocm",
        "--gpu gfx90a --sources upstream --profile rocm-7.2",
        "--gpu gfx90a --sources debian rccl@6.4.1",
    ] {
        let plan = |more: &str| {
            world
                .run(&format!("plan rccl --json {flags} {more}"))
                .json()["packages"]
                .take()
        };
        assert_eq!(plan(""), plan("--no-project"), "{flags}");
    }
}

#[test]
fn a_profiles_ceiling_for_libstdcxx_is_locked() {
    let world = World::new();
    let build = script("c++ -std=c++17 a.cpp -o $OUT/a");
    let program = "#include <filesystem>\nint main() { return std::filesystem::exists(\"x\"); }";
    world.recipe("a", &[("a.cpp", program)], &build);
    world.write("old.toml", "max_glibcxx = '3.4.25'");
    world.run("lock a --profile old.toml").ok();
    world
        .run("install --locked")
        .fails(&["the ceiling is GLIBCXX_3.4.25"]);
}
