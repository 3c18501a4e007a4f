//! Mirrors, packed environments and bills of materials.

use crate::support::*;

#[test]
fn a_mirror_serves_archives_and_commits_with_no_network() {
    let world = World::new();
    let commit = world.repository();
    let git = format!(
        "{{ git = 'file://{}', commit = '{commit}' }}",
        world.path("repo").display()
    );
    world.recipe_from("lib", &git, &script("cp file $OUT/lib"));
    world.recipe(
        "a",
        &[("a", "text")],
        &(script("cp a $OUT") + "[depends]\nrun = ['lib']"),
    );
    world
        .run("mirror create a --out mirror")
        .ok()
        .says(&["all 2 files"]);
    world.shell("rm -rf repo archives; cp -r mirror bad; truncate -s -30 bad/*.pack");
    world
        .run("install a --root third --offline --mirror bad")
        .fails(&["cannot fetch lib"]);
    world.install("a --root second --offline --mirror bad --mirror mirror");
    assert_eq!(world.shell("cat p/a p/lib"), "textold\n");
}

fn installed_program() -> World {
    let world = World::new();
    world.simple("compiler", "");
    let library = "mkdir $OUT/lib $OUT/include; touch $OUT/include/l.h $OUT/lib/libl.a
        echo 'int f(void) { return 0; }' | $CC -xc -shared -o $OUT/lib/libl.so -";
    world.recipe_from(
        "lib",
        "",
        &(script(library) + "[depends]\ndev = ['compiler']"),
    );
    let program = "mkdir $OUT/bin; echo 'int f(void); int main(void) { return f(); }' | $CC -xc -o $OUT/bin/a - -ll
        printf '#!/bin/sh\\nexec %s/bin/a' $PREFIX > $OUT/bin/wrapper; chmod +x $OUT/bin/wrapper";
    world.recipe_from("a", "", &(script(program) + "[depends]\nrun = ['lib']"));
    world.install("a");
    world
}

#[test]
fn a_tarball_holds_what_runs_and_works_wherever_it_is_put() {
    let world = installed_program();
    world.run("pack --prefix p --out small.tar.gz").ok();
    world.run("pack --prefix p --out again/small.tar.gz").ok();
    world.shell("cmp small.tar.gz again/small.tar.gz; tar xf small.tar.gz; env -i small/bin/a");
    assert_eq!(
        world.shell("ls small small/lib"),
        "small:\nbin\nlib\nrelocate.sh\n\nsmall/lib:\nlibl.so\n"
    );
    world.shell("small/relocate.sh; small/bin/wrapper; mv small moved; moved/relocate.sh; moved/bin/wrapper");
    world.run("pack --prefix p --dev --out full.tar").ok();
    assert_has(
        &world.shell("tar tf full.tar"),
        &["full/compiler", "full/include/l.h", "full/lib/libl.a"],
    );
    world
        .run("pack --prefix p --out x.rar")
        .fails(&[".tar.zst"]);
}

#[test]
fn an_image_is_accepted_by_umoci_and_runs_by_itself() {
    let world = installed_program();
    world
        .run("pack --prefix p --format oci --out image.tar")
        .ok();
    world.shell("mkdir image; tar xf image.tar -C image; umoci unpack --rootless --image image:latest bundle");
    assert_has(&world.read("bundle/config.json"), &["PATH=/opt/rocm/bin"]);
    world.shell("bwrap --unshare-all --bind bundle/rootfs / --proc /proc /opt/rocm/bin/a");
}

#[test]
fn the_bill_and_the_provenance_name_sources_and_dependencies() {
    let mut world = World::new();
    world.simple("tool", "");
    world.recipe(
        "a",
        &[("a", "")],
        &(script("cp a $OUT") + "[depends]\nbuild = ['tool']"),
    );
    let source = sha256(&tar(&[("a", "")]));
    world.run("provenance a").fails(&["has not been built"]);
    world.install("a");
    let output = |name: &str| {
        world
            .run(&format!("path {name}"))
            .ok()
            .stdout
            .trim()
            .rsplit('/')
            .next()
            .unwrap()
            .to_owned()
    };
    let (own, tool) = (output("a"), output("tool"));
    let provenance = world.run("provenance a").prints(&[&source, &tool]).json();
    assert_eq!(provenance["subject"][0]["digest"]["rocbuildOutput"], own);
    world.set("SOURCE_DATE_EPOCH", "86400");
    let bill = world.run("sbom a").prints(&[
        "SPDX-2.3",
        "1970-01-02T00:00:00Z",
        "BUILD_DEPENDENCY_OF",
        &source,
        &own,
    ]);
    assert_eq!(bill.stdout, world.run("sbom a").stdout);
}

#[test]
fn a_changed_output_is_neither_packed_nor_reproduced() {
    let world = installed_program();
    world.shell("chmod u+w p/bin/a; echo more >> p/bin/a");
    world
        .run("pack --prefix p --out p.tar")
        .fails(&["bin/a differs", "verify --repair"]);
    world.run("reproduce -- a").fails(&["bin/a differs"]);
}

