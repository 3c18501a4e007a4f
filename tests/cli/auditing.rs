//! Audits of small libraries, and predictions held against the host's real loader.

use crate::support::*;
use serde_json::{Value, json};
use std::{path::Path, process::Command};

/// Compiles C into a shared library, whose soname is its name up to the first number.
fn library(world: &World, path: &str, source: &str, flags: &str) {
    let name = path.rsplit('/').next().unwrap();
    let soname = name.split('.').take(3).collect::<Vec<_>>().join(".");
    program(
        world,
        path,
        source,
        &format!("-shared -fPIC -Wl,-soname,{soname} {flags}"),
    );
    if soname != name {
        std::os::unix::fs::symlink(name, world.path(path).with_file_name(soname)).unwrap();
    }
}

fn program(world: &World, path: &str, source: &str, flags: &str) {
    world.write("source.c", source);
    let link = "-Wl,--no-as-needed,--allow-shlib-undefined";
    world.shell(&format!(
        "mkdir -p $(dirname {path}); cc -o {path} source.c {link} {flags}"
    ));
}

/// A library with these bytes in a section.
fn with_section(world: &World, path: &str, section: &str, content: &[u8]) {
    world.write("content", content);
    let source =
        format!(r#"asm(".pushsection {section},\"a\"; .incbin \"content\"; .popsection");"#);
    library(world, path, &source, "");
}

fn bundle(targets: &str) -> Vec<u8> {
    let ids: Vec<_> = targets
        .split(' ')
        .map(|t| format!("hipv4-amdgcn-amd-amdhsa--{t}"))
        .collect();
    let code = 32 + ids.iter().map(|id| 24 + id.len()).sum::<usize>();
    let mut bytes = [
        &b"__CLANG_OFFLOAD_BUNDLE__"[..],
        &(ids.len() as u64).to_le_bytes(),
    ]
    .concat();
    for id in ids {
        bytes.extend(
            [code, 4, id.len()]
                .map(|n| (n as u64).to_le_bytes())
                .concat(),
        );
        bytes.extend(id.bytes());
    }
    [&bytes[..], b"code"].concat()
}

fn compressed(plain: &[u8]) -> Vec<u8> {
    let packed = zstd::encode_all(plain, 0).unwrap();
    let numbers = [32 + packed.len(), plain.len(), 0]
        .map(|n| (n as u64).to_le_bytes())
        .concat();
    [&b"CCOB\x03\0\x01\0"[..], &numbers, &packed].concat()
}

/// The report, after a check that the exit status agrees with it.
#[track_caller]
fn audit(world: &World, args: &str) -> Value {
    report(&mut world.command(&["audit", "--json"]), args)
}

#[track_caller]
fn report(command: &mut Command, args: &str) -> Value {
    let run = Run::of(command.args(args.split(' ')));
    let report: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run:?}"));
    run.exits(
        findings(&report)
            .iter()
            .any(|line| line.starts_with("problem"))
            .into(),
    );
    report
}

/// Each finding as `LEVEL KIND`.
fn findings(report: &Value) -> Vec<String> {
    let row = |found: &Value| {
        ["level", "kind"]
            .map(|key| found[key].as_str().unwrap())
            .join(" ")
    };
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(row)
        .collect()
}

#[test]
fn targets_come_from_plain_and_compressed_bundles() {
    let world = World::new();
    let [plain, packed] = [
        bundle("gfx90a:xnack+:sramecc- gfx942"),
        compressed(&bundle("gfx942 gfx1999")),
    ];
    with_section(
        &world,
        "a.so",
        ".hip_fatbin",
        &[&packed[..], &[0; 7], &plain].concat(),
    );
    let all = json!(["gfx1999", "gfx90a:sramecc-:xnack+", "gfx942"]);
    assert_eq!(audit(&world, "a.so")["gpu_targets"], all);
    world
        .run("audit a.so --gpu mi300x")
        .prints(&["gfx942 runs gfx942"]);
    world
        .run("audit a.so --gpu gfx90a")
        .prints(&["1 of its 2 bundles have no code for gfx90a"]);
    world.write("a.co", packed);
    assert_eq!(
        audit(&world, "a.co")["gpu_targets"],
        json!(["gfx1999", "gfx942"])
    );
    assert!(!world.has("root"));
}

