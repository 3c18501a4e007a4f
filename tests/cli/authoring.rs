//! `lint`, `new`, `bump`, `shell`, `develop` and `schema`.

use crate::support::*;

#[test]
fn lint_reports_every_fault_of_a_recipe() {
    let world = World::new();
    let digest = sha256(b"");
    let version = |v| {
        format!("[versions.{v}]\nsources = [{{ url = 'file:///a-{v}', sha256 = '{digest}' }}]\n")
    };
    let rest = "[[patch]]\nfile = 'gone.patch'\nwhen = 'version > 9'\n[depends]\nrun = [{ name = 'hipp', when = 'version > 9' }]";
    let text =
        header("a").replace("MIT", "Apache 2") + &version(1) + &version(2) + &script("") + rest;
    world.write("recipes/a.toml", text);
    world.run("lint a").fails(&[
        "not an SPDX expression",
        "no patch `gone.patch`",
        "gives no reason",
        "version 2 has the same sha256 as 1",
        "did you mean `hip`",
        "found 5",
    ]);
    world.simple(
        "a",
        "[versions.'0.1']\nsources = [{ git = 'file:///a', branch = 'b', when = 'typo' }]",
    );
    world.run("plan a").ok();
    world.run("lint a").fails(&["`typo` is neither"]);
    world.simple("a", "");
    world.write("site/old.toml", "[versions]\na = '0.5'");
    world
        .run("lint --profiles site")
        .fails(&["a has no version 0.5", "old.toml:2"]);
}

#[test]
fn lint_reads_a_base_that_nothing_inherits() {
    let world = World::new();
    world.write(
        "recipes/bases/one.toml",
        "[package]\nname = 'one'\n[biuld]\n",
    );
    world.write(
        "recipes/bases/two.toml",
        "[package]\nname = 'two'\n[[patch]]\nfile = 'gone.patch'\nwhy = 'x'",
    );
    world
        .run("lint --toolchain pinned")
        .fails(&["one.toml:3", "no patch `gone.patch`", "found 2"]);
}

#[test]
fn new_writes_a_recipe_that_builds() {
    let project = "cmake_minimum_required(VERSION 3.16)\nproject(a NONE)\ninstall(FILES CMakeLists.txt DESTINATION .)";
    let server = Server::new(|url, _| {
        (
            200,
            if url.contains("page") {
                b"<html>".into()
            } else {
                tar(&[("CMakeLists.txt", project)])
            },
        )
    });
    let world = World::new();
    let new = format!("new {}/dl/Tiny-1.2.tar.gz", server.url);
    world.run(&new).prints(&["recipes/tiny.toml"]);
    assert_eq!(world.plan("tiny"), ["tiny 1.2 build"]);
    world.install("tiny --offline");
    assert!(world.has("p/CMakeLists.txt"));
    world
        .run("lint tiny")
        .fails(&["licence", "the summary is a placeholder"]);
    world.run(&new).fails(&["already exists"]);
    world
        .run(&format!("{new} --name other --license MIT --summary \"\\"))
        .ok();
    world.run("lint other").ok();
    world
        .run(&format!("new {}/page-1.tar", server.url))
        .fails(&["not a whole tar"]);
    assert!(!world.has("recipes/page.toml"));
}

#[test]
fn bump_adds_a_version_and_keeps_the_rest_byte_for_byte() {
    let archive = |url: &str| tar(&[("url", url)]);
    let server = Server::new(move |url, _| {
        if url.contains("1.1") {
            (200, archive(url))
        } else {
            (404, vec![])
        }
    });
    let world = World::new();
    let source = |version: &str, digest: &str| {
        format!(
            "[[versions.\"{version}\".sources]]\nurl = \"{}/11.0/a-{version}.tar\"\nsha256 = \"{digest}\" # checked\n",
            server.url
        )
    };
    let old = format!(
        "# About a\n{}\n[versions.\"1.0\"]\nstatus = \"built\"\n\n{}",
        header("a"),
        source("1.0", &sha256(b""))
    );
    let rest = format!("\n# Why a script\n{}", script("cp url $OUT"));
    let saved = |text: String| text.replace('\n', "\r\n");
    world.write("recipes/a.toml", saved(format!("{old}{rest}")));
    world.run("bump a 1.2").fails(&["404"]);
    world.run("bump a 1.1").ok();
    let digest = sha256(&archive("/11.0/a-1.1.tar"));
    let added = format!(
        "\n[versions.\"1.1\"]\nstatus = \"written\"\n\n{}",
        source("1.1", &digest)
    );
    assert_eq!(
        world.read("recipes/a.toml"),
        saved(format!("{old}{added}{rest}"))
    );
    world.run("bump a 1.1").fails(&["already has version 1.1"]);
    world.install("a --offline");
}

