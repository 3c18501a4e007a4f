//! `run --for`, `audit --for` and wheels, held against what a real Python process loads.

use crate::support::*;

const SITE: &str = "venv/lib/python/site-packages";

/// Prints whose RCCL and whose HIP a framework calls, and how many copies of each are mapped.
const PROBE: &str = r#"
import importlib, os, sys
which = importlib.import_module(sys.argv[1]).which()
names = [os.path.basename(line.split(maxsplit=5)[-1]) for line in open("/proc/self/maps") if " r-xp " in line]
copies = [sum(name.startswith(start) for name in names) for start in ("librccl", "libamdhip64")]
print({1: "their", 2: "our"}[which // 10], "rccl,", {1: "their", 2: "our"}[which % 10], "hip,", copies)
"#;
const UNTOUCHED: &str = "their rccl, their hip, [1, 1]\n";
const REPLACED: &str = "our rccl, their hip, [1, 1]\n";

const OPENS_BY_PATH: &str = r#"
import ctypes, glob, os
def find(name):
    return glob.glob(f"{os.path.dirname(__path__[0])}/_rocm_sdk_*/lib/lib{name}.so*")[0]
def initialize_process():
    for name in ("amdhip64", "rccl"):
        ctypes.CDLL(find(name), ctypes.RTLD_GLOBAL)
"#;

#[derive(Clone, Copy, Debug)]
enum Layout {
    /// PyTorch with its runtime in torch/lib, under names with no version.
    Bundled,
    /// PyTorch on AMD's SDK, which opens the libraries by path.
    Sdk,
    /// JAX, whose RUNPATH leads to an installed ROCm.
    Installed,
    /// AMD's bindings, which call the very file that the SDK names.
    Bindings,
}
use Layout::*;

/// How the framework differs from one that fits our build.
#[derive(Clone, Copy)]
struct Theirs {
    hip_major: u32,
    hip_version: &'static str,
    calls: &'static str,
}

const FITTING: Theirs = Theirs {
    hip_major: 6,
    hip_version: "hip_6.0",
    calls: "ncclGetVersion",
};

/// The environment `p` has an RCCL that needs its HIP, and its rocm-smi under the soname `.so.1`.
fn with_stack() -> World {
    let world = World::new();
    world.write("probe.py", PROBE);
    let library = |file: &str, source: &str, flags: &str| {
        script(&format!(
            "mkdir $OUT/lib; echo 'hip_6.0 {{ global: *; }};' > map
             echo '{source}' | $CC -xc -shared -fPIC -Wl,-soname,{file} -o $OUT/lib/{file}.0 - {flags}
             ln -s {file}.0 $OUT/lib/{file}; ln -s {file} $OUT/lib/$(echo {file} | cut -d. -f1).so"
        ))
    };
    let hip = library(
        "libamdhip64.so.6",
        "int hipWho(void) { return 2; }",
        "-Wl,--version-script,map",
    );
    let exports = "[export]\nvars = { ROCM_PATH = '{prefix}' }";
    world.recipe_from("runtime", "", &(hip + exports));
    let smi = library("librocm_smi64.so.1", "int rsmi(void) { return 0; }", "");
    world.recipe_from("smi", "", &smi);
    let rccl = library(
        "librccl.so.1",
        "int hipWho(void), rsmi(void); int ncclGetVersion(void) { return 20 + hipWho() + rsmi(); }",
        "-lamdhip64 -lrocm_smi64",
    );
    let rest = "[depends]\nrun = ['runtime', 'smi']\n[api]\nlibrary = 'librccl'\nsymbol_prefixes = ['nccl']\n\
        has = [{ soname = 'librccl.so.1', symbols = ['ncclGetVersion'] }]";
    world.recipe_from("rccl", "", &(rccl + rest));
    world.install("rccl");
    world
}

fn compile(world: &World, path: &str, soname: &str, source: &str, flags: &str) {
    world.write("source.c", source);
    world.shell(&format!(
        "mkdir -p $(dirname {path})
         cc -shared -fPIC -o {path} source.c -Wl,--no-as-needed,-soname,{soname} {flags}"
    ));
}

/// Makes `venv` anew with one framework, and returns the module to import.
fn framework(world: &World, layout: Layout, theirs: Theirs) -> &'static str {
    world.shell(
        "rm -rf venv rocm link; python3 -m venv --without-pip venv; cd venv/lib; ln -s python3* python",
    );
    let [core, libraries] = match layout {
        Bundled => ["torch/lib"; 2],
        Sdk | Bindings => ["_rocm_sdk_core/lib", "_rocm_sdk_libraries_gfx90a/lib"],
        Installed => ["../../../../rocm/lib"; 2],
    }
    .map(|folder| format!("{SITE}/{folder}"));
    let Theirs {
        hip_major,
        hip_version,
        calls,
    } = theirs;
    world.write("map", format!("{hip_version} {{ global: *; }};"));
    // Files are linked against copies in `link`, whose sonames are the names that they then ask for.
    let add = |folder: &str, soname: &str, source: &str, flags: &str| {
        let name = match layout {
            Bundled => format!("{}.so", soname.split('.').next().unwrap()),
            _ => soname.to_owned(),
        };
        compile(world, &format!("{folder}/{name}"), soname, source, flags);
        compile(world, &format!("link/{name}"), &name, source, flags);
    };
    let hip = format!("libamdhip64.so.{hip_major}");
    let source = "int hipWho(void) { return 1; }";
    add(&core, &hip, source, "-Wl,--version-script,map");
    let source = "int rsmi(void) { return 0; }";
    add(&core, "librocm_smi64.so.7", source, "");
    let source = format!("int hipWho(void); int {calls}(void) {{ return 10 + hipWho(); }}");
    let flags = "link/libamdhip64* -Wl,-rpath,'$ORIGIN:$ORIGIN/../../_rocm_sdk_core/lib'";
    add(&libraries, "librccl.so.1", &source, flags);

    let write = |path: &str, text: &str| drop(world.write(&format!("{SITE}/{path}"), text));
    if matches!(layout, Sdk | Bindings) {
        write("rocm_sdk/__init__.py", OPENS_BY_PATH);
    }
    let (module, binary, run_path) = match layout {
        Bundled => (
            "torch",
            "lib/libtorch_hip.so",
            "--disable-new-dtags,-rpath,'$ORIGIN'",
        ),
        Sdk => ("torch", "lib/libtorch_hip.so", "--enable-new-dtags"),
        Installed => (
            "jax_plugins.xla_rocm60",
            "plugin.so",
            "--enable-new-dtags,-rpath,$PWD/rocm/lib",
        ),
        Bindings => {
            let binary = format!("{SITE}/rocm/bindings/cyrccl.abi3.so");
            compile(world, &binary, "cyrccl.abi3.so", "", "");
            let code = "import ctypes, rocm_sdk\nwhich = ctypes.CDLL(rocm_sdk.find('rccl')).ncclGetVersion";
            write("rocm/bindings/rccl.py", code);
            return "rocm.bindings.rccl";
        }
    };
    let package = module.replace('.', "/");
    compile(
        world,
        &format!("{SITE}/{package}/{binary}"),
        "libframework.so",
        &format!("int {calls}(void); int which(void) {{ return {calls}(); }}"),
        &format!("link/librccl* link/libamdhip64* -Wl,{run_path}"),
    );
    let start = match layout {
        Sdk => "import rocm_sdk; rocm_sdk.initialize_process()",
        _ => "",
    };
    let code =
        format!("{start}\nimport ctypes\nwhich = ctypes.CDLL(__path__[0] + '/{binary}').which");
    write(&format!("{package}/__init__.py"), &code);
    if matches!(layout, Installed) {
        world.write("rocm/include/hip/hip_runtime.h", "");
    }
    module
}

fn pack(world: &World, args: &str) -> String {
    let command = format!("pack --prefix p --format wheel --out dist {args}");
    world.run(&command).ok().stdout.trim().to_owned()
}

fn install(world: &World, wheel: &str) {
    world.shell(&format!("python3 -m zipfile -e {wheel} {SITE}"));
}

fn python(world: &World, args: &[&str]) -> Run {
    let mut command = std::process::Command::new(world.path("venv/bin/python"));
    Run::of(command.args(args).current_dir(world.path("")).env_clear())
}

fn run_for(world: &World, module: &str) -> Run {
    world.run(&format!(
        "run --prefix p --for venv -- venv/bin/python probe.py {module}"
    ))
}

const AUDIT: &str = "audit p/lib/librccl.so.1 --for venv";

#[test]
fn each_layout_gets_our_rccl_on_its_own_runtime() {
    let world = with_stack();
    let wheel = pack(&world, "--only rccl");
    for layout in [Bundled, Sdk, Installed, Bindings] {
        println!("{layout:?}");
        let module = framework(&world, layout, FITTING);
        assert_eq!(python(&world, &["probe.py", module]).stdout, UNTOUCHED);
        let audit = world.run(AUDIT).exits(1).stdout;
        assert_has(&audit, &["will load", "rocbuild run --prefix", "wheel"]);
        assert!(!audit.contains("LD_LIBRARY_PATH="), "{audit}");

        let plan = world.run("plan rccl --for venv").ok().stderr;
        let has_headers = !matches!(layout, Bundled);
        assert_eq!(plan.contains("add `--rocm /"), has_headers, "{plan}");

        assert_eq!(run_for(&world, module).ok().stdout, REPLACED);
        let rocbuild = env!("CARGO_BIN_EXE_rocbuild");
        world
            .run(&format!("run --prefix p --for venv -- {rocbuild} {AUDIT}"))
            .prints(&["(LD_PRELOAD)", "nothing was found"]);

        install(&world, &wheel);
        let run = python(&world, &["probe.py", module]).ok();
        assert_eq!((&*run.stdout, &*run.stderr), (REPLACED, ""));
        world
            .run(AUDIT)
            .prints(&["(rocbuild's wheel)", "nothing was found"]);
        python(&world, &["-m", "rocbuild_rccl", module])
            .prints(&["rocbuild_rccl/tree/lib/librccl.so.1\n"]);
    }
}

#[test]
fn all_three_refuse_a_framework_that_does_not_fit() {
    let world = with_stack();
    let wheel = pack(&world, "--only rccl");
    let next_hip = Theirs {
        hip_major: 7,
        ..FITTING
    };
    let older_hip = Theirs {
        hip_version: "hip_5.0",
        ..FITTING
    };
    let newer_calls = Theirs {
        calls: "ncclCommSplit",
        ..FITTING
    };
    let [venv, rocm] = ["venv", "rocm"].map(|it| format!("--rocm {}", world.path(it).display()));
    for (layout, theirs, cause, flag) in [
        (Bundled, next_hip, "libamdhip64.so.7", "--profile rocm-7.2"),
        (Sdk, next_hip, "libamdhip64.so.7", &venv),
        (Bindings, next_hip, "libamdhip64.so.7", &venv),
        (Installed, next_hip, "libamdhip64.so.7", &rocm),
        (Bundled, older_hip, "hip_6.0", "--rocm DIR"),
        (Sdk, older_hip, "hip_6.0", &venv),
        (Bundled, newer_calls, "ncclCommSplit", "--for"),
    ] {
        println!("{layout:?}, {cause}");
        let module = framework(&world, layout, theirs);
        let parts = [cause, "rocbuild install rccl", flag];
        run_for(&world, module).fails(&parts);
        assert_has(&world.run(AUDIT).exits(1).stdout, &parts);
        install(&world, &wheel);
        python(&world, &["probe.py", module])
            .fails(&parts)
            .says(&["pip uninstall rocbuild-rccl"]);
        world.run(AUDIT).exits(1);
    }
}

#[test]
fn a_framework_with_no_runtime_gets_the_environments() {
    let mut world = with_stack();
    let module = framework(&world, Installed, FITTING);
    world.shell("rm -r rocm");
    let ours = "our rccl, our hip, [1, 1]\n";
    assert_eq!(run_for(&world, module).ok().stdout, ours);
    install(&world, &pack(&world, "--only rccl"));
    python(&world, &["probe.py", module]).fails(&["JAX has no HIP runtime"]);
    let beside = format!("LD_LIBRARY_PATH=p/lib venv/bin/python probe.py {module}");
    assert_eq!(world.shell(&beside), ours);

    // A loaded module of ours does not take a framework off its own runtime.
    framework(&world, Installed, FITTING);
    world.set("LD_LIBRARY_PATH", world.path("p/lib"));
    world.set("ROCM_PATH", world.path("p"));
    assert_eq!(run_for(&world, module).ok().stdout, REPLACED);
    let variables = world.run("run --prefix p --for venv -- /usr/bin/env").ok();
    assert!(!variables.stdout.contains("ROCM_PATH="));
    assert_has(&world.run(AUDIT).exits(1).stdout, &["its own runtime"]);

    let next_hip = Theirs {
        hip_major: 7,
        ..FITTING
    };
    framework(&world, Installed, next_hip);
    world.shell("rm -r rocm");
    run_for(&world, module).fails(&["needs libamdhip64.so.7", "--profile rocm-7.2"]);
}

#[test]
fn a_copy_that_is_opened_by_an_unforeseen_path_gets_no_calls() {
    let world = with_stack();
    framework(&world, Sdk, FITTING);
    let roundabout = OPENS_BY_PATH.replace("{os.path.dirname(__path__[0])}", "{__path__[0]}/..");
    world.write(&format!("{SITE}/rocm_sdk/__init__.py"), roundabout);
    let behind = "our rccl, their hip, [2, 1]\n";
    assert_eq!(run_for(&world, "torch").ok().stdout, behind);
    install(&world, &pack(&world, "--only rccl"));
    python(&world, &["probe.py", "torch"])
        .prints(&[behind])
        .says(&["librccl.so.1 is loaded too"]);
}

#[test]
fn an_activated_environment_does_not_move_a_framework_that_has_the_wheel() {
    let world = with_stack();
    let wheel = pack(&world, "--only rccl");
    let module = framework(&world, Installed, FITTING);
    install(&world, &wheel);
    let probe = format!("env LD_LIBRARY_PATH=p/lib venv/bin/python probe.py {module} 2>&1");
    assert_eq!(world.shell(&probe), REPLACED);

    // Only the loader's cache leads to this ROCm.
    world.shell("mv rocm cached; /sbin/ldconfig -X -f /dev/null -C cache $PWD/cached/lib");
    let with_cache = format!("bwrap --dev-bind / / --ro-bind cache /etc/ld.so.cache {probe}");
    assert_eq!(world.shell(&with_cache), REPLACED);

    // The environment also has a library that the framework's HIP finds through its RUNPATH.
    let smi = "rocm/lib/librocm_smi64.so.1";
    let source = "int rsmi(void) { return 0; } int who(void) { return 1; }";
    compile(&world, smi, "librocm_smi64.so.1", source, "");
    let flags = format!("{smi} -Wl,--version-script,map,--enable-new-dtags,-rpath,'$ORIGIN'");
    let source = "int who(void); int hipWho(void) { return who(); }";
    compile(
        &world,
        "rocm/lib/libamdhip64.so.6",
        "libamdhip64.so.6",
        source,
        &flags,
    );
    assert_eq!(world.shell(&probe), REPLACED);
}

#[test]
fn two_wheels_serve_one_framework_under_an_activated_environment() {
    let world = with_stack();
    let solver = "mkdir $OUT/lib
        $CC -xc -shared -o $OUT/lib/libsolver.so.1 /dev/null -Wl,--no-as-needed,-soname,libsolver.so.1 -lamdhip64";
    world.recipe_from(
        "solver",
        "",
        &(script(solver) + "[depends]\nrun = ['runtime']"),
    );
    world.install("solver");
    let module = framework(&world, Installed, FITTING);
    install(&world, &pack(&world, "--only rccl"));
    install(&world, &pack(&world, "--only solver"));
    let probe = format!("LD_LIBRARY_PATH=p/lib venv/bin/python probe.py {module} 2>&1");
    assert_eq!(world.shell(&probe), REPLACED);
}

#[test]
fn the_variables_alone_say_what_they_do_to_a_framework() {
    let mut world = with_stack();
    let moved = [
        "JAX in",
        "has its own runtime",
        "/rocm/lib/libamdhip64.so.6",
    ];
    let kept = ["PyTorch in", "will load its own librccl"];
    for (layout, outcome, warning) in [
        (Bundled, UNTOUCHED, &kept[..]),
        (Sdk, UNTOUCHED, &kept),
        (Installed, "our rccl, our hip, [1, 1]\n", &moved),
    ] {
        let module = framework(&world, layout, FITTING);
        let run = format!("run --prefix p -- venv/bin/python probe.py {module}");
        let hint = format!("--for {}", world.path("venv").display());
        world
            .run(&run)
            .prints(&[outcome])
            .says(warning)
            .says(&[&hint]);
    }
    assert_eq!(world.run("env --prefix p").ok().stderr, "");
    world.set("VIRTUAL_ENV", world.path("venv"));
    world.run("env --prefix p").ok().says(&moved);
    world.run("run --prefix p /bin/true").ok().says(&moved);
    assert_has(&world.run("doctor --prefix p").stdout, &moved);

    world.shell("mv rocm away");
    assert_eq!(world.run("env --prefix p").ok().stderr, "");
    world.shell("mv away rocm");
    install(&world, &pack(&world, "--only rccl"));
    assert_eq!(world.run("env --prefix p").ok().stderr, "");
}

#[test]
fn a_wheel_serves_a_resolved_path_and_a_deleted_current_folder() {
    let world = with_stack();
    framework(&world, Bindings, FITTING);
    install(&world, &pack(&world, "--only rccl"));
    let code = "import ctypes, os, rocm_sdk
print(ctypes.CDLL(os.path.realpath(rocm_sdk.find(\"rccl\"))).ncclGetVersion())";
    let script = format!(
        "mv venv real; ln -s real venv; python=$PWD/venv/bin/python
        mkdir gone; cd gone; rmdir ../gone; $python -c '{code}'"
    );
    assert_eq!(world.shell(&script), "21\n");
}

#[test]
fn a_path_with_a_space_can_be_preloaded() {
    let world = with_stack();
    framework(&world, Sdk, FITTING);
    world.shell("mv venv 'my venv'");
    let words = "run|--prefix|p|--for|my venv|--|my venv/bin/python|probe.py|torch";
    let run = Run::of(&mut world.command(&Vec::from_iter(words.split('|'))));
    assert_eq!(run.ok().stdout, REPLACED);
}

#[test]
fn a_wheel_leaves_other_programs_alone_and_no_other_copy_unsaid() {
    let world = with_stack();
    framework(&world, Bundled, FITTING);
    install(&world, &pack(&world, "--only rccl"));
    let idle = "import importlib.util, sys; importlib.util.find_spec('torch')
print([name for name in sys.modules if name.startswith(('rocbuild', 'ctypes', 'json'))], 'rccl.so' in open('/proc/self/maps').read())";
    assert_eq!(
        python(&world, &["-c", idle]).stdout,
        "['rocbuild_rccl'] False\n"
    );
    let loader = "import torch; print(type(torch.__loader__).__name__, torch.__spec__.loader is torch.__loader__)";
    assert_eq!(
        python(&world, &["-c", loader]).stdout,
        "SourceFileLoader True\n"
    );

    let theirs = format!("{SITE}/torch/lib/librccl.so");
    let early = format!("import ctypes; ctypes.CDLL('{theirs}'); import torch");
    python(&world, &["-c", &early]).fails(&["was loaded before", "rocbuild_rccl.load()"]);
    let preloaded = world.shell(&format!(
        "LD_PRELOAD={theirs} venv/bin/python probe.py torch 2>&1"
    ));
    assert_has(&preloaded, &["LD_PRELOAD names", UNTOUCHED]);
    let by_name = "import ctypes, rocbuild_rccl; rocbuild_rccl.load(); print(ctypes.CDLL('librccl.so').ncclGetVersion())";
    assert_eq!(python(&world, &["-c", by_name]).stdout, "21\n");

    world.shell(&format!("rm {SITE}/torch/lib/librocm_smi64.so"));
    python(&world, &["probe.py", "torch"]).fails(&["librocm_smi64.so.1", "`--only smi`"]);
    install(&world, &pack(&world, "--only rccl --only smi"));
    assert_eq!(python(&world, &["probe.py", "torch"]).stdout, REPLACED);

    // PyTorch for CPUs has no use for RCCL, and no runtime for it.
    world.shell(&format!("rm {SITE}/torch/lib/*"));
    let binary = format!("{SITE}/torch/lib/libtorch_cpu.so");
    compile(&world, &binary, "libtorch_cpu.so", "", "");
    world.write(&format!("{SITE}/torch/__init__.py"), "");
    python(&world, &["-c", "import torch"]).ok();
}

#[test]
fn a_wheel_is_reproducible_whole_and_named_after_its_content() {
    let world = with_stack();
    let wheel = pack(&world, "--only rccl");
    assert!(wheel.starts_with("dist/rocbuild_rccl-1.0+h"), "{wheel}");
    let bytes = std::fs::read(world.path(&wheel)).unwrap();
    world.shell("rm -r dist");
    let other = script("mkdir $OUT/lib; $CC -xc -shared -o $OUT/lib/libother.so /dev/null");
    world.recipe_from("other", "", &other);
    world.run("install rccl other --prefix elsewhere").ok();
    world
        .run("pack --prefix elsewhere --format wheel --only rccl --out dist")
        .prints(&[&wheel]);
    assert!(bytes == std::fs::read(world.path(&wheel)).unwrap());

    let check = r#"
import base64, csv, hashlib, sys, zipfile
wheel = zipfile.ZipFile(sys.argv[1])
*names, record = wheel.namelist()
rows = list(csv.reader(wheel.read(record).decode().splitlines()))
digest = lambda data: "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
assert rows == [[name, digest(wheel.read(name)), str(len(wheel.read(name)))] for name in names] + [[record, "", ""]]
assert all(name.startswith("rocbuild_rccl") for name in names)
print(*[name for name in names if "/tree/" in name])
"#;
    world.write("check.py", check);
    assert_eq!(
        world.shell(&format!("python3 check.py {wheel}")),
        "rocbuild_rccl/tree/lib/librccl.so rocbuild_rccl/tree/lib/librccl.so.1\n"
    );
    let bill = world.run(&format!("sbom --pack {wheel}")).json();
    assert_eq!(bill["packages"].as_array().unwrap().len(), 1);
    assert_eq!(bill["packages"][0]["name"], "rccl");

    world.shell("sed -i 's/return 20/return 30/' recipes/rccl.toml");
    world.install("rccl");
    assert_ne!(pack(&world, "--only rccl"), wheel);
}

#[test]
fn only_packs_the_named_packages() {
    let world = with_stack();
    world.simple("text", "");
    world.install("text");
    world
        .run("pack --prefix p --only rccl --only smi --out two.tar")
        .ok();
    let listing = world.shell("tar tf two.tar");
    assert_has(&listing, &["librccl.so.1", "librocm_smi64.so.1"]);
    assert!(!listing.contains("amdhip64") && !listing.contains("text"));
    world
        .run("pack --prefix p --only rcl --out x.tar")
        .fails(&["rcl is not in this environment", "rccl"]);
    let wheel = "pack --prefix p --format wheel";
    world
        .run(&format!("{wheel} --only text --out dist"))
        .fails(&["no shared library in text"]);
    world.run(&format!("{wheel} --out dist")).exits(2);
    world
        .run(&format!("{wheel} --only rccl --out my.whl"))
        .exits(2);
}

#[test]
fn a_plan_says_what_else_the_consumer_needs() {
    let world = World::new();
    let needed = "librccl.so.1 libamdhip64.so.6 libMIOpen.so.1 libamd_comgr.so.2 libhipfft.so.0 \
        libhsa-runtime64.so.1 libbeside.so.1 libunrelated.so.1";
    for name in needed.split_whitespace() {
        compile(&world, &format!("link/{name}"), name, "", "");
    }
    compile(&world, "venv/other/a.so", "a.so", "", "link/libunrelated*");
    world.shell("rm link/libunrelated*; cp link/libbeside* venv/other");
    compile(&world, "venv/plugin.so", "plugin.so", "", "link/*");
    let plan = "plan rccl --toolchain pinned --sources debian --gpu gfx90a --for venv";
    world.run(plan).ok().says(&[
        "venv also needs libMIOpen.so.1, libamd_comgr.so.2, libhipfft.so.0, which",
        "no recipe gives libMIOpen.so.1, libamd_comgr.so.2:",
    ]);
    world
        .run(&format!("{plan} hipfft"))
        .ok()
        .says(&["needs libMIOpen.so.1, libamd_comgr.so.2, which"]);

    world.simple("a", "");
    world
        .run("install a --prefix p --for venv/plugin.so")
        .ok()
        .says(&["also needs libMIOpen.so.1", "librccl.so.1"]);
}