#[test]
fn the_users_git_settings_do_not_change_a_checkout() {
    let world = World::new();
    let git = format!(
        "{{ git = 'file://{}', commit = '{}' }}",
        world.path("repo").display(),
        world.repository()
    );
    world.write("home/.config/git/attributes", "* text eol=crlf\n");
    world.recipe_from("a", &git, &script("cp file $OUT"));
    world.install("a");
    assert_eq!(world.read("p/file"), "old\n");
}

#[test]
fn an_image_has_a_name_and_labels_and_may_lie_on_a_base() {
    let world = installed_program();
    world
        .run("pack --prefix p --format oci --out base.tar --label site=one --label old=kept")
        .ok();
    world.simple("extra", "");
    world.run("install extra --prefix q").ok();
    let pack =
        "pack --prefix q --at /opt/extra --format oci --tag site.example/extra:1 --label site=two";
    world.shell(
        "mkdir oci; tar xf base.tar -C oci; rm oci/manifest.json; tar czf oci.tar.gz -C oci .",
    );
    for base in ["base.tar", "oci.tar.gz"] {
        world
            .run(&format!("{pack} --base {base} --out image.tar"))
            .ok();
        world.shell("rm -rf image bundle; mkdir image; tar xf image.tar -C image; umoci unpack --rootless --image image:1 bundle");
        world.shell("test -e bundle/rootfs/opt/extra/extra; bwrap --unshare-all --bind bundle/rootfs / --proc /proc /opt/rocm/bin/a");
        assert_has(
            &world.read("bundle/config.json"),
            &[
                "PATH=/opt/extra/bin:/opt/rocm/bin:",
                r#""site": "two""#,
                r#""old": "kept""#,
            ],
        );
    }
    let docker: serde_json::Value =
        serde_json::from_str(&world.read("image/manifest.json")).unwrap();
    assert_eq!(docker[0]["RepoTags"][0], "site.example/extra:1");
    world.shell(&format!(
        "gzip -t < image/{}",
        docker[0]["Layers"][1].as_str().unwrap()
    ));

    world.run("pack --prefix p --out plain.tar").ok();
    world
        .run(&format!("{pack} --base plain.tar --out x.tar"))
        .fails(&["plain.tar", "not an image"]);
    world.run("pack --prefix p --tag a --out x.tar").exits(2);
    world
        .run("pack --prefix p --format oci --tag Big --out x.tar")
        .exits(2);
}

#[test]
fn a_packs_bill_lists_what_it_holds() {
    let world = installed_program();
    world
        .run("sbom --prefix p")
        .prints(&["\"compiler\"", "\"lib\""]);
    world.run("pack --prefix p --out p.tar.zst").ok();
    let bill = world
        .run("sbom --pack p.tar.zst")
        .prints(&["\"lib\"", "MIT"]);
    assert!(!bill.stdout.contains("compiler"));
    world
        .run("pack --prefix p --format oci --out image.tar")
        .ok();
    world
        .run("sbom --pack image.tar")
        .prints(&["libc.so.6", "copied from the host"]);
    world.run("sbom a --prefix p").exits(2);
}

#[test]
fn the_provenance_has_a_digest_that_standard_tools_compute() {
    let world = installed_program();
    let tree = world.run("path lib").ok().stdout;
    let listing =
        "find . -type f | cut -c3- | LC_ALL=C sort | xargs sha256sum | sha256sum | cut -c-64";
    let expected = world.shell(&format!("cd {tree}{listing}"));
    assert_eq!(
        world.run("provenance lib").json()["subject"][0]["digest"]["dirHash"],
        expected.trim()
    );
}

#[test]
fn a_script_finds_its_interpreter_in_a_prefix_of_any_length() {
    let world = World::new();
    let tool = r#"mkdir -p $OUT/bin $OUT/libexec/a; cp /bin/echo $OUT/bin/tool
        printf '#!%s/bin/tool it'"'"'s $one\\ word\nin %s\n' $PREFIX $PREFIX > $OUT/libexec/a/script
        chmod +x $OUT/libexec/a/script; ln -s ../libexec/a/script $OUT/bin/link"#;
    world.recipe_from("a", "", &script(tool));
    let long = ["a".repeat(150), "b".repeat(150)].join("/");
    let nearly = "c ".repeat((215 - world.path("").as_os_str().len()) / 2) + "c";
    world.run("install a --prefix p").ok();
    world.run("pack --prefix p --out packed.tar").ok();
    world.shell(&format!(
        "mkdir -p {long}; tar xf packed.tar -C {long}; {long}/packed/relocate.sh"
    ));
    for prefix in [&format!("{long}/p"), &nearly] {
        Run::of(&mut world.command(&["install", "a", "--prefix", prefix])).ok();
        world.run("verify").ok();
    }
    for prefix in [format!("{long}/p"), format!("{long}/packed"), nearly] {
        assert_eq!(
            world.shell(&format!("'{prefix}/bin/link' last")),
            format!("it's $one\\ word {prefix}/bin/link last\n")
        );
        assert!(
            world
                .read(&format!("{prefix}/bin/link"))
                .ends_with(&format!("{prefix}\n"))
        );
    }
}
