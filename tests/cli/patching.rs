//! Patches and substitutions.

use crate::support::*;

fn edited(world: &World, text: &str, edits: &str) -> Run {
    world.recipe(
        "a",
        &[("src/a.c", text), ("src/deep/b.c", text)],
        &(script("cp -r . $OUT") + edits),
    );
    world.run("install a --prefix p")
}

#[test]
fn literal_text_is_literal() {
    let world = World::new();
    let edit = "[[substitute]]\nfiles = 'src/*.c'\nfind = \"${A}.\\n\"\nreplace = '$1 \\1 ${B} {version} '";
    edited(&world, "${A}.\n${A}x\n${A}.\n", edit).ok();
    assert_eq!(
        world.read("p/src/a.c"),
        "$1 \\1 ${B} 1.0 ${A}x\n$1 \\1 ${B} 1.0 "
    );
    assert!(world.read("p/src/deep/b.c").starts_with("${A}"));
}

#[test]
fn a_regex_works_on_each_line_and_keeps_its_end() {
    let world = World::new();
    let edit = r"[[substitute]]
        files = '**/*.c'
        regex = '^set\((\w+).*$'
        replace = '${\1}\\'";
    edited(&world, "set(A 1)\r\n set(B 2)\nset(C 3)", edit).ok();
    assert_eq!(world.read("p/src/deep/b.c"), "${A}\\\r\n set(B 2)\n${C}\\");
}

#[test]
fn a_substitution_that_matches_nothing_points_at_its_line_unless_it_is_off() {
    let world = World::new();
    let edit = "[[substitute]]\nfiles = 'src/a.c'\nfind = 'absent'\nreplace = ''\n";
    edited(&world, "text", edit).fails(&[
        "matches nothing in src/a.c",
        "recipes/a.toml:15:",
        "find = 'absent'",
    ]);
    edited(&world, "text", &edit.replace("a.c", "gone.c"))
        .fails(&["`src/gone.c` match nothing", "a.toml:14:"]);
    edited(&world, "text", &format!("{edit}when = 'version >= 2'")).ok();
}

const DIFF: &str = "Why it is needed.

--- a/src/a.c
+++ b/src/a.c
@@ -1,2 +1,2 @@
 one
-two
+2
--- /dev/null
+++ b/new
@@ -0,0 +1 @@
+made
";

#[test]
fn a_patch_applies_at_an_offset_but_never_with_fuzz() {
    let world = World::new();
    let patch = "[[patch]]\nfile = 'fix.patch'";
    for (folder, text) in [
        ("patches", DIFF.into()),
        (
            "recipes/patches",
            format!("\u{feff}{}", DIFF.replace('\n', "\r\n")),
        ),
    ] {
        world.write(&format!("{folder}/fix.patch"), text);
        edited(&world, "zero\none\ntwo\n", patch)
            .ok()
            .says(&["built a"]);
        assert_eq!(
            world.read("p/src/a.c") + &world.read("p/new"),
            "zero\none\n2\nmade\n"
        );
    }
    edited(&world, "uno\ntwo\n", patch).fails(&[
        "fix.patch does not apply",
        "src/a.c",
        "a.toml:14:",
    ]);
    world.write("recipes/patches/fix.patch", "no diff here\n");
    edited(&world, "one\ntwo\n", patch).fails(&["fix.patch does not apply"]);
    world.write(
        "recipes/patches/fix.patch",
        DIFF.replace("b/new", "b/../new"),
    );
    edited(&world, "one\ntwo\n", patch).fails(&["fix.patch does not apply", "../new"]);
}

#[test]
fn a_git_patch_may_rename_and_delete() {
    let world = World::new();
    let diff = "diff --git a/src/a.c b/src/c.c\nsimilarity index 100%\nrename from src/a.c\nrename to src/c.c
diff --git a/src/deep/b.c b/src/deep/b.c\ndeleted file mode 100755\n--- a/src/deep/b.c\n+++ /dev/null\n@@ -1 +0,0 @@\n-one\n";
    world.write("patches/move.patch", diff);
    edited(&world, "one\n", "[[patch]]\nfile = 'move.patch'").ok();
    assert_eq!(
        world.shell("find p/ -type f -executable; find p/ -name '[ab].c'"),
        "p/src/c.c\n"
    );
}

#[test]
fn a_change_that_a_patch_only_mentions_is_a_warning() {
    let world = World::new();
    world.write(
        "patches/p.patch",
        format!("{DIFF}Binary files a/logo and b/logo differ\n"),
    );
    edited(&world, "one\ntwo\n", "[[patch]]\nfile = 'p.patch'")
        .ok()
        .says(&["lacks one of its changes", "a/logo"]);
}
