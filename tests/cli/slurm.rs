//! Matrices, and what `--slurm` refuses. `tests/stack/check-slurm.sh` drives a real Slurm.

use crate::{support::*, targets::with_device_package};
use serde_json::json;

#[test]
fn a_matrix_shares_host_packages_and_gives_each_set_an_environment() {
    let world = with_device_package("$GPU_TARGETS", "");
    let sets = "--matrix mi300x --matrix gfx1100,gfx90a:xnack+ --matrix gfx942";
    let data = world
        .run(&format!("install device --prefix p --json {sets}"))
        .json();
    let summary = data["environments"].as_array().unwrap().iter();
    let summary: Vec<_> = summary
        .map(|it| json!([it["gpu_targets"], it["built"]]))
        .collect();
    assert_eq!(
        summary,
        [
            json!([["gfx942"], ["host", "device"]]),
            json!([["gfx1100", "gfx90a:xnack+"], ["device"]])
        ]
    );
    for (prefix, target) in [
        ("p-gfx942", "gfx942"),
        ("p-gfx1100-gfx90a_xnack+", "gfx1100"),
    ] {
        world.shell(&format!(
            "test -f {prefix}/host; grep -q {target} {prefix}/libdevice.so"
        ));
    }
    assert!(!world.has("p"));
}

#[test]
fn a_bad_set_or_prefix_stops_a_matrix_before_any_build() {
    let world = with_device_package("$GPU_TARGETS", "targets = ['gfx90a', 'gfx942']");
    let install = |set| world.run(&format!("install device --prefix p --matrix gfx90a {set}"));
    install("--matrix gfx1100").fails(&["does not support gfx1100"]);
    world.write("p-gfx942/mine", "");
    install("--matrix gfx942").fails(&["p-gfx942 holds something"]);
    assert!(!world.has("root/store"));
}

#[test]
fn bad_usage_is_refused() {
    let world = World::new();
    for (args, cause) in [
        ("install a --matrix auto", "detects no GPUs"),
        ("install a --matrix gxf942", "did you mean `gfx942`"),
        (
            "--gpu gfx90a install a --matrix gfx942",
            "--gpu and --matrix",
        ),
        ("install a --slurm --no-build", "cannot be used with"),
        ("install a --sbatch=--time=5", "--slurm"),
        ("install a --slurm --sbatch=-t5", "one long option"),
        (
            "install a --slurm --sbatch=--dep=afterok:1",
            "sbatch's --dependency",
        ),
        ("install a --slurm --sbatch=--cpus-per-task=4", "with -j"),
    ] {
        world.run(args).exits(2).says(&[cause]);
    }
    world.simple("a", "");
    world
        .run("install a --slurm")
        .fails(&["needs sbatch", "hint: run this on a login node"]);
}

/// The script of the first job that `install --slurm` submits, to a mock Slurm that refuses it.
fn first_job_script(world: &World, args: &str) -> String {
    world.program("bin/sbatch", "/bin/cat > job.sh; exit 1");
    for name in ["squeue", "scancel", "sinfo"] {
        world.program(&format!("bin/{name}"), "");
    }
    world
        .run(&format!("install --slurm {args}"))
        .fails(&["cannot submit"]);
    world.read("job.sh")
}

/// Runs that script as a compute node would, with none of the user's variables.
fn run_job(world: &World) -> Run {
    let mut job = std::process::Command::new("/bin/sh");
    job.arg("job.sh").current_dir(world.path("")).env_clear();
    Run::of(job.env("PATH", world.path("bin")))
}

#[test]
fn a_job_builds_only_the_key_that_was_submitted() {
    let world = World::new();
    world.simple("low", "");
    world.simple("high", "[depends]\nrun = ['low']");
    first_job_script(&world, "high");
    world.shell("mv root unshared");
    run_job(&world).fails(&["this node has no root"]);
    world.shell("mv unshared root");
    run_job(&world).ok();
    assert_eq!(world.plan("high"), ["low 1.0 reuse", "high 1.0 build"]);
    world.recipe_from("low", "", &script("echo changed > $OUT/low"));
    run_job(&world).fails(&["not the one that was submitted"]);
}

#[test]
fn a_job_gets_the_merged_configuration_and_no_password() {
    let world = World::new();
    let steps = script("echo $OPTION_WORD > $OUT/word");
    world.recipe_from("a", "", &format!("{steps}[options.word]\ndefault = 'x'"));
    world.write("site.toml", "[options.a]\nword = \"it's $HOME\"");
    world.run("lock a --profile site.toml").ok();
    let flags = "--profile site.toml --locked --mirror http://me:hush-word@127.0.0.1:9";
    let script = first_job_script(&world, &format!("a {flags}"));
    assert!(!script.contains("hush-word"), "{script}");
    world.shell("mkdir away; mv site.toml rocbuild.lock away");
    run_job(&world).ok();
    assert!(world.install("a --profile away/site.toml").is_empty());
    assert_eq!(world.read("p/word"), "it's $HOME\n");
}

/// A mock Slurm whose sbatch writes its arguments to `asked`, and whose one job waits for `reason`.
fn mock_slurm(world: &World, reason: &str) {
    let refusal = "case $* in *--mem*) test ! -e no-memory || { echo 'error: --mem is not allowed' >&2; exit 1; };; esac";
    world.program(
        "bin/sbatch",
        &format!("{refusal}\necho \"$@\" > asked; echo 7"),
    );
    world.program(
        "bin/squeue",
        &format!(
            "if test -e asked && ! test -e seen; then : > seen; echo '7|PENDING|x|{reason}'; fi"
        ),
    );
    for name in ["scancel", "sinfo"] {
        world.program(&format!("bin/{name}"), "");
    }
    world.simple("a", "");
}

#[test]
fn memory_is_left_to_a_site_or_a_variable_that_sets_it() {
    let mut world = World::new();
    mock_slurm(&world, "MaxMemPerLimit");
    world
        .run("install a --slurm")
        .fails(&["more memory than is allowed"]);
    assert_has(&world.read("asked"), &["--mem="]);
    world.write("no-memory", "");
    world
        .run("install a --slurm")
        .fails(&["site's own amount", "submitted job 7"]);
    world.shell("rm no-memory");
    world.set("SBATCH_MEM_PER_NODE", "5G");
    world.run("install a --slurm").exits(1);
    assert!(!world.read("asked").contains("--mem"));
}

#[test]
fn the_manuals_matrix_plans() {
    let example = include_str!("../../docs/slurm.md")
        .lines()
        .find(|line| line.contains("--matrix mi300x"))
        .unwrap();
    for set in example.split("--matrix ").skip(1) {
        let gpus = set.split(' ').next().unwrap();
        World::new().plan(&format!("rccl --toolchain pinned --gpu {gpus}"));
    }
}
