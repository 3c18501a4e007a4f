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
    let mut test = real["test"].clone();
    // The mock has no device code, and so no targets of its own.
    let run = test["run"].as_str().unwrap();
    test["run"] = format!("export GPU_TARGETS='gfx908;gfx90a:xnack-'\n{run}").into();
    let test = toml::to_string(&test).unwrap();
    let option = "[options.allreduce-only]\ndefault = false";
    world.recipe("mock", &files, &format!("{build}{option}\n[test]\n{test}"));
    world
        .run("install mock --prefix p")
        .ok()
        .says(&["rocbuild test --prefix"]);
    world.set("PATH", "/usr/bin:/bin");
    world.set("RCCL_TEST_MAX_BYTES", "65536");
    world.set("RCCL_TEST_REPEATS", "3");
    world
}

#[test]
fn right_values_pass_and_one_wrong_value_fails() {
    let mut world = mock_environment();
    world.set("MOCK_GPUS", "gfx90a,gfx90a,gfx90a");
    let run = world.run("test --prefix p").ok();
    let run = run.prints(&["3 GPUs", "bus GB/s", "one for each GPU", "mock: passed"]);
    assert_eq!(run.stdout.matches("  right\n").count(), 41);

    // Two sizes, the ragged lengths, and the processes.
    world.set("MOCK_WRONG", "ncclAllToAll");
    let run = world.run("test --prefix p").exits(1);
    let said = ["WRONG: GPU 0 has", "a rank's process ended", "mock: FAILED"];
    assert_has(&run.stdout, &said);
    assert_eq!(run.stdout.matches("  right\n").count(), 37);
}

#[test]
fn a_hang_between_processes_is_named_and_ended() {
    let mut world = mock_environment();
    world.set("MOCK_GPUS", "gfx90a,gfx90a");
    world.set("MOCK_HANGS", "ncclCommInitRank");
    world.set("RCCL_TEST_TIMEOUT", "5");
    let run = world.run("test --prefix p").exits(1);
    assert_has(&run.stdout, &["RCCL hangs", "a rank's process ended"]);
    assert_eq!(run.stdout.matches("  right\n").count(), 40);
}

#[test]
fn gpus_without_code_are_left_out_of_the_users_own_choice() {
    let mut world = mock_environment();
    world.set("MOCK_GPUS", "gfx1036,gfx90a:xnack-,gfx908,gfx90a");
    world.set("ROCR_VISIBLE_DEVICES", "3,0,1");
    let said = [
        "leaving out GPU 0: RCCL has no code for gfx1036",
        "ROCR_VISIBLE_DEVICES=3,1,",
        "2 GPUs",
    ];
    world.run("test --prefix p").ok().prints(&said);

    world.set("HIP_VISIBLE_DEVICES", "1,2");
    let said = ["HIP_VISIBLE_DEVICES=2,", "1 GPU, which tests little"];
    world.run("test --prefix p").ok().prints(&said);
}

#[test]
fn with_no_gpu_to_test_it_says_so_and_fails() {
    let mut world = mock_environment();
    for (gpus, said) in [("", "no GPU is visible"), ("gfx1036", "no GPU is left")] {
        world.set("MOCK_GPUS", gpus);
        assert_has(&world.run("test --prefix p").exits(1).stdout, &[said]);
    }
}

#[test]
fn a_partial_library_is_asked_only_for_what_it_has() {
    let mut world = mock_environment();
    world.install("mock -o mock.allreduce-only=true");
    world.set("MOCK_GPUS", "gfx90a,gfx90a");
    world.set("MOCK_WRONG", "ncclBroadcast");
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
