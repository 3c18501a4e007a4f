//! What Fedora's packaging guidelines ask of a spec.

use crate::support::{World, assert_has};

/// The text of the last spec, easyconfig or module of an export.
#[track_caller]
fn export(world: &World, args: &str) -> String {
    let files = world.run(&format!("export {args} --out out")).ok().stdout;
    let is_recipe = |path: &&str| [".spec", ".eb", ".scm"].iter().any(|it| path.ends_with(it));
    world.read(files.lines().rfind(is_recipe).unwrap())
}

/// The lines after `header`, up to the next blank one.
#[track_caller]
fn block<'a>(spec: &'a str, header: &str) -> Vec<&'a str> {
    let (_, rest) = spec.split_once(&format!("\n{header}\n")).expect(spec);
    rest.lines().take_while(|line| !line.is_empty()).collect()
}

fn values<'a>(lines: impl IntoIterator<Item = &'a str>, tag: &str) -> Vec<&'a str> {
    let found = lines.into_iter().filter_map(|line| line.strip_prefix(tag));
    found.map(str::trim).collect()
}

#[test]
fn a_spec_provides_what_its_release_bundles() {
    let world = World::new();
    for (args, provided) in [
        ("rccl@5.4.3", &[][..]),
        ("rccl", &["bundled(nvtx) = 3"]),
        ("hip", &["bundled(elfio)", "bundled(opencl-headers) = 2.2"]),
    ] {
        let spec = export(&world, &format!("rpm {args} --only"));
        assert_eq!(values(spec.lines(), "Provides:"), provided);
    }
}

#[test]
fn devel_requires_only_what_the_headers_need() {
    let world = World::new();
    let requires = |args: &str| {
        let spec = export(&world, &format!("rpm {args}"));
        values(block(&spec, "%package devel"), "Requires:")[1..].join(" ")
    };
    for args in ["rccl --only", "rccl --only --profile rocm-10.1"] {
        assert_eq!(requires(args), "rocm-hip-devel%{?_isa}");
    }
    assert_has(
        &requires("rccl --only -o rccl.static=true"),
        &["rocm-smi-devel"],
    );

    world.simple("both", "[packaging.rpm]\nprovided = ['a-devel', 'b-devel']");
    let rest = "[depends]\nrun = ['both']\n[build]\nsystem = 'cmake'\n\
                [packaging.rpm]\ndevel_files = ['/usr/include/a']\ndevel_without = 'a-devel'";
    world.recipe("hello", &[("a", "")], rest);
    assert_eq!(requires("hello"), "b-devel%{?_isa}");
}

#[test]
fn lint_finds_a_misspelt_dependency_that_devel_does_without() {
    let world = World::new();
    world.simple("hello", "[packaging.rpm]\ndevel_without = 'rocm-sme'");
    world.run("lint hello").fails(&["rocm-smi", "hello.toml:"]);
}

#[test]
fn static_and_header_only_libraries_provide_a_static_name() {
    let world = World::new();
    let name = "Provides:       %{name}-static = %{version}-%{release}";
    for (args, is_static) in [
        ("rccl", false),
        ("rccl -o rccl.static=true", true),
        ("rocprim", true),
    ] {
        let spec = export(&world, &format!("rpm {args} --only"));
        assert_eq!(block(&spec, "%package devel").contains(&name), is_static);
    }
}

#[test]
fn rccls_data_replaces_fedoras_package_of_it() {
    let world = World::new();
    let spec = export(&world, "rpm rccl --only");
    assert!(values(spec.lines(), "Requires:").contains(&"%{name}-data = %{version}-%{release}"));
    assert_eq!(
        values(block(&spec, "%package data"), "BuildArch:"),
        ["noarch"]
    );
    assert_eq!(
        block(&spec, "%files data"),
        [
            "%license LICENSE*",
            "%license NOTICES.txt",
            "%{_datadir}/rccl/"
        ]
    );
    assert!(!block(&spec, "%files").contains(&"%{_datadir}/rccl/"));

    export(&world, "rpm rccl --profile rocm-7.2");
    let whole = world.read("out/rccl-rocbuild.spec");
    assert_eq!(
        values(block(&whole, "%package data"), "Conflicts:"),
        ["rccl-data"]
    );
}

#[test]
fn the_releases_that_fedora_has_list_their_soname() {
    let world = World::new();
    for release in ["7.2", "10.0", "10.1"] {
        let spec = export(&world, &format!("rpm rccl --only --profile rocm-{release}"));
        assert!(block(&spec, "%files").contains(&"%{_libdir}/librccl.so.1{,.*}"));
    }
}

#[test]
fn a_library_that_is_opened_by_name_is_required_but_only_its_devel_is_built_with() {
    let world = World::new();
    for (args, library) in [
        ("rocm-smi", "libdrm"),
        ("hip", "rocm-comgr"),
        ("rccl --profile rocm-10.1", "amdsmi"),
    ] {
        let spec = export(&world, &format!("rpm {args} --only"));
        assert_has(
            &spec,
            &[&format!("\nRequires:       {library}%{{?_isa}}\n")],
        );
        let to_build = values(spec.lines(), "BuildRequires:");
        assert!(to_build.contains(&format!("{library}-devel").as_str()));
        assert!(!to_build.contains(&library), "{spec}");
    }
}

