//! Servers that want a login, and how their answers are told apart.

use crate::{network::*, support::*};
use std::sync::{Arc, Mutex};

const NETRC: &str =
    "machine other.test login no password no\nmachine 127.0.0.1 login me password word";
/// `me:word`, in lower case.
const LOGIN: &str = "basic bwu6d29yza==";
const SIGN_IN: &str = "\n<!DOCTYPE html><html>Sign in</html>";

/// `d` is in the folder `cache`, and `a` to `c` and `e` are not.
fn with_cache() -> World {
    let world = World::new();
    for name in ["a", "b", "c", "d", "e"] {
        world.simple(name, "");
    }
    world.install("d");
    world.run("cache keygen").ok();
    world.run("cache push d --cache cache").ok();
    world
}

/// Serves the folder `cache`. `answer` gets the file, if there is one.
fn serve_cache(
    world: &World,
    answer: impl Fn(&Request, Option<Vec<u8>>) -> Vec<u8> + Send + 'static,
) -> String {
    let folder = world.path("cache");
    serve(move |request| {
        answer(
            &request,
            std::fs::read(folder.join(&request.path[1..])).ok(),
        )
    })
}

/// Whether `d` would be downloaded, and the warnings.
fn plan(world: &World, cache: &str) -> (bool, String) {
    let flags = format!("--json --root new --trust rocbuild.pub --cache {cache}");
    let run = world.run(&format!("plan a b c d e {flags}")).ok();
    (run.stdout.contains("\"download\""), run.stderr)
}

#[test]
fn a_cache_takes_its_login_from_netrc_and_a_refusal_is_called_that() {
    let mut world = with_cache();
    let url = serve_cache(&world, |request, file| match file {
        _ if request.header("authorization: ") != Some(LOGIN) => reply(401, "", ""),
        Some(file) => reply(200, "", file),
        None => reply(404, "", ""),
    });
    let (_, said) = plan(&world, &url);
    assert_has(&said, &["refuses the login", "401", "machine 127.0.0.1"]);
    assert_eq!(said.matches("warning").count(), 1, "{said}");

    world.write("home/.netrc", NETRC.replace(" word", " stale"));
    assert_has(&plan(&world, &url).1, &["check the login for 127.0.0.1"]);
    assert_eq!(
        plan(&world, &url.replace("//", "//me:word@")),
        (true, "".into())
    );

    world.write("home/.netrc", "default login me password word");
    assert_has(&plan(&world, &url).1, &["refuses the login"]);

    world.write("home/.netrc", NETRC.replace(" word", " two words"));
    let (_, said) = plan(&world, &url);
    assert_has(&said, &["is not used", ".netrc: line 2", "double quotes"]);
    assert_eq!(said.matches("warning").count(), 1, "{said}");

    let elsewhere = world.write("logins", NETRC);
    world.set("NETRC", elsewhere);
    let install = "install d --root new --no-build --trust rocbuild.pub";
    world.run(&format!("{install} --cache {url}")).ok();
}

#[test]
fn a_403_or_a_web_page_is_a_miss_only_where_the_cache_can_be_read() {
    for (status, body, named) in [(403, "", "403 Forbidden"), (200, SIGN_IN, "sign-in page")] {
        let world = with_cache();
        let open = serve_cache(&world, move |_, file| match file {
            Some(file) => reply(200, "", file),
            None => reply(status, "", body),
        });
        assert_eq!(plan(&world, &open), (true, "".into()));

        let (is_found, said) = plan(&world, &serve(move |_| reply(status, "", body)));
        assert!(!is_found);
        assert_has(&said, &["may be denying access", named, ".netrc"]);
        assert_eq!(said.matches("warning:").count(), 1, "{said}");

        // Older releases left no marker.
        world.shell("rm cache/rocbuild-cache.json");
        let (is_found, said) = plan(&world, &open);
        assert!(is_found && said.contains("next push"), "{said}");
        world.run("cache push d --cache cache").ok();
        assert_eq!(plan(&world, &open), (true, "".into()));
    }
}

#[test]
fn a_web_page_in_place_of_an_archive_is_not_called_tampering() {
    let world = with_cache();
    let url = serve_cache(&world, |request, file| match file {
        _ if request.path.starts_with("/archives") => reply(200, "", SIGN_IN),
        Some(file) => reply(200, "", file),
        None => reply(404, "", ""),
    });
    let install = "install d --root new --no-build --trust rocbuild.pub";
    world
        .run(&format!("{install} --cache {url}"))
        .fails(&["sign-in page"]);
}

