//! Exported substitutions, run with the real sed and Python, against rocbuild's own.

use crate::support::{World, assert_has, script, sha256};

const TEXT: &str = "a.b axb set(X 12)\r\n\r\n  é_1 -x]^\\ ab abab\nfoo|bar@ 100%\nfoo\n\nend)";

fn world_with(substitution: &str) -> World {
    let world = World::new();
    let files = [
        ("src/t.c", TEXT),
        ("src/.u.c", TEXT),
        ("src/deep/v.c", TEXT),
    ];
    let rest = format!(
        "{}[[substitute]]\n{substitution}\n",
        script("cp -R src $OUT")
    );
    world.recipe("hello", &files, &rest);
    world
}

/// The shell commands with which each format makes `result/src`.
fn exported(world: &World, format: &str) -> String {
    world.run(&format!("export {format} hello --out out")).ok();
    let unpack =
        "mkdir -p work/hello result; cd work/hello; tar -xf ../../archives/* --strip-components=1";
    if format == "rpm" {
        let spec = world.read("out/hello.spec");
        let prep = spec
            .split("rm -rf .unpack\n")
            .nth(1)
            .unwrap()
            .split("\n%build")
            .next()
            .unwrap();
        return format!(
            "{unpack}\n{}\ncp -R src ../../result",
            prep.replace("%%", "%")
        );
    }
    let command = world.shell(
        "python3 -c 'SYSTEM = 0; exec(open(\"out/hello-1.0.eb\").read()); print(install_cmd)'",
    );
    let places = [("%(builddir)s", "work"), ("%(installdir)s", "result")];
    let fill =
        |text: String, (name, folder)| text.replace(name, world.path(folder).to_str().unwrap());
    let command = places
        .into_iter()
        .fold(command, fill)
        .replace("%(parallel)s", "1");
    world.write("command", command);
    format!("{unpack}\nbash ../../command")
}

#[track_caller]
fn assert_same(substitution: &str, formats: &[&str]) {
    let world = world_with(substitution);
    world.install("hello");
    for format in formats {
        world.shell(&format!("rm -rf work result\n{}", exported(&world, format)));
        for file in ["src/t.c", "src/.u.c", "src/deep/v.c"] {
            let own = world.read(&format!("p/{file}"));
            assert_eq!(
                world.read(&format!("result/{file}")),
                own,
                "{format}: {substitution}"
            );
        }
    }
    // With the source at hand, a patch does the same.
    world.shell("rm -rf work out");
    world.run("export rpm hello --with-sources --out out").ok();
    assert!(!world.read("out/hello.spec").contains("sed -i"));
    world.shell(
        "mkdir work; cd work; tar -xf ../archives/* --strip-components=1
        cat ../out/*.patch | patch -p1 -F0; diff -r src ../p/src",
    );
}

#[test]
fn sed_gives_the_same_files() {
    for rule in [
        "find = 'a.b'\nreplace = '&\\1 100%(x)s'",
        "find = \"%\\nfoo\\n\"\nreplace = \"'\\n%files\\n\"",
        "find = 'foo|bar@'\nreplace = '@|'",
        "regex = '(?:set|let)\\((\\w+) (\\d{1,3})\\)$'\nreplace = '\\2\\\\\\1'",
        "regex = '^\\s*(\\S*).*'\nreplace = '<\\1>'",
        "regex = '[\\]^\\\\-]+|(?i)FOO'\nreplace = '_'",
        "regex = '\\b(ab)+\\b'\nreplace = '\\1!'",
    ] {
        assert_same(&format!("files = 'src/*.c'\n{rule}"), &["rpm", "easybuild"]);
    }
    assert_same(
        "files = ['src/t.c', '**/{t,v}.c']\nfind = 'o'\nreplace = 'oo'",
        &["rpm", "easybuild"],
    );
}

#[test]
fn python_takes_over_where_posix_differs_and_the_others_refuse() {
    for (regex, reason) in [
        ("(a).+?b", "POSIX"),
        ("(a|ab)", "longest match"),
        ("(foo|end)(\\)|$)", "$ is not the last"),
    ] {
        let substitution = format!("files = 'src/t.c'\nregex = '{regex}'\nreplace = '<\\1\\\\>'");
        assert_same(&substitution, &["easybuild"]);
        let world = world_with(&substitution);
        for format in ["rpm", "guix"] {
            let run = world.run(&format!("export {format} hello --out out"));
            run.fails(&["cannot be exported", "hello.toml", "hint: "])
                .says(&[reason]);
        }
    }
}

