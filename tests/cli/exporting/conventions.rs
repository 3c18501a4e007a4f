//! What each ecosystem's reviewers ask of a recipe, and the SBOM's package URLs.

use crate::support::{World, assert_has, script, sha256, tar};

const CMAKE: &str = "[build]\nsystem = 'cmake'\n";

/// Exports into `out`, and returns the path and the text of the last spec, easyconfig or module.
#[track_caller]
fn export(world: &World, args: &str) -> (String, String) {
    let files = world.run(&format!("export {args} --out out")).ok().stdout;
    let is_recipe = |path: &&str| [".spec", ".eb", ".scm"].iter().any(|it| path.ends_with(it));
    let path = files.lines().rfind(is_recipe).unwrap();
    (path.to_owned(), world.read(path))
}

#[test]
fn the_monorepos_releases_come_from_an_archive_or_a_folder() {
    let world = World::new();
    for (format, own_archive, folder) in [
        (
            "rpm",
            "download/therock-%{rocm_release}/rccl.tar.gz#/rccl-%{version}.tar.gz",
            "-n rocm-systems-therock-%{rocm_release}/projects/rccl\n",
        ),
        (
            "easybuild",
            "'filename': f'rccl-{_rocm_version}.tar.gz'",
            "start_dir = 'projects/rccl'",
        ),
        (
            "guix",
            "(version-major+minor version)",
            "(chdir \"projects/rccl\")",
        ),
    ] {
        let of = |release| {
            export(
                &world,
                &format!("{format} rccl --only --profile rocm-{release}"),
            )
            .1
        };
        let newest = of("10.1");
        assert_has(&newest, &[own_archive]);
        assert!(
            !newest.contains("7.2") && !newest.contains(".unpack"),
            "{newest}"
        );
        for release in ["7.13", "10.0"] {
            assert_has(&of(release), &[folder]);
        }
        world
            .run(&format!(
                "export {format} rccl --profile rocm-10.1 --out whole"
            ))
            .fails(&["--only"]);
    }
    assert_has(
        &export(&world, "rpm rccl --only --profile rocm-10.1").1,
        &[
            "amdsmi-devel",
            "-DCMAKE_C_COMPILER=%{rocmllvm_bindir}/amdclang",
            "nccl.h",
        ],
    );
    world
        .run("export easybuild rccl@10.1 --only --out out")
        .fails(&["ROCm 7.0 or later", "--profile rocm-7.2"]);
}

#[test]
fn rocms_version_is_stated_once() {
    let world = World::new();
    for (args, release, count) in [
        ("rpm rccl", "7.2", 1),
        ("rpm rccl@10.1", "7.2", 1),
        ("guix rccl", "7.1", 1),
        // The name beside a checksum is written out, as `eb --inject-checksums` writes it.
        ("easybuild rccl", "6.4.1", 2),
    ] {
        let (_, text) = export(&world, &format!("{args} --only"));
        assert_eq!(text.matches(release).count(), count, "{text}");
        assert!(!text.contains("DEBIAN") && !text.contains("-ec"), "{text}");
        assert!(!text.contains(&format!("VERSION={release}")), "{text}");
    }
}

#[test]
fn a_recipes_own_version_is_the_ecosystems_variable() {
    let world = World::new();
    world.recipe(
        "hello",
        &[("a", "")],
        &format!("{CMAKE}flags = ['-DV={{version}}']"),
    );
    assert_has(&export(&world, "rpm hello").1, &["-DV=%{version}"]);
    assert_has(&export(&world, "easybuild hello").1, &["-DV=%(version)s"]);
    assert_has(&export(&world, "guix hello").1, &["\"-DV=\" #$version"]);
}

