//! `oci://` caches, on the reference registry.

use crate::{network::*, support::*};
use std::{
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
};

/// The user `me` with the password `hush`, for the registry and for Docker's file.
const HTPASSWD: &str = "me:$2b$04$abcdefghijklmnopqrstuuppZFpU9n.F.R29ic//YRPBUgRHbgy9m";
const AUTH: &str = "bWU6aHVzaA==";
const DELETES: &str = ", delete: {enabled: true}";

struct Registry {
    host: String,
    process: Child,
}

impl Registry {
    /// `storage` and `rest` are YAML.
    fn start(world: &World, storage: &str, rest: &str) -> Self {
        let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
        let host = free.unwrap().to_string();
        let config = format!(
            "version: 0.1\nhttp: {{addr: '{host}'}}\n\
             storage: {{filesystem: {{rootdirectory: registry}}{storage}}}\n{rest}"
        );
        let mut command = Command::new("docker-registry");
        command
            .arg("serve")
            .arg(world.write("registry.yml", config))
            .current_dir(world.path(""));
        let process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let registry = Self {
            host,
            process: process.expect("the tests need docker-registry"),
        };
        wait_until("the registry listens", || {
            TcpStream::connect(&registry.host).is_ok()
        });
        registry
    }

    fn run(&self, world: &World, command: &str) -> Run {
        let run = world.run(&format!("{command} --cache oci://{}/team/cache", self.host));
        assert!(!format!("{run:?}").contains("hush"), "{run:?}");
        run
    }

    fn take(&self, world: &World, name: &str) -> Run {
        world.shell("chmod -Rf u+w new* .new* || true; rm -rf new* .new*");
        self.run(
            world,
            &format!(
                "install {name} --root new --prefix new-prefix --no-build --trust rocbuild.pub"
            ),
        )
    }

