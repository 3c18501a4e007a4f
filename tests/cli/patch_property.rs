//! Patches as git and diff write them give the tree that GNU patch gives, or are refused where it refuses.

use crate::support::*;
use proptest::{prelude::*, test_runner::RngSeed};
use std::collections::BTreeMap;

const WRITERS: [&str; 4] = [
    "diff -Naur a b || true",
    "diff -Nr -U0 a b || true",
    "cd git; git show --format= -M",
    "cd git; git format-patch --stdout -1 -M -U1",
];

type Tree = BTreeMap<String, String>;

fn tree() -> impl Strategy<Value = Tree> {
    let text = "((one|two|-- |\\+\\+\\+ x|@@|é\r|)\n){0,6}(end)?";
    prop::collection::btree_map("(d/)?(f|g|h i|é)", text, 0..4)
}

fn write_tree(world: &World, folder: &str, tree: &Tree) {
    world.write(&format!("{folder}/always"), "");
    for (name, text) in tree {
        world.write(&format!("{folder}/{name}"), text);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_tree_is_gnu_patchs(old in tree(), new in tree(), other in prop::option::weighted(0.25, tree()), writer in 0..WRITERS.len()) {
        let world = World::new();
        write_tree(&world, "a", &old);
        write_tree(&world, "b", &new);
        write_tree(&world, "theirs", other.as_ref().unwrap_or(&old));
        let commit = "git add -A; git -c user.name=A -c user.email=a@example.org commit -q --allow-empty -m x";
        world.shell(&format!("cp -r a git; cd git; git init -q; {commit}; rm -r *; cp -r ../b/. .; {commit}"));
        world.write("patches/p.patch", world.shell(WRITERS[writer]));
        world.shell("tar cf source.tar theirs");
        let source = format!("{{ {} }}", world.archive(&std::fs::read(world.path("source.tar")).unwrap()));
        world.recipe_from("a", &source, &(script("cp -r . $OUT") + "[[patch]]\nfile = 'p.patch'"));

        let status = world.shell("cd theirs; patch -p1 -F0 -f --no-backup-if-mismatch < ../patches/p.patch > /dev/null 2>&1 && echo applies || true");
        let ours = world.run("install a --prefix p");
        if status.is_empty() {
            ours.fails(&["p.patch does not apply"]);
        } else {
            ours.ok();
            world.shell("diff -r theirs p/");
        }
    }
}