/// The lines that rpm reads, with the tests or without.
fn as_built(spec: &str, with_tests: bool) -> String {
    let mut is_read = true;
    let mut text = String::new();
    for line in spec.lines() {
        match line {
            "%if %{with test}" => is_read = with_tests,
            "%if %{without test}" => is_read = !with_tests,
            "%else" => is_read = !is_read,
            "%endif" => is_read = true,
            _ if is_read && !line.is_empty() && !line.starts_with("%bcond") => {
                text += &format!("{line}\n")
            }
            _ => {}
        }
    }
    text
}

#[test]
fn a_bcond_switches_the_tests() {
    let world = World::new();
    world.recipe(
        "hello",
        &[("a", "")],
        &format!("{CMAKE}test = 'run-the-suite'"),
    );
    for (request, option, parts) in [
        ("hello", "hello.run-tests", &["run-the-suite"][..]),
        (
            "rccl --only",
            "rccl.tests",
            &[
                "-DBUILD_TESTS=ON",
                "gtest-devel",
                "%package test",
                "%files test",
            ],
        ),
    ] {
        let (_, off) = export(&world, &format!("rpm {request}"));
        let (_, on) = export(&world, &format!("rpm {request} -o {option}=true"));
        assert_eq!(on, off.replace("%bcond test 0\n", "%bcond test 1\n"));
        assert_ne!(on, off);
        assert_has(&as_built(&off, true), parts);
        assert!(parts.iter().all(|it| !as_built(&off, false).contains(it)));
    }
}

#[test]
fn a_flag_for_tests_may_be_the_last() {
    let world = World::new();
    let flags = "flags = ['-DA=1', { flags = ['-DB=1'], when = 'tests' }]";
    let option = "[options.tests]\ndefault = false";
    world.recipe("hello", &[("a", "")], &format!("{CMAKE}{flags}\n{option}"));
    let end = "    -DA=1 \\\n%if %{with test}\n    -DB=1 \\\n%endif\n    %{nil}\n%cmake_build";
    assert_has(&export(&world, "rpm hello").1, &[end]);
}

#[test]
fn requirements_name_the_architecture_but_build_requirements_do_not() {
    let (_, spec) = export(&World::new(), "rpm rccl --only");
    assert_has(
        &spec,
        &[
            "\nRequires:       rocm-hip-devel%{?_isa}\n",
            "BuildRequires:  rocm-hip-devel\n",
            "%doc README.md\n",
            "# MIT: ",
        ],
    );
}

#[test]
fn a_users_spec_has_its_licence_and_owns_its_folders() {
    let world = World::new();
    let files = [("COPYING", ""), ("README.md", ""), ("main.c", "")];
    let checks = "[check]\nfiles = ['include/hello/a.h']";
    world.recipe("hello", &files, &format!("{CMAKE}{checks}"));
    assert_has(
        &export(&world, "rpm hello --with-sources").1,
        &["%files -f main.files\n%license COPYING\n%doc README.md\n"],
    );

    let (_, spec) = export(&world, "rpm hello");
    let (_, install) = spec.split_once("%cmake_install\n").unwrap();
    let install = install.split("\n%check").next().unwrap();
    let listing = install
        .replace("%global", ":")
        .replace("%{buildroot}", "staged")
        .replace("%{_builddir}/%{buildsubdir}", "./source")
        .replace("%%", "%");
    let lists = world.shell(&format!(
        "mkdir -p source staged/usr/bin staged/usr/include/hello 'staged/usr/share/hello/a b'
        touch source/COPYING source/README.md source/main.c staged/usr/bin/hi staged/usr/include/hello/a.h
        {listing}
        LC_ALL=C sort source/main.files; echo; LC_ALL=C sort source/devel.files"
    ));
    let expected = r#""/usr/bin/hi"
%dir "/usr/share/hello"
%dir "/usr/share/hello/a b"
%doc "README.md"
%license "COPYING"

"/usr/include/hello/a.h"
%dir "/usr/include/hello"
"#;
    assert_eq!(lists, expected);
}

