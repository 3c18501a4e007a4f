//! What `export` writes and what it refuses. `.ci/exports` gives its files to the real tools.

mod conventions;
mod easybuild;
mod fedora;
mod guix;

use crate::support::{World, assert_has, script, sha256, tar};

const CMAKE: &str = "[build]\nsystem = \"cmake\"\n";
const FORMATS: [&str; 3] = ["rpm", "easybuild", "guix"];

/// Exports into `out`, and returns the names of the files.
#[track_caller]
fn export(world: &World, args: &str) -> Vec<String> {
    let files = world.run(&format!("export {args} --out out")).ok().stdout;
    files
        .lines()
        .map(|path| path.trim_start_matches("out/").to_owned())
        .collect()
}

/// A library, and a program for GPUs that needs it.
fn stack(packaging_of_library: &str) -> World {
    let world = World::new();
    let checks = "[check]\nfiles = [\"include/greet.h\"]\n";
    world.recipe(
        "libgreet",
        &[("a", "")],
        &format!("{CMAKE}{checks}{packaging_of_library}"),
    );
    let flags = "flags = [\"-DGREET={dep:libgreet}/lib/x\"]\n";
    let rest = "[gpu]\n[depends]\nrun = [\"libgreet\"]\n";
    world.recipe("hello", &[("b", "")], &format!("{CMAKE}{flags}{rest}"));
    world
}

#[test]
fn dependencies_are_written_and_found_at_their_own_prefixes() {
    let world = stack("");
    let specs = [
        "hello.sources",
        "hello.spec",
        "libgreet.sources",
        "libgreet.spec",
    ];
    assert_eq!(export(&world, "rpm hello"), specs);
    assert_has(
        &world.read("out/hello.spec"),
        &["libgreet-devel >= 1.0", "-DGREET=%{_libdir}/x"],
    );
    assert_eq!(
        export(&world, "easybuild hello"),
        ["hello-1.0.eb", "libgreet-1.0.eb"]
    );
    let parts = ["('libgreet', '1.0')", "-DGREET=${EBROOTLIBGREET}/lib/x"];
    assert_has(&world.read("out/hello-1.0.eb"), &parts);
    assert_eq!(export(&world, "guix hello"), ["rocbuild/hello.scm"]);
    let parts = [
        "(define-public libgreet",
        "#$(this-package-input \"libgreet\")",
    ];
    assert_has(&world.read("out/rocbuild/hello.scm"), &parts);
}

#[test]
fn a_provided_package_replaces_a_dependency_unless_an_option_is_set() {
    let world = stack(
        "[options.fast]\ndefault = false\n\
         [packaging.guix]\nprovided = \"base hi\"\nfolders = { lib = \"lib64\" }\n",
    );
    export(&world, "guix hello");
    let module = world.read("out/rocbuild/hello.scm");
    assert_has(
        &module,
        &["((gnu packages base) #:select (hi))", "#$hi \"/lib64/x\""],
    );
    assert!(!module.contains("libgreet"));
    export(&world, "guix hello --option libgreet.fast=true");
    assert_has(
        &world.read("out/rocbuild/hello.scm"),
        &["(define-public libgreet"],
    );
}

#[test]
fn packaging_changes_no_key() {
    let world = stack("");
    let before = world.run("plan hello --json").json();
    let table = "[packaging.vars]\nA = \"b\"\n[packaging.rpm]\nflags = [\"-DX=1\"]\n";
    world.write(
        "recipes/libgreet.toml",
        world.read("recipes/libgreet.toml") + table,
    );
    assert_eq!(world.run("plan hello --json").json(), before);
}

