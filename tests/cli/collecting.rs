//! What `gc` must not lose, and what it must finish.

use crate::support::*;

fn stack() -> World {
    let world = World::new();
    for name in ["a", "b", "c"] {
        world.simple(name, "");
    }
    world
}

#[test]
fn a_renamed_prefix_is_kept() {
    let world = stack();
    world.install("a");
    world.shell("mv p old");
    world.install("b");
    world
        .run("gc --keep 1")
        .prints(&["0 outputs and 0 generations"]);
    assert!(world.has("old/a") && world.has("p/b"));
}

#[test]
fn an_environment_out_of_reach_is_kept_until_it_is_forgotten() {
    let world = stack();
    world.run("install a --prefix disk/p").ok();
    world.run("gc --forget disk/p").fails(&["not out of reach"]);
    world.shell("mv disk away; mkdir disk");
    world
        .run("gc --keep 1")
        .prints(&["0 outputs"])
        .says(&["out of reach", "--forget"]);
    world.shell("rmdir disk; mv away disk");
    world.run("verify").ok();
    world.shell("mv disk away");
    world
        .run("gc --forget other")
        .fails(&["knows no environment"]);
    world
        .run("gc --forget disk/p")
        .prints(&["deleted 1 outputs"]);
    assert_eq!(world.run("gc").ok().stderr, "");
}

#[test]
fn files_that_were_added_by_hand_are_named_and_never_deleted() {
    let world = stack();
    world.install("a");
    world.shell("chmod u+w p/; mkdir p/site; echo mine > p/site/notes");
    world
        .run("install b --prefix p")
        .ok()
        .says(&["changed by hand: site"]);
    world
        .run("gc --keep 1")
        .prints(&["1 generations"])
        .says(&["is moved to"]);
    world.shell("chmod u+w p/; echo more > p/other");
    world.run("verify --repair").ok();
    assert_eq!(
        world.shell("cat .p.rocbuild/added-to-1/site/notes .p.rocbuild/added-to-2/other"),
        "mine\nmore\n"
    );
}

#[test]
fn rollback_undoes_the_last_change_and_gc_keeps_the_way_back() {
    let world = stack();
    world.install("a");
    world.install("b");
    world.run("rollback --prefix p").ok();
    world.install("c");
    world.run("gc --keep 2").ok();
    world.run("rollback --prefix p").ok();
    assert_eq!(world.shell("ls p"), "a\n");
}

#[test]
fn what_a_killed_run_left_is_deleted() {
    let world = stack();
    world.install("a");
    world.install("b");
    world.run("pack --prefix p --out out/p.tar").ok();
    // No process has an id above the kernel's limit.
    let partial = ".rocbuild-partial-$(uname -n | tr -c 'A-Za-z0-9.\\n' _)-4999999-x";
    world.shell(&format!(
        "rm .p.rocbuild/1.json root/generations/*/1.json; mkdir -p .p.rocbuild/fresh root/store/x.discarded/y root/logs.discarded
         touch root/records/{partial} out/{partial} out/.rocbuild-partial-elsewhere-1-x"
    ));
    world.run("gc").ok();
    world.run("pack --prefix p --out out/p.tar").ok();
    assert_eq!(
        world.shell("ls -A .p.rocbuild out; find root -name '*.discarded' -o -name '.rocbuild*'"),
        ".p.rocbuild:\n2\n2.json\nintact\nlock\n\nout:\n.rocbuild-partial-elsewhere-1-x\np.tar\n"
    );
}

#[test]
fn a_tree_deeper_than_any_path_is_deleted() {
    let world = stack();
    let dig = "python3 -c 'import os\nfor _ in range(1500): os.mkdir(\"confdir3\"); os.chdir(\"confdir3\")'";
    world.recipe_from("deep", "", &script(&format!("{dig}; false")));
    world.run("install deep").exits(1);
    world.run("gc").ok();
    assert!(!world.has("root/failed"));
}

#[test]
fn another_hosts_work_is_left_alone_where_locks_do_not_show_it() {
    let world = stack();
    world.install("a");
    world.write("root/scratch/theirs/file", "");
    world.write("root/locks/working-node7-x", "");
    world
        .run("install b --prefix p")
        .ok()
        .says(&["node7 is working in this root"]);
    let mut gc = world
        .command(&["gc"])
        .stderr(std::fs::File::create(world.path("said")).unwrap())
        .spawn()
        .unwrap();
    wait_until("gc waits", || {
        world.read("said").contains("waiting for node7")
    });
    assert!(world.has("root/scratch/theirs/file"));
    world.shell("touch -d '5 minutes ago' root/locks/working-node7-x");
    assert!(gc.wait().unwrap().success());
    assert!(!world.has("root/scratch"));
}

#[test]
fn a_lock_of_fcntl_alone_keeps_gc_out() {
    let world = stack();
    world.install("a");
    let hold = "import fcntl, sys; file = open('root/rocbuild.lck'); fcntl.lockf(file, fcntl.LOCK_SH); print(flush=True); sys.stdin.read()";
    let (input, keep_open) = std::io::pipe().unwrap();
    let mut holder = duct::cmd!("/usr/bin/python3", "-c", hold)
        .dir(world.path(""))
        .stdin_file(input)
        .reader()
        .unwrap();
    std::io::Read::read_exact(&mut holder, &mut [0]).unwrap();
    let mut gc = world
        .command(&["gc"])
        .stderr(std::fs::File::create(world.path("said")).unwrap())
        .spawn()
        .unwrap();
    wait_until("gc waits", || {
        world.read("said").contains("waiting for other")
    });
    drop(keep_open);
    assert!(gc.wait().unwrap().success());
}

#[test]
fn a_generations_record_holds_its_lock_once() {
    let world = stack();
    world.install("a b c");
    assert_eq!(
        world
            .read(".p.rocbuild/1.json")
            .matches("[toolchain]")
            .count(),
        1
    );
}

#[test]
fn an_edit_is_saved_even_if_the_store_cannot_say_what_was_there() {
    for damage in [
        "true",
        "for manifest in root/store/*.json; do : > $manifest; done",
    ] {
        let world = stack();
        world.install("a");
        world.shell("chmod u+w p/; sed -i s/a/mine/ p/a");
        world
            .run("install b --prefix p")
            .ok()
            .says(&["changed by hand: a"]);
        world.shell(damage);
        world.run("gc --keep 1").prints(&["1 generations"]);
        assert_eq!(world.read(".p.rocbuild/added-to-1/a"), "mine\n");
    }
}

#[test]
fn any_link_beside_the_prefix_keeps_its_generation_and_counts_for_no_other() {
    let world = stack();
    world.install("a");
    world.shell("ln -s \"$(realpath p)\" stable");
    world.install("b");
    world.install("c");
    world.run("gc --keep 2").prints(&["0 generations"]);
    world.shell("rm p");
    world.run("gc --keep 1").ok();
    assert!(world.has("stable/a"));
}