#[test]
fn features_and_generic_targets_decide_what_fits() {
    let world = World::new();
    let held = "gfx906:xnack- gfx90a:xnack+ gfx90a:xnack- gfx942:sramecc+ gfx11-generic gfx1200";
    with_section(&world, "a.so", ".hip_fatbin", &bundle(held));
    for (gpu, expected) in [
        ("gfx90a", ""),
        ("gfx90a:sramecc-:xnack+", ""),
        ("gfx906:xnack-", ""),
        ("gfx906:xnack+", "problem gpu"),
        ("gfx906", "warning gpu"),
        ("gfx942:sramecc+", ""),
        ("gfx942:sramecc-", "problem gpu"),
        ("gfx1151,rx7600,gfx11-generic", ""),
        ("gfx12-generic", "problem gpu"),
        ("gfx90a,gfx1030", "problem gpu"),
    ] {
        assert_eq!(
            findings(&audit(&world, &format!("a.so --gpu {gpu}"))).join(","),
            expected,
            "{gpu}"
        );
    }
    assert_eq!(
        findings(&audit(&world, "a.so --profile mi100")),
        ["problem gpu"]
    );
    with_section(&world, "a.so", ".hip_fatbin", &bundle("amdgcnspirv"));
    world
        .run("audit a.so --gpu mi100")
        .prints(&["gfx908 runs amdgcnspirv"]);
}

#[test]
fn this_machines_gpus_are_taken_in_their_modes() {
    let mut world = World::new();
    with_section(
        &world,
        "a.so",
        ".hip_fatbin",
        &bundle("gfx90a:sramecc+:xnack-"),
    );
    world.run("audit a.so").prints(&["none was found"]);
    let node = |world: &World, node, version, capability| {
        let text = format!("simd_count 4\ngfx_target_version {version}\ncapability {capability}\n");
        world.write(
            &format!("sys/class/kfd/kfd/topology/nodes/{node}/properties"),
            text,
        );
    };
    node(&world, 1, 100306, 0);
    node(&world, 2, 90010, 0);
    assert_has(
        &world.run("audit a.so").exits(1).stdout,
        &["runs on gfx90a:sramecc-"],
    );
    node(&world, 2, 90010, 0x0400_0000);
    assert_eq!(findings(&audit(&world, "a.so")), ["warning gpu"]);
    world.set("HSA_XNACK", "0");
    assert!(findings(&audit(&world, "a.so")).is_empty());
    world.set("HSA_XNACK", "1");
    assert_eq!(findings(&audit(&world, "a.so")), ["problem gpu"]);
}

#[test]
fn side_files_are_read_and_missing_ones_are_named() {
    let mut world = World::new();
    let reference =
        json!({ "kpack_search_paths": ["../.kpack/a_@GFXARCH@.kpack"], "kernel_name": "a" });
    with_section(
        &world,
        "lib/a.so",
        ".rocm_kpack_ref",
        &rmp_serde::to_vec(&reference).unwrap(),
    );
    let problem = |world: &World, args: &str, part: &str| {
        assert_has(
            &world.run(&format!("audit lib/a.so {args}")).exits(1).stdout,
            &[part],
        );
    };
    problem(&world, "", "a_@GFXARCH@.kpack is missing");
    for (target, owner) in [("gfx942", "a#0"), ("gfx908", "other#0")] {
        let table =
            json!({ "gfx_arches": [target], "toc": { owner: { target: { "ordinal": 0 } } } });
        let parts = [
            &b"KPAK\x01\0\0\0"[..],
            &16_u64.to_le_bytes(),
            &rmp_serde::to_vec(&table).unwrap(),
        ];
        world.write(&format!(".kpack/a_{target}.kpack"), parts.concat());
    }
    let report = audit(&world, "lib/a.so --gpu mi300x");
    assert_eq!(
        (&report["gpu_targets"], findings(&report)),
        (&json!(["gfx942"]), vec![])
    );
    problem(&world, "--gpu gfx90a", "a_gfx90a.kpack is missing");
    problem(&world, "--gpu gfx908", "a_gfx908.kpack has no gfx908 code");
    world.shell("cp .kpack/a_gfx942.kpack moved; truncate -s 30 .kpack/a_gfx942.kpack");
    problem(
        &world,
        "",
        "a_gfx942.kpack: its table of contents is damaged",
    );
    world.set("ROCM_KPACK_PATH", world.path("moved"));
    world.run("audit lib/a.so --gpu mi300x").ok();
}

