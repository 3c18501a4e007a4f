//! `--with-commit`, `--with-source`, `--with-patch` and `--with-flag`, and seeing what they changed.

use crate::support::*;

const GIT: &str = "git -c user.name=A -c user.email=a@example.org";
const FIX: &str = "--- a/file\n+++ b/file\n@@ -1 +1 @@\n-old\n+fixed\n";

/// `lib` is at the first commit of `repo`, whose id is returned.
fn stack(edits: &str) -> (World, String) {
    let world = World::new();
    let commit = world.repository();
    let source = format!(
        "{{ git = 'file://{}', commit = '{commit}' }}",
        world.path("repo").display()
    );
    world.simple("base", "");
    world.recipe_from(
        "lib",
        &source,
        &(script("cp file $OUT/lib") + "[depends]\nrun = ['base']\n" + edits),
    );
    (world, commit)
}

#[test]
fn a_patch_rebuilds_one_package_shows_in_diff_and_rolls_back() {
    let (world, _) = stack("");
    world.write("fix.patch", FIX);
    world.install("lib");
    world
        .run("plan lib --with-patch lib=fix.patch --prefix p")
        .prints(&["with patch fix.patch", "lib: patch fix.patch added"]);
    assert_eq!(world.install("lib --with-patch lib=fix.patch"), ["lib"]);
    assert_eq!(world.read("p/lib"), "fixed\n");
    let diff = world
        .run("diff p@1 p")
        .prints(&["lib: patch fix.patch added", "lib: output changed"]);
    assert_eq!(diff.stdout.lines().count(), 2);
    world.run("list --kind generations --prefix p").prints(&[
        "lib 1.0 with patch fix.patch",
        "--with-patch",
        "Z ",
    ]);
    world
        .run("sbom --prefix p")
        .prints(&["patch fix.patch", "RUNTIME_DEPENDENCY_OF"]);

    // The generation holds the patch and the recipe, so repair needs neither file.
    world.shell("rm fix.patch recipes/*; chmod u+w p/lib; echo damage > p/lib");
    world.run("verify --repair").ok();
    assert_eq!(world.read("p/lib"), "fixed\n");
    world.run("rollback --prefix p").ok();
    assert_eq!(world.read("p/lib"), "old\n");
    world.run("diff p@1 p@3").fails(&["no generation 3"]);
    world.run("diff p gone").fails(&["there is no gone"]);
}

#[test]
fn a_commit_may_be_a_short_id_a_tag_or_a_branch_and_the_lock_keeps_it() {
    let (world, first) = stack("");
    let second = world.shell(&format!(
        "cd repo; {GIT} tag -a -m x v2; git branch work; git rev-parse HEAD"
    ));
    for name in [second.trim(), &second[..7], "v2", "work"] {
        world.install(&format!("lib --with-commit lib={name}"));
        assert_eq!(world.read("p/lib"), "new\n");
    }
    world.run("lock lib --with-commit lib=work").ok();
    assert_has(
        &world.read("rocbuild.lock"),
        &["reference = \"work\"", second.trim()],
    );
    world.shell(&format!("cd repo; git branch -f work {first}"));
    world.install("--locked --root other");
    assert_eq!(world.read("p/lib"), "new\n");

    world.shell("cd repo; git tag work");
    world.run("install lib --with-commit lib=work").fails(&[
        "--with-commit lib",
        "ambiguous",
        &first,
    ]);
    world
        .run("install lib --with-commit lib=abcdef0")
        .fails(&["no commit, tag or branch"]);
}

#[test]
fn git_bisect_finds_the_bad_commit() {
    let (world, first) = stack("");
    let commits =
        format!("for n in 1 2 3 4 bad5 bad6 bad7; do echo $n > file; {GIT} commit -qam $n; done");
    world.shell(&format!("cd repo; {commits}; git clone -q . ../clone"));
    let rocbuild = format!(
        "{} --root ../root --recipes ../recipes --toolchain host",
        env!("CARGO_BIN_EXE_rocbuild")
    );
    for flag in [
        "--with-source lib=.",
        "--with-commit lib=$(git rev-parse --short HEAD)",
    ] {
        let test =
            format!("{rocbuild} install lib --prefix ../p {flag} || exit 255; ! grep bad ../p/lib");
        let said = world.shell(&format!(
            "cd clone; git bisect start HEAD {first}; git bisect run sh -c '{test}'; git log -1 --format=found:%s bisect/bad; git bisect reset"
        ));
        assert_has(&said, &["found:bad5"]);
    }
}

