//! Draws a plan as a Mermaid flowchart.

use std::ops::Range;

use super::graph::Process;
use super::plan::Plan;
use super::routing::Routes;
use super::scheduler::Flow;
use super::sequence::Sequence;
use crate::task::{Source, Task};

pub fn to_mermaid(plan: &Plan) -> String {
    lines_of(plan, "").iter().fold("flowchart TD\n".into(), |chart, line| chart + "  " + line + "\n")
}

/// `prefix` begins the id of each node, and keeps those of an inner team apart.
fn lines_of(plan: &Plan, prefix: &str) -> Vec<String> {
    match &plan.flow {
        Flow::Fixed(sequence) => fixed(plan, sequence, prefix),
        Flow::Routed(routes) => routed(plan, routes, prefix),
    }
}

fn fixed(plan: &Plan, sequence: &Sequence, prefix: &str) -> Vec<String> {
    let steps = &sequence.steps;
    let draw = |at: usize| node(plan, &format!("{prefix}t{at}"), &plan.tasks[steps[at].task]);
    let (mut lines, mut edges) = (Vec::new(), Vec::new());
    if sequence.process == Process::Parallel {
        // A step that waits for all before it stands for them from then on.
        let mut barrier = 0;
        for (at, step) in steps.iter().enumerate() {
            lines.extend(draw(at));
            let own = step.dependencies.iter().copied().filter(|_| step.after == 0);
            edges.extend(
                (barrier..step.after).chain(own).map(|from| format!("{prefix}t{from} --> {prefix}t{at}")),
            );
            barrier = barrier.max(step.after);
        }
        return [lines, edges].concat();
    }
    let id = |batch: &Range<usize>| {
        format!("{prefix}{}{}", if batch.len() > 1 { "batch" } else { "t" }, batch.start)
    };
    let mut previous = 0..0;
    for together in steps.chunk_by(|one, next| one.after == next.after) {
        let batch = previous.end..previous.end + together.len();
        if batch.len() > 1 {
            lines.push(format!("subgraph {} [\"together\"]", id(&batch)));
            lines.extend(batch.clone().flat_map(draw).map(|line| format!("  {line}")));
            lines.push("end".into());
        } else {
            lines.extend(draw(batch.start));
        }
        if !previous.is_empty() {
            edges.push(format!("{} --> {}", id(&previous), id(&batch)));
        }
        for at in batch.clone() {
            let is_drawn = |from: usize| batch.len() == 1 && previous == (from..from + 1);
            let others = steps[at].dependencies.iter().filter(|&&from| !is_drawn(from));
            edges.extend(others.map(|from| format!("{prefix}t{from} -.-> {prefix}t{at}")));
        }
        previous = batch;
    }
    [lines, edges].concat()
}

fn routed(plan: &Plan, routes: &Routes, prefix: &str) -> Vec<String> {
    let mut lines = vec![format!("{prefix}begin((start))")];
    lines.extend(
        plan.tasks.iter().enumerate().flat_map(|(at, task)| node(plan, &format!("{prefix}t{at}"), task)),
    );
    lines.extend(routes.starts.iter().map(|start| format!("{prefix}begin --> {prefix}t{start}")));
    for (from, ways) in routes.targets.iter().enumerate() {
        for (way, targets) in ways.iter().enumerate() {
            let label = plan.route_labels.get(&from).and_then(|labels| labels.get(way));
            let arrow = label.map_or("-->".into(), |label| format!("-->|\"{}\"|", as_text(label)));
            lines.extend(targets.iter().map(|to| format!("{prefix}t{from} {arrow} {prefix}t{to}")));
            if targets.is_empty() {
                lines.push(format!("{prefix}t{from} {arrow} {prefix}exit{from}(((exit)))"));
            }
        }
    }
    for (to, node) in plan.nodes.iter().enumerate() {
        let is_drawn = |from: usize| routes.targets[from].iter().flatten().any(|&target| target == to);
        let others = node.dependencies.iter().filter(|&&from| !is_drawn(from));
        lines.extend(others.map(|from| format!("{prefix}t{from} -.-> {prefix}t{to}")));
    }
    lines
}

fn node(plan: &Plan, id: &str, task: &Task) -> Vec<String> {
    let name = as_text(&task.own_name);
    let label = match task.looping.as_ref().map(|looping| &looping.source) {
        Some(Source::List(path)) => format!("{name}<br>each of {}", as_text(path)),
        Some(Source::File(..)) => format!("{name}<br>each row of a file"),
        Some(Source::Files(globs)) => {
            let patterns: Vec<_> = globs.patterns.iter().map(|pattern| as_text(pattern.text())).collect();
            format!("{name}<br>each file of {}", patterns.join(", "))
        }
        Some(Source::Results(reduce)) => {
            let by = reduce.group_by.as_ref().map(|path| format!(" by {}", as_text(path)));
            format!("{name}<br>all of {}{}", as_text(&reduce.of), by.unwrap_or_default())
        }
        None => name,
    };
    if let Some(inner) = plan.inner.get(&task.id) {
        let steps = lines_of(inner, &format!("{id}_")).into_iter().map(|line| format!("  {line}"));
        return [format!("subgraph {id} [\"{label}\"]")]
            .into_iter()
            .chain(steps)
            .chain(["end".into()])
            .collect();
    }
    vec![match (&task.looping, &task.branch) {
        (Some(_), _) => format!("{id}[[\"{label}\"]]"),
        (None, Some(_)) => format!("{id}{{{{\"{label}\"}}}}"),
        (None, None) => format!("{id}[\"{label}\"]"),
    }]
}

/// Mermaid reads HTML, Markdown, icons and maths even between quotes, so all but words become entities.
fn as_text(text: &str) -> String {
    let mut escaped = String::new();
    for (at, character) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        let joins_words = matches!(character, ' ' | '_' | '-')
            && before.ends_with(char::is_alphanumeric)
            && after.starts_with(char::is_alphanumeric)
            // Its lexer takes any line with "direction TB" in it for a setting.
            && !before.ends_with("direction");
        if character.is_alphanumeric() || joins_words {
            escaped.push(character);
        } else {
            escaped += &format!("#{};", u32::from(character));
        }
    }
    // Empty quotes are a syntax error.
    if escaped.is_empty() { "#32;".into() } else { escaped }
}
