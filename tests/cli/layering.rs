//! Images that lie on a base, as umoci unpacks them.

use crate::support::*;

/// Makes `base.tar`, with a layer for each script. A script runs in the image's file tree.
fn base(world: &World, layers: &[&str]) {
    world.shell("rm -rf base; umoci init --layout base; umoci new --image base:latest");
    for script in layers {
        world.shell(&format!(
            "rm -rf work; umoci unpack --rootless --image base:latest work
            (cd work/rootfs; {script}); umoci repack --image base:latest work"
        ));
    }
    world.shell("tar cf base.tar -C base .");
}

fn pack(world: &World, flags: &str) -> Run {
    world.run(&format!(
        "pack --prefix p --format oci --base base.tar --out image.tar {flags}"
    ))
}

/// Unpacks `image.tar` as `bundle`, and runs a script in its file tree.
fn inspect(world: &World, script: &str) -> String {
    world.shell(&format!(
        "rm -rf image bundle; mkdir image; tar xf image.tar -C image
        umoci unpack --rootless --image image:latest bundle; cd bundle/rootfs; {script}"
    ))
}

fn installed() -> World {
    let world = World::new();
    world.recipe_from(
        "a",
        "",
        &script("mkdir $OUT/lib; echo own > $OUT/lib/a; ln -s a $OUT/lib/link"),
    );
    world.install("a");
    world
}

#[test]
fn the_bases_links_and_modes_stay() {
    let world = installed();
    base(
        &world,
        &[
            "mkdir -p opt/rocm/lib; touch opt/rocm/lib/link",
            "rm -r opt/rocm; mkdir -p etc/alternatives srv/rocm-7/lib; echo base > srv/rocm-7/lib/blas
            ln -s /etc/alternatives/rocm opt/rocm; ln -s ../../srv/rocm-7 etc/alternatives/rocm
            chmod 1777 opt; chmod 750 srv; chmod 2775 srv/rocm-7/lib",
        ],
    );
    assert!(!pack(&world, "").ok().stderr.contains("warning"));
    assert_eq!(
        inspect(
            &world,
            "readlink opt/rocm; stat -c %a opt srv srv/rocm-7/lib; cd srv/rocm-7/lib; cat blas link"
        ),
        "/etc/alternatives/rocm\n1777\n750\n2775\nbase\nown\n"
    );
}

#[test]
fn the_bases_owners_stay() {
    let world = installed();
    base(&world, &[]);
    world.shell(
        "mkdir -p tree/home/user; tar cf layer.tar --owner 1000 --group 3000000 --format pax -C tree home
        umoci raw add-layer --image base:latest layer.tar; tar cf base.tar -C base .",
    );
    pack(&world, "--at /home/user/rocm").ok();
    inspect(&world, "true");
    let manifest: serde_json::Value =
        serde_json::from_str(&world.read("image/manifest.json")).unwrap();
    let layer = manifest[0]["Layers"][1].as_str().unwrap();
    assert_has(
        &world.shell(&format!(
            "tar tvf image/{layer} --numeric-owner | awk '{{ print $2, $6 }}'"
        )),
        &[
            "1000/3000000 home\n",
            "1000/3000000 home/user\n",
            "0/0 home/user/rocm\n",
        ],
    );
}

#[test]
fn a_replaced_file_is_named_and_a_change_of_type_is_refused() {
    let world = installed();
    base(
        &world,
        &["mkdir -p opt/rocm/lib; echo base > opt/rocm/lib/a; chmod 640 opt/rocm/lib/a"],
    );
    pack(&world, "")
        .ok()
        .says(&["replaces files of its base: /opt/rocm/lib/a\n"]);
    assert_eq!(
        inspect(&world, "cat opt/rocm/lib/a; stat -c %a opt/rocm/lib/a"),
        "own\n640\n"
    );
    for (script, error) in [
        (
            "mkdir -p opt/rocm/lib/link",
            "/opt/rocm/lib/link is a folder in the base image",
        ),
        (
            "mkdir opt; touch opt/rocm",
            "/opt/rocm is a file in the base image",
        ),
        (
            "mkdir -p opt/rocm/lib; ln -s b opt/rocm/lib/a",
            "/opt/rocm/lib/a is a symbolic link",
        ),
        ("mkdir opt; ln -s rocm opt/rocm", "form a loop"),
    ] {
        base(&world, &[script]);
        pack(&world, "").fails(&[error]);
        pack(&world, "--at /opt/rocbuild").ok();
    }
}