#[test]
fn unresolved_libraries_and_symbol_versions_are_problems() {
    let mut world = World::new();
    for (folder, version) in [("new", "DEP_2"), ("old", "DEP_1")] {
        world.write("map", format!("{version} {{ global: *; }};"));
        library(
            &world,
            &format!("{folder}/libdep.so"),
            "void f() {}",
            "-Wl,--version-script,map",
        );
    }
    library(
        &world,
        "a.so",
        "void f(); void g() { f(); }",
        "new/libdep.so",
    );
    assert_has(
        &world.run("audit a.so").exits(1).stdout,
        &["needs libdep.so, which is not found"],
    );
    world.set("LD_LIBRARY_PATH", "old");
    assert_has(
        &world.run("audit a.so").exits(1).stdout,
        &["needs DEP_2", "old/libdep.so lacks"],
    );
    world.set("LD_LIBRARY_PATH", "new");
    world
        .run("audit a.so")
        .prints(&["new/libdep.so (LD_LIBRARY_PATH)"]);
    world.write("text/libdep.so", "INPUT(libdep.so.1)");
    world.set("LD_LIBRARY_PATH", "text:new");
    assert_has(
        &world.run("audit a.so").exits(1).stdout,
        &["text/libdep.so: it is not an ELF file"],
    );
}

#[test]
fn the_oldest_glibc_is_that_of_the_newest_symbol() {
    let world = World::new();
    // glibc has had these two since 2.25 and 2.28.
    library(
        &world,
        "libdep.so",
        "int statx(); int f() { return statx(); }",
        "",
    );
    let source = "int getentropy(); int g() { return getentropy(); }";
    library(&world, "a.so", source, "libdep.so -Wl,-rpath,'$ORIGIN'");
    let report = audit(&world, "a.so");
    assert_eq!(
        [&report["glibc"], &report["glibc_with_libraries"]],
        ["2.25", "2.28"]
    );
}

#[test]
fn two_rocm_releases_in_one_closure_are_a_problem() {
    let mut world = World::new();
    for (tree, release) in [("one", "6.4.1-120"), ("same", "6.4.1"), ("other", "7.2.0")] {
        world.write(&format!("{tree}/.info/version"), release);
        library(&world, &format!("{tree}/lib/libhsa-runtime64.so.1"), "", "");
    }
    library(&world, "stamped/libhsa-runtime64.so.1.14.60303", "", "");
    library(&world, "other/lib/libamdhip64.so.7", "", "");
    let flags = "one/lib/libhsa-runtime64.so.1 -Wl,--enable-new-dtags,-rpath,'$ORIGIN'";
    library(&world, "one/lib/libamdhip64.so.6.4.43484", "", flags);
    let mut outcome = |folder: &str, file: &str, code| {
        world.set("LD_LIBRARY_PATH", folder);
        world
            .run(&format!("audit one/lib/{file}"))
            .exits(code)
            .stdout
    };
    assert_has(
        &outcome("", "libamdhip64.so.6", 0),
        &["(RUNPATH, ROCm 6.4.1)"],
    );
    outcome("same/lib", "libamdhip64.so.6", 0);
    assert_has(
        &outcome("other/lib", "libamdhip64.so.6", 1),
        &["ROCm 6.4.1 and 7.2.0 are mixed"],
    );
    assert_has(
        &outcome("stamped", "libamdhip64.so.6", 1),
        &["ROCm 6.4.1 and 6.3.3 are mixed"],
    );
    library(
        &world,
        "a.so",
        "",
        "one/lib/libamdhip64.so.6 other/lib/libamdhip64.so.7",
    );
    world.set("LD_LIBRARY_PATH", "one/lib:other/lib");
    assert_has(
        &world.run("audit a.so").exits(1).stdout,
        &["two copies of libamdhip64"],
    );
}