    fn log_in(&self, world: &World, file: &str, auth: &str) {
        let auths = serde_json::json!({ "auths": { &self.host: { "auth": auth } } });
        world.write(file, auths.to_string());
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn built() -> World {
    let world = World::new();
    world.simple("lib", "");
    world.simple("a", "[depends]\nrun = ['lib']");
    world.install("a");
    world.run("cache keygen").ok();
    world
}

#[test]
fn a_registry_is_pushed_to_read_and_pruned() {
    let world = built();
    let registry = Registry::start(&world, DELETES, "");
    let miss = registry.take(&world, "a").fails(&["--no-build"]);
    assert!(!miss.stderr.contains("warning"), "{miss:?}");
    registry
        .run(&world, "cache push a")
        .ok()
        .says(&["pushed 2"]);
    registry
        .run(&world, "cache push a")
        .ok()
        .says(&["pushed 0"]);
    registry.take(&world, "a").ok();
    assert_eq!(world.read("new-prefix/a"), "a\n");

    world.run("lock lib").ok();
    registry
        .run(&world, "cache prune --older-than 1h")
        .prints(&["deleted 0 entries"]);
    registry
        .run(&world, "cache prune --keep rocbuild.lock")
        .prints(&["deleted 2 entries and 1 archives"]);
    registry.take(&world, "a").fails(&["--no-build"]);
    registry.take(&world, "lib").ok();
    registry
        .run(&world, "cache push a")
        .ok()
        .says(&["pushed 1"]);
    registry.take(&world, "a").ok();

    world.shell("sed -i 's/\"version\":\"1.0\"/\"version\":\"6.6\"/' $(find registry -name data)");
    registry.take(&world, "a").fails(&["it was altered"]);
}

#[test]
fn compile_results_go_through_a_registry() {
    let world = built();
    let registry = Registry::start(&world, DELETES, "");
    let write_recipe = |patch: &str| {
        let build = script(&format!("./tool > $OUT/b; : {patch}")) + "pure_tools = ['tool']";
        world.recipe("b", &[("tool", "#!/bin/sh\necho made")], &build);
    };
    write_recipe("");
    world.install("b");
    registry.run(&world, "cache push b --compiles").ok();
    write_recipe("patched");
    let install = "install b --root new --prefix new-prefix --trust rocbuild.pub";
    registry.run(&world, install).ok();
    assert_eq!(world.read("new-prefix/b"), "made\n");
    world.run("log b --root new").prints(&["1 of 1 runs"]);
    registry
        .run(&world, "cache prune --older-than 0h")
        .prints(&["b 1.0 (compiles)", "3 entries and 2 archives"]);
}

#[test]
fn the_login_comes_from_dockers_or_podmans_file_or_from_a_helper() {
    let mut world = built();
    world.write("htpasswd", HTPASSWD);
    let registry = Registry::start(
        &world,
        "",
        "auth: {htpasswd: {realm: ours, path: htpasswd}}",
    );
    let advice = format!("docker login {}", registry.host);
    registry
        .run(&world, "cache push a")
        .fails(&["UNAUTHORIZED", &advice]);
    registry
        .run(&world, "cache prune --older-than 0h")
        .fails(&["UNAUTHORIZED", &advice]);
    registry.log_in(&world, "home/.docker/config.json", AUTH);
    registry.run(&world, "cache push a").ok();
    registry.take(&world, "a").ok();
    registry
        .run(&world, "cache prune --older-than 0h")
        .fails(&["lets no client delete"]);

    registry.log_in(&world, "home/.docker/config.json", "bWU6b2xk");
    registry
        .take(&world, "a")
        .fails(&["refuses the login", ".docker/config.json"]);

    world.write("home/.docker/config.json", r#"{"credsStore": "test"}"#);
    let helper = "bin/docker-credential-test";
    world.program(
        helper,
        r#"read -r host; echo '{"Username": "me", "Secret": "hush"}'"#,
    );
    registry.take(&world, "a").ok();
    world.program(helper, "read -r host; echo hush; exit 1");
    registry
        .take(&world, "a")
        .fails(&["docker-credential-test failed"]);

    world.program(helper, "read -r host; echo credentials not found; exit 1");
    registry.log_in(&world, "run/containers/auth.json", AUTH);
    world.set("XDG_RUNTIME_DIR", world.path("run"));
    registry.take(&world, "a").ok();
}

#[test]
fn podmans_files_are_read_as_podman_reads_them() {
    let mut world = built();
    world.write("htpasswd", HTPASSWD);
    let auth = "auth: {htpasswd: {realm: ours, path: htpasswd}}";
    let registry = Registry::start(&world, "", auth);
    let host = &registry.host;
    let stale = serde_json::json!({ "auth": "bWU6b2xk" });
    let logins = serde_json::json!({ "auths": {
        host: stale,
        format!("{host}/team"): { "auth": AUTH },
        format!("{host}/team/cac"): stale,
    } });
    world.write("home/.docker/config.json", "");
    world.write("config/containers/auth.json", logins.to_string());
    world.set("XDG_CONFIG_HOME", world.path("config"));
    registry.run(&world, "cache push a").ok();

    world.set("REGISTRY_AUTH_FILE", world.path("named.json"));
    let advice = format!("`podman login {host}`");
    let run = registry.take(&world, "a").fails(&[&advice, "named.json"]);
    assert!(!run.stderr.contains("docker login"), "{run:?}");

    // This is the form that the GitLab example writes.
    let login = serde_json::json!({ "auths": { host: { "username": "me", "password": "hush" } } });
    world.write("named.json", login.to_string());
    registry.take(&world, "a").ok();

    world.write("named.json", "{\n hush");
    let run = registry
        .take(&world, "a")
        .fails(&["is not used", "named.json", "line 2"]);
    assert_eq!(run.stderr.matches("warning:").count(), 1, "{run:?}");
}

#[test]
fn a_token_is_asked_for_once_for_each_kind_of_access() {
    let world = built();
    let asked = Arc::new(Mutex::new(Vec::new()));
    let shared = asked.clone();
    let service = serve(move |request| {
        let is_known = request.header("authorization: basic ") == Some(&AUTH.to_lowercase());
        shared.lock().unwrap().push(request.query.clone());
        match is_known || request.query.ends_with("pull") {
            true => reply(200, "", r#"{"token": "hush"}"#),
            false => reply(401, "", ""),
        }
    });
    // This kind of registry names a token service, and then takes any token.
    let auth = format!("auth: {{silly: {{realm: '{service}/token', service: ours}}}}");
    let registry = Registry::start(&world, "", &auth);
    registry
        .run(&world, "cache push a")
        .fails(&["401", "docker login"]);
    registry.log_in(&world, "home/.docker/config.json", AUTH);
    asked.lock().unwrap().clear();
    registry.run(&world, "cache push a").ok();
    let read = "service=ours&scope=repository%3Ateam%2Fcache%3Apull";
    assert_eq!(*asked.lock().unwrap(), [read, &format!("{read}%2Cpush")]);

    world.shell("rm -r home/.docker");
    registry.take(&world, "a").ok();
}

#[test]
fn a_name_with_a_tag_a_login_or_capitals_is_refused() {
    let world = built();
    for name in [
        "127.0.0.1:9",
        "127.0.0.1:9/a:1",
        "127.0.0.1:9/Team",
        "me:x@127.0.0.1:9/a",
    ] {
        world
            .run(&format!("cache push a --cache oci://{name}"))
            .fails(&["not oci://HOST/NAME"]);
    }
}
