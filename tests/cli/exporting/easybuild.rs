//! What EasyBuild's reviewers, and the tests of its easyconfigs, ask of a pull request.

use crate::support::{World, assert_has, sha256, tar};

const CMAKE: &str = "[build]\nsystem = 'cmake'\n";
const GUESS: &str =
    "# This version is a guess: check it against the sources of this ROCm release\n";

struct Exported {
    name: String,
    text: String,
    messages: String,
}

/// Exports into `out`, and reads the last easyconfig.
#[track_caller]
fn export(world: &World, args: &str) -> Exported {
    let run = world
        .run(&format!("export easybuild {args} --out out"))
        .ok();
    let path = run.stdout.lines().rfind(|it| it.ends_with(".eb")).unwrap();
    Exported {
        name: path.trim_start_matches("out/").into(),
        text: world.read(path),
        messages: run.stderr.clone(),
    }
}

#[test]
fn dependencies_have_the_versions_of_the_release() {
    let world = World::new();
    for (release, amd_smi, llvm) in [
        ("7.13", "26.4.0", "23"),
        ("7.14.0", "26.5.0", "23"),
        ("10.0", "27.0.0", "23"),
        ("10.1", "27.1.0", "24"),
    ] {
        assert_has(
            &export(&world, &format!("rccl --only --profile rocm-{release}")).text,
            &[
                &format!("('amdsmi', '{amd_smi}', f'-ROCm-{{_rocm_version}}'),"),
                &format!("'version': f'{llvm}.0.0-ROCm-{{_rocm_version}}'"),
                "('HIPIFY', _rocm_version),",
            ],
        );
    }
}

#[test]
fn a_version_that_is_not_known_is_marked_as_a_guess() {
    let world = World::new();
    for known in ["", "--profile rocm-7.2"] {
        let Exported { text, messages, .. } = export(&world, &format!("rccl --only {known}"));
        assert!(!(text + &messages).contains("guess"), "{messages}");
    }

    let newer = export(&world, "rccl --only --profile rocm-10.0");
    assert_has(&newer.text, &[&format!("{GUESS}    ('rocm-cmake', ")]);
    assert_eq!(newer.text.matches(GUESS).count(), 1);
    assert_has(
        &newer.messages,
        &["guess the version of rocm-cmake,", "on GCCcore 14.3.0"],
    );

    let toolchain = export(&world, "rccl --only --profile rocm-7.1.1");
    assert_has(&toolchain.text, &[&format!("{GUESS}toolchain = ")]);
    assert_has(&toolchain.name, &["-20.0.0-ROCm-7.1.1.eb"]);
    let own = export(&world, "rocm-smi --only --profile rocm-10.0");
    assert_has(&own.text, &[&format!("{GUESS}version = ")]);

    let table = "[packaging.easybuild]\nversions = { '10.0' = '0.99.0' }";
    let overlay = format!("[package]\nname = 'rocm-cmake'\ninherits = 'rocm-cmake'\n{table}");
    world.write("recipes/rocm-cmake.toml", overlay);
    let told = export(&world, "rccl --only --profile rocm-10.0");
    assert_has(&told.text, &["('rocm-cmake', '0.99.0'),"]);
    assert!(!told.text.contains(GUESS));
}

#[test]
fn a_source_from_another_release_has_its_own_variable_and_name() {
    let world = World::new();
    let mixed = export(&world, "rccl@10.1 --only --profile rocm-7.2");
    assert_has(
        &mixed.text,
        &[
            "_rocm_version = '7.2.3'\n_source_version = '10.1.0'\n",
            "therock-{_source_series}/",
            "-DEXPLICIT_ROCM_VERSION={_rocm_version} ",
        ],
    );
    assert_eq!(mixed.text.matches("7.2").count(), 1, "{}", mixed.text);

    // RCCL has one number in both releases.
    let names = ["rccl", "rccl@7.1.1"]
        .map(|spec| export(&world, &format!("{spec} --only --profile rocm-7.2")).name);
    assert_eq!(
        names,
        [
            "RCCL-2.27.7-rocm-compilers-22.0.0-ROCm-7.2.3.eb",
            "RCCL-2.27.7-rocm-compilers-22.0.0-ROCm-7.2.3-from-7.1.1.eb"
        ]
    );
}

