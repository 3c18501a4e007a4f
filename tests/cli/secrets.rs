//! A secret in each place where users can give one, and in nothing that rocbuild writes or prints.

use crate::{network::*, support::*};

/// Every secret contains this.
const SECRET: &str = "hush";

/// Runs each command with and without `--json`, and checks all that they print.
#[track_caller]
fn run_discreetly(world: &World, code: i32, commands: &[&str]) {
    for command in commands {
        for more in ["-v", "--json"] {
            let run = world.run(&format!("{command} {more}"));
            let said = format!("{}{}", run.stdout, run.stderr);
            assert!(!said.contains(SECRET), "{command}:\n{said}");
            assert_eq!(run.code, Some(code), "{command}:\n{said}");
        }
    }
}

/// The files that hold a secret, also inside compressed layers of images.
fn files_with_secrets(world: &World) -> String {
    world.shell(&format!(
        "find . -type f | sort | while read -r file; do \
           if gzip -cdf \"$file\" 2> /dev/null | grep -qa {SECRET}; then echo \"$file\"; fi; done"
    ))
}

#[test]
fn no_secret_is_written_or_printed() {
    let mut world = World::new();
    let archives = ["login", "query", "netrc", "new"].map(|name| (name, tar(&[(name, name)])));
    let served = archives.clone();
    let url = serve(move |request| {
        let is_let_in = request.header("authorization").is_some() || request.query.contains(SECRET);
        match served.iter().find(|(name, _)| request.path.contains(name)) {
            Some((_, archive)) if is_let_in => reply(200, "", archive),
            _ if request.path.contains("bucket") => s3_error(403, "InvalidAccessKeyId"),
            _ if request.path.contains("broken") => reply(400, "", ""),
            _ => reply(404, "", ""),
        }
    });
    let with_login = url.replace("//", "//me:hush-login@");
    let urls = [
        format!("{with_login}/login.tar"),
        format!("{url}/query.tar?ref=v1&any=hush-query&hush-bare"),
        format!("{url}/netrc.tar"),
    ];
    let sources = urls.iter().zip(&archives).map(|(url, (name, archive))| {
        let digest = sha256(archive);
        format!("{{ url = '{url}', sha256 = '{digest}', into = '{name}' }}")
    });
    let build = script("cp */* $OUT") + "[check]\nfiles = ['login', 'query', 'netrc']";
    world.recipe_from("a", &Vec::from_iter(sources).join(", "), &build);
    let commit = "a".repeat(40);
    let repository = format!("{{ git = '{with_login}/b.git?x=hush-git', commit = '{commit}' }}");
    world.recipe_from("b", &repository, &script("true"));
    world.write(
        "home/.netrc",
        "machine 127.0.0.1 login me password hush-netrc",
    );
    let project = format!(
        "packages = ['a']\nprefix = 'p'\ntrust = ['team.pub']\nmirrors = ['{with_login}/broken']\n\
         caches = ['{url}/broken?sv=hush-cache', 's3://bucket']"
    );
    world.run("cache keygen team").ok();
    world.write("rocbuild.toml", project);
    world.set("AWS_ENDPOINT_URL", &url);
    world.set("AWS_ACCESS_KEY_ID", "KEY");
    world.set("AWS_SECRET_ACCESS_KEY", "hush-aws");
    world.set("AWS_SESSION_TOKEN", "hush-session");
    world.set("HTTPS_PROXY", &with_login);

    let flags = format!("--mirror {url}/broken?t=hush-mirror --cache {with_login}/broken");
    run_discreetly(
        &world,
        0,
        &[
            &format!("plan {flags}"),
            &format!("install {flags} --timings=timings.html"),
            "lock",
            "lock b --no-project --lock-file b.lock",
            &format!(
                "lock b --no-project --lock-file fork.lock --with-commit b={with_login}/fork?x=hush-fork#{commit}"
            ),
            "sync",
            "fetch --locked --root second",
            "show a",
            "show b",
            "show a --text",
            "list",
            "graph a",
            "log a",
            "diff rocbuild.lock b.lock",
            "provenance a",
            "sbom a",
            "sbom --prefix p",
            "module --prefix p",
            "verify",
            "cache push --cache cache --key team.key",
            "mirror create a --out mirror",
            "pack --prefix p --out a.tar",
            "pack --prefix p --format oci --out image.tar",
        ],
    );
    run_discreetly(
        &world,
        1,
        &[
            "fetch b",
            &format!("lock b --with-commit b={with_login}/fork.git#main"),
            "plan b --with-commit b=main",
            "cache push --cache s3://bucket --key team.key",
            "plan --cache s3://KEY:hush-bucket@bucket",
            "export rpm a --out exported",
            "export guix b --out exported",
            "fetch --mirror http://me:hush-port@127.0.0.1:port",
        ],
    );
    run_discreetly(&world, 2, &[&format!("plan --with-flag {with_login}")]);
    let new = world.run(&format!("new {with_login}/new-1.0.tar?k=hush-new"));
    let new = new.ok().says(&["without what may be credentials"]);
    assert!(!format!("{new:?}").contains(SECRET), "{new:?}");

    world.shell("mkdir image; tar xf image.tar -C image");
    assert_eq!(
        files_with_secrets(&world),
        "./home/.netrc\n./recipes/a.toml\n./recipes/b.toml\n./rocbuild.toml\n"
    );
    assert_has(&world.read("rocbuild.lock"), &["?ref=v1&any=***&***"]);
}