/// The environment `p` has an RCCL and its HIP 6, which say "our". The base has a ROCm behind the
/// link /opt/rocm with a program, and a PyTorch with bundled libraries, all of which say "their".
fn framework_image(hip_major: u32) -> World {
    let world = World::new();
    let libraries = r##"
        hip() { echo "const char *hipWho(void) { return \"$3\"; }" | cc -xc -shared -fPIC -o $1 -Wl,-soname,$2 -; }
        rccl() { echo "#include <stdio.h>
            const char *hipWho(void); void ncclWho(void) { printf(\"$3 rccl, %s hip\", hipWho()); puts(\"\"); }" |
            cc -xc -shared -fPIC -o $1 - -xnone $2 -Wl,-soname,librccl.so.1,-rpath,'$ORIGIN'; }
        "##;
    let build = |command: &str| script(&format!("{libraries} mkdir $OUT/lib; {command}"));
    world.recipe_from(
        "runtime",
        "",
        &build("hip $OUT/lib/libamdhip64.so.6 libamdhip64.so.6 our"),
    );
    let rccl = build("rccl $OUT/lib/librccl.so.1 $PREFIX/lib/libamdhip64.so.6 our");
    world.recipe_from("rccl", "", &(rccl + "[depends]\nrun = ['runtime']"));
    world.install("rccl");
    let hip = format!("libamdhip64.so.{hip_major}");
    let layer = format!(
        r#"{libraries} mkdir -p opt/rocm-6/lib; ln -s rocm-6 opt/rocm
        python3 -m venv --without-pip opt/venv; torch=$(echo opt/venv/lib/*/site-packages)/torch; mkdir -p $torch/lib
        hip opt/rocm/lib/{hip} {hip} their; rccl opt/rocm/lib/librccl.so.1 opt/rocm/lib/{hip} their
        hip $torch/lib/{hip} {hip} bundled; rccl $torch/lib/librccl.so.1 $torch/lib/{hip} bundled
        echo 'void ncclWho(void); int main(void) {{ ncclWho(); }}' > main.c
        cc main.c -o opt/program opt/rocm/lib/librccl.so.1 -Wl,--no-as-needed opt/rocm/lib/{hip} -Wl,-rpath,/opt/rocm/lib
        cc main.c -shared -fPIC -o $torch/lib/libtorch_hip.so $torch/lib/librccl.so.1 -Wl,--no-as-needed $torch/lib/{hip} -Wl,-rpath,'$ORIGIN'
        echo 'import ctypes; ctypes.CDLL(__path__[0] + "/lib/libtorch_hip.so").main()' > $torch/__init__.py"#
    );
    base(&world, &[&layer]);
    world
}

#[test]
fn one_package_over_a_frameworks_image_is_loaded_on_the_images_runtime() {
    let world = framework_image(6);
    // The image has no system of its own, so its /opt is shown among the host's folders.
    let run = "bwrap --unshare-all --ro-bind /usr /usr --ro-bind /lib /lib --ro-bind /lib64 /lib64 --ro-bind /etc /etc \
        --proc /proc --bind opt /opt env $(grep -o 'LD_LIBRARY_PATH=[^\"]*' ../config.json || true) \
        /usr/bin/sh -ec '/opt/program; /opt/venv/bin/python -c \"import torch\"'";
    assert_eq!(
        world.shell(&format!("cd work/rootfs; {run}")),
        "their rccl, their hip\nbundled rccl, bundled hip\n"
    );
    pack(&world, "--only rccl")
        .ok()
        .says(&["the frameworks in /opt/venv/lib/"]);
    assert_eq!(
        inspect(&world, run),
        "our rccl, their hip\nour rccl, bundled hip\n"
    );
    pack(&world, "--only rccl --at /opt/own").ok();
    assert_eq!(
        inspect(&world, run),
        "our rccl, their hip\nour rccl, bundled hip\n"
    );
}

#[test]
fn a_whole_environment_over_a_frameworks_image_gets_a_warning() {
    pack(&framework_image(6), "--at /opt/own")
        .ok()
        .says(&["warning: the frameworks in /opt/venv/lib/", "--only"]);
}

#[test]
fn a_base_whose_runtime_does_not_fit_is_refused() {
    let world = framework_image(7);
    pack(&world, "--only rccl")
        .fails(&["needs libamdhip64.so.6, but the base image has libamdhip64.so.7"]);
    base(&world, &["mkdir opt"]);
    pack(&world, "--only rccl")
        .ok()
        .says(&["no such runtime", "no Python framework"]);
}