#[test]
fn gpu_targets_are_the_named_ones_or_else_the_fallback() {
    let world = stack("");
    // `install` would refuse to guess on a login node.
    world.program("bin/sbatch", "true");
    export(&world, "rpm hello");
    assert_has(
        &world.read("out/hello.spec"),
        &["%global gpu_targets gfx90a}"],
    );
    for (format, file, text) in [
        ("rpm", "hello.spec", "gpu_targets gfx90a:xnack+;gfx942}"),
        ("easybuild", "hello-1.0.eb", "['gfx90a:xnack+', 'gfx942']"),
        (
            "guix",
            "rocbuild/hello.scm",
            "(\"gfx90a:xnack+\" \"gfx942\")",
        ),
    ] {
        export(
            &world,
            &format!("{format} hello --gpu gfx90a:xnack+;gfx942"),
        );
        assert_has(&world.read(&format!("out/{file}")), &[text]);
    }
}

#[test]
fn a_missing_pin_or_hash_is_refused_until_the_hinted_command_supplies_it() {
    let world = World::new();
    let commit = world.repository();
    let source = format!(
        "{{ git = \"file://{}\", branch = \"b\" }}",
        world.path("repo").display()
    );
    world.recipe_from("hello", &source, CMAKE);
    for format in FORMATS {
        let run = world.run(&format!("export {format} hello --out out"));
        run.fails(&["--pin hello=COMMIT", "git ls-remote"]);
    }
    let pinned = format!("hello --pin hello={commit}");
    world
        .run(&format!("export guix {pinned} --out out"))
        .fails(&["rocbuild fetch hello@1.0"]);
    let hint = format!("--checksum {commit}=SHA256");
    world
        .run(&format!("export easybuild {pinned} --out out"))
        .fails(&[&hint, "sha256sum"]);
    assert!(!world.has("out"));

    world.run(&format!("fetch {pinned}")).ok();
    export(&world, &format!("guix {pinned}"));
    assert_has(
        &world.read("out/rocbuild/hello.scm"),
        &["git-fetch", &commit],
    );
    let archive = world.shell(&format!(
        "git -C repo archive --prefix=repo-{commit}/ {commit} | sha256sum"
    ));
    export(
        &world,
        &format!("easybuild {pinned} --checksum {commit}={}", &archive[..64]),
    );
    assert_has(&world.read("out/hello-1.0.eb"), &[&archive[..64]]);
}

#[test]
fn what_cannot_be_expressed_is_an_error() {
    let world = World::new();
    world.recipe("hello", &[("a", "")], &script("cp $TOOLCHAIN/x $OUT"));
    for format in FORMATS {
        world
            .run(&format!("export {format} hello --out out"))
            .fails(&["toolchain == pinned"]);
    }
    world.simple("hello", "");
    let recipe = world.read("recipes/hello.toml");
    for (line, format, message) in [
        ("license = \"Mine\"", "rpm", "not an SPDX expression"),
        (
            "license = \"LicenseRef-Mine\"",
            "guix",
            "licenses.\"LicenseRef-Mine\"",
        ),
        (
            "license = \"MIT\"\ndescription = \"%files\"",
            "rpm",
            "for a comment or a directive",
        ),
    ] {
        world.write(
            "recipes/hello.toml",
            recipe.replace("license = \"MIT\"", line),
        );
        world
            .run(&format!("export {format} hello --out out"))
            .fails(&[message, "hint: "]);
    }
    assert!(!world.has("out"));
}

#[test]
fn easybuild_gets_a_toolchain_only_where_it_ships_none() {
    let world = World::new();
    let has_toolchain = |profile: &str| {
        let files = export(&world, &format!("easybuild rccl --profile {profile}"));
        files.iter().any(|name| name.starts_with("rocm-compilers-"))
    };
    assert!(has_toolchain("rocm-7.2") && !has_toolchain("rocm-6.4"));
    let bundle = world.read("out/HIP-7.2.3-rocm-compilers-22.0.0-ROCm-7.2.3.eb");
    assert_has(
        &bundle,
        &[
            "easyblock = 'Bundle'",
            "('HIPCC', _rocm_version, {",
            "('HIP', _rocm_version, {",
        ],
    );
}

