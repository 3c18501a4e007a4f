//! Whole exported files. Nothing in them depends on the host, so their digests are kept.

use super::{
    compare::Snapshots,
    fixtures::installed_stack,
    transcript::{Transcript, redact},
};
use crate::support::{World, header, sha256};

const FORMATS: [&str; 3] = ["rpm", "easybuild", "guix"];
const SYSTEMS: [&str; 6] = ["cmake", "autotools", "meson", "python", "script", "bundle"];

/// Exports a package, and returns the paths of the files.
fn export(world: &World, format: &str, package: &str) -> Vec<String> {
    let listing = world
        .run(&format!("export {format} {package} --out {format}"))
        .ok()
        .stdout;
    listing.lines().map(str::to_owned).collect()
}

#[test]
fn rccl_of_the_baseline() {
    let world = World::new();
    let mut snapshots = Snapshots::default();
    let mut listing = String::new();
    for format in FORMATS {
        for path in export(&world, format, "rccl") {
            listing += &format!("{path}\n");
            let name = path.rsplit('/').next().unwrap();
            if name.to_lowercase().starts_with("rccl") {
                snapshots.compare(&format!("exports/rccl/{name}"), &world.read(&path));
            }
        }
    }
    snapshots.compare("exports/rccl/files.txt", &listing);
}

#[test]
fn rccl_and_hip_on_each_ecosystems_own_rocm() {
    let world = World::new();
    let mut snapshots = Snapshots::default();
    for (format, package) in [
        ("rpm", "rccl"),
        ("easybuild", "rccl"),
        ("guix", "rccl"),
        ("easybuild", "hip --profile rocm-7.2"),
    ] {
        let path = export(&world, format, &format!("{package} --only"))
            .pop()
            .unwrap();
        let text = world.read(&path);
        let name = path.rsplit('/').next().unwrap();
        snapshots.compare(&format!("exports/only/{name}"), &text);
    }
}

/// A recipe whose source is named but never fetched.
fn write_recipe(world: &World, name: &str, rest: &str) {
    let digest = sha256(name.as_bytes());
    let source =
        format!("{{ url = 'https://example.org/{name}-1.0.tar.gz', sha256 = '{digest}' }}");
    let text = format!(
        "{}[versions.'1.0']\nsources = [{source}]\n{rest}",
        header(name)
    );
    world.write(&format!("recipes/{name}.toml"), text);
}

/// Writes `plain`, which takes the build system's defaults, and `full`, which needs `plain` and
/// sets every key that the build system reads.
fn write_recipes(world: &World, system: &str) {
    let mut build = format!("[build]\nsystem = '{system}'\n");
    if system == "script" {
        build += "script = 'make -j$JOBS install PREFIX=$PREFIX DESTDIR=$DESTDIR'\n";
    }
    let checks = "[check]\nfiles = ['lib/libfixture.so']\n";
    if system == "bundle" {
        write_recipe(
            world,
            "plain",
            &format!("[build]\nsystem = 'cmake'\n{checks}"),
        );
        let rest = "[versions.'1.0']\nsources = []\n[depends]\nrun = ['plain']\n";
        world.write(
            "recipes/full.toml",
            format!("{}{rest}{build}", header("full")),
        );
        return;
    }
    write_recipe(world, "plain", &format!("{build}{checks}"));
    // Neither rpm nor Guix can pass flags to pip.
    if system != "script" && system != "python" {
        build += "flags = ['-DPLAIN={dep:plain}/lib', '-DWORDS=a b', '-DFAST={option:fast}', '-DFOR={gpu_targets}']\n";
    }
    let rest = r#"subdir = "project"
compiler = "clang++"
env = { DATA = "{prefix}/share" }
before = 'echo {version} "$OPTION_FAST" > {source}/stamp'
after = 'cp {build}/notes "$DESTDIR$PREFIX/notes"'
[options.fast]
default = true
[depends]
run = ["plain"]
[gpu]
[[substitute]]
files = "project/*.c"
find = "/opt/rocm"
replace = "{prefix}"
why = "It hard-codes its prefix"
[export]
vars = { FULL_HOME = "{prefix}" }
"#;
    write_recipe(
        world,
        "full",
        &format!("{build}{rest}{checks}commands = ['full --version']\n"),
    );
}

#[test]
fn every_build_system_in_every_format() {
    let mut snapshots = Snapshots::default();
    for system in SYSTEMS {
        let world = World::new();
        write_recipes(&world, system);
        for format in FORMATS {
            let mut text = String::new();
            for path in export(&world, format, "full") {
                text += &format!("--- {path}\n{}\n", world.read(&path));
            }
            snapshots.compare(&format!("exports/{system}/{format}.txt"), &text);
        }
    }
}

#[test]
fn flags_for_pip() {
    let world = World::new();
    write_recipe(
        &world,
        "a",
        "[build]\nsystem = 'python'\nflags = ['--config-settings=a=b c']\n",
    );
    Transcript::new(&world, "exports/python/flags")
        .run("export rpm a --out out")
        .run("export guix a --out out")
        .run("export easybuild a --out out")
        .file(&export(&world, "easybuild", "a")[0]);
}

#[test]
fn modulefiles() {
    let world = installed_stack();
    let mut snapshots = Snapshots::default();
    for format in ["lua", "tcl"] {
        let text = world
            .run(&format!("module --prefix p --format {format}"))
            .ok()
            .stdout;
        snapshots.compare(
            &format!("exports/modulefile.{format}"),
            &redact(&world, &text),
        );
    }
}