#[test]
fn a_component_is_in_the_toolchain_that_easybuild_has_it_in() {
    let world = World::new();
    for (args, name) in [
        ("rocm-smi", "rocm-smi-7.6.0-GCCcore-14.2.0-ROCm-6.4.1.eb"),
        (
            "rocm-smi --profile rocm-7.2",
            "rocm-smi-7.6.0-rocm-compilers-22.0.0-ROCm-7.2.3.eb",
        ),
        (
            "rocm-cmake",
            "rocm-cmake-0.14.0-rocm-compilers-19.0.0-ROCm-6.4.1.eb",
        ),
    ] {
        assert_eq!(export(&world, &format!("{args} --only")).name, name);
    }
}

#[test]
fn hip_supplies_what_its_dependents_take_from_it() {
    for profile in ["", "--profile rocm-7.2"] {
        let text = export(&World::new(), &format!("hip --only {profile}")).text;
        let (_, at_run_time) = text.split_once("\ndependencies = ").unwrap();
        assert_has(
            at_run_time,
            &[
                "('rocm-cmake', '0.14.0'),",
                "('rocminfo', '1.0.0'),",
                "$EBROOTROCMINFO/bin/rocm_agent_enumerator",
                "'start_dir': f'llvm-project-rocm-{_rocm_version}/amd/hipcc',",
            ],
        );
        assert!(!text.contains("DESTDIR") && !text.contains("bash -ec"));
    }
}

#[test]
fn a_patch_states_its_level_only_where_easybuild_could_not_find_it() {
    let world = World::new();
    let bytes = tar(&[("src/a", "a\n"), ("a b", "a\n")]);
    let path = world.write("hello.tar", &bytes);
    let digest = sha256(&bytes);
    let source = format!(
        "{{ url = 'file://{}', sha256 = '{digest}' }}",
        path.display()
    );
    world.recipe_from("hello", &source, CMAKE);
    let edit = "@@ -1 +1 @@\n-a\n+b\n";
    world.write("edit.diff", format!("--- a/src/a\n+++ b/src/a\n{edit}"));
    world.write("space.patch", format!("--- a/a b\t\n+++ b/a b\t\n{edit}"));
    world.write(
        "new.patch",
        "--- /dev/null\n+++ b/x/src/a\n@@ -0,0 +1 @@\n+a\n",
    );
    let patches = ["edit.diff", "space.patch", "new.patch"];
    let patches = patches
        .map(|it| format!("--with-patch hello={it}"))
        .join(" ");
    assert_has(
        &export(&world, &format!("hello --with-sources {patches}")).text,
        &[
            "sources = ['hello.tar']\n",
            "    'hello-1.0_edit.diff.patch',\n",
            "    ('hello-1.0_space.patch', 1),\n",
            "    ('hello-1.0_new.patch', 1),\n",
        ],
    );
    // The folder is not the one that EasyBuild has unpacked.
    assert_has(
        &export(&world, &format!("hello {patches}")).text,
        &[
            "('hello-1.0_edit.diff.patch', '%(builddir)s/hello'),",
            "'name': 'hello-1.0_new.patch',\n        'level': 1,\n",
        ],
    );
}

#[test]
fn a_flag_that_has_a_parameter_is_not_in_configopts() {
    let world = World::new();
    for (system, flags, expected) in [
        (
            "cmake",
            "'-DCMAKE_BUILD_TYPE=Release', '-DCMAKE_INSTALL_LIBDIR=lib'",
            "",
        ),
        (
            "cmake",
            "'-DCMAKE_BUILD_TYPE=None', '-DCMAKE_BUILD_TYPE=Debug', '-DCMAKE_INSTALL_LIBDIR=lib/x'",
            "build_type = 'Debug'\ninstall_libdir = 'lib/x'\n",
        ),
        ("meson", "", "build_type = 'release'\n"),
        ("meson", "'--buildtype=debug'", "build_type = 'debug'\n"),
    ] {
        let build = format!("[build]\nsystem = '{system}'\nflags = [{flags}]");
        world.recipe("hello", &[("a", "")], &build);
        let text = export(&world, "hello").text;
        let words = ["build_type", "buildtype", "libdir"];
        let is_about_it = |line: &&str| words.iter().any(|it| line.to_lowercase().contains(it));
        let lines = text.split_inclusive('\n').filter(is_about_it);
        assert_eq!(String::from_iter(lines), expected);
    }
}

