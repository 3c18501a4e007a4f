//! Overlays and child recipes, branches as versions, `subdir`, and upstream's tests.

use crate::support::*;

fn inheriting(world: &World, name: &str, parent: &str, rest: &str) {
    let text = format!("[package]\nname = '{name}'\ninherits = '{parent}'\n{rest}");
    world.write(&format!("recipes/{name}.toml"), text);
}

fn names(plan: &[String]) -> Vec<&str> {
    plan.iter()
        .filter_map(|row| row.split(' ').next())
        .collect()
}

#[test]
fn a_new_version_in_an_overlay_is_built_as_the_profile_says() {
    let world = World::new();
    let plan = |args: &str| {
        world
            .run(&format!(
                "plan --json --toolchain pinned --sources debian {args}"
            ))
            .json()
    };
    let before = plan("rocr-runtime");
    let version = format!(
        "[versions.'6.4.4']\nsources = [{{ {} }}]",
        world.archive(b"")
    );
    inheriting(&world, "rocr-runtime", "rocr-runtime", &version);
    assert_eq!(plan("rocr-runtime"), before);
    let has_register = |args| {
        plan(args)
            .to_string()
            .contains("\"name\":\"rocprofiler-register\"")
    };
    assert!(!has_register("rocr-runtime@6.4.4"));
    assert!(has_register("rocr-runtime@6.4.4 --profile rocm-6.4"));
    assert!(has_register("rocr-runtime@6.4.3 --profile rocm-6.4"));
}

#[test]
fn an_overlay_drops_a_dependency() {
    let world = World::new();
    assert!(names(&world.plan("rccl")).contains(&"rocm-smi"));
    inheriting(&world, "rccl", "rccl", "[depends]\nwithout = ['rocm-smi']");
    assert!(!names(&world.plan("rccl")).contains(&"rocm-smi"));
    inheriting(&world, "rccl", "rccl", "[depends]\nwithout = ['rocm-sm']");
    world
        .run("plan rccl")
        .fails(&["no dependency `rocm-sm`", "`rocm-smi`", "rccl.toml:5"]);
    world.simple("a", "[depends]\nwithout = ['b']");
    world
        .run("plan a")
        .fails(&["no dependency `b` is inherited"]);
}

#[test]
fn a_child_follows_its_parents_version_and_options() {
    let world = World::new();
    inheriting(
        &world,
        "patched",
        "rccl",
        "[versions.develop]\nsources = []\n[build]\nflags = ['-DX=1']",
    );
    inheriting(&world, "grandchild", "patched", "");
    world.write("site.toml", "versions.patched = '7.0.2'");
    for (args, expected) in [
        ("patched", "patched 5.4.3 build"),
        ("patched --profile rocm-6.4", "patched 6.4.1 build"),
        ("grandchild --profile rocm-6.4", "grandchild 6.4.1 build"),
        ("patched --gpu mi300x", "patched 6.4.1 build"),
        ("grandchild --profile site.toml", "grandchild 7.0.2 build"),
    ] {
        assert_eq!(world.plan(args).last().unwrap(), expected);
    }
    assert!(!names(&world.plan("patched --gpu mi300x")).contains(&"rocprofiler-register"));

    inheriting(&world, "fork", "rccl", "[versions.'7.3']\nsources = []");
    assert_eq!(world.plan("fork").last().unwrap(), "fork 7.3 build");
    world.write("site.toml", "options.hpcg.mpi = true");
    assert!(!names(&world.plan("hpcg-sans-mpi --profile site.toml")).contains(&"openmpi"));
}

#[test]
fn a_branch_is_the_newest_version_but_not_the_default() {
    let world = World::new();
    let source = format!(
        "{{ {} }}",
        world.archive(&tar(&[("old/word", "old"), ("new/word", "new")]))
    );
    let rest = format!(
        "[versions.develop]\nsources = [{source}]\n{}subdir = ['old', {{ path = 'new', when = 'version >= 7' }}]",
        script("cp word $OUT")
    );
    world.recipe_from("a", &source, &rest);
    world.install("a");
    assert_eq!(world.read("p/word"), "old");
    world.install("a@develop");
    assert_eq!(world.read("p/word"), "new");
    world.simple("b", "[depends]\nrun = [{ name = 'a', version = '> 1.0' }]");
    assert_eq!(world.plan("b")[0], "a develop reuse");
}

