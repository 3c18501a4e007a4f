//! What a user changes takes effect, or the user is told, now and whenever the build is reused.

use crate::support::*;

const COMMIT: &str = "git add -A; git -c user.name=A -c user.email=a@example.org commit -qm x";
const MAKEFILE: &str = "table.h: table.in\n\tcp table.in table.h\n";

fn diff(file: &str, old: &str, new: &str) -> String {
    format!("--- a/{file}\n+++ b/{file}\n@@ -1 +1 @@\n-{old}\n+{new}\n")
}

fn generating(edits: &str) -> World {
    let world = World::new();
    let files = [
        ("Makefile", MAKEFILE),
        ("table.h", "shipped\n"),
        ("table.in", "old\n"),
    ];
    world.recipe("a", &files, &(script("make; cp table.h $OUT") + edits));
    world
}

#[test]
fn make_regenerates_what_an_edit_has_made_stale_and_nothing_else() {
    let world = generating("");
    world.write("input.patch", diff("table.in", "old", "new"));
    world.write(
        "both.patch",
        diff("table.h", "shipped", "by hand") + &diff("table.in", "old", "new"),
    );
    world.write("later.patch", diff("table.in", "new", "newer"));
    for (patches, expected) in [
        (&[][..], "shipped\n"),
        (&["input"], "new\n"),
        (&["both"], "by hand\n"),
        (&["both", "later"], "newer\n"),
    ] {
        let flags = patches
            .iter()
            .map(|name| format!(" --with-patch a={name}.patch"));
        world.install(&format!("a{}", String::from_iter(flags)));
        assert_eq!(world.read("p/table.h"), expected);
    }
    let world = generating("[[substitute]]\nfiles = 'table.in'\nfind = 'old'\nreplace = 'new'");
    world.install("a");
    assert_eq!(world.read("p/table.h"), "new\n");
}

#[test]
fn a_folders_old_products_do_not_stand_in_for_its_edited_sources() {
    let tracked = format!("git init -q; echo old > table.h; {COMMIT}");
    let untracked = format!("git init -q; {COMMIT}; echo old > table.h");
    let ignored = format!("echo table.h > .gitignore; {untracked}");
    for (prepare, finish) in [
        ("echo old > table.h", ""),
        ("git init -q; echo old > table.h", ""),
        (&tracked, ""),
        (&untracked, &COMMIT.replace("add -A", "add -u")),
        (&ignored, ""),
    ] {
        let world = generating("");
        world.write("tree/Makefile", MAKEFILE);
        world.shell(&format!(
            "cd tree; echo old > table.in; {prepare}; touch -d 2020-01-01 table.h; echo new > table.in; {finish}"
        ));
        world.install("a --with-source a=tree");
        assert_eq!(world.read("p/table.h"), "new\n", "{prepare}");
    }
}

#[test]
fn a_python_folders_old_build_does_not_stand_in_for_its_edited_module() {
    let world = World::new();
    world.recipe("a", &[], "[build]\nsystem = 'python'");
    world.write(
        "tree/setup.py",
        "import setuptools\nsetuptools.setup(name='a', version='1', py_modules=['module'])\n",
    );
    world.write("tree/module.py", "new = 1\n");
    world.write("tree/build/lib/module.py", "old = 1\n");
    world.shell("touch -d 2020-01-01 tree/build/lib/module.py");
    world.install("a --with-source a=tree");
    assert_eq!(world.read("p/lib/python/module.py"), "new = 1\n");
}

#[test]
fn a_lock_of_an_edited_checkout_holds_once_the_edits_are_committed() {
    let world = World::new();
    world.recipe("a", &[], "[build]\nsystem = 'cmake'");
    world.shell(&format!(
        "git init -q tree; cd tree; touch Makefile file; {COMMIT}; echo edited > file; touch added"
    ));
    world.run("lock a --with-source a=tree").ok();
    world.shell(&format!("cd tree; {COMMIT}"));
    world.run("plan --locked").ok();
}

#[test]
fn a_checkout_is_what_git_sees_and_no_secret_reaches_a_mirror() {
    let world = World::new();
    let other = world.archive(&tar(&[("code", "recipe's"), ("dropped", "recipe's")]));
    let sources = format!("{{ {other} }}, {{ {other}, into = 'ext' }}");
    world.recipe_from(
        "a",
        &sources,
        &script("find . ! -type d | sort > $OUT/names"),
    );
    world.run("cache keygen k").ok();
    world.shell(&format!(
        "git init -q tree; cd tree; mkdir ext out; touch deleted kept.log ext/code ext/CMakeLists.txt; {COMMIT}
        rm deleted; printf '.env\\n*.log\\n' > .gitignore; touch .env new.log added out/CMakeCache.txt out/x.o
        touch ext/CMakeCache.txt; sed 1s/:.*/:/ ../k.key > team.txt
        git init -q inner; echo /token > inner/.git/info/exclude; touch inner/token inner/file"
    ));
    let flag = "--with-source a=tree";
    world
        .run(&format!("install a --prefix p {flag}"))
        .ok()
        .says(&[
            "ignored by git: .env, inner/token, new.log",
            "made by CMake: ext/CMakeCache.txt, out",
            "signing keys: team.txt",
            "takes the place of the recipe's",
        ]);
    let expected =
        "./.gitignore\n./added\n./ext/CMakeLists.txt\n./ext/code\n./inner/file\n./kept.log\n";
    assert_eq!(world.read("p/names"), expected);
    world
        .run(&format!("mirror create a {flag} --out mirror"))
        .ok();
    assert_eq!(
        world.shell("tar tf mirror/* | sed '1d; s/^source/./'"),
        expected
    );

    // A folder that the checkout around it ignores is no part of that checkout.
    world.write("tree/unpacked.log/file", "");
    world.install("a --with-source a=tree/unpacked.log");
    assert_has(&world.read("p/names"), &["./file\n"]);
}

