//! Finding GPUs, and building for exactly their targets.

use crate::support::*;

/// Writes an offload bundle for `$TARGETS`, laid out as clang's is, into a shared library.
pub const BUNDLER: &str = r#"
{ echo '.section .hip_fatbin,"a"; s: .ascii "__CLANG_OFFLOAD_BUNDLE__"'
  set -- $(echo "$TARGETS" | tr ';' ' '); echo ".quad $#"
  for target; do id=hipv4-amdgcn-amd-amdhsa--$target; echo ".quad c - s, 4, ${#id}; .ascii \"$id\""; done
  echo 'c: .ascii "code"'
} > fatbin.s
$CC -shared -s -o $OUT/libdevice.so fatbin.s"#;

pub fn with_device_package(targets: &str, gpu_table: &str) -> World {
    let world = World::new();
    world.simple("host", "");
    let rest = format!("[depends]\nrun = ['host']\n[gpu]\n{gpu_table}");
    world.recipe_from(
        "device",
        "",
        &(script(&format!("TARGETS={targets}{BUNDLER}")) + &rest),
    );
    world
}

fn add_gpus(world: &World, versions: &[u32]) {
    let nodes = "sys/class/kfd/kfd/topology/nodes";
    world.write(
        &format!("{nodes}/0/properties"),
        "cpu_cores_count 8\nsimd_count 0\ngfx_target_version 0\n",
    );
    for (index, version) in versions.iter().enumerate() {
        let text = format!("simd_count 416\ngfx_target_version {version}\nvendor_id 4098\n");
        world.write(&format!("{nodes}/{}/properties", index + 1), text);
    }
}

#[track_caller]
fn targets(world: &World, args: &str) -> String {
    world.run(&format!("plan device --json {args}")).json()["gpu_targets"].to_string()
}

