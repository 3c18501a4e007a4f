//! Hosts that refuse namespaces, Landlock or locks, and roots that cannot be written.

use crate::support::*;
use std::process::Command;

/// Runs a command in which the system call `CALL` is not implemented.
const WITHOUT_CALL: &str = r#"
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int count, char **args) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CALL, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {4, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, 2, &filter)) return 99;
    return execv(args[1], args + 1);
}"#;

const LANDLOCK_CREATE_RULESET: &str = "444";

fn under(world: &World, wrapper: &[&str], args: &str) -> Run {
    let inner = world.command(&args.split(' ').collect::<Vec<_>>());
    let mut outer = Command::new(world.path(wrapper[0]));
    outer
        .args(&wrapper[1..])
        .arg(inner.get_program())
        .args(inner.get_args());
    let variables = inner
        .get_envs()
        .filter_map(|(name, value)| Some((name, value?)));
    Run::of(
        outer
            .current_dir(world.path(""))
            .env_clear()
            .envs(variables),
    )
}

fn without_call(world: &World, call: &str, args: &str) -> Run {
    world.write("without.c", WITHOUT_CALL);
    world.shell(&format!("cc -DCALL={call} -o without without.c"));
    under(world, &["without"], args)
}

pub fn refuse_namespaces(world: &World) {
    std::fs::remove_file(world.path("bin/bwrap")).unwrap();
    world.program(
        "bin/bwrap",
        "echo 'bwrap: No permissions to create new namespace' >&2; exit 1",
    );
}

fn allow_namespaces(world: &World) {
    std::fs::remove_file(world.path("bin/bwrap")).unwrap();
    world.link_tool("bwrap");
}

/// The kernel's own word on which Landlock it has; below 1 if none.
fn landlock_version(world: &World) -> i32 {
    let ask = format!(
        "import ctypes; print(ctypes.CDLL(None).syscall({LANDLOCK_CREATE_RULESET}, 0, 0, 1))"
    );
    world
        .shell(&format!("python3 -c '{ask}'"))
        .trim()
        .parse()
        .unwrap()
}

fn recorded(world: &World, name: &str) -> String {
    let tree = world.run(&format!("path {name}")).ok().stdout;
    let manifest = std::fs::read(format!("{}.json", tree.trim())).unwrap();
    let manifest: serde_json::Value = serde_json::from_slice(&manifest).unwrap();
    manifest["isolation"].as_str().unwrap().into()
}

#[test]
fn a_weaker_level_is_announced_recorded_and_as_strict_as_the_kernel_allows() {
    let mut world = World::new();
    refuse_namespaces(&world);
    world.set("CXXFLAGS", "/callers");
    let (secret, server) = (world.write("secret", ""), Server::new(|_, _| (200, vec![])));
    let (secret, address) = (
        secret.display(),
        server.url.replace("http://", "").replace(':', "/"),
    );
    let probe = format!(
        "env > $OUT/env; echo to the log > /dev/stderr; touch $TMPDIR/x $HOME/y; mv $HOME/y .
         {{ cat {secret} && echo read; touch {secret}.new && echo write
            bash -c ': > /dev/tcp/{address}' && echo connect; true; }} > $OUT/allowed"
    );
    world.recipe_from("probe", "", &script(&probe));
    let (level, allowed) = match landlock_version(&world) {
        4.. => ("landlock", ""),
        2.. => ("landlock", "connect\n"),
        _ => ("environment", "read\nwrite\nconnect\n"),
    };
    world
        .run("install probe --prefix p")
        .ok()
        .says(&[&format!("isolation `{level}`"), "No permissions"]);
    assert_eq!(
        (&*recorded(&world, "probe"), &*world.read("p/allowed")),
        (level, allowed)
    );
    assert!(!world.read("p/env").contains("/callers"));
    world
        .run("doctor")
        .prints(&["warning", &format!("only `{level}`"), "sysctl"]);
}

#[test]
fn a_missing_bubblewrap_is_named() {
    let world = World::new();
    std::fs::remove_file(world.path("bin/bwrap")).unwrap();
    world.simple("a", "");
    world
        .run("install a --isolation namespaces")
        .fails(&["bubblewrap is not installed"]);
}

#[test]
fn without_landlock_a_build_still_runs_and_its_paths_still_move() {
    let world = crate::building::with_program();
    refuse_namespaces(&world);
    without_call(&world, LANDLOCK_CREATE_RULESET, "install hello --prefix p")
        .ok()
        .says(&["isolation `environment`"]);
    assert_eq!(recorded(&world, "hello"), "environment");
    assert_eq!(
        world.shell("env -i p/libexec/a/deep/folder/for/it/hello"),
        "hi\n"
    );
    assert_eq!(
        world.shell("grep -rlI -e /rocbuild/ -e /root/ p/ || true"),
        ""
    );
    world.run("verify").ok();
}

