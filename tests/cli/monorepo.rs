//! Commits, checkouts and patches of a repository that holds more than one project.

use crate::support::*;

const GIT: &str = "git -c user.name=A -c user.email=a@example.org -c protocol.file.allow=always";
const COPY: &str = "cp -r . $OUT/src";

/// Runs `edits` in a repository, which is made if need be, commits, and returns the commit's id.
fn commit(world: &World, repository: &str, edits: &str) -> String {
    let script = format!(
        "git init -q -b main {repository} 2> /dev/null; cd {repository}
        put() {{ mkdir -p \"$(dirname \"$1\")\"; echo \"$2\" > \"$1\"; }}
        {edits}
        git add -A; {GIT} commit -qm x; git rev-parse HEAD"
    );
    world.shell(&script).trim().into()
}

fn git_source(world: &World, repository: &str, commit: &str, rest: &str) -> String {
    let url = world.path(repository);
    format!(
        "{{ git = 'file://{}', commit = '{commit}'{rest} }}",
        url.display()
    )
}

/// `a` takes `projects/a` and `projects/headers` from the first commit of `mono`.
fn monorepo() -> World {
    let world = World::new();
    let first = commit(
        &world,
        "mono",
        "put data top; put projects/a/data one; put projects/headers/data one
        put projects/other/data one; head -c 1000000 /dev/urandom > projects/other/large",
    );
    let sources = [
        git_source(&world, "mono", &first, ", from = 'projects/a'"),
        git_source(
            &world,
            "mono",
            &first,
            ", from = './projects/headers/', into = 'include'",
        ),
    ];
    world.recipe_from("a", &sources.join(","), &script(COPY));
    world
}

const EDIT_BOTH: &str = "put projects/a/data two; put projects/headers/data two";

fn built(world: &World) -> String {
    world.shell("cd p/src; grep -r '' . | sort | tr '\\n' ' '")
}

const BOTH_EDITED: &str = "./data:two ./include/data:two ";

#[test]
fn a_commit_a_checkout_and_a_patch_move_all_folders_alike() {
    let world = monorepo();
    let id = commit(&world, "mono", EDIT_BOTH);
    world.shell("git -C mono format-patch -1 --stdout > pull.patch");
    for flag in [
        &format!("--with-commit a={id}"),
        &format!("--pin a={id}"),
        "--with-commit a=main",
        "--with-source a=mono",
        "--with-source a=mono/projects/a",
        "--with-patch a=pull.patch",
    ] {
        world.install("a");
        world.run(&format!("lock a {flag}")).ok();
        world.install("--locked");
        assert_eq!(built(&world), BOTH_EDITED, "{flag}");
        world.install(&format!("a {flag}"));
        assert_eq!(built(&world), BOTH_EDITED, "{flag}");
    }
    world.run("develop a --source mono --prefix p").ok();
    assert_eq!(built(&world), BOTH_EDITED);

    world.write("mono/projects/other/data", "edited");
    assert!(world.install("a --with-source a=mono").is_empty());
    world.shell("rm -r mono/projects/headers");
    world
        .run("plan a --with-source a=mono")
        .fails(&["projects/headers", "sparse-checkout"]);
}

#[test]
fn only_the_needed_folders_of_one_commit_are_fetched_and_mirrored() {
    let world = monorepo();
    let id = commit(
        &world,
        "mono",
        // Each folder has a file of its own, so that neither one's pack can serve for both.
        &format!("{EDIT_BOTH}; touch projects/a/empty; put projects/headers/own three"),
    );
    // A fetch that asked for the large file would now fail.
    world.shell(
        "cd mono; rm -f .git/objects/$(git rev-parse HEAD:projects/other/large | sed 's,..,&/,')",
    );
    let flag = format!("--with-commit a={id}");
    world
        .run(&format!("mirror create a {flag} --out mirror"))
        .ok();
    world.shell("rm -rf mono");
    world.install(&format!("a {flag} --root other --offline --mirror mirror"));
    assert_eq!(built(&world), format!("{BOTH_EDITED}./include/own:three "));

    // A pack of another folder does not pass for the one that it is named after.
    world.shell("cd mirror; set -- *.pack; mv $1 x; mv $2 $1; mv x $2");
    world
        .run(&format!("install a {flag} --root third --mirror mirror"))
        .fails(&["lacks some of the files"]);
}

#[test]
fn a_fork_and_a_pull_request_are_found_and_a_wrong_id_fetches_nothing() {
    let world = monorepo();
    world.shell("git clone -q mono fork");
    let inner = commit(&world, "fork", EDIT_BOTH);
    let head = commit(&world, "fork", "put projects/other/data two");
    world.run("lock a --with-commit a=./fork#main").ok();
    world.install("--locked --root other");
    assert_eq!(built(&world), BOTH_EDITED);

    // With this file gone, fetching all history would end in another error.
    world.shell("cd mono; git fetch -q ../fork main:refs/pull/7/head; rm -f .git/objects/$(git rev-parse HEAD:data | sed 's,..,&/,')");
    for name in ["pull/7", "pull/7/head", &head[..8], &inner[..8]] {
        world.install(&format!("a --with-commit a={name}"));
        assert_eq!(built(&world), BOTH_EDITED, "{name}");
    }
    world
        .run(&format!("plan a --with-commit a={}", "1".repeat(40)))
        .fails(&["no such commit"]);
    world.run("plan a --with-commit a=./fork").fails(&["#REF"]);
}

#[test]
fn a_commit_is_found_in_any_repository_and_its_own_version_picks_the_recipe() {
    let world = World::new();
    let old = commit(&world, "own", "put NUMBER 'major=2 minor=13'");
    world.shell("git -C own tag old");
    let new = commit(&world, "mono", "put projects/a/NUMBER 'major=2 minor=30'");
    commit(&world, "mono", "put projects/a/NUMBER 'major=2 minor=31'");
    let recipe = format!(
        r#"{}{}
        [versions]
        "5.0".sources = [{}]
        "9.0".sources = [{}]
        [source_version]
        file = "NUMBER"
        regex = 'major=(\d+) minor=(\d+)'
        states = {{ 5 = "2.13", 9 = "2.30" }}"#,
        header("a"),
        script("echo {version} $(cat NUMBER) > $OUT/seen"),
        git_source(&world, "own", &old, ""),
        git_source(&world, "mono", &new, ", from = 'projects/a'"),
    );
    world.write("recipes/a.toml", recipe);
    world.write("recipes/../site.toml", "versions.a = '9.0'");
    for (args, expected) in [
        ("a --with-commit a=main", "9.0 major=2 minor=31"),
        ("a --with-commit a=old", "5.0 major=2 minor=13"),
        (&format!("a --with-commit a={old}"), "5.0 major=2 minor=13"),
        ("a@5 --with-commit a=main", "5.0 major=2 minor=13"),
        ("a --with-source a=own", "5.0 major=2 minor=13"),
        ("a --with-source a=mono", "9.0 major=2 minor=31"),
        ("a@5 --with-source a=mono", "5.0 major=2 minor=31"),
        (
            "a --with-source a=own --profile site.toml",
            "9.0 major=2 minor=13",
        ),
    ] {
        world.install(args);
        assert_eq!(world.read("p/seen").trim(), expected, "{args}");
        world.run(&format!("lock {args}")).ok();
        world.install("--locked");
        assert_eq!(world.read("p/seen").trim(), expected, "locked {args}");
    }
    world.run("develop a --source own --prefix p").ok();
    assert_eq!(world.read("p/seen"), "5.0 major=2 minor=13\n");
    world
        .run("plan a --with-source a=home")
        .ok()
        .says(&["states no version of a in NUMBER"]);
}

#[test]
fn rccls_own_number_picks_its_release() {
    let world = World::new();
    for (minor, patch, expected) in [
        (13, 4, "rccl 5.4.3"),
        (22, 3, "rccl 6.4."),
        (30, 7, "rccl 10.1"),
    ] {
        world.write(
            "systems/projects/rccl/makefiles/version.mk",
            format!("NCCL_MAJOR   := 2\r\nNCCL_MINOR   := {minor}\r\nNCCL_PATCH   := {patch}\r\n"),
        );
        world
            .run("show rccl --with-source rccl=systems --offline")
            .prints(&[expected]);
    }
}

#[test]
fn hip_and_its_runtime_are_built_as_the_release_that_their_source_states() {
    let world = World::new();
    replace_github(&world, "");
    let systems = "github/ROCm/rocm-systems.git";
    for (hip, runtime, releases) in [
        ("6.4", "1.15", ["6.4.3", "6.4.3"]),
        ("7.2", "1.18", ["7.2.3", "7.2.3"]),
        ("7.16", "1.21", ["10.1.0", "10.1.0"]),
        ("7.17", "1.22", ["10.2.0", "10.2.0"]),
    ] {
        let (major, minor) = hip.split_once('.').unwrap();
        let edits = format!(
            "put projects/clr/file x; put projects/rocr-runtime/CMakeLists.txt 'get_version(\"{runtime}.0\")'
            put projects/hip/VERSION '#HIP_VERSION_MAJOR\n{major}\n#HIP_VERSION_MINOR\n{minor}'"
        );
        let id = commit(&world, systems, &edits);
        for (name, release) in ["hip", "rocr-runtime"].into_iter().zip(releases) {
            // The second time, the download cache must give the file that states the version.
            for flag in [
                format!("--with-commit {name}={id}"),
                format!("--with-commit {name}={id} --offline"),
                format!("--with-source {name}={systems}"),
            ] {
                let run = world.run(&format!("show {name} {flag}"));
                run.prints(&[&format!("{name} {release}")]);
            }
        }
    }
    world
        .run(&format!(
            "plan hip --with-source hip={systems} --toolchain pinned"
        ))
        .fails(&["hip 10.2.0", "since its source states 7.17", "--rocm"]);

    // The repository clr alone states nothing, as the file comes with the recipe's other source.
    world.write("clr/file", "x");
    let run = world
        .run("show hip --with-source hip=clr")
        .prints(&["hip 6.4.3"]);
    assert!(!run.stderr.contains("states no version"), "{}", run.stderr);
}

#[test]
fn a_source_beyond_every_release_is_said_to_be_so_unless_a_later_release_may_be_its_own() {
    let world = World::new();
    let write_recipe = |versions: &[&str]| {
        let versions = versions.iter().map(|it| format!("'{it}'.sources = []\n"));
        let rule =
            "[source_version]\nfile = 'N'\nregex = '(\\d+)'\nstates = { 1 = '10', 3 = '30' }";
        let versions = String::from_iter(versions);
        let recipe = format!(
            "{}{}\n[versions]\n{versions}{rule}",
            header("a"),
            script(COPY)
        );
        world.write("recipes/a.toml", recipe);
    };
    let plan = |number: &str| {
        world.write("tree/N", number);
        let flag = "a --with-source a=tree";
        let said = world.run(&format!("plan {flag}")).ok().stderr;
        let warns = said.contains("the newest that rocbuild knows is 30");
        (world.plan(flag).remove(0), warns)
    };
    write_recipe(&["1.0", "2.0", "3.0"]);
    assert_eq!(plan("30"), ("a 3.0 build".into(), false));
    assert_eq!(plan("31"), ("a 3.0 build".into(), true));
    write_recipe(&["1.0", "2.0", "3.0", "4.0"]);
    assert_eq!(plan("10"), ("a 1.0 build".into(), false));
    assert_eq!(plan("30"), ("a 3.0 build".into(), false));
    assert_eq!(plan("31"), ("a 4.0 build".into(), false));
}

#[test]
fn a_link_to_the_packages_folder_and_an_unpacked_archive_move_all_folders_too() {
    let world = monorepo();
    commit(&world, "mono", EDIT_BOTH);
    world.shell(
        "ln -s mono/projects/a link; mkdir unpacked; git -C mono archive HEAD | tar xC unpacked",
    );
    for folder in ["link", "unpacked", "unpacked/projects/a"] {
        world.install("a");
        world.run(&format!("lock a --with-source a={folder}")).ok();
        world.install("--locked");
        assert_eq!(built(&world), BOTH_EDITED, "{folder}");
    }
}

#[test]
fn a_monorepo_that_lacks_the_package_is_not_built_in_its_place() {
    let world = monorepo();
    world.shell("git clone -q --sparse mono sparse; git clone -q mono fork");
    world
        .run("plan a --with-source a=sparse")
        .fails(&["`git sparse-checkout add projects/a`"]);
    commit(&world, "fork", "git rm -qr projects/a");
    world
        .run("plan a --with-commit a=./fork#main")
        .fails(&["has no folder projects/a"]);
    let run = world.run("plan a --with-source a=fork");
    run.ok().says(&["has no projects/a"]);

    commit(&world, "alone", "put data two");
    world.install("a --with-commit a=./alone#main");
    assert_eq!(built(&world), "./data:two ./include/data:one ");
}

#[test]
fn a_projects_lock_and_mirror_serve_where_its_clone_is_gone() {
    let world = monorepo();
    commit(&world, "mono", EDIT_BOTH);
    world.write(
        "rocbuild.toml",
        "packages = ['a']\nprefix = 'p'\noverride.a.commit = './mono#main'",
    );
    world.run("lock").ok();
    world.run("mirror create").ok();
    world.shell("rm -rf mono");
    world
        .run("sync --locked --root other --offline --mirror mirror")
        .ok();
    assert_eq!(built(&world), BOTH_EDITED);
    world.run("lock").fails(&["cannot look `main` up", "mono"]);
}

#[test]
fn overrides_work_without_namespaces() {
    let world = monorepo();
    crate::isolation::refuse_namespaces(&world);
    commit(&world, "mono", EDIT_BOTH);
    world.shell("git -C mono format-patch -1 --stdout > pull.patch");
    // The root lies in a checkout, as it does in CI, and that repository must play no part.
    world.shell("git init -q");
    for flag in ["commit a=main", "source a=mono", "patch a=pull.patch"] {
        world.install("a");
        world.install(&format!("a --with-{flag}"));
        assert_eq!(built(&world), BOTH_EDITED, "{flag}");
    }
}

#[test]
fn a_submodule_moves_with_its_commit() {
    let world = World::new();
    let old = commit(&world, "library", "put code old; put dropped old");
    let add = format!("put projects/a/data one; {GIT} submodule -q add ../library projects/a/ext");
    let first = commit(&world, "mono", &add);
    let sources = [
        git_source(&world, "mono", &first, ", from = 'projects/a'"),
        git_source(&world, "library", &old, ", into = 'ext'"),
    ];
    world.recipe_from("a", &sources.join(","), &script(COPY));
    commit(&world, "library", "put code new; rm dropped");
    commit(&world, "mono", &format!("{GIT} -C projects/a/ext pull -q"));
    world.shell("git clone -q mono uninitialised");
    for flag in [
        "--with-commit a=main",
        "--with-source a=mono",
        "--with-source a=uninitialised",
    ] {
        world.run(&format!("lock a {flag}")).ok();
        world.install("--locked");
        assert_eq!(built(&world), "./data:one ./ext/code:new ", "{flag}");
    }
}

#[test]
fn a_monorepos_patch_may_add_rename_and_reach_into_other_projects() {
    let world = monorepo();
    let edits = "git mv projects/a/data 'projects/a/é moved'; put projects/other/data two";
    commit(&world, "mono", edits);
    commit(
        &world,
        "mono",
        "put 'projects/a/new file' '++ b/projects/a/text'; put data edited",
    );
    world.shell("git -C mono format-patch -2 --stdout > pull.patch");
    world
        .run("install a --prefix p --with-patch a=pull.patch")
        .ok()
        .says(&["outside a", "data, projects/other/data"]);
    assert_eq!(
        built(&world),
        "./include/data:one ./new file:++ b/projects/a/text ./é moved:one "
    );
    commit(&world, "mono", "put projects/other/new text");
    world.shell("git -C mono format-patch -1 --stdout > pull.patch");
    world
        .run("plan a --with-patch a=pull.patch")
        .fails(&["changes nothing in projects/a"]);
}

#[test]
fn an_lfs_pointer_is_refused_only_in_a_needed_folder() {
    let world = monorepo();
    let pointer =
        "printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:1\\nsize 9\\n' >";
    commit(
        &world,
        "mono",
        &format!("{pointer} projects/other/kernel.co"),
    );
    world.install("a --with-commit a=main");
    commit(&world, "mono", &format!("{pointer} projects/a/kernel.co"));
    for args in [
        "install a --with-commit a=main",
        "install a --with-source a=mono",
        "develop a --source mono",
    ] {
        world.run(args).fails(&["Git LFS", "kernel.co"]);
    }
}

/// Has git take every repository on GitHub from the folder `github`, with `settings` added.
fn replace_github(world: &World, settings: &str) {
    let folder = world.path("github");
    let url = format!(
        "[url \"file://{}/\"]\ninsteadOf = https://github.com/\n",
        folder.display()
    );
    world.write("home/.gitconfig", url + settings);
}

#[test]
fn rccl_and_hip_take_their_commits_from_rocm_systems_and_older_ones_from_before_the_move() {
    let world = World::new();
    replace_github(&world, "");
    let number =
        |minor| format!("version.mk 'NCCL_MAJOR := 2 NCCL_MINOR := {minor} NCCL_PATCH := 4'");
    let edits = format!(
        "put projects/clr/file x; put projects/hip/file x; put projects/rccl/makefiles/{}",
        number(30)
    );
    let new = commit(&world, "github/ROCm/rocm-systems.git", &edits);
    let old = commit(
        &world,
        "github/ROCm/rccl.git",
        &format!("put makefiles/{}", number(13)),
    );
    world
        .run("show rccl --with-commit rccl=main")
        .prints(&["rccl 10.0", "rocm-systems", &new]);
    world
        .run(&format!("show rccl --with-commit rccl={old}"))
        .prints(&["rccl 5.4.3", "ROCm/rccl.git"]);
    let hip = world.run("show hip@7.2.3 --with-commit hip=main").ok();
    assert_eq!(
        hip.stdout
            .matches(&format!("rocm-systems.git at {new}"))
            .count(),
        2,
        "{}",
        hip.stdout
    );
}

#[test]
fn a_server_that_gives_out_only_named_commits_still_serves_a_folder() {
    let world = World::new();
    replace_github(
        &world,
        "[protocol]\nversion = 0\n[uploadpack]\nallowFilter = true",
    );
    let old = commit(&world, "github/mono", "put projects/a/data one");
    commit(&world, "github/mono", "put projects/a/data two");
    let source =
        format!("{{ git = 'https://github.com/mono', commit = '{old}', from = 'projects/a' }}");
    world.recipe_from("a", &source, &script(COPY));
    for (args, expected) in [
        ("a", "./data:one "),
        ("a --with-commit a=main", "./data:two "),
    ] {
        world.install(args);
        assert_eq!(built(&world), expected);
    }
}