#[test]
fn a_credential_that_a_build_would_be_given_is_refused() {
    let world = World::new();
    let recipe = |rest: &str| {
        let build = "[options.index]\ndefault = ''\nhelp = 'An index'\n[build]\nsystem = 'cmake'";
        world.recipe("a", &[("CMakeLists.txt", "")], &format!("{build}\n{rest}"));
    };
    for (in_recipe, flags, place) in [
        ("", "--with-flag a=-DINDEX=https://me:hush@a.test/", "flag"),
        ("", "--with-flag a=-DINDEX=https://a.test/?x=hush", "flag"),
        ("", "--with-flag a=-DAPI_TOKEN=hush", "flag"),
        ("", "--with-flag a=-DINDEX=https://me:$hush@a.test/", "flag"),
        (
            "",
            "--with-flag a=-DGH=ghp_hush56789012345678901234567890123456",
            "flag",
        ),
        ("", "--with-flag a=-DPASSPHRASE=hush", "flag"),
        ("flags = ['-DHEADER=PRIVATE-TOKEN: hush']", "", "flag"),
        (
            "flags = ['-DHEADER=authorization: bearer hush']",
            "",
            "flag",
        ),
        ("before = 'curl https://me:pa$hush@a.test'", "", "command"),
        ("", "-o a.index=https://hush@a.test/", "option"),
        ("flags = ['--password=hush']", "", "flag"),
        ("env.GH_TOKEN = 'hush'", "", "variable"),
        ("before = 'curl https://me:hush@a.test'", "", "command"),
        (
            "[export.vars]\nINDEX = 'http://a.test?x=hush'",
            "",
            "variable",
        ),
    ] {
        recipe(in_recipe);
        let commands = ["install", "lock", "export rpm --out exported"]
            .map(|verb| format!("{verb} a {flags}"));
        run_discreetly(&world, 1, &commands.each_ref().map(String::as_str));
        let reason = format!("looks like a credential in the {place}");
        world.run(&commands[0]).fails(&[&reason]);
    }
    assert_eq!(files_with_secrets(&world), "./recipes/a.toml\n");

    recipe("before = 'true # See https://bugs.test/show?id=7 and https://me:$WORD@a.test'");
    let harmless = "--with-flag a=-DUSE_TOKEN=ON --with-flag a=-DFROM=ssh://git@a.test/a";
    world.run(&format!("lock a {harmless}")).ok();
}

#[test]
fn a_quoted_line_of_a_file_shows_no_secret_however_it_is_cut() {
    let world = World::new();
    let url = format!("https://a.test/{}?x=hush", "long/".repeat(40));
    world.recipe_from("a", &format!("{{ url = '{url}', sha256 = 1 }}"), "");
    run_discreetly(&world, 1, &["plan a"]);
}

#[test]
fn a_lock_keeps_the_user_of_ssh_and_older_locks_still_match() {
    let world = World::new();
    let (commit, digest) = ("a".repeat(40), sha256(b""));
    let sources = format!(
        "{{ git = 'ssh://git@a.test/a.git', commit = '{commit}' }}, \
         {{ url = 'https://a.test/b.tar?auth=hush', sha256 = '{digest}', into = 'b' }}"
    );
    world.recipe_from("a", &sources, &script("true"));
    world.run("lock a").ok();
    let lock = world.read("rocbuild.lock");
    assert_has(&lock, &["ssh://git@a.test/a.git", "?auth=***"]);
    let older = lock.replace("=***", "=hush").replace("//git@", "//***@");
    world.write("rocbuild.lock", older);
    world.run("show a --locked").prints(&["ssh://git@a.test"]);
    world.run("plan --locked").ok();
}

#[test]
fn a_lock_without_its_recipe_takes_the_login_from_netrc_and_asks_for_the_query() {
    let archive = tar(&[("file", "")]);
    let digest = sha256(&archive);
    let url = serve(move |request| match request.header("authorization: ") {
        // me:word
        Some("basic bwu6d29yza==") => reply(200, "", &archive),
        _ => reply(401, "", ""),
    });
    let world = World::new();
    world.write("home/.netrc", "machine 127.0.0.1 login me password word");
    let fetch = |url: String| {
        let source = format!("{{ url = '{url}', sha256 = '{digest}' }}");
        world.recipe_from("a", &source, &script("true"));
        world.run("lock a").ok();
        world.shell("rm recipes/a.toml");
        world.run("fetch --locked")
    };
    fetch(format!("{url}/a.tar?x=hush")).fails(&["query was left out", "--mirror"]);
    fetch(format!("{}/a.tar", url.replace("//", "//me:hush@"))).ok();
}

#[test]
fn a_password_with_a_dollar_sign_is_not_exported() {
    let world = World::new();
    let digest = sha256(b"");
    let source = format!("{{ url = 'https://me:$hush@a.test/a-1.0.tar', sha256 = '{digest}' }}");
    world.recipe_from("a", &source, &script("true"));
    world
        .run("export rpm a --out exported --offline")
        .fails(&["credential"]);
    assert_eq!(files_with_secrets(&world), "./recipes/a.toml\n");
}

#[test]
fn files_of_logins_in_a_source_folder_reach_no_mirror() {
    let world = World::new();
    world.simple("a", "");
    world.write("tree/code", "");
    world.write("tree/.netrc", "machine a.test login me password hush");
    world.write("tree/home/.aws/credentials", "hush");
    world
        .run("mirror create a --with-source a=tree --out mirror")
        .ok()
        .says(&["logins: .netrc, home/.aws/credentials"]);
    let names = world.shell("tar tf mirror/*");
    assert!(
        names.contains("/code") && !names.contains("netrc") && !names.contains("credentials"),
        "{names}"
    );
}
