//! The variables of the module that an easyconfig makes.

use super::{
    component::{Component, INSTALL_FOLDER},
    escape,
    python::{Parameters, Value},
};
use crate::export::{
    modulefile::Language,
    text::{Piece, Places, Text},
};
use anyhow::Result;

pub fn for_module(components: &[Component]) -> Result<Parameters> {
    let (mut vars, mut paths) = (Parameters::default(), Parameters::default());
    let (mut lua, mut tcl) = (Vec::new(), Vec::new());
    for component in components {
        for variable in component.stack().exported(component.index) {
            let (name, value) = (
                variable.name,
                component.render(variable.value, variable.of)?,
            );
            // EasyBuild copies these two tables into modulefiles without escaping them.
            let is_plain = |piece: &Piece| match piece {
                Piece::Literal(text) => {
                    text.chars()
                        .all(|c| c.is_ascii_alphanumeric() || "-_.,:/=+ ".contains(c))
                        && !text.contains("..")
                }
                Piece::Path(code) | Piece::List(code) => code == INSTALL_FOLDER,
            };
            let plain = Some(value.joined(str::to_owned))
                .filter(|text| !text.is_empty() && value.pieces().iter().all(is_plain));
            let inside = plain
                .as_deref()
                .and_then(|text| text.strip_prefix(INSTALL_FOLDER)?.strip_prefix('/'));
            match (&plain, inside, variable.is_path) {
                (Some(text), _, false) => vars.set(name, text),
                (_, Some(folder), true) if !folder.is_empty() && !folder.contains(':') => {
                    paths.set(name, folder)
                }
                _ => {
                    lua.push(Language::Lua.set(name, &in_lua(&value), variable.is_path));
                    tcl.push(Language::Tcl.set(name, &in_tcl(&value), variable.is_path));
                }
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
