//! What `doctor` says about the network, on a mock sysfs.

use crate::support::*;

/// The level, the detail and the remedies.
fn finding(world: &World, args: &str, subject: &str) -> String {
    let report = world.run(&format!("doctor --json {args}")).json();
    let mut findings = report["findings"].as_array().unwrap().iter();
    let found = findings
        .find(|finding| finding["subject"] == subject)
        .unwrap();
    let [level, detail] = ["level", "detail"].map(|key| found[key].as_str().unwrap());
    format!("{level}: {detail} {}", found["remedies"])
}

fn port(world: &World, device: &str, link: &str, state: &str) {
    for (name, text) in [
        ("link_layer", link),
        ("state", state),
        ("rate", "400 Gb/sec (4X NDR)"),
    ] {
        world.write(
            &format!("sys/class/infiniband/{device}/ports/1/{name}"),
            format!("{text}\n"),
        );
    }
}

const TRANSPORT: &str = "RCCL's transport";

#[test]
fn adapters_and_variables_decide_the_transport() {
    let mut world = World::new();
    world.write("sys/class/net/eth0/operstate", "up\n");
    world.write("sys/class/net/lo/operstate", "unknown\n");
    assert_eq!(finding(&world, "", "adapters"), "ok: eth0 (IP) []");
    assert_eq!(finding(&world, "", TRANSPORT), "ok: TCP sockets []");

    world.write("lib/libibverbs.so.1", "");
    world.set("LD_LIBRARY_PATH", world.path("lib"));
    port(&world, "mlx5_0", "InfiniBand", "1: DOWN");
    assert_has(
        &finding(&world, "", "adapters"),
        &["warning: mlx5_0:1 (InfiniBand, down)"],
    );
    assert_eq!(finding(&world, "", TRANSPORT), "ok: TCP sockets []");
    port(&world, "bnxt_re0", "Ethernet", "4: ACTIVE");
    assert_has(
        &finding(&world, "", "adapters"),
        &["ok: bnxt_re0:1 (RoCE, 400 Gb/sec)"],
    );
    assert_has(&finding(&world, "", TRANSPORT), &["ok: verbs"]);
    world.set("NCCL_IB_DISABLE", "1");
    assert_has(
        &finding(&world, "", TRANSPORT),
        &["warning: TCP sockets, since NCCL_IB_DISABLE"],
    );
    world.set("NCCL_NET_PLUGIN", "ofi");
    assert_has(
        &finding(&world, "", TRANSPORT),
        &["warning: not the plugin ofi"],
    );
    world.set("NCCL_NET_PLUGIN", "none");
    world.set("NCCL_NET", "OFI");
    assert_has(
        &finding(&world, "", TRANSPORT),
        &["warning: none", "no plugin"],
    );
}

#[test]
fn slingshot_needs_the_plugin_of_an_environment() {
    let world = World::new();
    world.write("sys/class/cxi/cxi0/dev", "");
    assert_has(
        &finding(&world, "", TRANSPORT),
        &["warning: TCP sockets", "aws-ofi-nccl"],
    );
    let build = script("mkdir $OUT/lib; echo > $OUT/lib/librccl-net-mock.so");
    world.recipe_from(
        "plugin",
        "",
        &(build + "[export]\nvars.NCCL_NET_PLUGIN = 'mock'"),
    );
    world.install("plugin");
    assert_has(
        &finding(&world, "--prefix p", TRANSPORT),
        &["ok: the plugin", "p/lib/librccl-net-mock.so"],
    );
    world.run("doctor --prefix absent").fails(&["absent"]);
}

#[test]
fn externals_are_listed_with_their_providers() {
    let world = World::new();
    world.link_tool("sed");
    world.link_tool("sort");
    world.program(
        "cray/bin/fi_info",
        r"printf 'provider: cxi\n    domain: cxi0\nprovider: cxi\nprovider: tcp\n'",
    );
    world.write("cray/lib64/libibverbs.so.1", "");
    world.write("cray/lib64/libibverbs/libmlx5-rdmav34.so", "");
    let external = |name, folder| {
        format!(
            "[externals.{name}]\nversion = '1.22'\nprefix = '{}'\n",
            world.path(folder).display()
        )
    };
    world.write("site.toml", external("libfabric", "cray"));
    let site = "--profile site.toml";
    assert_has(
        &finding(&world, site, "externals"),
        &["ok: libfabric 1.22 in /"],
    );
    assert_eq!(
        finding(&world, site, "libfabric's providers"),
        "ok: cxi, tcp []"
    );
    assert_has(
        &finding(&world, site, "verbs' providers"),
        &["ok: mlx5, in /"],
    );
    world.write("site.toml", external("openmpi", "gone"));
    assert_has(
        &finding(&world, site, "externals"),
        &["warning: openmpi 1.22 is not in /"],
    );
}