#[test]
fn guix_shares_a_monorepo_and_inherits_variants() {
    let world = stack("");
    export(&world, "guix rccl --profile rocm-7.2");
    assert_eq!(
        world
            .read("out/rocbuild/rccl.scm")
            .matches("ROCm/rocm-systems/archive")
            .count(),
        1
    );
    let child = "[package]\nname = \"hi\"\ninherits = \"hello\"\n[build]\nflags = [\"-DHI=1\"]\n";
    world.write("recipes/hi.toml", child);
    export(&world, "guix hi");
    let module = world.read("out/rocbuild/hi.scm");
    let (_, variant) = module.split_once("(package/inherit hello").unwrap();
    assert!(
        variant.contains("-DHI=1") && !variant.contains("(source"),
        "{variant}"
    );
}

#[test]
fn only_writes_the_named_packages_on_the_ecosystems_own_rocm() {
    let world = World::new();
    assert_eq!(
        export(&world, "rpm rccl --only"),
        ["rccl.sources", "rccl.spec"]
    );
    assert_eq!(
        export(&world, "easybuild rccl rocprim --only"),
        [
            "RCCL-2.22.3-rocm-compilers-19.0.0-ROCm-6.4.1.eb",
            "rocPRIM-3.4.0-rocm-compilers-19.0.0-ROCm-6.4.1.eb"
        ]
    );
    export(&world, "guix rccl --only");
    let module = world.read("out/rocbuild/rccl.scm");
    assert_eq!(module.matches("define-public").count(), 1);
    assert_has(
        &module,
        &[
            "\"7.1.1\"",
            "(package-version (this-package-input \"rocm-hip-runtime\"))",
        ],
    );

    // No recipe has HIP 7.0.2, but Fedora had it.
    export(&world, "rpm rccl --only --profile rocm-7.0.2");
    assert_has(
        &world.read("out/rccl.spec"),
        &[
            "rocm_release 7.0\n%global rocm_patch 2\n",
            "-DEXPLICIT_ROCM_VERSION=%{rocm_version}",
        ],
    );

    world
        .run("export guix rccl --only --profile rocm-7.2 --gpu gfx942 --out out")
        .ok()
        .says(&["Guix's packages of ROCm 7.2.3", "7.1.1"]);
    let parts = [
        "(\"gfx942\")",
        "git-fetch",
        "(string-append \"rocm-\" version)",
    ];
    assert_has(&world.read("out/rocbuild/rccl.scm"), &parts);
}

#[test]
fn only_refuses_what_the_ecosystem_cannot_supply() {
    let world = stack("[options.fast]\ndefault = false\n[packaging.rpm]\nprovided = 'greet-devel'");
    let run = |args: &str| world.run(&format!("export {args} --only --out out"));
    run("guix hello").fails(&["Guix is not known to have libgreet", "name libgreet too"]);
    run("rpm hello -o libgreet.fast=true").fails(&["the command line sets its option fast"]);
    run("rpm hello --with-flag libgreet=-DX=1").fails(&["flag -DX=1"]);
    assert!(!world.has("out"));
    run("rpm hello").ok();
    assert_has(
        &world.read("out/hello.spec"),
        &["BuildRequires:  greet-devel"],
    );
    run("guix hello libgreet").ok();
    assert_has(
        &world.read("out/rocbuild/hello.scm"),
        &["(define-public libgreet"],
    );
}

#[test]
fn a_whole_stack_takes_no_name_of_the_ecosystems() {
    let world = World::new();
    export(&world, "rpm rccl");
    let parts = ["Conflicts:      rccl\n", "rocm-hip-rocbuild-devel >= 6.4.3"];
    assert_has(&world.read("out/rccl-rocbuild.spec"), &parts);
    assert!(!world.read("out/rocm-hip-rocbuild.spec").contains(".info"));
    export(&world, "guix rccl");
    let parts = [
        "(name \"rccl-rocbuild\")",
        "(this-package-input \"rocm-hip-runtime-rocbuild\")",
    ];
    assert_has(&world.read("out/rocbuild/rccl.scm"), &parts);
    assert_eq!(
        export(&world, "easybuild rccl --profile rocm-6.4"),
        ["RCCL-2.22.3-rocm-compilers-19.0.0-ROCm-6.4.1-rocbuild.eb"]
    );
}

