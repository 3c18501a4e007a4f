//! Today's releases of ROCm, in the layouts in which they are installed.

use crate::support::*;

const SITE_PACKAGES: &str = "venv/lib/python3.12/site-packages";

/// ROCm's number, HIP's own, and the RCCL that goes with them.
const RELEASES: [(&str, &str, &str); 6] = [
    ("7.13.0", "7.13", "7.13.0"),
    ("7.14.0", "7.14", "7.14.0"),
    ("7.14.1", "7.14", "7.14.1"),
    ("10.0.0", "7.15", "10.0.0"),
    ("10.1.0", "7.16", "10.1.0"),
    ("10.2.1", "7.17", "10.2.0"),
];

/// The files by which the packages of AMD's SDK are recognised.
fn tree(world: &World, top: &str, release: &str, hip: &str) {
    for file in [
        "bin/hipify-perl",
        "include/rocm-core/rocm_version.h",
        "lib/libamd_comgr.so",
        "lib/libamd_smi.so",
        "lib/libamdhip64.so",
        "lib/libhsa-runtime64.so",
        "lib/librccl.so",
        "lib/librocprofiler-register.so",
        "lib/libroctracer64.so",
        "lib/llvm/amdgcn/bitcode/ocml.bc",
        "lib/llvm/bin/clang",
        "share/rocm/cmake/ROCMConfig.cmake",
    ] {
        world.write(&format!("{top}/{file}"), "");
    }
    world.program(&format!("{top}/bin/hipcc"), &format!("echo {release}"));
    world.write(&format!("{top}/.info/version"), format!("{release}\n"));
    let (major, minor) = hip.split_once('.').unwrap();
    world.write(
        &format!("{top}/include/hip/hip_version.h"),
        format!("#define HIP_VERSION_MAJOR {major}\n#define HIP_VERSION_MINOR {minor}\n"),
    );
}

/// `opt/rocm` as AMD's packages make it: links, by way of the system's alternatives, and no `.info`.
fn packages(world: &World, release: &str, hip: &str) {
    tree(world, "opt/rocm/core-this", release, hip);
    tree(world, "opt/rocm/core-99.0", "99.0.0", "99.0");
    world.shell(
        "mkdir alternatives; for name in bin include lib share; do
            ln -s $PWD/opt/rocm/core-this/$name alternatives; ln -s $PWD/alternatives/$name opt/rocm
        done",
    );
}

/// The SDK's wheels before `rocm-sdk init`, and without the development wheel.
fn runtime_wheels(world: &World, release: &str) {
    let core = format!("{SITE_PACKAGES}/_rocm_sdk_core");
    world.write(&format!("{core}/.info/version"), release);
    world.write(&format!("{core}/lib/libamdhip64.so.7"), "runtime");
    let record = format!("{SITE_PACKAGES}/rocm_sdk_core-{release}.dist-info/RECORD");
    world.write(&record, "");
    for program in ["hipcc", "rocm-sdk"] {
        world.program(&format!("venv/bin/{program}"), "exit 1");
    }
}

fn pip_sdk(world: &World, release: &str, hip: &str) {
    runtime_wheels(world, release);
    let devel = format!("{SITE_PACKAGES}/_rocm_sdk_devel");
    tree(world, &devel, release, hip);
}

fn built(plan: Vec<String>) -> Vec<String> {
    let rows = plan.iter().filter_map(|row| row.strip_suffix(" build"));
    rows.map(String::from).collect()
}

#[test]
fn each_layout_of_each_release_gets_its_own_rccl_and_nothing_that_the_sdk_has() {
    for (release, hip, rccl) in RELEASES {
        let world = World::new();
        tree(&world, "tarball", release, hip);
        packages(&world, release, hip);
        pip_sdk(&world, release, hip);
        let mut expected = vec!["fmt 11.1.1".to_owned(), format!("rccl {rccl}")];
        if rccl == "10.2.0" {
            expected.remove(0);
        }
        for folder in ["tarball", "opt/rocm", "venv"] {
            let plan = world.plan(&format!("rccl --rocm {folder} --gpu gfx1151,gfx1250"));
            assert_has(&plan.join("\n"), &[&format!("hip {release} external")]);
            assert_eq!(built(plan), expected, "{folder}");
        }
    }
}

#[test]
fn rccl_is_given_the_number_of_rocm_and_not_that_of_hip() {
    let world = World::new();
    packages(&world, "10.1.0", "7.16");
    let flags = ["ROCM_VERSION=10.1.0", "-DROCTX=ON", "-DFAULT_INJECTION=OFF"];
    let shown = world.run("show rccl --rocm opt/rocm").prints(&flags).stdout;
    assert!(!shown.contains("-DENABLE_MSCCL"), "{shown}");

    // A distribution states only HIP's number.
    tree(&world, "usr", "10.1.0", "7.16");
    world.shell("rm -r usr/.info");
    let run = world.run("show rccl --rocm usr").says(&["ROCm 10.1 "]);
    run.prints(&flags);
}