#[test]
fn hips_spec_lists_the_programs_of_upstreams_source() {
    let world = World::new();
    let programs = [
        "%{_bindir}/hipcc_cmake_linker_helper",
        "%{_bindir}/hipdemangleatp",
    ];
    assert_has(&export(&world, "rpm hip --only").1, &programs);
    let (_, from_debian) = export(&world, "rpm hip@6.4.3 --only --sources debian");
    assert!(!from_debian.contains(programs[1]));
}

#[test]
fn libraries_that_are_opened_by_name_are_found() {
    let world = World::new();
    for format in ["rpm", "guix"] {
        let (_, text) = export(&world, &format!("{format} rccl --only"));
        assert_has(&text, &["src/misc/rocmwrap.cc", "libhsa-runtime64.so.1"]);
    }
    for profile in ["rocm-7.2", "rocm-10.1"] {
        assert_has(
            &export(&world, &format!("guix rccl --only --profile {profile}")).1,
            &["(this-package-input \"rdma-core\")", "/lib/libibverbs.so.1"],
        );
    }
    assert_has(
        &export(&world, "rpm hip --only").1,
        &["\nRequires:       rocm-comgr%{?_isa}\n"],
    );
}

#[test]
fn a_spec_that_uses_python_builds_with_its_devel_package() {
    assert_has(
        &export(&World::new(), "rpm rocm-smi --only").1,
        &[
            "BuildRequires:  python3-devel\n",
            "\nRequires:       python3\n",
        ],
    );
}

#[test]
fn two_specs_may_have_patches_of_one_name() {
    let world = World::new();
    for name in ["one", "two"] {
        world.simple(name, "");
        world.write(
            &format!("{name}/fix.patch"),
            format!("--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+{name}\n"),
        );
    }
    let patches = "--with-patch one=one/fix.patch --with-patch two=two/fix.patch";
    export(&world, &format!("rpm one two {patches}"));
    for name in ["one", "two"] {
        let patch = format!("{name}-fix.patch");
        assert_has(&world.read(&format!("out/{name}.spec")), &[&patch]);
        assert_has(&world.read(&format!("out/{patch}")), &[&format!("+{name}")]);
    }
}

#[test]
fn each_change_gives_a_module_of_its_own() {
    let world = World::new();
    for word in ["one", "two"] {
        world.write(
            &format!("{word}.patch"),
            format!("--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+{word}\n"),
        );
    }
    let changes = [
        "",
        "--with-patch rccl=one.patch",
        "--with-patch rccl=two.patch",
        "-o rccl.trace=true",
    ];
    let name = |change| export(&world, &format!("easybuild rccl --only {change}")).0;
    let names = changes.map(name);
    assert_eq!(std::collections::BTreeSet::from_iter(&names).len(), 4);
    assert_eq!(names[1], name(changes[1]));

    // A module loads the very dependency that it was built on.
    world.simple("base", "");
    world.simple("top", "[depends]\nrun = ['base']");
    assert_eq!(export(&world, "easybuild top").0, "out/top-1.0.eb");
    let (path, text) = export(&world, "easybuild top --with-patch base=one.patch");
    assert_has(&path, &["top-1.0-rocbuild-"]);
    assert_has(&text, &["('base', '1.0', '-rocbuild-"]);
}

#[test]
fn rocm_smi_has_easybuilds_name_for_7_2() {
    let (_, text) = export(&World::new(), "easybuild rccl --only --profile rocm-7.2");
    assert_has(&text, &["('rocm-smi', '7.6.0'),"]);
}

#[test]
fn guix_clones_a_tag_whose_archive_shows_the_tree() {
    for (attributes, method) in [
        ("*.c text", "git-fetch"),
        ("*.c filter=trimspace", "git-fetch"),
        ("*.bin filter=lfs", "url-fetch"),
        ("test export-ignore", "url-fetch"),
    ] {
        let world = World::new();
        let bytes = tar(&[(".gitattributes", attributes)]);
        let digest = sha256(&bytes);
        world.write(&format!("mirror/{digest}"), &bytes);
        let url = "https://github.com/team/hello/archive/v1.0.tar.gz";
        world.recipe_from(
            "hello",
            &format!("{{ url = '{url}', sha256 = '{digest}' }}"),
            CMAKE,
        );
        let args = "guix hello --with-sources --mirror mirror --offline";
        assert_has(&export(&world, args).1, &[&format!("(method {method})")]);
    }
}