#[test]
fn an_oversized_folder_is_refused_before_it_is_read() {
    let world = generating("");
    world.shell("mkdir tree; truncate -s 1T tree/large");
    world
        .run("plan a --with-source a=tree")
        .fails(&["too large", "64.00 GiB"]);
}

#[test]
fn a_piped_patch_reaches_every_environment_within_the_limit() {
    let world = generating("");
    world.write(
        "rocbuild.toml",
        "packages = ['a']\n[environments.x]\n[environments.y]",
    );
    let piped = |text: Vec<u8>| {
        let (reader, mut writer) = std::io::pipe().unwrap();
        std::thread::spawn(move || std::io::Write::write_all(&mut writer, &text));
        Run::of(
            world
                .command(&["install", "--with-patch", "a=/dev/stdin"])
                .stdin(reader),
        )
    };
    piped(diff("table.in", "old", "new").into()).ok();
    assert_eq!(
        world.read("env-x/table.h") + &world.read("env-y/table.h"),
        "new\nnew\n"
    );
    piped(vec![0; 17 << 20]).fails(&["limit of 16 MiB"]);
}

#[test]
fn a_build_that_left_an_edit_out_never_passes_for_the_recipes() {
    let world = World::new();
    let old = world.repository();
    let new = world.shell("git -C repo rev-parse HEAD");
    let recipe = |commit: &str, edits: &str| {
        let url = world.path("repo");
        let source = format!(
            "{{ git = 'file://{}', commit = '{}' }}",
            url.display(),
            commit.trim()
        );
        world.recipe_from("a", &source, &(script("cp file $OUT") + edits));
    };
    let patch = "[[patch]]\nfile = 'fix.patch'\n";
    world.write("patches/fix.patch", diff("file", "old", "fixed"));
    recipe(&old, patch);
    for _built_and_reused in 0..2 {
        let run = world.run(&format!("install a --prefix p --with-commit a={new}"));
        run.ok().says(&["warning: patch fix.patch does not apply"]);
    }
    let statement = world
        .run(&format!("provenance a --with-commit a={new}"))
        .json();
    let definition = &statement["predicate"]["buildDefinition"];
    assert!(
        !definition["resolvedDependencies"]
            .to_string()
            .contains("fix.patch")
    );
    assert_has(
        &definition["internalParameters"]["leftOut"].to_string(),
        &["fix.patch"],
    );
    recipe(&new, patch);
    world
        .run("install a")
        .fails(&["patch fix.patch does not apply"]);

    let substitution = "[[substitute]]\nfiles = 'file'\nfind = 'old'\nreplace = 'safe'\n";
    recipe(&old, substitution);
    world.install("a --with-patch a=patches/fix.patch");
    recipe(&old, &format!("{patch}{substitution}"));
    world.run("install a").fails(&["matches nothing in file"]);
}

#[test]
fn a_patch_with_two_kinds_of_diff_has_a_key_that_the_first_release_never_gave() {
    let world = World::new();
    world.recipe(
        "a",
        &[("x", "1\n"), ("y", "1\n")],
        &script("cat x y > $OUT/both"),
    );
    let (first, second) = (diff("x", "1", "2"), diff("y", "1", "2"));
    world.write("plain.patch", format!("{first}{second}"));
    world.write(
        "mixed.patch",
        format!("diff --git a/x b/x\n{first}{second}"),
    );
    world.install("a --with-patch a=plain.patch");
    let flag = "--with-patch a=mixed.patch";
    world
        .run(&format!("plan a {flag}"))
        .prints(&["rules for edits added"]);
    world.install(&format!("a {flag}"));
    assert_eq!(world.read("p/both"), "2\n2\n");
}

#[test]
fn a_flag_that_cmake_did_not_take_is_reported() {
    let world = World::new();
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(a NONE)\nset(FORCED no CACHE STRING \"\" FORCE)
        file(WRITE ${CMAKE_BINARY_DIR}/seen \"${X} ${Y}\")\ninstall(FILES ${CMAKE_BINARY_DIR}/seen DESTINATION .)";
    let build = "[build]\nsystem = 'cmake'\nflags = ['-DFOR_OTHER_VERSIONS=1']";
    world.recipe("a", &[("CMakeLists.txt", lists)], build);
    for _built_and_reused in 0..2 {
        let flags = "--with-flag a=-DTYPO:BOOL=ON --with-flag a=-DFORCED=yes --with-flag a=-DX=1";
        let run = world.run(&format!("install a --prefix p {flags}")).ok();
        let run = run.says(&["TYPO has no effect", "FORCED has no effect"]);
        assert_eq!(run.stderr.matches("warning").count(), 2, "{}", run.stderr);
    }
    world
        .run("plan a --with-flag a=X=1")
        .fails(&["-DNAME=VALUE"]);
    world.write(
        "rocbuild.toml",
        "packages = ['a']\noverride.a.flags = ['-D', 'X=1']\n[environments.x]\noverride.a.flags = ['-D', 'Y=2']",
    );
    assert!(!world.run("sync").ok().stderr.contains("warning"));
    assert_eq!(world.read("env-x/seen"), "1 2");
}
