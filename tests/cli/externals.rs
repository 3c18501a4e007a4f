//! Packages that the host supplies: a site's own, and an installed ROCm.

use crate::support::*;

#[test]
fn a_program_links_an_external_and_goes_stale_with_it() {
    let world = World::new();
    let make_library = |value| {
        world.shell(&format!("mkdir -p mpi/lib; echo 'int rank(void) {{ return {value}; }}' | cc -xc -shared -o mpi/lib/libmpi.so -"))
    };
    make_library(0);
    world.write(
        "site.toml",
        format!(
            "[externals.mpi]\nprefix = '{}'\nversion = '5.0'",
            world.path("mpi").display()
        ),
    );
    let build = script("test -d {dep:mpi}/lib; $CC -o $OUT/a a.c -lmpi");
    let rest = format!("{build}[depends]\nrun = [{{ name = 'mpi', version = '>= 5' }}]");
    world.recipe(
        "a",
        &[("a.c", "int rank(void); int main(void) { return rank(); }")],
        &rest,
    );
    assert_eq!(
        world.plan("a --profile site.toml"),
        ["mpi 5.0 external", "a 1.0 build"]
    );
    world.install("a --profile site.toml");
    world.shell("env -i p/a");
    assert!(world.install("a --profile site.toml").is_empty());
    make_library(1);
    assert_eq!(world.install("a --profile site.toml"), ["a"]);
    world.shell("rm -r mpi");
    world
        .run("plan a --profile site.toml")
        .fails(&["the external mpi is not at"]);
}

pub fn fake_rocm(world: &World, folder: &str, clang: &str) {
    world.program(&format!("{folder}/bin/hipcc"), &format!("echo {folder}"));
    for file in [
        clang,
        "lib/libamdhip64.so",
        "lib/libhsa-runtime64.so",
        "lib/librocm_smi64.so",
        "lib/librccl.so",
    ] {
        world.write(&format!("{folder}/{file}"), "");
    }
    let version = "#define HIP_VERSION_MAJOR 6\n#define HIP_VERSION_MINOR 2\n";
    world.write(&format!("{folder}/include/hip/hip_version.h"), version);
}

#[test]
fn only_what_an_installed_rocm_lacks_is_built() {
    for clang in ["llvm/bin/clang", "lib/llvm/bin/clang"] {
        let world = World::new();
        fake_rocm(&world, "rocm", clang);
        let plan = world.plan("rccl --rocm rocm --sources debian");
        assert!(
            plan.contains(&"hip 6.2 external".into())
                && plan.contains(&"rocm-cmake 6.3.2 build".into()),
            "{plan:?}"
        );
        assert_eq!(plan.last().unwrap(), "rccl 6.2.4 build");
        world.write("rocm/.info/version", "6.2.4-139\n");
        assert!(
            world
                .plan("rccl --rocm rocm")
                .contains(&"hip 6.2.4 external".into())
        );
    }
}

#[test]
fn one_rocm_is_seen_and_upgrading_it_makes_dependents_stale() {
    let mut world = World::new();
    fake_rocm(&world, "chosen", "llvm/bin/clang");
    fake_rocm(&world, "other", "llvm/bin/clang");
    world.shell("ln -s ../other/bin/hipcc bin/hipcc");
    world.set("ROCM_PATH", world.path("chosen"));
    let build = script("hipcc > $OUT/used; test ! -e $ROCM_PATH/../other");
    world.recipe_from("a", "", &(build + "[depends]\nrun = ['hip']"));
    assert_eq!(world.install("a --rocm auto"), ["a"]);
    assert_eq!(world.read("p/used"), "chosen\n");
    world
        .run("env --prefix p")
        .prints(&[&format!("ROCM_PATH='{}'", world.path("chosen").display())]);
    world.write("chosen/lib/libamdhip64.so", "upgraded");
    world
        .run("plan a --rocm auto")
        .prints(&["dependency hip changed"]);
}

