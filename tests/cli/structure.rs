//! The rules of `docs/architecture.md` that the compiler does not enforce.

use petgraph::{algo::tarjan_scc, graph::DiGraph};
use regex::Regex;
use std::{collections::BTreeMap, iter::Peekable, path::Path, vec::IntoIter};

/// The top-level modules. Each may use only those before it.
const LAYERS: &str = "text diagnostic files document digest gpu elf recipe host root toolchain config \
    plan build_system store source cache environment builder reproduce author audit export sbom pack \
    ops cli testing";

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

    /// As in `crate::plan::node`.
    fn module_path(&self) -> String {
        let name = self.path.trim_end_matches(".rs").trim_end_matches("/mod");
        format!("crate::{}", name.replace('/', "::"))
    }
}

fn source_files() -> Vec<SourceFile> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let unit_tests = Regex::new(r"#\[cfg\(test\)\]\n(pub )?mod tests \{").unwrap();
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(&top) {
        let path = entry.unwrap().into_path();
        let name = path.strip_prefix(&top).unwrap().to_str().unwrap();
        let is_entry_point = ["lib.rs", "main.rs"].contains(&name);
        if !name.ends_with(".rs") || name.ends_with("tests.rs") || is_entry_point {
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap();
        let code = unit_tests.split(&text).next().unwrap();
        let lines = code.lines().filter(|line| !line.trim().starts_with("//"));
        files.push(SourceFile {
            path: name.to_owned(),
            code: lines.collect::<Vec<_>>().join("\n"),
        });
    }
    assert!(files.len() > 100);
    files
}

/// The paths into this crate that one file names, each from `crate` on.
#[derive(Default)]
struct Paths {
    used: Vec<String>,
    reexported: Vec<String>,
}

type Tokens<'a> = Peekable<IntoIter<&'a str>>;

impl Paths {
    fn of(file: &SourceFile, token: &Regex) -> Self {
        let own = file.module_path();
        // The words with which a path into this crate can start, and what they stand for.
        let mut starts = BTreeMap::from([
            ("crate".to_owned(), "crate".to_owned()),
            ("self".to_owned(), own.clone()),
            ("super".to_owned(), parent(&own).to_owned()),
        ]);
        let words = token.find_iter(&file.code).map(|found| found.as_str());
        let mut tokens = Vec::from_iter(words).into_iter().peekable();
        let mut paths = Self::default();
        let mut before = ["", ""];
        while let Some(word) = tokens.next() {
            if before[1] == "mod" {
                starts.insert(word.to_owned(), format!("{own}::{word}"));
            } else if before[1] != "::"
                && tokens.peek() == Some(&"::")
                && let Some(start) = starts.get(word)
            {
                let found = expand(start.clone(), &mut tokens);
                if before[1] == "use" {
                    for path in &found {
                        starts.insert(last_name(path).to_owned(), path.clone());
                    }
                }
                match before {
                    ["pub" | ")", "use"] => paths.reexported.extend(found),
                    _ => paths.used.extend(found),
                }
            }
            before = [before[1], word];
        }
        paths
    }
}

fn parent(path: &str) -> &str {
    path.rsplit_once("::").map_or("", |(parent, _)| parent)
}

fn last_name(path: &str) -> &str {
    path.rsplit("::").next().unwrap()
}

/// Reads what follows `path` in a path or in a `use` tree, and returns each whole path.
fn expand(path: String, tokens: &mut Tokens) -> Vec<String> {
    let step = |name: &str| match name {
        "super" => parent(&path).to_owned(),
        _ if name == "self" || !name.starts_with(char::is_alphabetic) => path.clone(),
        _ => format!("{path}::{name}"),
    };
    if tokens.next_if_eq(&"::").is_none() {
        return vec![path];
    }
    if tokens.next_if_eq(&"{").is_none() {
        return expand(step(tokens.next().unwrap()), tokens);
    }
    let mut paths = Vec::new();
    while let Some(name) = tokens.next().filter(|name| *name != "}") {
        match name {
            "," => {}
            "as" => drop(tokens.next()),
            _ => paths.extend(expand(step(name), tokens)),
        }
    }
    paths
}