#[test]
fn auto_takes_the_sdk_of_the_active_environment_with_its_siblings() {
    let mut world = World::new();
    pip_sdk(&world, "10.1.0", "7.16");
    tree(&world, "other", "7.14.0", "7.14");
    world.shell("ln -s ../other/bin/hipcc bin/hipcc; mkdir plain-venv");
    let build = "hipcc > $OUT/used; cat $ROCM_PATH/../_rocm_sdk_core/lib/*.7 >> $OUT/used";
    world.recipe_from("a", "", &(script(build) + "[depends]\nrun = ['hip']"));

    world.set("VIRTUAL_ENV", world.path("plain-venv"));
    world.run("plan a --rocm auto").ok().says(&["ROCm 7.14.0"]);
    world.set("VIRTUAL_ENV", world.path("venv"));
    world.install("a --rocm auto");
    assert_eq!(world.read("p/used"), "10.1.0\nruntime");
    for inner in ["", "_rocm_sdk_core", "_rocm_sdk_devel"] {
        let plan = world.plan(&format!("a --rocm {SITE_PACKAGES}/{inner}"));
        assert_eq!(plan.last().unwrap(), "a 1.0 reuse");
    }
}

#[test]
fn an_sdk_without_its_development_tree_names_the_way_to_get_it() {
    let mut world = World::new();
    runtime_wheels(&world, "10.1.0");
    tree(&world, "other", "7.14.0", "7.14");
    world.shell("ln -s ../other/bin/hipcc bin/hipcc");
    world.set("VIRTUAL_ENV", world.path("venv"));
    let unpack = format!("`{} init`", world.path("venv/bin/rocm-sdk").display());
    let is_refused = |parts: &[&str]| {
        for folder in ["venv", "auto", &format!("{SITE_PACKAGES}/_rocm_sdk_devel")] {
            world
                .run(&format!("plan rccl --rocm {folder}"))
                .fails(parts);
        }
    };
    is_refused(&["'rocm[devel]==10.1.0'", &unpack]);
    world.write(&format!("{SITE_PACKAGES}/rocm_sdk_devel/_devel.tar.xz"), "");
    is_refused(&["has not unpacked", &unpack]);
    // The archive is deleted last, so this tree is unfinished.
    pip_sdk(&world, "10.1.0", "7.16");
    is_refused(&["has not unpacked", &unpack]);
}

#[test]
fn a_program_or_an_environment_without_the_sdk_is_told_what_to_name() {
    let world = World::new();
    pip_sdk(&world, "10.1.0", "7.16");
    world.shell("ln -s /bin/sh venv/bin/python");
    let flag = format!("--rocm {}", world.path("venv").display());
    world
        .run("plan rccl --rocm venv/bin/python")
        .fails(&["venv/bin/python is a file", &format!("`{flag}`")]);
    world
        .run(&format!("plan rccl {flag} --gpu mi450"))
        .prints(&["gfx1250"]);

    world.write("plain/pyvenv.cfg", "");
    world
        .run("plan rccl --rocm plain")
        .fails(&["has no pip SDK", "'rocm[devel]'"]);
}

#[test]
fn a_rocm_with_no_known_rccl_is_refused_with_the_ways_on() {
    let world = World::new();
    tree(&world, "rocm", "11.0.0", "8.0");
    world.run("plan rccl --rocm rocm").fails(&[
        "ROCm 11.0.0 is newer than any rccl",
        "`rccl@10.2.0`",
        "--with-commit rccl=",
    ]);
    world.write("checkout/CMakeLists.txt", "");
    let version = "NCCL_MAJOR := 2\nNCCL_MINOR := 34\nNCCL_PATCH := 1\n";
    world.write("checkout/makefiles/version.mk", version);
    for way in ["rccl@10.2.0", "rccl --with-source rccl=checkout"] {
        let run = world.run(&format!("plan {way} --rocm rocm"));
        run.prints(&["10.2.0"]).says(&["is newer than 10.2.0"]);
    }
    tree(&world, "rocm", "7.12.0", "7.12");
    let run = world.run("plan rccl --rocm rocm");
    run.fails(&["no rccl of ROCm 7.12.0", "`rccl@7.13.0`"]);
    world.run("plan rccl@7.13.0 --rocm rocm").ok();
}