#[test]
fn without_namespaces_a_build_that_changes_its_prefix_leaves_the_store_alone() {
    for has_landlock in [true, false] {
        let world = World::new();
        world.recipe(
            "base",
            &[("file", "base\n")],
            &script("install -m 644 file $OUT"),
        );
        let careless =
            script("chmod 755 $PREFIX/file; echo more >> $PREFIX/file || true; touch $OUT/top");
        world.recipe(
            "top",
            &[("file", "")],
            &format!("[depends]\nrun = ['base']\n{careless}"),
        );
        refuse_namespaces(&world);
        match has_landlock {
            true => world.run("install top --prefix p").ok(),
            false => without_call(&world, LANDLOCK_CREATE_RULESET, "install top --prefix p").ok(),
        };
        assert_eq!(world.shell("cat p/file; stat -c %a p/file"), "base\n444\n");
        world.run("verify").ok();
    }
}

#[test]
fn a_required_level_fails_or_rebuilds_and_weakness_is_inherited() {
    let world = World::new();
    world.simple("base", "");
    world.simple("top", "[depends]\nrun = ['base']");
    refuse_namespaces(&world);
    world.run("install base --isolation namespaces").fails(&[
        "`namespaces` is required",
        "No permissions",
        "sysctl",
    ]);
    assert_has(
        &world.run("doctor --isolation namespaces").exits(1).stdout,
        &["problem", "sysctl"],
    );
    world.run("reproduce base").fails(&["without namespaces"]);
    world.install("base");

    allow_namespaces(&world);
    assert_eq!(world.install("top"), ["top"]);
    assert_ne!(recorded(&world, "top"), "namespaces");
    world.run("cache keygen team").ok();
    let push = "cache push top --cache cache --key team.key";
    world.run(push).fails(&[
        "base 1.0 was built with isolation",
        "--isolation namespaces",
    ]);
    assert_eq!(world.install("top --isolation namespaces"), ["base", "top"]);
    assert_eq!(recorded(&world, "top"), "namespaces");
    world.run(push).ok();
}

#[test]
fn a_sandboxed_cache_serves_a_host_without_namespaces_which_builds_on_it() {
    let world = World::new();
    let tool = "mkdir $OUT/bin; echo cat $PREFIX/data > $OUT/bin/tool; chmod +x $OUT/bin/tool; echo ok > $OUT/data";
    world.recipe_from("tool", "", &script(tool));
    let rest = "[depends]\nrun = ['tool']\n[check]\ncommands = 'cat $(tail -n 1 $PREFIX/a)'";
    world.recipe_from(
        "a",
        "",
        &(script("tool > $OUT/a; echo $PREFIX/data >> $OUT/a") + rest),
    );
    world.install("tool --root first --prefix q");
    world.run("cache keygen team").ok();
    world
        .run("cache push tool --root first --cache cache --key team.key")
        .ok();
    refuse_namespaces(&world);
    assert!(
        world
            .install("tool --cache cache --trust team.pub --isolation namespaces")
            .is_empty()
    );
    assert_eq!(world.install("a"), ["a"]);
    assert_eq!(
        world.read("p/a"),
        format!("ok\n{}\n", world.path("p/data").display())
    );
}

#[test]
fn shell_and_develop_work_at_real_paths_and_an_awkward_root_is_refused() {
    let world = World::new();
    refuse_namespaces(&world);
    let rest = script("cat file made > $OUT/a") + "before = 'echo made > made'";
    world.recipe("a", &[("file", "released\n")], &rest);
    world.run("shell a -- cat file").prints(&["released"]);
    world.write("checkout/file", "edited\n");
    world.run("develop a --source checkout --prefix p").ok();
    assert_eq!(world.read("p/a"), "edited\nmade\n");
    Run::of(&mut world.command(&["install", "a", "--root", "my root", "--prefix", "q"]))
        .fails(&["my root", "--root"]);
}

const READERS: [&str; 9] = [
    "plan a",
    "path a",
    "log a",
    "list --kind installed --prefix p",
    "env --prefix p",
    "run --prefix p -- /bin/true",
    "provenance a",
    "sbom a",
    "verify",
];

#[test]
fn without_locks_reading_works_and_writing_is_refused() {
    let world = World::new();
    world.simple("a", "");
    world.simple("b", "");
    world.install("a");
    without_call(&world, "SYS_flock", "install b --prefix p").fails(&["cannot lock", "flock"]);
    under(&world, &["without"], "gc").fails(&["cannot lock"]);
    READERS
        .iter()
        .for_each(|args| drop(under(&world, &["without"], args).ok()));
    assert_eq!(world.install("b"), ["b"]);
}

