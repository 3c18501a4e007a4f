//! The variables of the module that an easyconfig makes.

use super::{
    component::{Component, INSTALL_FOLDER},
    python::{Parameters, Value, escape},
};
use crate::export::{
    modulefile::Language,
    places::Places,
    text::{Piece, Text},
};
use crate::recipe::{Template, template::Part};
use anyhow::Result;

pub fn for_module(components: &[Component]) -> Result<Parameters> {
    let mut vars = Parameters::default();
    let mut paths = Parameters::default();
    let mut lua = Vec::new();
    let mut tcl = Vec::new();
    for component in components {
        for variable in component.export().exported(component.id) {
            let name = variable.name;
            let value = component.render(&with_plain_versions(variable.value), variable.of)?;
            let plain = plain_text(&value);
            if !variable.is_path
                && let Some(text) = &plain
            {
                vars.set(name, text);
            } else if variable.is_path
                && let Some(folder) = plain.as_deref().and_then(installed_folder)
            {
                paths.set(name, folder);
            } else {
                lua.push(Language::Lua.set(name, &in_lua(&value), variable.is_path));
                tcl.push(Language::Tcl.set(name, &in_tcl(&value), variable.is_path));
            }
        }
    }
    let mut parameters = Parameters::default();
    parameters.set("modextravars", Value::Dict(vars));
    parameters.set("modextrapaths", Value::Dict(paths));
    parameters.set("modluafooter", Value::Parts(lua));
    parameters.set("modtclfooter", Value::Parts(tcl));
    Ok(parameters)
}

/// The functions below take every expression in a value for a prefix.
fn with_plain_versions(value: &Template) -> Template {
    let plain = |part: &Part| match part {
        Part::VersionOf { version, .. } => Part::Text(version.to_string()),
        part => part.clone(),
    };
    value.parts().iter().map(plain).collect()
}

/// The value, if it needs no escaping. EasyBuild copies `modextravars` and `modextrapaths` into
/// modulefiles as they are, so any other value must go in a footer.
fn plain_text(value: &Text) -> Option<String> {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_.,:/=+ ".contains(c);
    let is_plain = |piece: &Piece| match piece {
        Piece::Literal(text) => text.chars().all(is_safe) && !text.contains(".."),
        Piece::Path(code) | Piece::List(code) => code == INSTALL_FOLDER,
    };
    let text = value.joined(str::to_owned);
    if text.is_empty() || !value.pieces().iter().all(is_plain) {
        return None;
    }
    Some(text)
}

/// The path relative to the prefix, if it is one folder inside it.
fn installed_folder(path: &str) -> Option<&str> {
    let folder = path.strip_prefix(INSTALL_FOLDER)?.strip_prefix('/')?;
    if folder.is_empty() || folder.contains(':') {
        return None;
    }
    Some(folder)
}

/// The variable in `${NAME}`, which holds a dependency's prefix.
fn root_variable(code: &str) -> Option<&str> {
    code.strip_prefix("${")?.strip_suffix('}')
}

// Both kinds of modulefile call their own prefix `root`. A dependency's may be unset on unloading.
fn in_lua(value: &Text) -> String {
    let term = |piece: &Piece| match piece {
        Piece::Literal(text) => format!("\"{}\"", escape(&Language::Lua.escape(text))),
        Piece::Path(code) | Piece::List(code) => root_variable(code)
            .map_or("root".into(), |name| {
                format!("(os.getenv(\"{name}\") or \"\")")
            }),
    };
    let terms: Vec<_> = value.pieces().iter().map(term).collect();
    if terms.is_empty() {
        "\"\"".into()
    } else {
        terms.join(" .. ")
    }
}

fn in_tcl(value: &Text) -> String {
    let term = |piece: &Piece| match piece {
        Piece::Literal(text) => escape(&Language::Tcl.escape(text)),
        Piece::Path(code) | Piece::List(code) => {
            root_variable(code).map_or("${root}".into(), |name| format!("$::env({name})"))
        }
    };
    format!(
        "\"{}\"",
        value.pieces().iter().map(term).collect::<String>()
    )
}
