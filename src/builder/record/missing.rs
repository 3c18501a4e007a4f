//! Names the recipes that have the header, library or program for which a build failed.

use crate::{
    diagnostic::{Diagnostic, Kind},
    plan::{NodeId, Plan},
    recipe::{Catalog, suppliers},
};
use anyhow::Error;
use regex::Regex;

struct Sign {
    /// Its first group that matches is the name of what is missing.
    pattern: &'static str,
    suppliers: fn(&Catalog, &str) -> Vec<String>,
    /// The kind of dependency to add.
    kind: &'static str,
}

const SIGNS: [Sign; 5] = [
    Sign {
        pattern: r"fatal error: '([^']+)' file not found|fatal error: (\S+): No such file",
        suppliers: suppliers::of_header,
        kind: "run",
    },
    Sign {
        pattern: r"(?:unable to find library|cannot find) -l([\w+.-]*\w)",
        suppliers: suppliers::of_library,
        kind: "run",
    },
    Sign {
        pattern: r"needs (lib\S+)\.so\S*, which neither",
        suppliers: |catalog, soname| suppliers::of_library(catalog, &soname["lib".len()..]),
        kind: "run",
    },
    Sign {
        pattern: r#"Could NOT find ([\w-]+)|file provided by[\s|]+"([\w-]+)"|providing "Find([\w-]+)\.cmake"|No package '([\w-]+)' found|Package '([\w-]+)'[^\n]* not found|were not found:[\s|]+- ([\w-]+)|Dependency "([\w-]+)" not found"#,
        suppliers: suppliers::of_package,
        kind: "run",
    },
    Sign {
        pattern: r"(?m)([\w+.-]+): (?:command )?not found$",
        suppliers: suppliers::of_program,
        kind: "build",
    },
];

/// `error`, which is that of node `id`, with a hint if another recipe has what it lacks.
pub fn name_suppliers(error: Error, catalog: &Catalog, plan: &Plan, id: NodeId) -> Error {
    let mut diagnostic = Diagnostic::of(&error);
    if diagnostic.kind != Kind::BuildFailed {
        return error;
    }
    let present = plan.present_in_build(id);
    let is_present = |name: &String| plan.find(name).is_some_and(|id| present.contains(&id));
    for sign in SIGNS {
        let pattern = Regex::new(sign.pattern).expect("valid");
        let found = pattern.captures(&diagnostic.message);
        let Some(missing) = found.and_then(|found| found.iter().skip(1).flatten().next()) else {
            continue;
        };
        let missing = missing.as_str();
        let mut names = (sign.suppliers)(catalog, missing);
        names.retain(|name| *name != plan.package(id).name);
        if !names.is_empty() && !names.iter().any(is_present) {
            let (names, kind) = (names.join("` or `"), sign.kind);
            let hint = format!("{missing} comes with `{names}`; add that to `[depends] {kind}`");
            diagnostic.hints.insert(0, hint);
            break;
        }
    }
    diagnostic.into()
}
