//! Names the recipes that have the header, library or program for which a build failed.

use super::trace::Trace;
use crate::{
    diagnostic::{Diagnostic, Kind},
    plan::{NodeId, Plan},
    recipe::{Catalog, suppliers},
};
use anyhow::Error;
use regex::Regex;

/// How a compiler, linker or build system says that something is missing.
struct Sign {
    /// The first group that matches is the name of what is missing.
    pattern: &'static str,
    suppliers: fn(&Catalog, &str) -> Vec<String>,
    /// Whether only the build runs what is missing, even if it comes with a library.
    is_tool: bool,
}

const SIGNS: [Sign; 4] = [
    Sign {
        pattern: r"fatal error: '([^']+)' file not found|fatal error: (\S+): No such file",
        suppliers: suppliers::of_header,
        is_tool: false,
    },
    Sign {
        pattern: r"(?:unable to find library|cannot find) -l([\w+.-]*\w)",
        suppliers: suppliers::of_library,
        is_tool: false,
    },
    Sign {
        pattern: concat!(
            r#"Could NOT find ([\w-]+)|file provided by[\s|]+"([\w-]+)"|providing "Find([\w-]+)\.cmake""#,
            r"|include could not find requested file:[\s|]+([\w-]+)",
            r"|No package '([\w-]+)' found|Package '([\w-]+)'[^\n]* not found",
            r#"|were not found:[\s|]+- ([\w-]+)|Dependency "([\w-]+)" not found"#,
        ),
        suppliers: suppliers::of_package,
        is_tool: false,
    },
    Sign {
        pattern: r"(?m)([\w+.-]+): (?:command )?not found$",
        suppliers: suppliers::of_program,
        is_tool: true,
    },
];

/// Adds a hint to the error of node `id`, if another recipe provides what its build lacked.
pub fn name_suppliers(
    error: Error,
    trace: &Trace,
    catalog: &Catalog,
    plan: &Plan,
    id: NodeId,
) -> Error {
    let mut diagnostic = Diagnostic::of(&error);
    if diagnostic.kind != Kind::BuildFailed {
        return error;
    }
    let present = plan.present_in_build(id);
    let is_present = |name: &String| plan.find(name).is_some_and(|id| present.contains(&id));
    let hint = |missing: &str, mut names: Vec<String>, is_tool: bool| {
        names.retain(|name| *name != plan.package(id).name);
        let is_remedy = !names.is_empty() && !names.iter().any(is_present);
        let is_library =
            |name: &String| catalog.get(name).is_ok_and(|it| suppliers::is_library(&it));
        let kind = if is_tool || !names.iter().any(is_library) {
            "build"
        } else {
            "run"
        };
        let names = names.join("` or `");
        is_remedy.then(|| format!("{missing} comes with `{names}`; add that to `[depends] {kind}`"))
    };
    let of_check = trace.missing_library.as_ref().and_then(|soname| {
        let (library, _) = soname.rsplit_once(".so")?;
        let names = suppliers::of_library(catalog, library.strip_prefix("lib")?);
        hint(library, names, false)
    });
    let of_output = |sign: &Sign| {
        let pattern = Regex::new(sign.pattern).expect("valid");
        let found = pattern.captures(&diagnostic.message)?;
        let missing = found.iter().skip(1).flatten().next()?.as_str();
        hint(missing, (sign.suppliers)(catalog, missing), sign.is_tool)
    };
    if let Some(hint) = of_check.or_else(|| SIGNS.iter().find_map(of_output)) {
        diagnostic.hints.insert(0, hint.into());
    }
    diagnostic.into()
}