#[test]
fn a_patch_for_guix_names_its_package_once() {
    let files = export(&World::new(), "guix rdma-core");
    let patch = "rocbuild/patches/rdma-core-rocbuild-find-own-providers.patch";
    assert!(files.iter().any(|file| file == patch), "{files:?}");
}

#[test]
fn a_built_in_profiles_option_leaves_a_package_to_the_ecosystem() {
    let world = World::new();
    world.recipe(
        "hello",
        &[("a", "")],
        &format!("{CMAKE}[depends]\nrun = ['rocblas']"),
    );
    let has_rocblas = |args: &str| {
        let files = export(
            &world,
            &format!("easybuild hello --profile rocm-6.4 {args}"),
        );
        files.iter().any(|name| name.starts_with("rocBLAS-"))
    };
    assert!(!has_rocblas(""));
    assert!(has_rocblas("-o rocblas.tensile=true"));
    // EasyBuild's rocBLAS would load EasyBuild's HIP.
    assert!(has_rocblas("--with-flag hip=-DX=1"));
}

#[test]
fn sources_with_one_name_stay_apart_and_can_lie_beside_the_files() {
    let world = World::new();
    let mut sources = Vec::new();
    let mut names = Vec::new();
    for folder in ["a", "b"] {
        let bytes = tar(&[(folder, "")]);
        let (path, digest) = (
            world.write(&format!("{folder}/data.tar"), &bytes),
            sha256(&bytes),
        );
        sources.push(format!(
            "{{ url = 'file://{}', sha256 = '{digest}' }}",
            path.display()
        ));
        names.push((format!("data-{}.tar", &digest[..12]), digest));
    }
    world.recipe_from("hello", &sources.join(", "), CMAKE);
    for (format, file) in [("rpm", "hello.spec"), ("easybuild", "hello-1.0.eb")] {
        assert!(!export(&world, &format!("{format} hello")).contains(&names[0].0));
        let files = export(&world, &format!("{format} hello --with-sources"));
        for (name, digest) in &names {
            assert!(files.contains(name));
            assert_has(&world.read(&format!("out/{file}")), &[name]);
            assert_has(&world.shell(&format!("sha256sum out/{name}")), &[digest]);
        }
    }

    // The downloads have made the root a proper one.
    world.run("fetch hello").ok();
    world.shell("rm -r out root; echo damaged > a/data.tar");
    world
        .run("export rpm hello --with-sources --out out")
        .fails(&[&names[0].1]);
    assert!(!world.has("out"));
}

#[test]
fn a_fetched_commit_needs_no_checksum() {
    let world = World::new();
    let commit = world.repository();
    let source = format!(
        "{{ git = 'file://{}', commit = '{commit}' }}",
        world.path("repo").display()
    );
    world.recipe_from("hello", &source, CMAKE);
    export(&world, "easybuild hello --with-sources");
    let archive = format!("out/repo-{commit}-tree.tar");
    let digest = world.shell(&format!("tar -xf {archive} tree && sha256sum {archive}"));
    assert_has(
        &world.read("out/hello-1.0.eb"),
        &[&digest[..64], &archive["out/".len()..]],
    );
}

