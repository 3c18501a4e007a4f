//! The rules of `docs/architecture.md` that the compiler does not enforce.

use regex::Regex;
use std::path::Path;

/// The top-level modules. Each may use only those before it.
const LAYERS: &str = "text once diagnostic event suggest files child document digest key properties gpu \
    elf recipe host root toolchain config plan build_system store source cache environment builder \
    reproduce author audit export sbom pack diff mirror ops cli fuzzing";

struct SourceFile {
    /// Relative to `src`.
    path: String,
    /// Without its unit tests and comments.
    code: String,
}

impl SourceFile {
    fn module(&self) -> &str {
        self.path.split(['/', '.']).next().unwrap()
    }
}

fn source_files() -> Vec<SourceFile> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(&top) {
        let path = entry.unwrap().into_path();
        let name = path.strip_prefix(&top).unwrap().to_str().unwrap();
        let is_entry_point = ["lib.rs", "main.rs", "embed_watch.rs"].contains(&name);
        if !name.ends_with(".rs") || name.ends_with("tests.rs") || is_entry_point {
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines = code.lines().filter(|line| !line.trim().starts_with("//"));
        files.push(SourceFile {
            path: name.to_owned(),
            code: lines.collect::<Vec<_>>().join("\n"),
        });
    }
    assert!(files.len() > 100);
    files
}

/// The first name of each path that follows `crate::`, also inside braces.
fn modules_used(code: &str) -> Vec<String> {
    let mut names = Vec::new();
    for rest in code.split("crate::").skip(1) {
        let mut depth = 0;
        let mut name = Some(String::new());
        for character in rest.chars() {
            match (character, &mut name) {
                ('a'..='z' | '_', Some(name)) => name.push(character),
                (' ' | '\n', Some(name)) if name.is_empty() => {}
                _ => {
                    names.extend(name.take().filter(|name| !name.is_empty()));
                    depth += i32::from(character == '{') - i32::from(character == '}');
                    if depth <= 0 {
                        break;
                    }
                    if depth == 1 && matches!(character, '{' | ',') {
                        name = Some(String::new());
                    }
                }
            }
        }
    }
    names
}

#[test]
fn imports_are_found_inside_braces() {
    let code = "use crate::{\n  a::{self, X},\n  b, c_d::Y,\n};\nfn f() { crate::e::g(h, i) }";
    assert_eq!(modules_used(code), ["a", "b", "c_d", "e"]);
}

#[test]
fn modules_use_only_lower_layers() {
    let layer = |name: &str| {
        let position = LAYERS.split_whitespace().position(|layer| layer == name);
        position.unwrap_or_else(|| panic!("add `{name}` to LAYERS"))
    };
    let mut upward = Vec::new();
    for file in source_files() {
        for used in modules_used(&file.code) {
            if layer(&used) > layer(file.module()) {
                upward.push(format!("{} uses {used}", file.path));
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

/// The files outside `allowed` whose code matches `pattern`.
fn offenders(pattern: &str, allowed: &[&str]) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    source_files()
        .into_iter()
        .filter(|file| !allowed.contains(&file.module()) && pattern.is_match(&file.code))
        .map(|file| file.path)
        .collect()
}

#[test]
fn only_cli_uses_clap_or_prints() {
    let pattern = r"\bclap\w*::|\b(e?print(ln)?|dbg)!|\bstd(out|err)\(\)|ProgressBar";
    assert_eq!(offenders(pattern, &["cli"]), [""; 0]);
    assert!(offenders(pattern, &[]).contains(&"cli/output.rs".to_owned()));
}

#[test]
fn hints_are_not_written_into_messages() {
    assert_eq!(
        offenders(r#"("|\\n|\n *)hint: \S"#, &["cli", "diagnostic"]),
        [""; 0]
    );
}

#[test]
fn planning_runs_no_program_and_sends_no_event() {
    let pattern =
        r"child::|std::process|files::|\bfs(_err)?::|Machine|event::(send|note|warn|status)";
    let mut found = offenders(pattern, &[]);
    found.retain(|path| path.starts_with("plan/"));
    assert_eq!(found, [""; 0]);
}
