//! Exported substitutions, run with the real sed and Python, against rocbuild's own.

use crate::support::{World, script};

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
