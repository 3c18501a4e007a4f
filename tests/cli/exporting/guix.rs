//! What Guix's reviewers ask of a package.

use crate::support::{World, assert_has, script, sha256, tar};

/// Exports into `out`, and returns the module's text on one line.
#[track_caller]
fn module(world: &World, args: &str) -> String {
    let files = world.run(&format!("export guix {args} --out out")).ok();
    let path = files.stdout.lines().find(|path| path.ends_with(".scm"));
    Vec::from_iter(world.read(path.unwrap()).split_whitespace()).join(" ")
}

#[test]
fn parts_of_rocm_are_checkouts_of_guixs_release() {
    let world = World::new();
    for name in ["rccl", "hip", "rocm-smi", "comgr", "hipify", "rocprim"] {
        let text = module(&world, &format!("{name} --only"));
        assert_has(&text, &["(method git-fetch)"]);
        assert_eq!(text.matches("7.1.1").count(), 1, "{text}");
        assert!(!text.contains("url-fetch"), "{text}");
    }
    // Guix's own origin has this name and hash, so the store holds the checkout once.
    assert_has(
        &module(&world, "rocm-smi --only"),
        &[
            "(git-file-name \"rocm-systems\" version)",
            "056dwpkddjj5gq4xys1vbca0znq4qlhqnfdsgp1y9c5y9avqfkxx",
        ],
    );
}

#[test]
fn a_module_imports_only_what_it_uses_under_todays_names() {
    let world = World::new();
    assert_has(
        &module(&world, "rccl --only"),
        &["(guix amd-gpu)", "(gnu packages llvm)", " rocm-smi-lib "],
    );
    let text = module(&world, "rocm-smi --only");
    assert_has(&text, &["(name \"rocm-smi-lib\")"]);
    for unused in ["amd-gpu", "llvm", "(gnu packages rocm)"] {
        assert!(!text.contains(unused), "{text}");
    }
}

#[test]
fn hip_can_take_the_place_of_guixs() {
    let world = World::new();
    let text = module(&world, "hip --only");
    assert_has(
        &text,
        &[
            "(this-package-native-input \"rocm-hipcc\")",
            "(native-inputs (list clang-rocm pkg-config python rocm-hipcc))",
            "(inputs (list libffi libx11 mesa numactl perl ",
            "(propagated-inputs (list rocm-comgr))",
            "\"/source/projects/clr/hip\"",
            "\"/dev/null\"",
        ],
    );
    for needless in ["#$rocm-", "\"sh\"", "symlink", "setenv", "find-files"] {
        assert!(!text.contains(needless), "{text}");
    }
    // Its CMake package looks for hipcc in its own prefix.
    assert!(!module(&world, "hip --profile rocm-7.2").contains("rm -f"));
    assert_has(&module(&world, "hip"), &["/bin/hipconfig", "ln -s "]);
}

#[test]
fn debians_copy_of_upstreams_archive_has_upstreams_origin() {
    let world = World::new();
    let args = "rccl@5.4.3 --only";
    let text = module(&world, &format!("{args} --sources debian"));
    assert_has(&text, &["(method git-fetch)", "(search-patches"]);
    assert_eq!(text, module(&world, args));
}

#[test]
fn an_archive_whose_name_hides_its_compression_is_patched_in_a_phase() {
    let world = World::new();
    let digest = sha256(&tar(&[("a", "a\n")]));
    world.write("fix.patch", "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n");
    for (place, how) in [
        ("url = 'https://example.org/a.tar.gz'", "(search-patches"),
        ("url = 'https://example.org/a.tar'", "(search-patches"),
        ("url = 'https://example.org/get'", "(invoke \"patch\""),
    ] {
        let source = format!("{{ {place}, sha256 = '{digest}' }}");
        world.recipe_from("a", &source, &script("true"));
        assert_has(&module(&world, "a --with-patch a=fix.patch"), &[how]);
    }
    let text = module(
        &world,
        "rocm-smi --sources debian --with-patch rocm-smi=fix.patch",
    );
    assert_has(&text, &["hash://sha256/", "(invoke \"patch\""]);
}

#[test]
fn the_baselines_fallback_needs_no_build_folder_before_it_is_configured() {
    assert_has(
        &module(&World::new(), "rccl --gpu gfx942"),
        &["-DCMAKE_CXX_FLAGS=-I", "mkdir -p rocm-version/rocm-core"],
    );
}

#[test]
fn rccl_finds_the_libraries_that_it_opens_by_name() {
    let world = World::new();
    let verbs = "(this-package-input \"rdma-core\") \"/lib/libibverbs.so.1";
    for version in ["5.4.3", "7.1.1", "10.1"] {
        assert_has(&module(&world, &format!("rccl@{version} --only")), &[verbs]);
    }
    assert_has(&module(&world, "rccl@6.0.2"), &["/lib/libibverbs.so.1"]);
    assert_has(
        &module(&world, "rccl@5.4.3 --only"),
        &["\"src/misc/ibvwrap.cc\"", "libhsa-runtime64.so.1"],
    );
    for args in ["rccl --profile rocm-10.0", "rccl@10.1"] {
        assert_has(
            &module(&world, &format!("{args} --only")),
            &["-Wl,-rpath,\" #$(this-package-input \"amd-smi\") \"/lib\""],
        );
    }
}

#[test]
fn clang_is_told_where_hip_is() {
    let world = World::new();
    let setting = "(setenv \"HIP_PATH\" #$(this-package-input \"rocm-hip-runtime\"))";
    for args in ["--profile rocm-10.1", "-o rccl.compiler=amdclang++"] {
        assert_has(&module(&world, &format!("rccl --only {args}")), &[setting]);
    }
    assert!(!module(&world, "rccl --only").contains("HIP_PATH"));
}

#[test]
fn a_commit_that_is_no_release_is_in_the_version() {
    let world = World::new();
    let commit = world.repository();
    let repository = format!("file://{}", world.path("repo").display());
    let source = format!("{{ git = '{repository}', commit = '{commit}' }}");
    world.recipe_from("a", &source, &script("echo {version}"));
    assert_has(
        &module(&world, "a --with-sources"),
        &[
            &format!("(let ((commit \"{commit}\") (revision \"0\")) (package"),
            "(version (git-version \"1.0\" revision commit))",
            "(commit commit)",
            "echo 1.0",
        ],
    );
    // The release file knows this release by its commit.
    let text = module(&world, "rccl@6.4.3");
    assert_has(&text, &["(commit \"2f7ac66c"]);
    assert!(!text.contains("git-version"), "{text}");
}
