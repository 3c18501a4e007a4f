//! `rocbuild test`, with RCCL's own test program over a mock of HIP and RCCL on the CPU.

use crate::support::*;

/// An environment that has the mock in place of RCCL, and the built-in recipe's test.
fn mock_environment() -> World {
    let mut world = World::new();
    let files = [
        (
            "include/hip/hip_runtime.h",
            include_str!("../mock/hip/hip_runtime.h"),
        ),
        ("include/rccl/rccl.h", include_str!("../mock/rccl/rccl.h")),
        ("bin/hipcc", "#!/bin/sh\nexec c++ -std=c++17 \"$@\""),
    ];
    let build = script(
        "cp -r bin include $OUT; mkdir $OUT/lib; ar rc $OUT/lib/librccl.a; echo $OPTION_ALLREDUCE_ONLY > $OUT/partial",
    );
    let real: toml::Table = include_str!("../../recipes/rccl.toml").parse().unwrap();
    let test = toml::to_string(&real["test"]).unwrap();
    let option = "[options.allreduce-only]\ndefault = false";
    world.recipe("mock", &files, &format!("{build}{option}\n[test]\n{test}"));
    world
        .run("install mock --prefix p")
        .ok()
        .says(&["rocbuild test --prefix"]);
    world.set("PATH", "/usr/bin:/bin");
    world
}

#[test]
fn right_values_pass_and_one_wrong_value_fails() {
    let mut world = mock_environment();
    world.set("MOCK_GPUS", "3");
    let run = world.run("test --prefix p").ok();
    let run = run.prints(&["3 GPUs", "bus GB/s", "mock: passed"]);
    assert_eq!(run.stdout.matches("right").count(), 18);

    world.set("MOCK_WRONG", "AllToAll");
    let run = world.run("test --prefix p").exits(1);
    assert_has(&run.stdout, &["WRONG: GPU 0 has", "mock: FAILED"]);
    assert_eq!(run.stdout.matches("right").count(), 16);
}

#[test]
fn with_no_gpu_it_says_so_and_fails() {
    let mut world = mock_environment();
    world.set("MOCK_GPUS", "0");
    let run = world.run("test --prefix p").exits(1);
    assert_has(&run.stdout, &["no GPU is visible"]);
}

#[test]
fn a_partial_library_is_asked_only_for_what_it_has() {
    let mut world = mock_environment();
    world.install("mock -o mock.allreduce-only=true");
    world.set("MOCK_GPUS", "2");
    world.set("MOCK_WRONG", "Broadcast");
    let report = world.run("test --prefix p --json").json();
    assert_eq!(report["tests"][0]["passed"], true);
}

#[test]
fn an_environment_with_no_test_does_not_pass() {
    let world = World::new();
    world.simple("a", "");
    world.install("a");
    world.run("test --prefix p").fails(&["has a test"]);
}
