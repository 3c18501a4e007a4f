//! Commands with their exit status and output, less what differs between machines and runs.

use super::compare::Snapshots;
use crate::support::{Run, World};
use regex::Regex;
use serde_json::Value;
use std::sync::LazyLock;

/// Patterns for what varies, and their replacements. Keys depend on the host's compiler.
const VARYING: [(&str, &str); 9] = [
    (r"\b[0-9a-f]{64}\b", "[DIGEST]"),
    (r"-[0-9a-f]{12}-", "-[KEY]-"),
    (r"\(at \d[^)]*\)", "(at [DURATION])"),
    (r"\b\d+(\.\d s| min \d\d s)\b", "[DURATION]"),
    (
        r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z| UTC)?",
        "[TIME]",
    ),
    (r"\b\d+(\.\d+)? (B|KiB|MiB|GiB)\b", "[SIZE]"),
    (r#"(bytes|seconds)": \d+"#, r#"$1": "[NUMBER]""#),
    (r"\b\d+ min of building", "[DURATION] of building"),
    (r"\bRW[A-Za-z0-9+/]{54}", "[PUBLIC KEY]"),
];

/// A snapshot in the making. It is compared with `tests/snapshots/NAME.txt` when dropped.
pub struct Transcript<'a> {
    world: &'a World,
    name: String,
    text: String,
}

impl<'a> Transcript<'a> {
    pub fn new(world: &'a World, name: &str) -> Self {
        Self {
            world,
            name: format!("{name}.txt"),
            text: String::new(),
        }
    }

    /// Records a command, whose arguments are split as a shell would.
    pub fn run(&mut self, args: &str) -> &mut Self {
        self.run_with(args, |_| {})
    }

    /// Records a command without `--json`, then with it.
    pub fn text_and_json(&mut self, args: &str) -> &mut Self {
        self.run(args).run(&format!("{args} --json"))
    }

    /// Records a command, after `redact` has removed what only this command takes from the host.
    pub fn run_with(&mut self, args: &str, redact: impl Fn(&mut Value)) -> &mut Self {
        let words = shlex::split(args).unwrap();
        // With one job, progress lines come in one order.
        let mut run = Run::of(self.world.command(&["-j1"]).args(words));
        if let Ok(mut json) = serde_json::from_str::<Value>(&run.stdout) {
            redact(&mut json);
            json.sort_all_objects();
            run.stdout = format!("{json:#}\n");
        }
        let status = run.code.expect("a signal ended rocbuild");
        self.text += &format!("$ rocbuild {args}\nexit status: {status}\n");
        self.section("stdout", &run.stdout);
        self.section("stderr", &run.stderr);
        self.text += "\n";
        self
    }

    /// Records a file that a command wrote.
    pub fn file(&mut self, path: &str) -> &mut Self {
        self.section(path, &self.world.read(path));
        self.text += "\n";
        self
    }

    fn section(&mut self, title: &str, content: &str) {
        if content.is_empty() {
            return;
        }
        self.text += &format!("--- {title}\n{content}");
        if !content.ends_with('\n') {
            self.text += "[NO NEWLINE]\n";
        }
    }
}

impl Drop for Transcript<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            Snapshots::default().compare(&self.name, &redact(self.world, &self.text));
        }
    }
}

pub fn redact(world: &World, text: &str) -> String {
    static PATTERNS: LazyLock<[(Regex, &str); VARYING.len()]> =
        LazyLock::new(|| VARYING.map(|(pattern, name)| (Regex::new(pattern).unwrap(), name)));
    let folder = world.path("");
    let mut text = text.replace(folder.canonicalize().unwrap().to_str().unwrap(), "[WORLD]");
    text = text.replace(folder.to_str().unwrap().trim_end_matches('/'), "[WORLD]");
    for (pattern, replacement) in PATTERNS.iter() {
        text = pattern.replace_all(&text, *replacement).into_owned();
    }
    text
}