#[test]
fn a_recipe_may_give_easybuilds_own_commands() {
    let world = World::new();
    let rest = "after = 'finish'\n[check]\ncommands = ['bin/general']\n[packaging.easybuild]\n\
        sanity_check_commands = ['hello --help', { run = 'never', when = 'version > 1.0' }]\n\
        postinstallcmds = 'touch %(installdir)s/last'";
    world.recipe("hello", &[("a", "")], &format!("{CMAKE}{rest}"));
    let text = export(&world, "hello").text;
    assert_has(
        &text,
        &[
            "sanity_check_commands = ['hello --help']\n",
            "bash -ec finish",
            "    'touch %(installdir)s/last',\n]",
        ],
    );
    assert_eq!(text.matches("postinstallcmds").count(), 1);
}

#[test]
fn the_head_is_laid_out_as_in_easybuilds_own_files() {
    let world = World::new();
    assert_has(
        &export(&world, "rccl --only").text,
        &[
            "description = \"\"\"RCCL implements",
            "RoCE or TCP.\"\"\"\ndocurls = ['https://rocm.docs.amd.com/",
        ],
    );
    assert_has(
        &export(&world, "rocm-smi --only").text,
        &[
            "builddependencies = [\n    ('binutils', ",
            "sanity_check_commands = ['rocm-smi --help']",
        ],
    );
}

#[test]
fn rccl_is_built_with_the_compiler_that_easybuild_builds_it_with() {
    let world = World::new();
    let usual = "RCCL-2.22.3-rocm-compilers-19.0.0-ROCm-6.4.1";
    for args in ["", "-o rccl.compiler=amdclang++"] {
        let Exported { name, text, .. } = export(&world, &format!("rccl --only {args}"));
        assert_eq!(name, format!("{usual}.eb"));
        assert_has(&text, &["abs_path_compilers = True\n"]);
        assert!(!text.contains("hipcc"), "{text}");
    }

    let hipcc = "compiler_toolchain = 'hipcc'\n";
    let changed = export(&world, "rccl --only -o rccl.compiler=hipcc");
    assert_has(&changed.name, &[&format!("{usual}-rocbuild-")]);
    assert_has(&changed.text, &[hipcc]);
    // This release has no choice.
    assert_has(&export(&world, "rccl@5.4.3 --only").text, &[hipcc]);
}

#[test]
fn debians_copy_of_upstreams_archive_has_upstreams_url() {
    let text = export(&World::new(), "rccl@5.4.3 --only --sources debian").text;
    assert_has(
        &text,
        &["source_urls = ['https://github.com/ROCm/rccl/archive/']\n"],
    );
    assert!(!text.contains("download_instructions"), "{text}");
}

#[test]
fn a_bundle_with_no_files_has_paths_to_check() {
    let world = World::new();
    assert_has(
        &export(&world, "hip-sdk --only").text,
        &[
            "sanity_check_paths = {'files': [], 'dirs': ['..']}\n",
            "sanity_check_commands = ['hipconfig --full', ",
        ],
    );
    let recipe = "[package]\nname = 'hello'\nsummary = 'A bundle'\nlicense = 'MIT'\n\
        [versions.'1.0']\nsources = []\n[build]\nsystem = 'bundle'\n[check]\nfiles = ['made']\n\
        [packaging.easybuild]\npostinstallcmds = 'touch %(installdir)s/made'";
    world.write("recipes/hello.toml", recipe);
    assert_has(
        &export(&world, "hello").text,
        &["sanity_check_paths = {'files': ['made'], 'dirs': []}\n"],
    );
}

#[test]
fn hip_leaves_the_toolchains_compiler_and_variables_alone() {
    for args in ["", "--profile rocm-7.2"] {
        let text = export(&World::new(), &format!("hip --only {args}")).text;
        assert_has(&text, &["('libglvnd', '1.7.0'),", "HIP_CLANG_PATH"]);
        // OpenGL loads another LLVM. ROCm-LLVM sets the variable, which unloading HIP would unset.
        for unwanted in ["OpenGL", "HIP_DEVICE_LIB_PATH"] {
            assert!(!text.contains(unwanted), "{text}");
        }
    }
}

#[test]
fn hip_of_the_monorepos_releases_has_simde() {
    let text = export(&World::new(), "hip --only --profile rocm-10.0").text;
    assert_has(&text, &["('simde', '0.8.2'),"]);
}

#[test]
fn rocm_smi_needs_no_edit_and_leaves_run_paths_to_the_site() {
    for args in ["", "--profile rocm-7.2", "--profile rocm-10.0"] {
        let text = export(&World::new(), &format!("rocm-smi --only {args}")).text;
        for unwanted in ["preconfigopts", "-rpath"] {
            assert!(!text.contains(unwanted), "{text}");
        }
    }
}
