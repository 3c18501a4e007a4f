//! The `%bcond` for tests: a spec is written with them and without, and the two are merged.

use crate::{
    export::export_plan::ExportPlan,
    plan::{DependencyKind, NodeId},
};
use diffy::{DiffOptions, Line};

/// One spec that is `off` by itself and `on` with `--with test`, or the reverse if `is_default`.
pub fn merge(off: &str, on: &str, is_default: bool) -> String {
    if off == on {
        return off.to_owned();
    }
    let whole = off.lines().count() + on.lines().count();
    let difference = DiffOptions::new()
        .set_context_len(whole)
        .create_patch(off, on);
    let lines = difference.hunks().iter().flat_map(|hunk| hunk.lines());
    let mut text = format!("%bcond test {}\n\n", u8::from(is_default));
    let (mut without, mut with) = (String::new(), String::new());
    for line in lines {
        match line {
            Line::Delete(line) => without += line,
            Line::Insert(line) => with += line,
            Line::Context(line) => {
                text += &conditional(&without, &with);
                text += line;
                without.clear();
                with.clear();
            }
        }
    }
    text + &conditional(&without, &with)
}

fn conditional(without: &str, with: &str) -> String {
    // Where flags are added after a command's last, `%{nil}` ends the command either way.
    if let Some(last) = without
        .strip_suffix('\n')
        .filter(|it| it.starts_with("    -"))
        && let Some(added) = with.strip_prefix(&format!("{last} \\\n"))
        && added.lines().all(|line| line.starts_with("    -"))
        && !last.contains('\n')
    {
        let added = conditional("", &format!("{} \\\n", added.trim_end()));
        return format!("{last} \\\n{added}    %{{nil}}\n");
    }
    // A blank line that ends the block reads better after `%endif`.
    let (with, gap) = match with.strip_suffix("\n\n") {
        Some(lines) => (format!("{lines}\n"), "\n"),
        None => (with.to_owned(), ""),
    };
    let block = match (without, with.as_str()) {
        ("", "") => return String::new(),
        ("", _) => format!("%if %{{with test}}\n{with}"),
        (_, "") => format!("%if %{{without test}}\n{without}"),
        _ => format!("%if %{{with test}}\n{with}%else\n{without}"),
    };
    format!("{block}%endif\n{gap}")
}

/// A dependency that a package has only in `variant`, and that neither Fedora nor the export has.
pub fn lacking(
    is_written: impl Fn(&str) -> bool,
    variant: &ExportPlan,
    id: NodeId,
) -> Option<&str> {
    let dependencies = variant.plan.direct(id, DependencyKind::Build);
    let own = dependencies.filter(|other| !variant.is_supplied(*other));
    own.map(|other| variant.package(other).name.as_str())
        .find(|name| !is_written(name))
}
