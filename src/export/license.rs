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
        let hint = "hint: use SPDX's ids, or LicenseRef-NAME for a licence that has none";
        recipe.error_on(
            expression,
            format!("this is not an SPDX expression: {}\n{hint}", error.reason),
        )
    })?;
    let mut ids = Vec::new();
    for id in parsed
        .requirements()
        .map(|entry| entry.req.license.to_string())
    {
        if !ids.contains(&id) {
            ids.push(id);
        }
    }
    Ok(ids)
}