/// For each file, by its module's path.
fn paths_by_module(files: &[SourceFile]) -> BTreeMap<String, Paths> {
    let token = Regex::new(r"\w+|::|\S").unwrap();
    let entry = |file: &SourceFile| (file.module_path(), Paths::of(file, &token));
    files.iter().map(entry).collect()
}

/// The module that defines what `path` names. A re-export leads on to the item's own module.
fn defining_module<'a>(path: &str, modules: &'a BTreeMap<String, Paths>) -> Option<&'a str> {
    let mut item = path;
    while !modules.contains_key(item) {
        if let Some((module, paths)) = modules.get_key_value(parent(item)) {
            let mut reexported = paths.reexported.iter();
            return match reexported.find(|it| last_name(it) == last_name(item)) {
                Some(original) => defining_module(original, modules),
                None => Some(module),
            };
        }
        item = item.rsplit_once("::")?.0;
    }
    // To name a module is no import yet; to name one of its items is.
    None
}

/// Each group of files that import one another, directly or through others.
fn circles(files: &[SourceFile]) -> Vec<Vec<String>> {
    let modules = paths_by_module(files);
    let mut graph = DiGraph::<&str, ()>::new();
    let mut nodes = BTreeMap::new();
    for file in files {
        nodes.insert(file.module_path(), graph.add_node(&file.path));
    }
    for (module, paths) in &modules {
        for path in &paths.used {
            if let Some(used) = defining_module(path, &modules) {
                graph.update_edge(nodes[module], nodes[used], ());
            }
        }
    }
    let mut circles = Vec::new();
    for mut group in tarjan_scc(&graph).into_iter().filter(|it| it.len() > 1) {
        group.sort();
        circles.push(group.iter().map(|node| graph[*node].to_owned()).collect());
    }
    circles
}

fn example<const N: usize>(files: [(&str, &str); N]) -> [SourceFile; N] {
    files.map(|(path, code)| SourceFile {
        path: path.into(),
        code: code.into(),
    })
}

#[test]
fn imports_are_found_inside_braces() {
    let code =
        "use crate::{\n  a::{self, X},\n  b, c_d::Y as Z,\n};\nfn f() { crate::e::g(b::h, i) }";
    let paths = paths_by_module(&example([("m.rs", code)]));
    let expected = ["a", "a::X", "b", "c_d::Y", "e::g", "b::h"];
    let expected = expected.map(|path| format!("crate::{path}"));
    assert_eq!(paths["crate::m"].used, expected);
}

#[test]
fn a_circle_is_found_through_a_reexport_and_a_reexport_alone_is_none() {
    let circles_with = |parent: &str, b: &str| {
        circles(&example([
            ("m/a.rs", "use super::{Shared, b}; fn f() { b::g() }"),
            ("m/b.rs", b),
            ("m/mod.rs", &format!("mod a; mod b; pub use a::A; {parent}")),
        ]))
    };
    assert!(circles_with("", "").is_empty());
    assert_eq!(circles_with("", "use crate::m::A;"), [["m/a.rs", "m/b.rs"]]);
    let parent = "fn h() { a::f() }";
    assert_eq!(circles_with(parent, ""), [["m/a.rs", "m/mod.rs"]]);
}

#[test]
fn files_import_one_another_in_no_circle() {
    let found = circles(&source_files());
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn modules_use_only_lower_layers() {
    let layer = |name: &str| {
        let position = LAYERS.split_whitespace().position(|layer| layer == name);
        position.unwrap_or_else(|| panic!("add `{name}` to LAYERS"))
    };
    let mut upward = Vec::new();
    let files = source_files();
    let modules = paths_by_module(&files);
    for file in &files {
        let Paths { used, reexported } = &modules[&file.module_path()];
        for path in used.iter().chain(reexported) {
            if layer(path.split("::").nth(1).unwrap()) > layer(file.module()) {
                upward.push(format!("{} uses {path}", file.path));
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