#[test]
fn matching_nothing_still_fails() {
    for rule in [
        "files = 'src/t.c'\nfind = 'absent'",
        "files = 'src/*.c'\nregex = 'absent.+?x'",
        "files = ['src/t.c', 'missing.c']\nfind = 'foo'",
        "files = ['src/*.c', 'missing/*']\nfind = 'foo'",
    ] {
        let world = world_with(&format!("{rule}\nreplace = ''"));
        for format in ["rpm", "easybuild"]
            .into_iter()
            .skip(usize::from(rule.contains("+?")))
        {
            world.write("steps", exported(&world, format));
            let outcome =
                world.shell("sh -e steps >/dev/null 2>&1 || echo failed; ls work/hello result");
            assert_eq!(
                outcome, "failed\nresult:\n\nwork/hello:\nsrc\n",
                "{format}: {rule}"
            );
        }
    }
}

#[test]
fn with_the_source_at_hand_matching_nothing_fails_the_export() {
    let world = world_with("files = 'src/t.c'\nfind = 'absent'\nreplace = ''");
    for format in ["rpm", "easybuild", "guix"] {
        world
            .run(&format!("export {format} hello --with-sources --out out"))
            .fails(&["matches nothing in src/t.c", "hello.toml"]);
        assert!(!world.has("out"));
        world
            .run(&format!("export {format} hello --out untried"))
            .ok()
            .says(&["were not tried", "--with-sources"]);
    }
    let module = world.read("untried/rocbuild/hello.scm");
    assert!(module.contains("(substitute* \"src/t.c\"") && !module.contains("grep"));
}

fn edit(find: &str, replace: &str, why: &str) -> String {
    format!(
        "[[substitute]]\nfiles = 'a b'\nfind = '{find}'\nreplace = '{replace}'\nwhy = '{why}'\n"
    )
}

/// Exports `hello` for rpm, with its one file patched from `zero` to `one two`, and then these edits.
fn with_edits(edits: &[String]) -> World {
    let world = World::new();
    let patch = "--- \"a/a b\"\n+++ \"b/a b\"\n@@ -1 +1 @@\n-zero\n+one two\n";
    world.write("patches/first.patch", patch);
    let rest = script("true") + "[[patch]]\nfile = 'first.patch'\nwhy = 'Count'\n";
    world.recipe("hello", &[("a b", "zero\n")], &(rest + &edits.concat()));
    world.run("export rpm hello --with-sources --out out").ok();
    world
}

#[test]
fn patches_are_named_after_their_reasons_and_follow_the_recipes_own() {
    let world = with_edits(&[
        edit("one", "{prefix}", "Name the prefix"),
        edit("two", "2", "Use a digit, as is usual"),
        edit("2", "II", "Use a digit"),
    ]);
    assert_has(
        &world.read("out/hello.spec"),
        &[
            "# Use a digit, as is usual\nPatch1:         hello-use-a-digit.patch\n",
            "Patch2:         hello-use-a-digit-2.patch\n",
            "# Name the prefix\nsed -i ",
        ],
    );
    let patched = world.shell(
        "echo zero > 'a b'
        for name in hello-first hello-use-a-digit hello-use-a-digit-2; do patch -sp1 < out/$name.patch; done; cat 'a b'",
    );
    assert_eq!(patched, "one II\n");

    world
        .run("export easybuild hello --with-sources --out out")
        .ok();
    let name = "hello-1.0_use-a-digit.patch";
    let text = world.read(&format!("out/{name}"));
    assert_has(&text, &["Use a digit, as is usual\n"]);
    assert_has(
        &world.read("out/hello-1.0.eb"),
        &[name, &sha256(text.as_bytes())],
    );
}

#[test]
fn an_edit_that_depends_on_a_command_stays_behind_it() {
    let world = with_edits(&[
        edit("one", "{prefix}/x", "First"),
        edit("/x two", "/y", "Second"),
    ]);
    assert_has(
        &world.read("out/hello.spec"),
        &["# First\nsed ", "# Second\nsed "],
    );
}

#[test]
fn a_patch_that_does_not_apply_fails_the_export() {
    let world = with_edits(&[]);
    world.write("bad.patch", "--- a/c\n+++ b/c\n@@ -1 +1 @@\n-d\n+e\n");
    world
        .run("export guix hello --with-sources --with-patch hello=bad.patch --out bad")
        .fails(&["bad.patch does not apply"]);
}
