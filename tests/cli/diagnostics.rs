//! Bad recipes, profiles and command lines.

use crate::support::*;

#[test]
fn an_unknown_key_shows_its_place_and_a_suggestion() {
    let world = World::new();
    world.write("recipes/a.toml", header("a").replace("license", "licence"));
    assert_eq!(
        world.run("plan a").exits(1).stderr,
        r#"error: unknown key `licence`, expected one of `name`, `summary`, `license`, `description`, `homepage`, `inherits`, `include`, `follows_rocm`
   --> recipes/a.toml:4:1
    |
  4 | licence = "MIT"
    | ^^^^^^^
hint: did you mean `license`?
"#
    );
}

#[test]
fn each_mistake_in_a_recipe_points_at_its_line() {
    let world = World::new();
    let edit = "[[substitute]]\nfiles = 'x'\n";
    for (rest, cause) in [
        ("[check]\nfiles = ['a'".into(), "unclosed array"),
        ("[check]\nfiles = 3".into(), "write a list"),
        ("[check]\nfiles\u{a0}= []".into(), "a no-break space"),
        ("[check]\nfiles = [“a”]".into(), "typographic quotes"),
        ("[check]\nfiles = ['../etc']".into(), "outside its folder"),
        ("[depends]\nrun = ['rcl']".into(), "did you mean `rccl`"),
        (
            "[depends]\nrun = [{ name = 'hip', wen = 'x' }]".into(),
            "did you mean `when`",
        ),
        (
            "[depends]\nrun = [{ name = 'hip', when = 'hip >' }]".into(),
            "compared with nothing",
        ),
        (
            "[depends]\nrun = [{ name = 'hip', when = 'verison > 1' }]".into(),
            "did you mean `version`",
        ),
        (
            "[gpu]\ntargets = ['gxf90a']".into(),
            "did you mean `gfx90a`",
        ),
        ("[build.env]\nA = '{prefx}'".into(), "did you mean `prefix`"),
        ("[build.env]\n'A;B' = 'x'".into(), "bad variable name"),
        (
            "[[build.after]]\nrun = 'echo {gpu_targets}'".into(),
            "$GPU_TARGETS",
        ),
        (
            "[options.x]\nvalues = ['b']\ndefault = 'c'".into(),
            "not among the values",
        ),
        ("[[patch]]\nfile = 'none.patch'".into(), "there is no patch"),
        (
            format!("{edit}replace = ''\nregex = '(a'"),
            "unclosed group",
        ),
        (format!("{edit}regex = 'a'\nreplace = '\\1'"), "no group 1"),
        (
            "[versions.2]\nsources = [{ url = 'file:///a', sha256 = 'abc' }]".into(),
            "64 hexadecimal",
        ),
        (
            "[versions.2]\nsources = [{ url = 'file:///a' }]".into(),
            "go together",
        ),
        (
            "[versions.2]\nsources = [{ git = 'file:///a', commit = 'abc123' }]".into(),
            "full commit id",
        ),
    ] {
        let rest: String = rest;
        world.simple("a", &rest);
        let place = format!(
            "recipes/a.toml:{}:",
            world.read("recipes/a.toml").lines().count()
        );
        world
            .run("plan a")
            .fails(&[cause, &place, rest.lines().last().unwrap(), "\nhint: "]);
    }
}

#[test]
fn each_mistake_in_a_profile_points_at_its_line() {
    let world = World::new();
    world.simple("a", "[options.fast]\ndefault = false");
    for (text, cause) in [
        ("toolchain = 'hots'", "did you mean `host`"),
        ("gpus = ['gfx90a']", "did you mean `gpu`"),
        ("gpu = ['mi300z']", "unknown GPU"),
        ("inherits = ['basline']", "did you mean `baseline`"),
        ("inherits = ['site.toml']", "in a circle"),
        ("[versions]\na = '2'", "its versions are 1.0"),
        ("[versions]\nrcl = '2'", "did you mean `rccl`"),
        ("[options.a]\nfst = true", "did you mean `fast`"),
        ("[options.a]\nfast = 3", "true or false"),
    ] {
        world.write("site.toml", text);
        let place = format!("site.toml:{}:", text.lines().count());
        world
            .run("plan a --profile site.toml")
            .fails(&[cause, &place, "\nhint: "]);
    }
}