#[test]
fn a_library_that_is_older_than_the_installed_rocm_is_said_to_be_so() {
    let world = World::new();
    tree(&world, "new", "10.1.0", "7.16");
    tree(&world, "old", "7.2.4", "7.2");
    let warning = "is newer than any release that rocbuild knows of";
    let run = world.run("plan rocprim --rocm new").ok();
    run.says(&[&format!("ROCm 10.1.0 {warning} rocprim (taking 7.2.3)")]);
    for request in ["rocprim --rocm old", "rccl --rocm new"] {
        let said = world.run(&format!("plan {request}")).ok().stderr;
        assert!(!said.contains(warning), "{said}");
    }
}

#[test]
fn rccl_follows_a_rocm_that_is_upgraded_under_a_lock_unless_its_version_is_named() {
    for (package, expected) in [("rccl", "rccl 10.1.0"), ("rccl@10.0", "rccl 10.0.0")] {
        let world = World::new();
        pip_sdk(&world, "10.0.0", "7.15");
        let project = format!("packages = ['{package}']\ngpu = ['gfx942']\nrocm = 'venv'");
        world.write("rocbuild.toml", project);
        world.run("lock").ok();
        pip_sdk(&world, "10.1.0", "7.16");
        world.run("plan --locked").fails(&["drifted", "hip"]);
        assert_eq!(built(world.plan("")).last().unwrap(), expected);
        world.run("lock").ok();
        assert_eq!(built(world.plan("--locked")).last().unwrap(), expected);
    }
}

#[test]
fn the_new_releases_need_an_installed_rocm() {
    let world = World::new();
    for request in [
        "rccl@10.1",
        "rccl --gpu gfx1151",
        "rccl --gpu gfx1250 --profile rocm-7.2",
        "rccl --profile rocm-10.1",
        "hip@10.1",
        "rocr-runtime@10.1",
    ] {
        let run = world.run(&format!("plan {request} --toolchain pinned"));
        run.fails(&["installed", "--rocm auto"]);
    }
    world.run("show rccl@10.1").prints(&["device-linker"]);
}

#[test]
fn the_other_packages_of_a_release_are_built_when_they_are_named() {
    let world = World::new();
    tree(&world, "rocm", "10.1.0", "7.16");
    let names = "hip rocr-runtime rocprofiler-register rocm-core amd-smi";
    let plan = built(world.plan(&format!("{names} rocm-cmake --rocm rocm")));
    for name in names.split(' ') {
        assert!(plan.contains(&format!("{name} 10.1.0")), "{plan:?}");
    }
    assert!(plan.contains(&"rocm-cmake 7.14.0".into()), "{plan:?}");
}

#[test]
fn a_consumer_of_todays_rccl_is_served_only_by_todays() {
    let world = World::new();
    tree(&world, "rocm", "10.1.0", "7.16");
    world.shell(
        "library() { echo \"$2\" | cc -xc -shared -fPIC -Wl,-soname,$1,--no-as-needed -o $1 - -xnone $3; }
        library librccl.so.1 'void ncclCommResume(void) {}'; library libamdhip64.so.7 'int hip;'
        library libframework.so 'void ncclCommResume(void); void f(void) { ncclCommResume(); }' './librccl.so.1 ./libamdhip64.so.7'",
    );
    let plan = world.plan("rccl --for libframework.so --rocm rocm");
    assert_eq!(plan.last().unwrap(), "rccl 10.1.0 build");
    let run = world.run("plan rccl --for libframework.so --toolchain pinned");
    let refusal = run.fails(&["--rocm"]).stderr;
    assert!(!refusal.contains("rocm-7.2"), "{refusal}");
}

#[test]
fn the_dma_buf_check_of_rccl_6_survives_a_missing_kernel_configuration() {
    let world = World::new();
    let shown = world.run("show rccl@6.4.1 --json").json();
    let scripts = shown["build"]["before"].as_array().unwrap().iter();
    let mut scripts = scripts.map(|script| script.as_str().unwrap());
    let fix = scripts.find(|it| it.contains("rocmwrap")).unwrap();
    world.write(
        "src/misc/rocmwrap.cc",
        "#include <stdio.h>\nint main() { char buf[9]; FILE *fp = fopen(\"absent\", \"r\");
        while (fgets(buf, sizeof(buf), fp) != NULL) {} }",
    );
    let run = "c++ src/misc/rocmwrap.cc && ./a.out";
    assert_eq!(world.shell(&format!("{run} || echo crashed")), "crashed\n");
    world.shell(&format!("{fix}\n{run}"));
}

#[test]
fn a_spec_of_the_new_releases_builds_on_the_installed_rocm() {
    let world = World::new();
    tree(&world, "rocm", "10.1.0", "7.16");
    world.run("export rpm rccl --rocm rocm --out out").ok();
    assert_has(
        &world.read("out/rccl.spec"),
        &["%global rocm_release 10.1\n"],
    );
    world
        .run("export rpm rccl --profile rocm-10.1 --out whole")
        .fails(&["--only"]);
    assert!(!world.has("whole"));
}