#[test]
fn shell_is_the_builds_sandbox_before_and_after_a_failure() {
    let world = World::new();
    world.simple("dep", "");
    let rest =
        "[depends]\nbuild = ['dep']\n[[substitute]]\nfiles = 'file'\nfind = 'old'\nreplace = 'new'";
    world.recipe(
        "a",
        &[("file", "old\n")],
        &(script("env | sort > made; false") + rest),
    );
    let shell = |flags: &[&str], command| {
        Run::of(
            &mut world
                .command(&[&["shell", "a", "-j1"], flags, &["--", "sh", "-c", command]].concat()),
        )
    };
    assert_eq!(
        shell(&[], "cat file $PREFIX/dep; exit 7").exits(7).stdout,
        "new\ndep\n"
    );
    world.run("install a -j1").fails(&["rocbuild shell a"]);
    shell(
        &[],
        "grep -v -e ^_ -e SHLVL made > /tmp/a; env | sort | grep -v -e ^_ -e SHLVL | diff - /tmp/a",
    )
    .ok()
    .says(&["failed build"]);
    shell(&["--fresh"], "test ! -e made").ok();
    world
        .run("shell a")
        .ok()
        .says(&["the build runs these commands"]);
}

#[test]
fn develop_is_incremental_and_leaves_the_checkout_and_the_keys_alone() {
    let world = World::new();
    let project = "cmake_minimum_required(VERSION 3.16)\nproject(a C)\nadd_executable(a main.c other.c)\ninstall(TARGETS a)";
    let rest = "[build]\nsystem = 'cmake'\nbefore = 'mkdir once'
        [[substitute]]\nfiles = 'other.c'\nfind = 'WORD'\nreplace = '\"edited\"'";
    world.recipe_from("a", "{ git = 'file:///nowhere', branch = 'main' }", rest);
    let main = |word| {
        format!(
            "#include <stdio.h>\nextern char *w;\nint main(void) {{ printf(\"{word} %s\", w); }}"
        )
    };
    world.write("checkout/CMakeLists.txt", project);
    world.write("checkout/other.c", "char *w = WORD;");
    for word in ["first", "second"] {
        world.write("checkout/main.c", main(word));
        world.run("develop a --source checkout --prefix p").ok();
        assert_eq!(world.shell("p/bin/a"), format!("{word} edited"));
    }
    let log = world.run("log a").prints(&["main.c.o"]).stdout;
    assert!(!log.contains("other.c.o"), "{log}");
    assert_eq!(
        world.shell("ls -A checkout; cat checkout/other.c"),
        "CMakeLists.txt\nmain.c\nother.c\nchar *w = WORD;"
    );
    assert!(!world.has("root/records"));
    world.shell("rm checkout/main.c");
    world
        .run("develop a --source checkout --prefix p")
        .fails(&["main.c"]);
}

#[test]
fn the_schema_describes_the_keys() {
    let world = World::new();
    let schema = world.run("schema").json();
    assert_eq!(schema["additionalProperties"], false);
    assert_eq!(schema["required"], serde_json::json!(["package"]));
    assert!(world.run("schema profile").json()["properties"]["fallback_gpu"].is_object());
}

#[test]
fn lint_sees_placeholders_behind_conditions_that_do_not_hold() {
    let world = World::new();
    world.simple("stranger", "");
    let flags = "flags = [{ flags = ['{option:gone}', '{dep:stranger}'], when = 'version > 9' }]";
    world.recipe_from("a", "", &format!("[build]\nsystem = 'cmake'\n{flags}"));
    world
        .run("lint a")
        .fails(&["no option `gone`", "stranger is not among the dependencies"]);
}

#[test]
fn lint_plans_a_dependency_with_its_own_defaults_too() {
    let world = World::new();
    // `lib` has no plan of its own, since it then needs a version of `old` that there is not.
    world.simple("old", "");
    world.simple(
        "lib",
        "[options.modern]\nhelp = 'x'\ndefault = false\n\
         [depends]\nrun = [{ name = 'old', version = '>= 9', when = 'not modern' }]",
    );
    world.simple(
        "app",
        "[depends]\nrun = [{ name = 'lib', options = { modern = true } }]",
    );
    world.run("lint app").ok();
    world
        .run("lint --toolchain pinned")
        .fails(&["old", ">= 9", "found 1"]);
}

#[test]
fn bump_leaves_submodules_at_their_commits() {
    let world = World::new();
    let [old, module, new] = ["a", "b", "c"].map(|digit| digit.repeat(40));
    let sources = format!(
        "{{ git = 'file:///a', commit = '{old}' }}, {{ git = 'file:///b', commit = '{module}', into = 'b' }}"
    );
    world.recipe_from("a", &sources, &script(""));
    world.run(&format!("bump a 2.0 --commit {new}")).ok();
    let text = world.read("recipes/a.toml");
    assert_eq!(
        [old, module, new].map(|commit| text.matches(&commit).count()),
        [1, 2, 1]
    );
}

#[test]
fn a_version_edited_by_hand_does_not_build_the_old_source() {
    let server = Server::new(|url, _| (200, tar(&[("url", url)])));
    let world = World::new();
    world.run(&format!("new {}/a-1.0.tar", server.url)).ok();
    world.shell("sed -i 's/\"1[.]0\"/\"2.0\"/; s/a-1[.]0/a-2.0/' recipes/a.toml");
    world.run("fetch a").fails(&["its sha256 is that of a 1.0"]);
}