#[test]
fn rocm_smi_opens_libdrm_by_its_soname_in_a_whole_stack_too() {
    let spec = export(&World::new(), "rpm rocm-smi@6.4.1");
    assert_has(&spec, &["libdrm_amdgpu.so.1"]);
}

#[test]
fn no_build_strips_what_rpm_would_package_as_debugging_information() {
    let world = World::new();
    for name in ["comgr", "hip", "rocm-smi"] {
        let spec = export(&world, &format!("rpm {name} --only"));
        assert_has(&spec, &["-DCMAKE_STRIP=/usr/bin/true"]);
    }
}

#[test]
fn every_format_sets_only_the_variables_for_targets_that_are_read() {
    let world = World::new();
    let set = |args: &str| {
        let text = export(&world, args);
        ["-DGPU_TARGETS=", "-DAMDGPU_TARGETS="].map(|flag| text.contains(flag))
    };
    for format in ["rpm", "guix"] {
        assert_eq!(set(&format!("{format} rccl --only")), [true, false]);
        assert_eq!(set(&format!("{format} rccl@5.4.3 --only")), [false, true]);
    }
    for (table, expected) in [
        ("", [true, true]),
        ("gpu_variables = 'AMDGPU_TARGETS'", [false, true]),
        ("gpu_variables = []", [false, false]),
    ] {
        let rest = format!("[gpu]\n[build]\nsystem = 'cmake'\n[packaging]\n{table}");
        world.recipe("hello", &[("a", "")], &rest);
        for format in ["rpm", "easybuild", "guix"] {
            assert_eq!(set(&format!("{format} hello")), expected, "{format}");
        }
    }
}

#[test]
fn lto_is_off_before_the_compilers_flags_are_read() {
    let spec = export(&World::new(), "rpm rccl --only");
    let defined = values(spec.lines(), "%global ");
    let place = |name| defined.iter().position(|it| it.starts_with(name)).unwrap();
    assert!(place("_lto_cflags") < place("build_cxxflags"), "{spec}");
}

#[test]
fn the_url_is_the_repository_that_has_the_release() {
    let world = World::new();
    for (args, repository) in [
        ("rccl", "rccl"),
        ("rccl --profile rocm-10.0", "rocm-systems"),
        ("rccl --profile rocm-10.1", "rocm-systems"),
        ("hip", "rocm-systems"),
    ] {
        let spec = export(&world, &format!("rpm {args} --only"));
        let url = format!("https://github.com/ROCm/{repository}");
        assert_eq!(values(spec.lines(), "URL:"), [url]);
        assert_has(&spec, &["\nSource0:        %{url}/"]);
    }
}

#[test]
fn every_rccl_on_fedoras_rocm_finds_its_version_header() {
    let world = World::new();
    for release in ["7.2", "10.0", "10.1"] {
        let spec = export(&world, &format!("rpm rccl --only --profile rocm-{release}"));
        let edits_header = |line: &str| {
            line.starts_with("sed ") && line.ends_with(" src/include/hip_rocm_version_info.h")
        };
        assert!(spec.lines().any(edits_header), "{spec}");
    }
}

#[test]
fn header_only_libraries_are_required_by_their_static_names() {
    let world = World::new();
    for (args, name) in [
        ("rccl", "fmt-static"),
        ("rccl --profile rocm-10.1", "fmt-static"),
        ("hip --profile rocm-10.1", "simde-static"),
    ] {
        let spec = export(&world, &format!("rpm {args} --only"));
        assert!(values(spec.lines(), "BuildRequires:").contains(&name));
    }
}

#[test]
fn hip_builds_with_fedoras_warnings_and_is_checked_in_its_library_folder() {
    let spec = export(&World::new(), "rpm hip --only");
    assert_has(
        &spec,
        &[
            r#"sed -i 's| -Werror")|")|g' hipamd/src/CMakeLists.txt"#,
            "hipcc --offload-arch=gfx90a -L%{buildroot}%{_libdir} ",
            "\nRequires:       binutils\n",
        ],
    );
}

#[test]
fn each_of_several_licences_is_explained() {
    let world = World::new();
    for (args, name) in [
        ("rccl --only", "rccl"),
        ("hip --only", "rocm-hip"),
        ("rocm-smi --only", "rocm-smi"),
        ("amd-smi --only --profile rocm-10.1", "amdsmi"),
        ("numactl --only", "numactl"),
        ("openmpi", "openmpi-rocm"),
        ("rochpl", "rochpl"),
    ] {
        export(&world, &format!("rpm {args}"));
        let spec = world.read(&format!("out/{name}.spec"));
        let licenses = Vec::from_iter(values(spec.lines(), "License:")[0].split(" AND "));
        assert!(licenses.len() > 1, "{spec}");
        for license in licenses {
            assert_has(&spec, &[&format!("\n# {license}: ")]);
        }
    }
}
