//! A chart of a run: packages, phases, memory and the critical path.

use crate::{
    builder::reporting::trace::Trace,
    diagnostic,
    diagnostic::event,
    files,
    plan::{NodeId, Plan},
    text,
};

use indicatif::HumanBytes;
use std::{
    collections::BTreeSet,
    path::Path,
    time::{Duration, Instant},
};

const PAGE: &str = include_str!("timings.html");

pub struct Attempt {
    pub id: NodeId,
    pub started: Instant,
    pub ended: Instant,
    pub trace: Trace,
}

/// `attempts` are in the order in which they ended.
pub fn write(path: &Path, plan: &Plan, attempts: &[Attempt], jobs: usize) {
    let start = attempts
        .iter()
        .map(|attempt| attempt.started)
        .min()
        .unwrap_or_else(Instant::now);
    let length = attempts
        .last()
        .map_or(Duration::ZERO, |last| last.ended - start);
    let chart = Chart { start, length };
    let (critical, critical_time) = critical_path(plan, attempts);
    let mut by_start: Vec<_> = attempts.iter().collect();
    by_start.sort_by_key(|attempt| attempt.started);
    let row = |attempt: &&Attempt| chart.row(plan, attempt, critical.contains(&attempt.id));
    let rows = by_start.iter().map(row).collect::<String>() + &chart.memory(attempts);
    let summary = match attempts {
        [] => "There was nothing to build.".into(),
        _ => format!(
            "The builds took {} at -j{jobs}. The critical path, in bold, took {} of that.",
            text::duration(length),
            text::duration(critical_time)
        ),
    };
    let tick = |quarter| format!("<span>{}</span>", text::duration(length * quarter / 4));
    let axis: String = (0..=4).map(tick).collect();
    let page = PAGE
        .replace("@SUMMARY@", &summary)
        .replace("@AXIS@", &axis)
        .replace("@ROWS@", &rows);
    // A chart is not worth the builds' outcome.
    match files::write_atomically(&Path::new(".").join(path), page) {
        Ok(()) => event::note(format!("the timings are in {}", path.display())),
        Err(error) => event::warn(diagnostic::brief(&error)),
    }
}

/// The chain of dependencies that took longest, and its time.
fn critical_path(plan: &Plan, attempts: &[Attempt]) -> (BTreeSet<NodeId>, Duration) {
    let mut until = plan.map_nodes(|_| Duration::ZERO);
    for attempt in attempts {
        until[attempt.id] += attempt.ended - attempt.started;
    }
    let mut previous = plan.map_nodes(|_| None);
    for id in plan.ids() {
        let dependencies = plan.nodes[id].dependencies.iter().map(|(other, _)| *other);
        if let Some(slowest) = dependencies.max_by_key(|other| until[*other]) {
            let before = until[slowest];
            until[id] += before;
            previous[id] = Some(slowest);
        }
    }
    let last = plan.ids().max_by_key(|id| until[*id]);
    let path = std::iter::successors(last, |id| previous[*id]).collect();
    (path, last.map_or(Duration::ZERO, |last| until[last]))
}

struct Chart {
    start: Instant,
    length: Duration,
}

impl Chart {
    fn percent(&self, time: Instant) -> f64 {
        100.0 * (time - self.start).div_duration_f64(self.length)
    }

    /// Names and versions cannot hold a character that HTML minds.
    fn row(&self, plan: &Plan, attempt: &Attempt, is_critical: bool) -> String {
        let trace = &attempt.trace;
        let ends = trace
            .phases
            .iter()
            .skip(1)
            .map(|(_, time)| *time)
            .chain([attempt.ended]);
        let bars = trace.phases.iter().zip(ends).map(|((phase, from), to)| {
            let (left, time) = (self.percent(*from), text::duration(to - *from));
            let width = self.percent(to) - left;
            format!(
                "<rect class=\"{phase}\" x=\"{left:.3}%\" width=\"{width:.3}%\" height=\"100%\">\
                 <title>{phase}: {time}</title></rect>"
            )
        });
        let largest = Some(trace.largest_process()).filter(|bytes| *bytes > 0);
        format!(
            "<tr{}><th>{}{}<td>{}<td>{}<td><svg>{}</svg>\n",
            if is_critical {
                r#" class="critical""#
            } else {
                ""
            },
            plan.package(attempt.id),
            if trace.out_of_memory {
                " (out of memory)"
            } else {
                ""
            },
            text::duration(attempt.ended - attempt.started),
            largest
                .map(|bytes| HumanBytes(bytes).to_string())
                .unwrap_or_default(),
            bars.collect::<String>()
        )
    }

    /// What all packages held together, second by second.
    fn memory(&self, attempts: &[Attempt]) -> String {
        let second = |time: Instant| (time - self.start).as_secs() as usize;
        let mut totals = vec![0; self.length.as_secs() as usize + 1];
        for attempt in attempts {
            let samples = &attempt.trace.memory;
            let ends = samples
                .iter()
                .skip(1)
                .map(|(time, _)| *time)
                .chain([attempt.ended]);
            for ((from, bytes), to) in samples.iter().zip(ends) {
                totals[second(*from)..second(to)]
                    .iter_mut()
                    .for_each(|total| *total += bytes);
            }
        }
        let Some(peak) = totals.iter().copied().max().filter(|peak| *peak > 0) else {
            return String::new();
        };
        let outline: String = totals
            .iter()
            .map(|total| format!("V{}h1", 100 - total * 100 / peak))
            .collect();
        format!(
            "<tr class=\"memory\"><th colspan=\"3\">Memory of all builds, up to {}<td>\
             <svg viewBox=\"0 0 {:.2} 100\" preserveAspectRatio=\"none\">\
             <path d=\"M0 100{outline}V100z\"/></svg>",
            HumanBytes(peak),
            self.length.as_secs_f64()
        )
    }
}