#[test]
fn auto_passes_over_an_environment_that_is_in_use() {
    let mut world = World::new();
    fake_rocm(&world, "site", "llvm/bin/clang");
    fake_rocm(&world, "own", "llvm/bin/clang");
    world.shell("tar cf own.tar own");
    let source = world.archive(&std::fs::read(world.path("own.tar")).unwrap());
    world.recipe_from("stack", &format!("{{ {source} }}"), &script("cp -r . $OUT"));
    world.install("stack");
    world.simple("a", "[depends]\nrun = ['hip']");
    world.run("plan a --rocm p").ok();
    // These are the variables that the environment's module sets.
    world.set("ROCBUILD_EARLIER_ROCM_PATH", world.path("site"));
    world.set("ROCM_PATH", world.path("p"));
    world
        .run("plan a --rocm auto")
        .prints(&[&format!("in {}", world.path("site").display())]);
}

#[test]
fn an_unusable_rocm_says_what_is_missing() {
    let world = World::new();
    fake_rocm(&world, "rocm", "llvm/bin/clang");
    world.shell("rm rocm/include/hip/hip_version.h");
    world
        .run("plan rccl --rocm rocm")
        .fails(&["not a usable ROCm", ".info/version"]);
    world.shell("rm rocm/bin/hipcc");
    world
        .run("plan rccl --rocm rocm")
        .fails(&["not a usable ROCm", "hipcc (bin/hipcc)"]);
    world
        .run("plan rccl --rocm nowhere")
        .fails(&["nowhere is not a usable ROCm"]);
}

#[test]
fn an_installed_release_gets_its_own_rccl() {
    let world = World::new();
    fake_rocm(&world, "rocm", "llvm/bin/clang");
    world.write("recipes/unrelated.toml", "not a recipe");
    for (version, flags, rccl) in [
        ("7.2.0", "", "7.2.0"),
        ("7.1.1", "", "7.1.1"),
        ("7.0.1", "", "7.0.2"),
        ("6.4.4", "", "6.4.3"),
        ("5.7.1", "", "5.7.1"),
        ("5.2.3", "", "5.4.3"),
        ("7.14.0", "", "7.14.0"),
        ("7.2.0", "--profile rocm-7.2", "7.2.3"),
        ("7.2.0", "--profile baseline", "5.4.3"),
    ] {
        world.write("rocm/.info/version", version);
        assert_eq!(
            *world
                .plan(&format!("rccl --rocm rocm {flags}"))
                .last()
                .unwrap(),
            format!("rccl {rccl} build")
        );
    }
}

#[test]
fn an_external_may_be_a_farm_of_links() {
    let world = World::new();
    world.program("real/greet", "echo hello");
    world.shell("mkdir -p view/bin; ln -s $PWD/real/greet view/bin");
    let [view, real] = ["view", "real"].map(|name| world.path(name).display().to_string());
    world.write(
        "site.toml",
        format!("[externals.greet]\nprefix = '{view}'\nversion = '1'\npaths = ['{real}']"),
    );
    world.recipe_from(
        "a",
        "",
        &(script("greet > $OUT/a") + "[depends]\nrun = ['greet']"),
    );
    world.install("a --profile site.toml");
    world.run("run --prefix p -- greet").prints(&["hello"]);
}

#[test]
fn an_impossible_pair_is_refused_when_planning() {
    let world = World::new();
    fake_rocm(&world, "rocm", "llvm/bin/clang");
    world.write("rocm/.info/version", "7.1.1");
    world.run("plan rccl@6.4.1 --rocm rocm").fails(&[
        "rccl 6.4.1 cannot be built here",
        "warpSize",
        "`rccl@7`",
    ]);
    for version in ["7", "5.4.3"] {
        world.run(&format!("plan rccl@{version} --rocm rocm")).ok();
    }
}

#[test]
fn a_rocm_in_a_core_folder_is_found() {
    let mut world = World::new();
    world.recipe_from(
        "a",
        "",
        &(script("hipcc > $OUT/used") + "[depends]\nrun = ['hip']"),
    );
    for release in ["7.9", "7.14"] {
        let folder = format!("rocm/core-{release}");
        fake_rocm(&world, &folder, "lib/llvm/bin/clang");
        world.write(&format!("{folder}/.info/version"), release);
    }
    world
        .run("plan a --rocm rocm")
        .ok()
        .says(&["rocm/core-7.14"]);
    world.shell("ln -s core-7.9 rocm/core");
    world.set("ROCM_PATH", world.path("rocm"));
    world.install("a --rocm auto");
    assert_eq!(world.read("p/used"), "rocm/core-7.9\n");
}