#[test]
fn a_sources_miss_refusal_sign_in_page_and_other_bytes_are_told_apart() {
    for (status, body, named) in [
        (404, "", "check the URL"),
        (401, "", "add `machine 127.0.0.1 login"),
        (403, "", "access was denied"),
        (200, SIGN_IN, "sign-in page"),
        (200, "other bytes", "replaced or altered"),
    ] {
        let url = serve(move |_| reply(status, "", body));
        served_from(&url).run("fetch a").fails(&[named]);
    }
}

#[test]
fn neither_a_login_nor_a_query_follows_a_redirect_to_another_server() {
    let seen = Arc::new(Mutex::new(String::new()));
    let shared = seen.clone();
    let other = serve(move |request| {
        *shared.lock().unwrap() = request.head;
        reply(200, "", source())
    });
    let first = serve(move |request| match request.header("authorization: ") {
        Some(LOGIN) => reply(302, &format!("Location: {other}/file\r\n"), ""),
        _ => reply(401, "", ""),
    });
    let world = served_from(&format!("{first}/a.tar?token=hush&name="));
    world.write("home/.netrc", NETRC);
    world.run("fetch a").ok();
    let head = seen.lock().unwrap();
    assert!(head.starts_with("get /file"), "{head}");
    assert!(
        !head.contains("authorization") && !head.contains("hush"),
        "{head}"
    );
}

#[test]
fn aws_credentials_are_the_ones_that_awss_tools_would_use_or_are_refused() {
    let keys = |name: &str| format!("aws_access_key_id = {name}\naws_secret_access_key = x\n");
    let config = format!(
        "[default]\n{}[profile team]\n{}[profile role]\nrole_arn = r\nsource_profile = role\n{}\
         [profile sso]\nsso_session = s\n[profile bare]\nregion = r",
        keys("DEFAULT"),
        keys("TEAM"),
        keys("USER")
    );
    let own = "AWS_ACCESS_KEY_ID=OWN AWS_SECRET_ACCESS_KEY=x";
    let web = "AWS_WEB_IDENTITY_TOKEN_FILE=token";
    for (variables, expected) in [
        ("", Ok("DEFAULT")),
        ("AWS_DEFAULT_PROFILE=team", Ok("TEAM")),
        (&format!("{own} {web} AWS_PROFILE=role"), Ok("OWN")),
        (
            "AWS_DEFAULT_PROFILE=team AWS_PROFILE=role",
            Err("unset one"),
        ),
        (
            "AWS_DEFAULT_PROFILE=gone",
            Err("correct AWS_DEFAULT_PROFILE"),
        ),
        (
            "AWS_PROFILE=role",
            Err("`role_arn` in the AWS profile `role`"),
        ),
        ("AWS_PROFILE=sso", Err("export-credentials")),
        (web, Err("AWS_WEB_IDENTITY_TOKEN_FILE are not supported")),
        ("AWS_ACCESS_KEY_ID=OWN", Err("only one of")),
        (
            "AWS_PROFILE=bare AWS_CONTAINER_CREDENTIALS_FULL_URI=http://127.0.0.1:9",
            Err("AWS_CONTAINER_CREDENTIALS_FULL_URI are not supported"),
        ),
    ] {
        let server = Server::new(|_, _| (404, vec![]));
        let mut world = World::new();
        world.simple("a", "");
        world.run("cache keygen").ok();
        world.write("home/.aws/config", &config);
        // A bucket must get no second kind of login.
        world.write("home/.netrc", "not a netrc");
        world.set("AWS_ENDPOINT_URL", &server.url);
        for (name, value) in variables.split(' ').filter_map(|it| it.split_once('=')) {
            world.set(name, value);
        }
        let plan = "plan a --cache s3://b --trust rocbuild.pub";
        match expected {
            Ok(key) => {
                world.run(plan).ok();
                assert_has(&server.requests()[0], &[&format!("Credential={key}")]);
            }
            Err(reason) => {
                world.run(plan).fails(&[reason]);
                world.run(&format!("{plan} --offline")).ok();
                assert!(server.requests().is_empty());
            }
        }
    }
}

#[test]
fn a_bucket_that_denies_all_is_not_taken_for_an_empty_one() {
    let plan = "plan a --root second --cache s3://b/f --trust rocbuild.pub";
    let world = with_bucket(|_, _| Some(s3_error(403, "AccessDenied")));
    let unsigned = ["AccessDenied", "requests are not signed"];
    world.run(plan).ok().says(&unsigned);
    world.run(PUSH).fails(&unsigned);
    let world = with_bucket(|_, _| Some(s3_error(400, "ExpiredToken")));
    world
        .run(plan)
        .ok()
        .says(&["refuses the login", "ExpiredToken"]);

    let world = with_bucket(|_, _| None);
    world.run("cache push lib --cache s3://b/f").ok();
    assert_eq!(world.run(plan).ok().stderr, "");
}