const SHOW: &str = "int puts(); char *ncclWho(); int show() { return puts(ncclWho()) < 0; }";
const MAIN: &str = "int show(); int main() { return show(); }";

/// Copies of librccl that tell which folder they lie in, and `open`, which calls a library's `show`.
fn with_copies(folders: &[&str]) -> World {
    let world = World::new();
    for folder in folders {
        let source = format!("char *ncclWho() {{ return \"{folder}\"; }}");
        library(&world, &format!("{folder}/librccl.so.1"), &source, "");
    }
    let open = r#"#include <dlfcn.h>
        int main(int count, char **args) {
            void *library = dlopen(args[1], RTLD_NOW);
            return !library || ((int (*)())dlsym(library, "show"))();
        }"#;
    program(&world, "open", open, "-ldl");
    world
}

/// The folder of the copy that the real loader takes, after a check that `audit` predicts it.
#[track_caller]
fn choice(world: &World, consumer: &str, variables: &[(&str, &str)]) -> String {
    let mut real = Command::new(world.path(if consumer.ends_with(".so") {
        "open"
    } else {
        consumer
    }));
    real.arg(world.path(consumer))
        .current_dir(world.path(""))
        .env_clear();
    let real = Run::of(real.envs(variables.iter().copied()))
        .stdout
        .trim()
        .to_owned();

    let mut command = world.command(&["audit", "--json", "new/librccl.so.1", "--for"]);
    let report = report(command.envs(variables.iter().copied()), consumer);
    let top = world.path("").canonicalize().unwrap();
    let predicted = report["consumer"]["loads"]
        .as_str()
        .map_or(String::new(), |path| {
            let real = Path::new(path).canonicalize().unwrap();
            real.parent()
                .unwrap()
                .strip_prefix(&top)
                .unwrap()
                .display()
                .to_string()
        });
    assert_eq!(predicted, real, "{consumer} with {variables:?}");
    assert_eq!(report["consumer"]["is_audited"], real == "new");
    assert_eq!(
        findings(&report)
            .iter()
            .all(|line| line.starts_with("warning")),
        real == "new"
    );
    real
}

#[test]
fn the_prediction_is_the_real_loaders_choice() {
    let world = with_copies(&["new", "old", "pre"]);
    let mut chosen = Vec::new();
    for (name, flags) in [
        ("plain", ""),
        ("rpath", "-Wl,--disable-new-dtags,-rpath,'$ORIGIN/old'"),
        (
            "runpath",
            "-Wl,--enable-new-dtags,-rpath,'/nowhere:${ORIGIN}/old'",
        ),
    ] {
        let (flags, shared) = (format!("old/librccl.so.1 {flags}"), format!("{name}.so"));
        library(&world, &shared, SHOW, &flags);
        program(&world, name, &format!("{SHOW}{MAIN}"), &flags);
        let (path, preload) = (
            ("LD_LIBRARY_PATH", "new"),
            ("LD_PRELOAD", "pre/librccl.so.1"),
        );
        let row = [&[][..], &[path], &[preload], &[path, preload]].map(|variables| {
            choice(&world, &shared, variables);
            choice(&world, name, variables)
        });
        chosen.push(row.join(","));
    }
    assert_eq!(
        chosen,
        [",new,pre,pre", "old,old,pre,pre", "old,new,pre,pre"]
    );
}