#[test]
fn a_recipe_saved_on_windows_builds_the_same() {
    let world = World::new();
    world.simple("a", "");
    world.install("a");
    let text = world
        .read("recipes/a.toml")
        .replace(" = ", "\t=  ")
        .replace('\n', "\r\n");
    world.write("recipes/a.toml", format!("\u{feff}# caf\u{e9}\r\n{text}"));
    assert_eq!(world.plan("a"), ["a 1.0 reuse"]);
}

#[test]
fn files_that_are_not_recipes_are_refused() {
    let world = World::new();
    world.write("recipes/a.toml", b"\xff\xfe[\0");
    world.run("plan a").fails(&["a.toml is not UTF-8"]);
    world.write("recipes/a.toml", "#".repeat(2 << 20));
    world.run("plan a").fails(&["limit of 1 MiB"]);
    world.write("recipes/a.toml", "");
    world
        .run("plan a")
        .fails(&["missing key `package`", "a.toml"]);
    world.write("recipes/a.toml", header("b"));
    world
        .run("plan a")
        .fails(&["called a.toml, but the package `b`"]);
}

#[test]
fn bad_usage_exits_with_2_and_unknown_names_with_1() {
    let world = World::new();
    for args in [
        "frobnicate",
        "install",
        "plan hip -j0",
        "plan hip -o tests",
        "plan ../x",
    ] {
        world.run(args).exits(2);
    }
    world
        .run("plan rcl")
        .fails(&["there is no recipe `rcl`", "did you mean `rccl`"]);
    world.run("plan rccl@1").fails(&["no version 1", "5.4.3"]);
    world
        .run("plan rccl --profile mi30x")
        .fails(&["there is no profile `mi30x`"]);
    world
        .run("plan rccl --recipes nowhere")
        .fails(&["nowhere: no such folder"]);
}

#[test]
fn a_root_from_a_later_release_is_left_alone() {
    let world = World::new();
    world.write("root/rocbuild.json", r#"{"format": 99}"#);
    world.run("gc").fails(&["format 99", "upgrade rocbuild"]);
}

#[test]
fn a_root_never_takes_over_someone_elses_folders() {
    let world = World::new();
    world.simple("a", "");
    world.write("root/scratch/thesis.tex", "mine");
    world
        .run("install a")
        .fails(&["`scratch` folder that rocbuild did not make"]);
    world.run("gc").ok();
    assert_eq!(world.read("root/scratch/thesis.tex"), "mine");
}

#[test]
fn help_comes_in_every_form() {
    let world = World::new();
    world
        .run("install --help")
        .prints(&["--prefix", "--gpu", "Build what is missing"]);
    world
        .run("completions bash")
        .prints(&["rollback", "--toolchain"]);
    world.run("man").prints(&[".TH rocbuild", "install"]);
    world.run("man --out pages").ok();
    assert!(world.has("pages/rocbuild-install.1"));
    world.run("doctor").prints(&[
        "GPUs",
        "memory",
        "can make namespaces",
        "hint: name the target",
    ]);
}

#[test]
fn shells_complete_packages_profiles_and_gpus() {
    let world = World::new();
    world.simple("rocmine", "");
    for shell in ["bash", "fish"] {
        world.write(
            shell,
            world.run(&format!("completions {shell}")).ok().stdout,
        );
    }
    let loading = world.shell("HOME=$PWD/home fish -c 'source fish' 2>&1");
    assert_eq!(loading, "", "the script ran a part of the help");
    for (line, expected) in [
        ("install rocmi", "rocmine rocminfo"),
        ("cache push rocr-", "rocr-runtime"),
        ("plan --profile rocm-6", "rocm-6.4"),
        ("plan --gpu mi300", "mi300 mi300a mi300x"),
    ] {
        let words: Vec<_> = line.split(' ').collect();
        let [.., previous, last] = words[..] else {
            panic!("{line}")
        };
        let bash = format!(
            "bash -c '. ./bash; COMP_WORDS=(rocbuild {line}); COMP_CWORD={}; _rocbuild rocbuild {last} {previous}; echo ${{COMPREPLY[*]}}'",
            words.len()
        );
        let fish = format!(
            "HOME=$PWD/home fish -c 'source fish; complete -C \"rocbuild {line}\"' | cut -f1 | xargs"
        );
        for command in [bash, fish] {
            assert_eq!(world.shell(&command).trim(), expected, "{command}");
        }
    }
}
