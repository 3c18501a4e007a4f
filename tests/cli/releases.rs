//! Release files, and the bases that recipes share.

use crate::support::*;

fn release(world: &World, version: &str, archives: &[(&str, &[(&str, &str)])]) {
    let mut text = "[archives]\n".to_owned();
    for (name, files) in archives {
        text += &format!("{name} = {{ {} }}\n", world.archive(&tar(files)));
    }
    world.write(&format!("recipes/releases/{version}.toml"), text);
}

fn in_releases(world: &World, name: &str, sources: &str) {
    let text = header(name) + &script(&format!("cat word > $OUT/{name}")) + sources;
    world.write(&format!("recipes/{name}.toml"), text);
}

#[test]
fn one_file_gives_every_recipe_a_version_and_a_profile() {
    let world = World::new();
    for name in ["a", "b"] {
        let folders = format!("[[release_source]]\nfolder = ['{name}', 'mono/projects/{name}']");
        in_releases(&world, name, &folders);
    }
    release(
        &world,
        "1.0.0",
        &[("a", &[("word", "a1")]), ("b", &[("word", "b1")])],
    );
    let files = [("projects/a/word", "a2"), ("projects/b/word", "b2")];
    release(&world, "2.0.0", &[("mono", &files)]);
    world.install("a b");
    assert_eq!(world.read("p/a") + &world.read("p/b"), "a2b2");
    world.install("a b --profile rocm-1.0.0");
    assert_eq!(world.read("p/a") + &world.read("p/b"), "a1b1");
    world.write("site.toml", "release = '1.0.0'\nversions.b = '2'");
    assert_eq!(
        world.plan("a b --profile site.toml"),
        ["a 1.0.0 reuse", "b 2.0.0 reuse"]
    );
    world.write("site.toml", "release = '3.0'");
    world
        .run("plan a --profile site.toml")
        .fails(&["no release 3.0", "site.toml:1"]);
    world
        .run("plan a --profile rocm-3.0.0")
        .fails(&["no profile"]);
}

#[test]
fn a_new_release_of_the_built_in_stack_is_one_file() {
    let world = World::new();
    let archives = [
        "rocm-systems",
        "llvm-project",
        "rccl",
        "HIPIFY",
        "rocm-cmake",
    ];
    let files = archives.map(|name| [(name, "")]);
    let archives: Vec<_> = archives
        .into_iter()
        .zip(files.iter().map(|it| &it[..]))
        .collect();
    release(&world, "7.9.0", &archives);
    let plan = world.plan("rccl --toolchain pinned --profile rocm-7.9.0");
    let others: Vec<_> = plan.iter().filter(|row| !row.contains(" 7.9.0 ")).collect();
    assert_eq!(plan.len() - others.len(), 12, "{plan:?}");
    assert_eq!(others.len(), 3, "{others:?}");
}

#[test]
fn mistakes_about_releases_name_their_place() {
    let world = World::new();
    release(&world, "1.0.0", &[("main", &[("word", "")])]);
    release(&world, "2.0.0", &[("extra", &[("word", "")])]);
    let first = "[[release_source]]\nfolder = 'main'\n";
    let optional = "[[release_source]]\nfolder = 'extra'\nwhen = 'x'\n[options.x]\ndefault = false";
    in_releases(&world, "a", &format!("{first}{optional}"));
    assert_eq!(world.plan("a"), ["a 1.0.0 build"]);
    world
        .run("plan a -o a.x=true")
        .fails(&["lists no extra", "releases/1.0.0.toml"]);
    for (sources, message) in [
        ("[[release_source]]\nfolder = 'mian'", "did you mean `main`"),
        ("[[release_source]]\nfolder = []", "no archive is named"),
        ("[[release_source]]\nfolder = 'main/../x'", "leads outside"),
        (
            &format!("{first}[versions.'2.0.0']"),
            "no release 2.0.0 has main",
        ),
    ] {
        in_releases(&world, "a", sources);
        world.run("plan a").fails(&[message, "a.toml:"]);
    }
    in_releases(&world, "a", first);
    world.write(
        "recipes/releases/3.0.0.toml",
        "[archives]\nmain = { url = 'file:///a' }",
    );
    world.run("plan a").fails(&["go together", "3.0.0.toml:2"]);
}

#[test]
fn a_base_is_no_package_and_its_packaging_gives_defaults() {
    let world = World::new();
    let base = "[package]\nname = 'common'\n[build]\nsystem = 'script'\nscript = 'echo base > $DESTDIR$PREFIX/made'
        [packaging.rpm]\nlicense_files = 'COPYING'\nname = 'wrong'";
    world.write("recipes/bases/common.toml", base);
    let version = format!(
        "[versions.1]\nsources = [{{ {} }}]\n",
        world.archive(&tar(&[("COPYING", "")]))
    );
    let own = format!("inherits = 'common'\n{version}[packaging.rpm]\nname = 'right'");
    world.write("recipes/a.toml", header("a") + &own);
    world.install("a");
    assert_eq!(world.read("p/made"), "base\n");
    world.run("export rpm a --out specs").ok();
    assert_has(&world.read("specs/right.spec"), &["%license COPYING"]);
    world.run("plan common").fails(&["no recipe `common`"]);
    world.write("recipes/a.toml", header("a") + "inherits = 'rocm-libary'");
    world.run("plan a").fails(&["did you mean `rocm-library`"]);
}

#[test]
fn a_users_release_file_is_checked_where_it_is_written() {
    let world = World::new();
    release(&world, "7.8.0", &[("rccl", &[("same", "")])]);
    release(
        &world,
        "7.9.0",
        &[("rccl", &[("same", "")]), ("rocm-sytems", &[])],
    );
    let faults = [
        "same sha256 as in release 7.8.0",
        "did you mean `rocm-systems`",
        "7.9.0.toml:3",
        "found 2",
    ];
    world.run("lint --toolchain pinned").fails(&faults);
    world
        .run("plan hip --profile rocm-7.9.0")
        .ok()
        .says(&["release 7.9.0 does not list every package", "hip 7.2.3"]);
    release(&world, "6.4.3", &[("rocPRIM", &[])]);
    let plan = world.run("plan rocprim --json").json();
    assert_eq!(
        plan["packages"].as_array().unwrap().last().unwrap()["status"],
        "untested"
    );
    release(&world, "rocm-8.0.0", &[]);
    world
        .run("lint")
        .fails(&["named after its version", "rocm-8.0.0.toml"]);
}