#[test]
fn gpus_are_read_from_the_kernel() {
    for (versions, expected) in [
        (&[90010, 90010][..], r#"["gfx90a"]"#),
        (&[120001, 90402], r#"["gfx1201","gfx942"]"#),
        (&[110003], r#"["gfx1103"]"#),
    ] {
        let world = with_device_package("", "");
        add_gpus(&world, versions);
        assert_eq!(targets(&world, ""), expected);
    }
}

#[test]
fn a_discrete_gpu_wins_over_an_integrated_one_and_that_is_said() {
    let world = with_device_package("", "");
    add_gpus(&world, &[100306, 110000]);
    assert_eq!(targets(&world, ""), r#"["gfx1100"]"#);
    world
        .run("plan device")
        .says(&["need gfx1100", "integrated gfx1036 is left out"]);
}

#[test]
fn the_override_variables_are_honoured() {
    let mut world = with_device_package("", "");
    add_gpus(&world, &[100301, 100302]);
    world.set("HSA_OVERRIDE_GFX_VERSION", "10.3.0");
    assert_eq!(targets(&world, ""), r#"["gfx1030"]"#);
    world.set("HSA_OVERRIDE_GFX_VERSION_2", "9.0.10");
    assert_eq!(targets(&world, ""), r#"["gfx1030","gfx90a"]"#);
    world.set("HSA_OVERRIDE_GFX_VERSION", "gfx1030");
    world
        .run("plan device")
        .fails(&["HSA_OVERRIDE_GFX_VERSION=gfx1030", "three decimal numbers"]);
    assert_eq!(targets(&world, "--gpu mi100"), r#"["gfx908"]"#);
}

#[test]
fn without_a_gpu_the_fallback_is_announced_except_on_a_login_node() {
    let mut world = with_device_package("", "");
    world
        .run("plan device")
        .ok()
        .says(&["no AMD GPU", "fallback, gfx90a"]);
    world.program("bin/sbatch", "exit 1");
    world
        .run("plan device")
        .fails(&["Slurm login node", "--gpu"]);
    world.run("plan host").ok();
    world.run("show device").ok();
    assert_eq!(targets(&world, "--profile mi300x"), r#"["gfx942"]"#);
    world.set("SLURMD_NODENAME", "node1");
    assert_eq!(
        targets(&world, "--profile mi300x --gpu auto"),
        r#"["gfx90a"]"#
    );
}

#[test]
fn a_typo_is_refused_with_the_nearest_name() {
    World::new()
        .run("plan rccl --gpu gxf1032")
        .exits(2)
        .says(&["did you mean `gfx1032`"]);
}

#[test]
fn only_device_packages_rebuild_and_order_does_not_matter() {
    let world = with_device_package("$GPU_TARGETS", "");
    assert_eq!(
        world.install("device --gpu gfx90a:xnack+,gfx942"),
        ["device", "host"]
    );
    assert!(
        world
            .install("device --gpu mi300x;GFX90A:xnack+")
            .is_empty()
    );
    world
        .run("plan device --gpu gfx1100")
        .prints(&["from gfx90a:xnack+, gfx942 to gfx1100"]);
    assert_eq!(world.install("device --gpu gfx1100"), ["device"]);
}

#[test]
fn code_for_other_targets_fails_the_check() {
    let world = with_device_package("'gfx906;gfx90a'", "");
    world.run("install device --gpu gfx90a,gfx942").fails(&[
        "libdevice.so",
        "missing: gfx942",
        "unwanted: gfx906",
    ]);
    world.simple("device", "[gpu]");
    world
        .run("install device")
        .fails(&["no installed file holds code for gfx90a"]);
}

#[test]
fn an_unsupported_target_stops_the_plan_and_names_a_way_out() {
    let newer = "targets = ['gfx90a']\n[versions.2]\ngpu_targets = ['gfx90a', 'gfx942']";
    let world = with_device_package("", newer);
    world
        .run("plan device@1.0 --gpu mi300x")
        .fails(&["does not support gfx942", "`device@2`"]);
    world
        .run("plan device@1.0 --gpu gfx90a,gfx1201")
        .fails(&["no version of device supports"]);
    add_gpus(&world, &[90010, 120001]);
    world
        .run("plan device")
        .ok()
        .says(&["does not support gfx1201, so that is left out"]);
}

#[test]
fn a_gpu_of_unknown_kind_is_never_taken_for_none() {
    let node = "sys/class/kfd/kfd/topology/nodes/1";
    let pci = "sys/bus/pci/devices/0000:03:00.0";
    let properties = format!("{node}/properties");
    for (files, reason) in [
        (
            vec![(properties.clone(), "simd_count 240\n")],
            "does not say which GPU node 1",
        ),
        (
            vec![(properties, "simd_count 8\ngfx_target_version 150000\n")],
            "unknown gfx1500",
        ),
        (vec![(format!("{node}/name"), "")], "hidden"),
        (vec![("sys/class/misc/dxg/dev".into(), "10:127")], "WSL"),
        (
            vec![
                (format!("{pci}/vendor"), "0x1002\n"),
                (format!("{pci}/class"), "0x120000\n"),
            ],
            "0000:03:00.0",
        ),
    ] {
        let world = with_device_package("$GPU_TARGETS", "");
        add_gpus(&world, &[]);
        for (path, text) in files {
            world.write(&path, text);
        }
        world.run("plan device").fails(&[reason, "--gpu"]);
        world.run("plan host").ok();
        assert_eq!(targets(&world, "--gpu gfx906"), r#"["gfx906"]"#);
        let doctor = world.run("doctor").prints(&[reason]);
        assert!(!doctor.stdout.contains("load the amdgpu driver"));
    }
}

#[test]
fn rocr_visible_devices_picks_among_the_gpus() {
    let mut world = with_device_package("$GPU_TARGETS", "");
    add_gpus(&world, &[90010, 110000]);
    world.shell("echo unique_id 3735928559 >> sys/class/kfd/kfd/topology/nodes/1/properties");
    for (list, expected) in [
        ("1", r#"["gfx1100"]"#),
        ("0,7,1", r#"["gfx90a"]"#),
        ("GPU-00000000DEADBEEF", r#"["gfx90a"]"#),
    ] {
        world.set("ROCR_VISIBLE_DEVICES", list);
        assert_eq!(targets(&world, ""), expected);
    }
    world.set("ROCR_VISIBLE_DEVICES", "-1");
    world
        .run("plan device")
        .fails(&["ROCR_VISIBLE_DEVICES hides every GPU"]);
}

#[test]
fn hidden_nodes_do_not_count_in_an_override() {
    let mut world = with_device_package("$GPU_TARGETS", "");
    add_gpus(&world, &[90010, 100301]);
    world.shell("rm sys/class/kfd/kfd/topology/nodes/1/properties");
    world.set("HSA_OVERRIDE_GFX_VERSION_1", "10.3.0");
    assert_eq!(targets(&world, ""), r#"["gfx1030"]"#);
}

#[test]
fn a_repeated_gpu_flag_says_what_it_drops() {
    let world = with_device_package("$GPU_TARGETS", "");
    for args in ["--gpu gfx1030 plan device", "plan device --gpu gfx1030"] {
        let run = world.run(&format!("{args} --gpu gfx1100")).ok();
        run.says(&["gfx1030 is dropped"])
            .prints(&["GPU targets: gfx1100"]);
    }
}

#[test]
fn an_unlisted_gpu_gets_the_override_route_or_may_be_tried() {
    let world = World::new();
    world.run("plan rccl --gpu rx6700xt").fails(&[
        "`--gpu gfx1030`",
        "HSA_OVERRIDE_GFX_VERSION=10.3.0",
        "--allow-untested-gpu",
    ]);
    world
        .run("plan rccl --gpu rx6700xt --allow-untested-gpu")
        .ok()
        .says(&["warning: rccl 5.4.3 does not list gfx1031"])
        .prints(&["GPU targets: gfx1031"]);
}

#[test]
fn an_environments_files_name_its_processors() {
    let world = with_device_package("$GPU_TARGETS", "");
    world.simple(
        "host",
        "[export.files]\n'bin/targets' = \"#!/bin/sh\\necho '@GPU_TARGETS@'\"",
    );
    world.install("device --gpu gfx1030,gfx90a:xnack+");
    assert_eq!(world.shell("p/bin/targets"), "gfx1030\ngfx90a\n");
    world.run("verify").ok();
    assert_eq!(world.install("device --gpu gfx1100"), ["device"]);
    assert_eq!(world.shell("p/bin/targets"), "gfx1100\n");
}
