//! What a plan would take, given what the store has, and why.

use crate::{
    cache::{Caches, Offer},
    digest::Digest,
    plan::{DependencyKind, Ingredients, Plan},
    store::{History, Store},
};
use anyhow::Result;
use std::{collections::BTreeSet, fmt};

pub enum Action {
    Build(Vec<Reason>),
    /// In the store, but its checks have changed since it passed them.
    Recheck(Digest),
    Download(Box<Offer>),
    Reuse(Digest),
    External,
}

pub enum Reason {
    NeverBuilt,
    Collected,
    Changed {
        input: String,
        old: Option<String>,
        new: Option<String>,
    },
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // A digest tells the reader nothing, but words before one may.
        let words = |text: &str| {
            let words = text
                .split(' ')
                .filter(|word| word.parse::<Digest>().is_err());
            words.collect::<Vec<_>>().join(" ")
        };
        match self {
            Self::NeverBuilt => f.write_str("not built yet"),
            Self::Collected => f.write_str("no longer in the store"),
            Self::Changed {
                input, old: None, ..
            } => write!(f, "{input} added"),
            Self::Changed {
                input, new: None, ..
            } => write!(f, "{input} removed"),
            Self::Changed {
                input,
                old: Some(old),
                new: Some(new),
            } => match (words(old), words(new)) {
                (old, new) if old == new => write!(f, "{input} changed"),
                (old, new) => write!(f, "{input} changed from {old} to {new}"),
            },
        }
    }
}

/// An action for each node; none for what is missing but would only serve builds that are done.
pub struct Forecast(Vec<Option<Action>>);

impl Forecast {
    pub fn new(
        plan: &Plan,
        store: Store,
        caches: &Caches,
        wanted: impl IntoIterator<Item = usize>,
    ) -> Result<Self> {
        let mut needed = BTreeSet::from_iter(wanted);
        let mut actions = Vec::new();
        for (index, node) in plan.nodes.iter().enumerate().rev() {
            let is_needed = needed.contains(&index);
            let action = match store.find(node.key)? {
                _ if node.package.external.is_some() => Some(Action::External),
                Some(record) if is_needed && record.checks != checks_digest(plan, index) => {
                    Some(Action::Recheck(record.output))
                }
                Some(record) => Some(Action::Reuse(record.output)),
                None if is_needed => Some(match caches.find(node.key, &node.package) {
                    Some(offer) => Action::Download(Box::new(offer)),
                    None => Action::Build(reasons(plan, index, store)?),
                }),
                None => None,
            };
            let builds = matches!(action, Some(Action::Build(_)));
            if is_needed {
                needed.extend(plan.direct(
                    index,
                    if builds {
                        DependencyKind::Build
                    } else {
                        DependencyKind::Dev
                    },
                ));
            }
            actions.push(action);
        }
        actions.reverse();
        Ok(Self(actions))
    }

    pub fn actions(&self) -> impl Iterator<Item = (usize, &Action)> {
        self.0
            .iter()
            .enumerate()
            .filter_map(|(index, action)| Some((index, action.as_ref()?)))
    }

    pub fn outputs(&self) -> Vec<Option<Digest>> {
        let output = |action: &Option<Action>| match action {
            Some(Action::Reuse(output) | Action::Recheck(output)) => Some(*output),
            _ => None,
        };
        self.0.iter().map(output).collect()
    }
}

/// What a node must pass, and which packages are there while it does.
pub fn checks_digest(plan: &Plan, index: usize) -> Digest {
    let present = plan
        .installed_with(index)
        .into_iter()
        .map(|other| &plan.nodes[other].package.name);
    Digest::of_value(&(
        &plan.nodes[index].package.checks,
        present.collect::<BTreeSet<_>>(),
    ))
}

/// Notes what a package was last made from, so that the next change can be named.
pub fn remember(plan: &Plan, index: usize, store: Store) -> Result<()> {
    store.remember(
        &plan.nodes[index].package.name,
        &History {
            inputs: inputs(plan, index),
        },
    )
}

/// All that goes into a node's key, and the options behind it, under names for people.
fn inputs(plan: &Plan, index: usize) -> Ingredients {
    let node = &plan.nodes[index];
    let mut inputs = node.ingredients.clone();
    inputs.insert(
        "exported variables".into(),
        Digest::of_value(&node.package.exports).to_string(),
    );
    for (name, value) in &node.package.options {
        inputs.insert(format!("option {name}"), format!("`{value}`"));
    }
    for (other, kind) in &node.dependencies {
        let other = &plan.nodes[*other];
        inputs.insert(
            format!("dependency {}", other.package.name),
            format!("{} {}", kind.name(), other.key),
        );
    }
    inputs
}

fn reasons(plan: &Plan, index: usize, store: Store) -> Result<Vec<Reason>> {
    let node = &plan.nodes[index];
    if store.record(node.key)?.is_some() {
        return Ok(vec![Reason::Collected]);
    }
    let (old, new) = match store.history(&node.package.name)? {
        Some(history) => (history.inputs, inputs(plan, index)),
        None => return Ok(vec![Reason::NeverBuilt]),
    };
    let labels: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    let changed = labels
        .into_iter()
        .filter(|label| old.get(*label) != new.get(*label));
    let reason = |label: &String| Reason::Changed {
        input: label.clone(),
        old: old.get(label).cloned(),
        new: new.get(label).cloned(),
    };
    let reasons: Vec<_> = changed.map(reason).collect();
    Ok(if reasons.is_empty() {
        vec![Reason::NeverBuilt]
    } else {
        reasons
    })
}