#[test]
fn an_rpath_serves_the_libraries_below_unless_they_have_a_runpath() {
    let world = with_copies(&["new", "old"]);
    let mut chosen = Vec::new();
    for below in [
        "",
        "-Wl,--enable-new-dtags,-rpath,/nowhere",
        "-Wl,--disable-new-dtags,-rpath,new",
    ] {
        library(
            &world,
            "old/libmiddle.so",
            SHOW,
            &format!("old/librccl.so.1 {below}"),
        );
        for tags in ["disable", "enable"] {
            let flags = format!("old/libmiddle.so -Wl,--{tags}-new-dtags,-rpath,'$ORIGIN/old'");
            program(&world, "app", MAIN, &flags);
            chosen.push(choice(&world, "app", &[]));
        }
    }
    assert_eq!(chosen, ["old", "", "", "", "new", "new"]);
}

#[test]
fn the_loaders_finer_rules_are_followed() {
    let world = with_copies(&[
        "new",
        "old",
        "link/old",
        "x86_64",
        "tuned",
        "tuned/glibc-hwcaps/x86-64-v2",
    ]);
    let flags = "old/librccl.so.1 -Wl,--enable-new-dtags,-rpath,'$ORIGIN/old'";
    library(&world, "a.so", SHOW, flags);
    program(&world, "app", &format!("{SHOW}{MAIN}"), flags);
    world.shell("ln -s ../a.so ../app link");
    assert_eq!(choice(&world, "link/app", &[]), "old");
    assert_eq!(choice(&world, "link/a.so", &[]), "link/old");

    let mut foreign = std::fs::read(world.path("old/librccl.so.1")).unwrap();
    foreign[18] = object::elf::EM_S390.0 as u8;
    world.write("foreign/librccl.so.1", foreign);
    for path in ["foreign;new", "$ORIGIN/new", "none:new"] {
        assert_eq!(choice(&world, "app", &[("LD_LIBRARY_PATH", path)]), "new");
    }
    // What these give depends on the CPU and on glibc's release.
    for path in ["tuned", "$PLATFORM", "none::new"] {
        choice(&world, "app", &[("LD_LIBRARY_PATH", path)]);
    }
    let preload = (
        "LD_PRELOAD",
        "absent.so new/librccl.so.1:x86_64/librccl.so.1",
    );
    assert_eq!(choice(&world, "app", &[preload]), "new");

    // A preload's own libraries are there before a library is opened, but after a program's.
    library(
        &world,
        "tool.so",
        "",
        "new/librccl.so.1 -Wl,-rpath,'$ORIGIN/new'",
    );
    assert_eq!(
        choice(&world, "a.so", &[("LD_PRELOAD", "./tool.so")]),
        "new"
    );
    assert_eq!(choice(&world, "app", &[("LD_PRELOAD", "./tool.so")]), "old");
}

#[test]
fn every_remedy_that_is_offered_works() {
    let world = with_copies(&["new", "old"]);
    // As in PyTorch's wheels, where the bundled copy is asked for by a name without a version.
    library(
        &world,
        "wheel/librccl.so",
        "char *ncclWho() { return \"wheel\"; }",
        "",
    );
    for (linked, tags, expected) in [
        (
            "old/librccl.so.1",
            "enable",
            &["LD_LIBRARY_PATH=", "LD_PRELOAD="][..],
        ),
        ("old/librccl.so.1", "disable", &["LD_PRELOAD="]),
        (
            "wheel/librccl.so",
            "disable",
            &["wheel/librccl.so is still loaded", "ln --backup"],
        ),
    ] {
        library(
            &world,
            "torch.so",
            SHOW,
            &format!("{linked} -Wl,--{tags}-new-dtags,-rpath,old:wheel"),
        );
        let report = audit(&world, "new/librccl.so.1 --for torch.so");
        let remedies = report["findings"][0]["remedies"].as_array().unwrap();
        assert_eq!(remedies.len(), expected.len(), "{remedies:?}");
        for (remedy, part) in remedies
            .iter()
            .map(|text| text.as_str().unwrap())
            .zip(expected)
        {
            assert_has(remedy, &[part]);
            let start = match remedy.strip_prefix("run it with ") {
                Some(setting) => setting.split(';').next().unwrap().to_owned(),
                None => format!("{};", remedy.split_once(": ").unwrap().1),
            };
            assert_eq!(world.shell(&format!("{start} ./open ./torch.so")), "new\n");
        }
    }
    assert_eq!(choice(&world, "torch.so", &[]), "new");
    world.shell("cp --remove-destination new/librccl.so.1 wheel/librccl.so");
    world
        .run("audit new/librccl.so.1 --for torch.so")
        .prints(&["wheel/librccl.so (RPATH)"]);
}