#[test]
fn a_root_that_cannot_be_written_can_be_read() {
    let world = World::new();
    world.simple("a", "");
    world.install("a");
    let read_only = ["bin/bwrap", "--ro-bind", "/", "/", "--dev", "/dev"];
    READERS
        .iter()
        .for_each(|args| drop(under(&world, &read_only, args).ok()));
    under(&world, &read_only, "install a --prefix q").fails(&["Read-only"]);
    assert_eq!(world.shell("find root/store root/records ! -perm -o+r"), "");
}

#[test]
fn where_only_network_namespaces_are_refused_the_rest_of_the_sandbox_stays() {
    let world = World::new();
    std::fs::remove_file(world.path("bin/bwrap")).unwrap();
    let refusal = "case $* in *--unshare-net*) echo 'bwrap: Creating new namespace failed: No space left' >&2; exit 1;; esac";
    world.program(
        "bin/bwrap",
        &format!(
            "{refusal}\nexec {} \"$@\"",
            which::which("bwrap").unwrap().display()
        ),
    );
    let secret = world.write("secret", "");
    world.recipe_from(
        "a",
        "",
        &script(&format!("test ! -e {}; pwd > $OUT/a", secret.display())),
    );
    world
        .run("install a --prefix p")
        .ok()
        .says(&["isolation `mounts`", "can reach the network"]);
    assert_eq!(world.read("p/a"), "/rocbuild/source\n");
    world
        .run("provenance a")
        .prints(&[r#""isolation": "mounts""#]);
    world.run("doctor").prints(&["max_net_namespaces"]);
}

#[test]
fn the_narrowest_remedy_is_named() {
    let world = World::new();
    std::fs::remove_file(world.path("bin/bwrap")).unwrap();
    world.program(
        "bin/bwrap",
        "echo \"bwrap: Can't mount proc on /newroot/proc\" >&2; exit 1",
    );
    let said = world
        .run("doctor")
        .prints(&["systempaths=unconfined"])
        .stdout;
    assert!(!said.contains("seccomp"));
}

#[test]
fn a_build_may_signal_other_processes_only_where_that_is_announced() {
    let world = World::new();
    refuse_namespaces(&world);
    let probe = format!(
        "(kill -0 {} && echo signal || true) > $OUT/allowed",
        std::process::id()
    );
    world.recipe_from("a", "", &script(&probe));
    let said = world.run("install a --prefix p").ok().stderr;
    let is_announced = said.contains("signal your processes") || said.contains("all that you can");
    assert_eq!(is_announced, landlock_version(&world) < 6);
    assert_eq!(is_announced, !world.read("p/allowed").is_empty());
}

#[test]
fn without_hard_links_files_are_copied() {
    let world = World::new();
    world.simple("a", "");
    without_call(&world, "SYS_linkat", "install a --prefix p").ok();
    assert_eq!(world.shell("stat -c %h p/a"), "1\n");
    world.run("verify").ok();
}

#[test]
fn each_step_starts_afresh_and_only_after_the_one_before_has_succeeded() {
    for has_namespaces in [true, false] {
        let world = World::new();
        if !has_namespaces {
            refuse_namespaces(&world);
        }
        // The next step's sandbox is there before this step replaces the folder that both run in.
        let replace = "sleep 0.3; cd ..; rm -r inner; mkdir inner; echo new > inner/file";
        let steps = script("test -z \"$OLDPWD\"; test /dev/stdin -ef /dev/null; cp file $OUT");
        let files = [("inner/file", "old")];
        let with = |before| format!("{steps}subdir = 'inner'\nbefore = '{before}'\n");
        world.recipe("a", &files, &with(replace));
        world.run("install a --prefix p").ok();
        assert_eq!(world.read("p/file"), "new\n");

        let steps = script("echo $((6 * 7))nd");
        world.recipe("b", &files, &format!("{steps}before = 'exit 3'\n"));
        world
            .run("install b")
            .fails(&["failed in the prepare phase"]);
        assert!(!world.run("log b").ok().stdout.contains("42nd"));
    }
}

#[test]
fn a_host_with_room_for_one_sandbox_at_a_time_builds() {
    let world = World::new();
    world.simple("a", "before = 'sleep 0.5'");
    let bwrap = which::which("bwrap").unwrap();
    std::fs::remove_file(world.path("bin/bwrap")).unwrap();
    // This refuses the sandbox of the second step the first time, when the first step is running.
    let refused = world.path("refused");
    let script = format!(
        "case \"$*\" in *'echo a'*) test -e {0} || {{ : > {0}; exit 1; }} ;; esac; exec {1} \"$@\"",
        refused.display(),
        bwrap.display()
    );
    world.program("bin/bwrap", &script);
    assert_eq!(world.install("a"), ["a"]);
    assert!(world.has("refused"));
}
