//! "Did you mean" hints.

use crate::diagnostic::Hint;

/// The candidate that `wrong` is most likely a typo of.
pub fn nearest<S: AsRef<str>>(wrong: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let wrong = wrong.to_lowercase();
    let limit = (wrong.len() / 3).max(1) + 1;
    candidates
        .into_iter()
        .filter(|name| name.as_ref().len().abs_diff(wrong.len()) <= limit)
        .map(|name| (strsim::osa_distance(&wrong, name.as_ref()), name))
        .filter(|(distance, _)| *distance <= limit && *distance < wrong.len())
        // At equal distance, prefer a name that `wrong` is the start of.
        .min_by_key(|(distance, name)| (*distance, !name.as_ref().starts_with(&wrong)))
        .map(|(_, name)| name)
}

/// A hint that names the nearest candidate, or else says `otherwise`.
pub fn did_you_mean<S: AsRef<str>>(
    wrong: &str,
    candidates: impl IntoIterator<Item = S>,
    otherwise: impl Into<Hint>,
) -> Hint {
    match nearest(wrong, candidates) {
        Some(name) => format!("did you mean `{}`?", name.as_ref()).into(),
        None => otherwise.into(),
    }
}