#[test]
fn symbols_that_the_new_library_lacks_are_named() {
    let mut world = with_copies(&["new"]);
    library(
        &world,
        "old/librccl.so.1",
        "void ncclWho() {} void ncclSplit() {} void extra() {}",
        "",
    );
    let source = "void ncclWho(), ncclSplit(), extra(), PyHost(), ncclMaybe() __attribute__((weak));
        int getpid(); void f() { ncclWho(); ncclSplit(); extra(); PyHost(); ncclMaybe(); getpid(); }";
    library(&world, "torch.so", source, "old/librccl.so.1");
    world.set("LD_LIBRARY_PATH", "old");
    let report = audit(&world, "new/librccl.so.1 --for torch.so");
    assert_eq!(
        report["consumer"]["missing_symbols"],
        json!(["extra", "ncclSplit"])
    );
    world.set("LD_LIBRARY_PATH", "new");
    let run = world.run("audit new/librccl.so.1 --for torch.so").exits(1);
    assert_has(
        &run.stdout,
        &["torch.so needs: ncclSplit\n", "such as PyHost, extra\n"],
    );
}

#[test]
fn files_that_cannot_be_audited_say_why() {
    let world = with_copies(&["new"]);
    with_section(&world, "cut.so", ".hip_fatbin", &bundle("gfx90a")[..40]);
    world.shell("head -c 2000 open > short; : > empty; mkfifo pipe");
    for (args, cause) in [
        ("absent", "cannot audit absent"),
        ("new", "not a file"),
        ("pipe", "not a file"),
        ("empty", "not a 64-bit program or library"),
        ("source.c", "not a 64-bit program or library"),
        ("short", "damaged or cut short"),
        ("cut.so", "a bundle is cut short"),
        ("new/librccl.so.1 --for short", "cannot audit short"),
        ("open --for new/librccl.so.1", "not a shared library"),
    ] {
        world.run(&format!("audit {args}")).fails(&[cause]);
    }
    assert_has(
        &world
            .run("audit new/librccl.so.1 --for open")
            .exits(1)
            .stdout,
        &["does not link to librccl"],
    );
    world.run("audit").exits(2);
}

#[test]
fn a_program_fails_if_its_library_lacks_code_for_the_gpu() {
    let world = World::new();
    with_section(&world, "librccl.so.1", ".hip_fatbin", &bundle("gfx90a"));
    program(
        &world,
        "app",
        "int main(void) {}",
        "librccl.so.1 -Wl,-rpath,$PWD",
    );
    world
        .run("audit app --gpu gfx90a")
        .prints(&["verdict", "nothing was found"]);
    let report = audit(&world, "app --gpu gfx942");
    assert_eq!(
        (findings(&report), &report["verdict"]),
        (vec!["problem gpu".into()], &json!("fails"))
    );
    assert_has(
        report["findings"][0]["detail"].as_str().unwrap(),
        &["librccl.so.1: "],
    );
}

#[test]
fn an_executable_stack_is_a_problem_from_glibc_2_41_on() {
    let world = World::new();
    for (version, expected) in [("2.40", "warning stack"), ("2.41", "problem stack")] {
        world.write("versions", format!("GLIBC_{version} {{ global: f; }};"));
        library(
            &world,
            "libc/libc.so.6",
            "void f(void) {}",
            "-nostdlib -Wl,--version-script,versions",
        );
        library(
            &world,
            "a.so",
            "",
            "-nostdlib libc/libc.so.6 -Wl,-rpath,$PWD/libc,-z,execstack",
        );
        assert_eq!(findings(&audit(&world, "a.so")), [expected]);
    }
}