#[test]
fn develop_remakes_what_is_stale_in_the_checkout() {
    let world = World::new();
    world.recipe_from("a", "", &script("make; cp made $OUT"));
    world.write("checkout/Makefile", "made: source\n\tcp source made\n");
    world.write("checkout/source", "new");
    world.shell("echo old > checkout/made; touch -d yesterday checkout/made");
    world.run("develop a --source checkout --prefix p").ok();
    assert_eq!(world.read("p/made"), "new");
    world
        .run("develop a --source checkout --prefix p --root checkout/root")
        .fails(&["inside the checkout"]);
}

const PROJECT: &str = "cmake_minimum_required(VERSION 3.16)\nproject(a NONE)\ninstall(FILES CMakeLists.txt DESTINATION .)";

#[test]
fn new_takes_a_local_archive_and_finds_its_project() {
    let world = World::new();
    let files = [
        ("examples/CMakeLists.txt", "broken("),
        ("projects/tiny/CMakeLists.txt", PROJECT),
        ("projects/tiny/src/CMakeLists.txt", "broken("),
    ];
    world.write("tiny_1.2+dfsg.orig.tar.xz", tar(&files));
    world
        .run("new tiny_1.2+dfsg.orig.tar.xz")
        .ok()
        .says(&["CMake projects examples, projects/tiny\n"]);
    assert_eq!(world.plan("tiny"), ["tiny 1.2 build"]);
    world.install("tiny");
    assert_eq!(world.read("p/CMakeLists.txt"), PROJECT);
    world
        .run("new tiny_1.2+dfsg.orig.tar.xz --name fmt")
        .ok()
        .says(&["takes the place of the built-in recipe fmt"]);
    world
        .run("new nothing")
        .exits(2)
        .says(&["no file `nothing`", "debian:PACKAGE"]);
}

#[test]
fn new_takes_a_checkout_at_its_commit() {
    let world = World::new();
    world.repository();
    world.run("new repo").fails(&["--version"]);
    world.run("new repo --version 1").ok();
    let head = world.shell("git -C repo rev-parse HEAD");
    assert_has(&world.read("recipes/repo.toml"), &[head.trim()]);
    world.write("repo/inner/file", "");
    world
        .run("new repo/inner --version 1")
        .fails(&["not the top of a git checkout"]);
}

#[test]
fn bump_writes_a_short_overlay_from_a_mirror() {
    let world = World::new();
    let archive = tar(&[("file", "")]);
    world.write("mirror/rocm-6.4.4.tar.gz", tar(&[("another project", "")]));
    let bump = |version| {
        world.run(&format!(
            "bump rocr-runtime {version} --offline --mirror mirror"
        ))
    };
    bump("6.4.4").fails(&["may hold it as ROCR-Runtime-rocm-6.4.4.tar.gz"]);
    world.write("mirror/ROCR-Runtime-rocm-6.4.4.tar.gz", &archive);
    bump("6.4.4").ok().says(&["only from upstream"]);
    let overlay = world.read("recipes/rocr-runtime.toml");
    assert!(overlay.lines().count() < 15, "{overlay}");
    assert_has(
        &overlay,
        &["inherits = \"rocr-runtime\"", &sha256(&archive)],
    );
    assert_eq!(
        world.plan("rocr-runtime@6.4.4").last().unwrap(),
        "rocr-runtime 6.4.4 build"
    );

    world.write(
        "mirror/rocm-systems-rocm-7.2.9.tar.gz",
        tar(&[("other", "")]),
    );
    bump("7.2.9").ok();
    let longer = world.read("recipes/rocr-runtime.toml");
    assert!(longer.starts_with(&overlay), "{longer}");
    assert_has(&longer, &["from = \"projects/rocr-runtime\""]);
    world.run("lint rocr-runtime --toolchain pinned").ok();
    bump("7.3.0 --commit abc").fails(&["no git source"]);
}

#[test]
fn lint_finds_a_compiler_that_nothing_supplies() {
    let world = World::new();
    for naming in [
        "compiler = 'hipcc'",
        "env.CXX = 'hipcc'",
        "flags = ['-DCMAKE_CXX_COMPILER=hipcc']",
    ] {
        let build = format!("[build]\nsystem = 'cmake'\n{naming}\n");
        world.recipe_from("a", "", &build);
        world.run("lint a").fails(&[
            "no dependency supplies the compiler hipcc",
            "add `hipcc`",
            "a.toml:9",
        ]);
        world.recipe_from("a", "", &(build + "[depends]\nrun = ['hip']"));
        world.run("lint a").ok();
    }
    world.recipe_from("a", "", "[build]\nsystem = 'cmake'\ncompiler = 'hipc'");
    world.run("lint a").fails(&["the compiler hipc"]);
    world.recipe_from("a", "", "[build]\nsystem = 'cmake'\ncompiler = 'g++'");
    world.run("lint a").ok();
}