#[test]
fn every_package_of_an_sbom_has_a_purl() {
    let world = World::new();
    let digest = sha256(b"");
    let source = format!("{{ url = 'https://example.org/a+b.tar', sha256 = '{digest}' }}");
    world.recipe_from("a", &source, &script("true"));
    let generic = format!(
        "pkg:generic/a@1.0?checksum=sha256:{digest}&download_url=https:%2F%2Fexample.org%2Fa%2Bb.tar"
    );
    for (request, name, purl) in [
        ("a", "a", generic.as_str()),
        (
            "rccl --sources upstream",
            "rccl",
            "pkg:github/rocm/rccl@rocm-5.4.3",
        ),
        (
            "rccl --sources debian",
            "rccl",
            "pkg:deb/debian/rccl@5.4.3?arch=source&distro=",
        ),
        (
            "rocm-core@10.1",
            "rocm-core",
            "pkg:github/rocm/rocm-systems@therock-10.1",
        ),
        (
            "rocm-core@10.0",
            "rocm-core",
            "pkg:github/rocm/rocm-systems@therock-10.0#projects/rocm-core",
        ),
    ] {
        let bill = world.run(&format!("sbom {request}")).json();
        let packages = bill["packages"].as_array().unwrap();
        let purl_of = |package: &serde_json::Value| {
            package["externalRefs"][0]["referenceLocator"]
                .as_str()
                .unwrap()
                .to_owned()
        };
        assert!(packages.iter().all(|it| purl_of(it).starts_with("pkg:")));
        let package = packages.iter().find(|it| it["name"] == name).unwrap();
        assert_has(&purl_of(package), &[purl]);
    }
}

#[test]
fn a_spec_names_the_libraries_that_are_opened_at_run_time() {
    let world = World::new();
    assert_has(
        &export(&world, "rpm rccl --only").1,
        &["\nRecommends:     libibverbs.so.1()(64bit)\n"],
    );
    assert_has(
        &export(&world, "rpm rocm-smi@6.4.1 --only").1,
        &["\nRequires:       libdrm%{?_isa}\n", "libdrm_amdgpu.so.1"],
    );
}

#[test]
fn a_package_lists_only_the_replacements_that_it_uses() {
    let world = World::new();
    for format in ["rpm", "easybuild", "guix"] {
        for (name, used, unused) in [
            ("rocm-smi", "libdrm", "numactl"),
            ("hip", "numactl", "libdrm"),
        ] {
            let (_, text) = export(&world, &format!("{format} {name} --only"));
            assert_has(&text, &[used]);
            assert!(
                !text.contains(unused) && !text.contains("elfutils"),
                "{text}"
            );
        }
    }
}

#[test]
fn built_in_patches_state_their_author_and_status() {
    let world = World::new();
    let (_, spec) = export(&world, "rpm rccl@5.4.3 --only");
    assert_has(&spec, &["# Upstream status: not sent\nPatch0: "]);
    assert_has(
        &world.read("out/rccl-stream-list.patch"),
        &["\n\nAuthor: The rocbuild project\nUpstream status: not sent\n\n--- a/"],
    );
}

#[test]
fn the_sources_file_has_sha512_for_an_archive_at_hand() {
    let world = World::new();
    world.recipe("hello", &[("a", "")], CMAKE);
    export(&world, "rpm hello");
    assert!(world.read("out/hello.sources").starts_with("SHA256 ("));
    export(&world, "rpm hello --with-sources");
    assert_has(
        &world.shell("cd out && sha512sum -c hello.sources"),
        &[": OK"],
    );
}