#[test]
fn a_rocm_made_of_links_is_seen_whole() {
    let world = World::new();
    fake_rocm(&world, "packages/hip-abc", "llvm/bin/clang");
    world.shell("cp -rs $PWD/packages/hip-abc view");
    let build = script("hipcc > $OUT/used; cat $ROCM_PATH/include/hip/hip_version.h");
    world.recipe_from("a", "", &(build + "[depends]\nrun = ['hip']"));
    world.install("a --rocm view");
    assert_eq!(world.read("p/used"), "packages/hip-abc\n");
}

#[test]
fn device_libraries_are_named_where_clang_would_miss_them() {
    let world = World::new();
    fake_rocm(&world, "rocm", "lib/llvm/bin/clang");
    let folder = "rocm/lib/llvm/lib/clang/22/amdgcn/bitcode";
    world.write(&format!("{folder}/ocml.bc"), "");
    let build = script("echo -n ${HIP_DEVICE_LIB_PATH:-unset} > $OUT/used");
    world.recipe_from("a", "", &(build + "[depends]\nrun = ['hip']"));
    world.install("a --rocm rocm");
    assert_eq!(world.read("p/used"), world.path(folder).to_str().unwrap());
    world.write("rocm/amdgcn/bitcode/ocml.bc", "");
    world.install("a --rocm rocm");
    assert_eq!(world.read("p/used"), "unset");
}

#[test]
fn a_cmake_that_is_loaded_as_a_module_is_used() {
    let mut world = World::new();
    world.program("modules/cmake/bin/cmake", "cat ${0%/*}/../share/version");
    world.write("modules/cmake/share/version", "module");
    world.recipe_from("a", "", &script("cmake --version > $OUT/used"));
    let path = [world.path("modules/cmake/bin"), world.path("bin")];
    world.set("PATH", std::env::join_paths(path).unwrap());
    world.install("a");
    assert_has(&world.read("p/used"), &["cmake version"]);
    world.set("LOADEDMODULES", "cmake/4");
    assert_eq!(world.install("a"), ["a"]);
    assert_eq!(world.read("p/used"), "module");
}

#[test]
fn a_failed_probe_stops_the_build_with_its_remedy_and_changes_no_key() {
    let world = World::new();
    let probe =
        "[[probe]]\nrun = \"echo '#include <absent.h>' | cc -E -\"\nremedy = 'install absent-dev'";
    world.simple("a", probe);
    world.run("install a").fails(&[
        "probe phase",
        "absent.h: No such file",
        "hint: install absent-dev",
    ]);
    world.simple("a", "");
    world.install("a");
    world.simple("a", probe);
    assert_eq!(world.plan("a"), ["a 1.0 reuse"]);
}

#[test]
fn an_externals_headers_count_and_its_own_libraries_are_found_when_linking() {
    let world = World::new();
    world.write("mpi/include/deep/x.h", "#define X 1");
    world.shell("mkdir -p mpi/lib fabric/lib64
        echo 'int fi(void) { return 0; }' | cc -xc -shared -Wl,-soname,libfi.so -o fabric/lib64/libfi.so -
        echo 'int fi(void); int mpi(void) { return fi(); }' | cc -xc -shared -fPIC -o mpi/lib/libmpi.so - -Lfabric/lib64 -lfi");
    world.write("rocbuild.toml", "externals.mpi = { prefix = 'mpi', version = '1', paths = ['fabric'], libraries = ['libfi.so'] }");
    let program = "#include <deep/x.h>\nint mpi(void); int main(void) { return mpi() + X; }";
    world.recipe(
        "a",
        &[("a.c", program)],
        &(script("cc a.c $LDFLAGS -lmpi -o $OUT/a") + "[depends]\nrun = ['mpi']"),
    );
    world.install("a");
    assert!(world.install("a").is_empty());
    for header in ["mpi/include/deep/x.h", "mpi/lib/openmpi/include/y.h"] {
        world.write(header, "#define X 22");
        assert_eq!(world.install("a"), ["a"]);
    }
}