/// The files are mocks, with the statements that RCCL 7 is known to have.
#[test]
fn rccl_takes_fedoras_folders() {
    let world = World::new();
    world.write(
        "src/include/hip_rocm_version_info.h",
        "#include <rocm-core/rocm_version.h>\n",
    );
    world.write(
        "cmake/Dependencies.cmake",
        "set(CMAKE_INSTALL_LIBDIR lib CACHE STRING \"\" FORCE)\n",
    );
    world.write("src/misc/rocmwrap.cc", "\"libhsa-runtime64.so\"\n");
    let project = "include(cmake/Dependencies.cmake)\nmessage(STATUS ${CMAKE_INSTALL_LIBDIR})\n";
    world.write("CMakeLists.txt", project);
    let configure =
        "cmake -DCMAKE_INSTALL_LIBDIR=lib64 -P CMakeLists.txt 2>/dev/null || echo failed";
    assert_eq!(world.shell(configure), "-- lib\n");

    export(&world, "rpm rccl --only");
    let spec = world.read("out/rccl.spec");
    let edits = spec
        .lines()
        .filter(|line| line.starts_with("sed ") && !line.contains("TestBed"));
    world.shell(&Vec::from_iter(edits).join("\n"));
    assert_eq!(world.shell(configure), "-- lib64\n");
    assert_eq!(
        world.read("src/include/hip_rocm_version_info.h"),
        "#include <rocm_version.h>\n"
    );
    assert_eq!(
        world.read("src/misc/rocmwrap.cc"),
        "\"libhsa-runtime64.so.1\"\n"
    );
}

#[test]
fn upstreams_tests_run_where_they_are_asked_for() {
    let world = World::new();
    world.recipe(
        "hello",
        &[("a", "")],
        &format!("{CMAKE}test = 'run-the-suite'"),
    );
    for format in ["easybuild", "guix"] {
        for asked in [false, true] {
            let files = export(
                &world,
                &format!("{format} hello -o hello.run-tests={asked}"),
            );
            let text = world.read(&format!("out/{}", files[0]));
            assert_eq!(text.contains("run-the-suite"), asked);
        }
    }
}

#[test]
fn an_archive_of_an_earlier_export_is_not_replaced() {
    let world = World::new();
    for name in ["a", "b"] {
        let archive = tar(&[("file", name)]);
        let path = world.write(&format!("{name}/data.tar"), &archive);
        let source = format!(
            "{{ url = 'file://{}', sha256 = '{}' }}",
            path.display(),
            sha256(&archive)
        );
        world.recipe_from(name, &source, &script("true"));
    }
    for _ in 0..2 {
        world.run("export rpm a --with-sources --out out").ok();
    }
    world
        .run("export rpm b --with-sources --out out")
        .fails(&["data.tar is there already"]);
    assert!(!world.has("out/b.spec"));
}

#[test]
fn a_users_recipe_is_not_replaced_by_the_ecosystems_namesake() {
    let world = World::new();
    world.simple("app", "[depends]\nrun = ['fmt']");
    world.run("export rpm app --out stock").ok();
    assert_has(&world.read("stock/app.spec"), &["fmt-devel"]);
    world.simple("fmt", "");
    world.run("export rpm app --out own").ok();
    assert!(world.has("own/fmt.spec"));
    world.run("export easybuild fmt --out eb").ok();
    assert_eq!(
        world.shell("grep -rh ^moduleclass eb --include 'fmt-*'"),
        "moduleclass = 'tools'\n"
    );
    let overlay = "[package]\nname = 'fmt'\ninherits = 'fmt'\n[build]\nflags = ['-DMINE=1']";
    world.write("recipes/fmt.toml", overlay);
    world.run("export rpm app --out changed").ok();
    assert_has(&world.read("changed/fmt-rocbuild.spec"), &["-DMINE=1"]);
    world
        .run("export rpm app --only --out only")
        .fails(&["an overlay changes"]);
}

#[test]
fn only_keeps_a_recipes_variables_and_fits_fedora() {
    let world = World::new();
    let rest = "env.ROCM_PATH = '{dep:hip}'\n[depends]\nrun = ['hip']";
    world.recipe_from("a", "", &(script("make") + rest));
    world.run("export rpm a rocm-smi hip --only --out out").ok();
    assert_has(&world.read("out/a.spec"), &["ROCM_PATH="]);
    assert!(!world.read("out/rocm-smi.spec").contains("-rpath"));
    assert!(!world.read("out/rocm-hip.spec").contains("amdgcn/bitcode"));
    world
        .run("export rpm llvm-amdgpu --only --out out")
        .fails(&["cannot replace"]);
    world
        .run("export guix comgr@7.2.3 --only --out out")
        .ok()
        .says(&["which is another release"]);
}
