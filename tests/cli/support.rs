//! Fixtures: a world of folders, recipes in a few lines, and the real binary run in it.

use sha2::{Digest, Sha256};
use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

pub struct World {
    folder: tempfile::TempDir,
    variables: Vec<(String, String)>,
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A plain tar whose files lie in a single top folder.
pub fn tar(files: &[(&str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o755);
        builder
            .append_data(&mut header, format!("top/{name}"), text.as_bytes())
            .unwrap();
    }
    builder.into_inner().unwrap()
}

/// A `[build]` table that runs `script`, in which `$OUT` is the folder to install into.
pub fn script(script: &str) -> String {
    format!("[build]\nsystem = \"script\"\nscript = '''\nOUT=$DESTDIR$PREFIX\n{script}\n'''\n")
}

pub fn header(name: &str) -> String {
    format!("[package]\nname = \"{name}\"\nsummary = \"A fixture\"\nlicense = \"MIT\"\n")
}

/// Waits for something that another process is sure to do.
pub fn wait_until(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

impl World {
    pub fn new() -> Self {
        let world = Self {
            folder: tempfile::tempdir().unwrap(),
            variables: Vec::new(),
        };
        for folder in ["recipes", "bin", "sys", "home"] {
            fs::create_dir(world.path(folder)).unwrap();
        }
        // Only these are on PATH, so that no sbatch, hipcc or apt of the host's plays a part.
        world.link_tool("bwrap");
        world.link_tool("git");
        world
    }

    pub fn link_tool(&self, name: &str) {
        let found = which::which(name).unwrap_or_else(|_| panic!("the tests need {name}"));
        std::os::unix::fs::symlink(found, self.path("bin").join(name)).unwrap();
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<Path>) {
        self.variables
            .push((name.into(), value.as_ref().display().to_string()));
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn program(&self, relative: &str, script: &str) {
        let path = self.write(relative, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_else(|e| panic!("{relative}: {e}"))
    }

    pub fn has(&self, relative: &str) -> bool {
        self.path(relative).exists()
    }

    /// Saves an archive, and returns the keys of a source that names it.
    pub fn archive(&self, bytes: &[u8]) -> String {
        let digest = sha256(bytes);
        let path = self.write(&format!("archives/{digest}"), bytes);
        format!("url = \"file://{}\", sha256 = \"{digest}\"", path.display())
    }

    /// A recipe with one version, whose sources are `sources`, followed by `rest`.
    pub fn recipe_from(&self, name: &str, sources: &str, rest: &str) {
        let text = format!(
            "{}[versions.\"1.0\"]\nsources = [{sources}]\n{rest}",
            header(name)
        );
        self.write(&format!("recipes/{name}.toml"), text);
    }

    /// A recipe whose source holds `files`.
    pub fn recipe(&self, name: &str, files: &[(&str, &str)], rest: &str) {
        self.recipe_from(name, &format!("{{ {} }}", self.archive(&tar(files))), rest);
    }

    /// A recipe with no source that installs a file named after it, followed by `rest`.
    pub fn simple(&self, name: &str, rest: &str) {
        self.recipe_from(
            name,
            "",
            &(script(&format!("echo {name} > $OUT/{name}")) + rest),
        );
    }

    /// Makes the git repository `repo` with two commits, and returns the first.
    pub fn repository(&self) -> String {
        let commit = "git add .; git -c user.name=A -c user.email=a@example.org commit -qm x";
        let first =
            format!("git init -q repo; cd repo; echo old > file; {commit}; git rev-parse HEAD");
        self.shell(&format!("{first}; echo new > file; {commit}"))
            .trim()
            .into()
    }

    /// rocbuild with this world's root and recipes, and the host's toolchain.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rocbuild"));
        command
            .args(["--recipes", "recipes", "--toolchain", "host"])
            .args(args);
        command.current_dir(self.path("")).env_clear();
        for (name, folder) in [
            ("PATH", "bin"),
            ("HOME", "home"),
            ("ROCBUILD_ROOT", "root"),
            ("ROCBUILD_SYSFS", "sys"),
        ] {
            command.env(name, self.path(folder));
        }
        // No test may reach Debian's own servers.
        for service in ["ROCBUILD_DEBIAN_ARCHIVE", "ROCBUILD_DEBIAN_SNAPSHOTS"] {
            command.env(service, "file:///nonexistent");
        }
        command.envs(self.variables.iter().cloned());
        command
    }

    /// Runs rocbuild with arguments that are separated by spaces.
    pub fn run(&self, args: &str) -> Run {
        Run::of(&mut self.command(&args.split_whitespace().collect::<Vec<_>>()))
    }

    /// Installs into `p`, which must succeed, and returns the names of the packages built.
    #[track_caller]
    pub fn install(&self, args: &str) -> Vec<String> {
        let built = self
            .run(&format!("install --prefix p --json {args}"))
            .json()["built"]
            .take();
        let mut names: Vec<String> = serde_json::from_value(built).unwrap();
        names.sort();
        names
    }

    /// The plan, as `name version action` for each package.
    #[track_caller]
    pub fn plan(&self, args: &str) -> Vec<String> {
        let plan = self.run(&format!("plan --json {args}")).json();
        let row = |package: &serde_json::Value| {
            ["name", "version", "action"]
                .map(|key| package[key].as_str().unwrap())
                .join(" ")
        };
        plan["packages"]
            .as_array()
            .unwrap()
            .iter()
            .map(row)
            .collect()
    }

    /// Runs a shell command of the host's in this world, with no variable but a plain PATH.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-ec", script])
            .current_dir(self.path(""))
            .env_clear();
        Run::of(command.env("PATH", "/usr/local/bin:/usr/bin:/bin"))
            .ok()
            .stdout
    }
}

impl Drop for World {
    /// Stores and environments are read-only.
    fn drop(&mut self) {
        let _ = Command::new("chmod")
            .args(["-R", "u+w"])
            .arg(self.path(""))
            .status();
    }
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Exit status 1, with all of `parts` in the error.
    #[track_caller]
    pub fn fails(self, parts: &[&str]) -> Self {
        self.exits(1).says(parts)
    }

    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        assert_has(&self.stderr, parts);
        self
    }

    /// Success, with all of `parts` in the output.
    #[track_caller]
    pub fn prints(self, parts: &[&str]) -> Self {
        let run = self.ok();
        assert_has(&run.stdout, parts);
        run
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.ok().stdout).unwrap()
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is missing from:\n{text}");
    }
}

/// A server on loopback. `answer` gets each request's URL and the number of earlier requests.
pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
    server: Arc<tiny_http::Server>,
}

impl Server {
    pub fn new(answer: impl Fn(&str, usize) -> (u16, Vec<u8>) + Send + 'static) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (listener, seen) = (server.clone(), requests.clone());
        std::thread::spawn(move || {
            for (count, request) in listener.incoming_requests().enumerate() {
                seen.lock().unwrap().push(request.url().to_owned());
                let (status, body) = answer(request.url(), count);
                let _ =
                    request.respond(tiny_http::Response::from_data(body).with_status_code(status));
            }
        });
        Self {
            url: format!("http://{}", server.server_addr()),
            requests,
            server,
        }
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
