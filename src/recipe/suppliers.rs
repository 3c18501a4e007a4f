//! Which recipes have a file, going by the files that they say they install.

use super::{Catalog, Recipe};

pub fn of_program(catalog: &Catalog, name: &str) -> Vec<String> {
    having(catalog, |path| path.ends_with(&format!("/bin/{name}")))
}

/// A recipe lists few of its headers, so one in the same folder counts too.
pub fn of_header(catalog: &Catalog, header: &str) -> Vec<String> {
    having(catalog, |path| match header.split_once('/') {
        Some((folder, _)) => format!("{path}/").contains(&format!("/include/{folder}/")),
        None => path.contains("/include/") && path.ends_with(&format!("/{header}")),
    })
}

/// `name` is as in `-lNAME`.
pub fn of_library(catalog: &Catalog, name: &str) -> Vec<String> {
    having(catalog, |path| {
        path.contains(&format!("/lib{name}.so")) || path.ends_with(&format!("/lib{name}.a"))
    })
}

/// A package of CMake or pkg-config. Most are named after their library or their header.
pub fn of_package(catalog: &Catalog, name: &str) -> Vec<String> {
    let name = name.to_lowercase();
    let short = name.strip_prefix("lib").unwrap_or(&name);
    let signs = [
        format!("/cmake/{name}/"),
        format!("/{name}config.cmake/"),
        format!("/{name}.cmake/"),
        format!("/{name}.pc/"),
        format!("/{name}.h/"),
        format!("/lib{short}.so"),
    ];
    having(catalog, |path| {
        let path = format!("{}/", path.to_lowercase());
        signs.iter().any(|sign| path.contains(sign))
    })
}

/// Whether programs can link to the package or include its headers. Any other package only helps to build.
pub fn is_library(recipe: &Recipe) -> bool {
    stated_paths(recipe)
        .any(|path| path.starts_with("include/") || path.contains(".so") || path.ends_with(".a"))
}

/// `matches` gets each path with a slash in front.
fn having(catalog: &Catalog, matches: impl Fn(&str) -> bool) -> Vec<String> {
    catalog
        .readable()
        .filter(|recipe| stated_paths(recipe).any(|path| matches(&format!("/{path}"))))
        .map(|recipe| recipe.name().to_owned())
        .collect()
}

fn stated_paths(recipe: &Recipe) -> impl Iterator<Item = &String> {
    let checked = recipe
        .check
        .files
        .iter()
        .flat_map(|entry| entry.files.iter());
    checked.chain(recipe.external.iter().flat_map(|external| &external.hide))
}
