use super::{output::Output, request::Packages};
use crate::{
    ops::{self, Inputs},
    plan::{DependencyKind, NodeId, Plan},
};
use anyhow::Result;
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

pub fn run(inputs: &Inputs, output: &Output, args: Args) -> Result<()> {
    let report = ops::graph::run(inputs, &inputs.request(&args.packages.asked())?)?;
    let text = match args.format {
        Format::Tree => tree(&report.plan),
        Format::Dot => dot(&report),
        Format::Mermaid => mermaid(&report.plan),
    };
    output.report(&report, &text)
}

/// A line of the tree that is still to be drawn.
struct Branch {
    id: NodeId,
    kind: DependencyKind,
    /// What stands before the package's name, and before its dependencies' lines.
    lead: String,
    indent: String,
}

/// A package's dependencies are drawn once; `(*)` marks where they are left out.
fn tree(plan: &Plan) -> String {
    let mut text = String::new();
    let mut drawn = HashSet::new();
    // A stack rather than recursion, since a chain of dependencies may be thousands deep.
    let mut pending = Vec::new();
    for id in plan.requested.iter().rev() {
        pending.push(Branch {
            id: *id,
            kind: DependencyKind::Run,
            lead: String::new(),
            indent: String::new(),
        });
    }
    while let Some(branch) = pending.pop() {
        let node = &plan.nodes[branch.id];
        text += &format!("{}{}", branch.lead, node.package);
        if branch.kind != DependencyKind::Run {
            text += &format!(" [{}]", branch.kind.name());
        }
        if node.package.external.is_some() {
            text += " (external)";
        }
        if !drawn.insert(branch.id) && !node.dependencies.is_empty() {
            text += " (*)\n";
            continue;
        }
        text += "\n";
        for (from_end, (id, kind)) in node.dependencies.iter().rev().enumerate() {
            let (fork, stem) = if from_end == 0 {
                ("└── ", "    ")
            } else {
                ("├── ", "│   ")
            };
            pending.push(Branch {
                id: *id,
                kind: *kind,
                lead: format!("{}{fork}", branch.indent),
                indent: format!("{}{stem}", branch.indent),
            });
        }
    }
    text
}

fn dot(report: &ops::graph::Report) -> String {
    let mut text = String::from("digraph rocbuild {\n");
    for ops::graph::Vertex { name, version } in &report.packages {
        text += &format!("  \"{name}\" [label=\"{name} {version}\"];\n");
    }
    for ops::graph::Edge { from, to, kind } in &report.edges {
        let style = match kind {
            DependencyKind::Run => String::new(),
            _ => format!(" [style=dashed, label={}]", kind.name()),
        };
        text += &format!("  \"{from}\" -> \"{to}\"{style};\n");
    }
    text + "}\n"
}

fn mermaid(plan: &Plan) -> String {
    let mut text = String::from("flowchart TD\n");
    for id in plan.ids() {
        text += &format!("  n{}[\"{}\"]\n", id.position(), plan.package(id));
    }
    for from in plan.ids() {
        for (to, kind) in &plan.nodes[from].dependencies {
            let arrow = match kind {
                DependencyKind::Run => "-->".into(),
                _ => format!("-.->|{}|", kind.name()),
            };
            text += &format!("  n{} {arrow} n{}\n", from.position(), to.position());
        }
    }
    text
}
