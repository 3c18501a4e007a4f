//! The licences in an SPDX expression.

use crate::recipe::Recipe;
use anyhow::Result;
use spdx::{Expression, ParseMode};

/// Each licence's id, once, without its exception.
pub fn ids(recipe: &Recipe, expression: &str) -> Result<Vec<String>> {
    let mode = ParseMode {
        allow_deprecated: true,
        ..ParseMode::STRICT
    };
    let parsed = Expression::parse_mode(expression, mode).map_err(|error| {
        let problem = diagnostic!("this is not an SPDX expression: {}", error.reason)
            .hint("use SPDX's ids, or LicenseRef-NAME for a licence that has none");
        recipe.error_on(expression, problem)
    })?;
    let mut ids = Vec::new();
    for requirement in parsed.requirements() {
        let id = requirement.req.license.to_string();
        if !ids.contains(&id) {
            ids.push(id);
        }
    }
    Ok(ids)
}