#[test]
fn a_folder_counts_by_its_content() {
    let (world, _) = stack("");
    world.install("lib --with-source lib=repo");
    world.shell("cd repo; git tag x; mkdir build; touch build/CMakeCache.txt; cp -r . ../copy");
    assert!(world.install("lib --with-source lib=copy").is_empty());
    world.run("lock lib --with-source lib=repo").ok();
    assert_has(&world.read("rocbuild.lock"), &["path = \"repo\""]);
    world.write("repo/file", "edited\n");
    world
        .run("install --locked")
        .fails(&["lib.sources[0].sha256"]);
    assert_eq!(world.install("lib --with-source lib=repo"), ["lib"]);
    assert_eq!(world.read("p/lib"), "edited\n");
    world
        .run("export rpm lib --with-source lib=repo --out out")
        .fails(&["local folder"]);
}

#[test]
fn a_built_in_edit_that_no_longer_applies_is_a_warning() {
    let edits = "[[patch]]\nfile = 'own.patch'\n[[substitute]]\nfiles = 'file'\nfind = 'fixed'\nreplace = 'done'";
    let (world, _) = stack(edits);
    let half = "--- /dev/null\n+++ b/made\n@@ -0,0 +1 @@\n+x\n";
    world.write("patches/own.patch", format!("{half}{FIX}"));
    world.install("lib");
    assert_eq!(world.read("p/lib"), "done\n");
    world
        .run("install lib --prefix p --with-source lib=repo")
        .ok()
        .says(&[
            "warning: patch own.patch does not apply",
            "a substitution matches nothing in file, so it is left out",
        ]);
    assert_eq!(world.read("p/lib"), "new\n");
    world
        .run("shell lib --with-source lib=repo -- test ! -e made")
        .ok();
    world.write("fix.patch", FIX);
    world
        .run("install lib --with-source lib=repo --with-patch lib=fix.patch")
        .fails(&["fix.patch does not apply"]);
}

#[test]
fn a_flag_reaches_the_configure_step_as_it_is() {
    let world = World::new();
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(a NONE)
        file(WRITE ${CMAKE_BINARY_DIR}/seen \"${CMAKE_BUILD_TYPE} ${X}\")\ninstall(FILES ${CMAKE_BINARY_DIR}/seen DESTINATION .)";
    world.recipe(
        "a",
        &[("CMakeLists.txt", lists)],
        "[build]\nsystem = 'cmake'",
    );
    let flags = "--with-flag a=-DCMAKE_BUILD_TYPE=Debug --with-flag a=-DX={prefix}$(id)";
    world.run(&format!("lock a {flags}")).ok();
    world.recipe("a", &[], &script("false"));
    world.install("--locked");
    assert_eq!(world.read("p/seen"), "Debug {prefix}$(id)");
}

#[test]
fn without_a_branch_a_pin_is_a_commit_like_any_other() {
    let (world, commit) = stack("");
    let plan = |flag: &str| {
        world
            .run(&format!("plan lib --json {flag} lib={commit}"))
            .json()
    };
    assert_eq!(plan("--pin"), plan("--with-commit"));
    assert_ne!(plan("--pin"), world.run("plan lib --json").json());
}

#[test]
fn no_choice_is_ignored_in_silence() {
    let (world, commit) = stack("");
    world.write("fix.patch", FIX);
    world.write(
        "site.toml",
        format!(
            "externals.base = {{ prefix = '{}', version = '1' }}",
            world.path("home").display()
        ),
    );
    for (flags, expected) in [
        (format!("--pin rccl={commit}"), "rccl is not in this plan"),
        (
            "--with-patch rccl=fix.patch".into(),
            "rccl is not in this plan",
        ),
        (
            "--with-patch lib=gone.patch".into(),
            "there is no patch gone.patch",
        ),
        ("--with-flag lib=-DX".into(), "takes no flags"),
        ("--with-commit base=v1".into(), "names no git repository"),
        (
            "--with-commit lib=v1 --with-source lib=repo".into(),
            "give only one",
        ),
        (
            "--with-patch base=fix.patch --profile site.toml".into(),
            "is an external",
        ),
    ] {
        world
            .run(&format!("install lib --prefix p {flags}"))
            .fails(&[expected]);
    }
    assert!(!world.has("p"));
    world
        .run("develop lib --source repo --with-source lib=repo")
        .fails(&["both --source"]);
}