#[test]
fn undefined_symbols_are_found_even_beside_a_library_with_no_section_headers() {
    let world = World::new();
    library(&world, "libdeep.so", "void deep(void) {}", "");
    library(
        &world,
        "libbare.so",
        "void bare(void) {}",
        "libdeep.so -Wl,-rpath,$PWD",
    );
    let source = "void bare(void), deep(void), gone(void); void f(void) { bare(); deep(); GONE; }";
    library(
        &world,
        "good.so",
        source,
        "-DGONE= libbare.so -Wl,-rpath,$PWD",
    );
    library(
        &world,
        "bad.so",
        source,
        "'-DGONE=gone()' libbare.so -Wl,-rpath,$PWD",
    );
    let mut bytes = std::fs::read(world.path("libbare.so")).unwrap();
    // e_shoff, then e_shnum and e_shstrndx.
    bytes[0x28..0x30].fill(0);
    bytes[0x3c..0x40].fill(0);
    world.write("libbare.so", bytes);
    assert_eq!(audit(&world, "good.so")["verdict"], "passes");
    let report = audit(&world, "bad.so");
    assert_eq!(findings(&report), ["problem symbol"]);
    assert_has(
        report["findings"][0]["detail"].as_str().unwrap(),
        &["needs gone, which"],
    );
}

#[test]
fn a_static_librarys_code_is_seen_in_bundles_and_in_offload_binaries() {
    let world = World::new();
    let numbers = |values: &[u64]| {
        values
            .iter()
            .flat_map(|value| value.to_le_bytes())
            .collect::<Vec<_>>()
    };
    // A header, one entry, one pair of strings, and the strings.
    let fields = numbers(&[104, 32, 40, 0, 72, 1, 0, 0, 88, 93]);
    world.write(
        "packaged",
        [
            b"\x10\xff\x10\xad\x01\0\0\0",
            &fields[..],
            b"arch\0gfx942\0\0\0\0\0",
        ]
        .concat(),
    );
    world.write("new.s", ".section .llvm.offloading\n.incbin \"packaged\"\n");
    world.write("old.o", compressed(&bundle("gfx90a")));
    world.shell("cc -c new.s; ar rc liba.a new.o old.o");
    assert_eq!(
        audit(&world, "liba.a")["gpu_targets"],
        json!(["gfx90a", "gfx942"])
    );
    assert!(findings(&audit(&world, "liba.a --gpu gfx1100")).contains(&"problem gpu".into()));
    world.shell("echo later > packaged; cc -c new.s; ar rc libb.a new.o");
    assert_eq!(findings(&audit(&world, "libb.a")), ["warning gpu"]);
}

#[test]
fn a_program_that_the_loader_would_stop_for_a_symbol_fails() {
    let world = World::new();
    let link = "libdep.so -Wl,-rpath,$PWD";
    let versioned = "-Wl,--version-script,versions";
    for (main, at_run_time, versions, missing) in [
        (
            "f()",
            "int gone(void); int f(void) { return gone(); }",
            "V2 { global: f; };",
            "gone",
        ),
        (
            "f()",
            "int f(void) { return 0; }",
            "V1 { global: f; }; V2 { };",
            "f@V2",
        ),
        (
            "d",
            "int f(void) { return 0; }",
            "V2 { global: f; };",
            "needs d",
        ),
    ] {
        world.write("versions", "V2 { global: f; };");
        library(
            &world,
            "libdep.so",
            "int d; int f(void) { return 0; }",
            versioned,
        );
        program(
            &world,
            "app",
            &format!("extern int d; int f(void); int main(void) {{ return {main}; }}"),
            link,
        );
        assert_eq!(audit(&world, "app")["verdict"], "passes");
        world.write("versions", versions);
        library(&world, "libdep.so", at_run_time, versioned);
        world.shell("! ./app");
        assert_has(&world.run("audit app").exits(1).stdout, &[missing]);
    }
}
