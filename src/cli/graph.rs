use super::{Session, options::Packages, output};
use crate::plan::{DependencyKind, Plan};
use anyhow::Result;
use serde_json::json;
use std::collections::HashSet;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: Packages,
    /// How to draw it
    #[arg(long, default_value = "tree")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Tree,
    Dot,
    Mermaid,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let plan = session.describe(&args.packages.request())?;
    let name = |index: usize| &plan.nodes[index].package.name;
    let nodes = plan
        .nodes
        .iter()
        .map(|node| json!({ "name": node.package.name, "version": node.package.version }));
    let links = edges(&plan)
        .map(|(from, to, kind)| json!({ "from": name(from), "to": name(to), "kind": kind }));
    let data = json!({ "packages": nodes.collect::<Vec<_>>(), "edges": links.collect::<Vec<_>>() });
    let text = match args.format {
        Format::Tree => tree(&plan),
        Format::Dot => dot(&plan),
        Format::Mermaid => mermaid(&plan),
    };
    output::either(session, &data, text)
}

fn edges(plan: &Plan) -> impl Iterator<Item = (usize, usize, DependencyKind)> {
    let nodes = plan.nodes.iter().enumerate();
    nodes.flat_map(|(from, node)| {
        node.dependencies
            .iter()
            .map(move |(to, kind)| (from, *to, *kind))
    })
}

/// A package's dependencies are drawn once; `(*)` marks where they are left out.
fn tree(plan: &Plan) -> String {
    let (mut text, mut drawn) = (String::new(), HashSet::new());
    let roots = plan.requested.iter().rev();
    let mut pending: Vec<_> = roots
        .map(|index| (*index, DependencyKind::Run, String::new(), String::new()))
        .collect();
    while let Some((index, kind, branch, indent)) = pending.pop() {
        let node = &plan.nodes[index];
        let is_repeat = !drawn.insert(index) && !node.dependencies.is_empty();
        text += &format!("{branch}{}", node.package);
        if kind != DependencyKind::Run {
            text += &format!(" [{}]", kind.name());
        }
        text += if node.package.external.is_some() {
            " (external)"
        } else {
            ""
        };
        text += if is_repeat { " (*)\n" } else { "\n" };
        for (position, (other, kind)) in node
            .dependencies
            .iter()
            .rev()
            .enumerate()
            .filter(|_| !is_repeat)
        {
            let (fork, stem) = if position == 0 {
                ("└── ", "    ")
            } else {
                ("├── ", "│   ")
            };
            pending.push((
                *other,
                *kind,
                format!("{indent}{fork}"),
                format!("{indent}{stem}"),
            ));
        }
    }
    text
}

fn dot(plan: &Plan) -> String {
    let name = |index: usize| &plan.nodes[index].package.name;
    let nodes = plan.nodes.iter().map(|node| {
        format!(
            "  \"{}\" [label=\"{}\"];\n",
            node.package.name, node.package
        )
    });
    let edges = edges(plan).map(|(from, to, kind)| {
        let style = match kind {
            DependencyKind::Run => String::new(),
            _ => format!(" [style=dashed, label={}]", kind.name()),
        };
        format!("  \"{}\" -> \"{}\"{style};\n", name(from), name(to))
    });
    format!(
        "digraph rocbuild {{\n{}}}\n",
        nodes.chain(edges).collect::<String>()
    )
}

fn mermaid(plan: &Plan) -> String {
    let nodes = plan
        .nodes
        .iter()
        .enumerate()
        .map(|(index, node)| format!("  n{index}[\"{}\"]\n", node.package));
    let edges = edges(plan).map(|(from, to, kind)| match kind {
        DependencyKind::Run => format!("  n{from} --> n{to}\n"),
        _ => format!("  n{from} -.->|{}| n{to}\n", kind.name()),
    });
    format!("flowchart TD\n{}", nodes.chain(edges).collect::<String>())
}