#[test]
fn a_versions_own_default_yields_to_the_user() {
    let world = World::new();
    let recipe = |default| {
        let rest = format!("defaults = {{ {default} }}\n[options.word]\ndefault = 'usual'\n");
        world.recipe_from("a", "", &(rest + &script("echo $OPTION_WORD > $OUT/word")));
    };
    recipe("word = 'own'");
    world.install("a");
    assert_eq!(world.read("p/word"), "own\n");
    world.install("a -o a.word=usual");
    assert_eq!(world.read("p/word"), "usual\n");
    recipe("word = 1");
    world.run("plan a").fails(&["can never be `1`"]);
    recipe("wrod = ''");
    world.run("plan a").fails(&["did you mean `word`"]);
}

#[test]
fn upstreams_tests_run_only_on_request() {
    let world = World::new();
    let build = script("echo built > made; echo a > $OUT/a");
    world.recipe_from("a", "", &build);
    world.install("a");
    world.recipe_from(
        "a",
        "",
        &format!("{build}test = 'echo error: not $(cat made); false'"),
    );
    assert!(world.install("a").is_empty());
    world
        .run("install a -o a.run-tests=true")
        .fails(&["failed in the test phase", "not built"]);
    world.run("lock a -o a.run-tests=true").ok();
    world.recipe_from("a", "", &format!("{build}test = 'grep built made'"));
    world
        .run("install --locked")
        .fails(&["failed in the test phase"]);
    assert_eq!(world.install("a -o a.run-tests=true"), ["a"]);
}

#[test]
fn a_version_without_sources_keeps_the_inherited_ones() {
    let world = World::new();
    let before = world.run("show rccl@7.2.0").ok().stdout;
    inheriting(
        &world,
        "rccl",
        "rccl",
        "[versions.'7.2.0']\nfallback = true",
    );
    assert_eq!(
        world.run("show rccl@7.2.0").ok().stdout,
        before.replace("<built-in>/", "")
    );
    inheriting(
        &world,
        "rccl",
        "rccl",
        "[[release_source]]\nfolder = 'Tensile'\ninto = 't'",
    );
    world
        .run("plan rccl")
        .fails(&["list the main source first"]);
}

#[test]
fn a_recipe_takes_in_the_files_that_it_includes() {
    let world = World::new();
    let main =
        header("a") + "include = ['a/more.toml']\n[versions.1]\n" + &script("echo main > $OUT/a");
    world.write("recipes/a.toml", &main);
    world
        .run("plan a")
        .fails(&["no file `a/more.toml`", "a.toml:5"]);
    let more = "package.name = 'a'\r\nbuild.after = 'echo more >> $DESTDIR$PREFIX/a'\r\n";
    world.write(
        "recipes/a/more.toml",
        format!("\u{feff}{more}versions.2 = {{}}"),
    );
    assert_eq!(world.plan("a"), ["a 2 build"]);
    world.install("a");
    assert_eq!(world.read("p/a"), "main\nmore\n");
    for (line, named) in [
        ("build.aftr = ''", "did you mean `after`"),
        ("package.inherits = 'fmt'", "cannot inherit"),
    ] {
        world.write("recipes/a/more.toml", format!("{more}{line}"));
        world.run("plan a").fails(&[named, "more.toml:"]);
    }
}

#[test]
fn a_copy_of_a_built_in_recipe_includes_the_built_in_files() {
    let world = World::new();
    let keys =
        || world.run("plan rccl --toolchain pinned --json").json()["packages"][10]["key"].take();
    let built_in = keys();
    assert!(built_in.is_string());
    world.write(
        "recipes/rccl.toml",
        world.run("show rccl --text").ok().stdout,
    );
    assert_eq!(keys(), built_in);
}
