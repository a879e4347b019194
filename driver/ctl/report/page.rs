//! A summary as one page. It has no script and loads nothing, and its size does not grow with the trace.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::summary::Summary;
use super::tables::{self, duration};
use super::timeline::{SLICES, Timeline};
use crate::ctl::table::Table;
use crate::ctl::terminal::printable;
use crate::tools::Activity;

const STYLE: &str = "
:root { color-scheme: light dark; --page: #fff; --ink: #1c2024; --faint: #5c6570; --rule: #e3e6ea; }
@media (prefers-color-scheme: dark) {
  :root { --page: #15181c; --ink: #e4e7eb; --faint: #9ba4ae; --rule: #2c3138; }
}
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--page);
  max-width: 1000px; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 1.5em; overflow-wrap: anywhere; }
h2 { font-size: 1.1em; margin: 1.6em 0 .4em; }
p { margin: .15em 0; }
svg { display: block; width: 100%; background: var(--rule); }
.scale { display: flex; justify-content: space-between; }
.scale, .key, th { color: var(--faint); font-size: .87em; font-weight: normal; }
.key span { margin-right: 1.2em; white-space: nowrap; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; vertical-align: top; padding: .2em .6em; overflow-wrap: anywhere; }
td { border-top: 1px solid var(--rule); }
.number { text-align: right; white-space: nowrap; width: 4.5em; font-variant-numeric: tabular-nums; }
.remedy td { border-top: none; color: var(--faint); padding-top: 0; }
";

const LANE_HEIGHT: usize = 16;
const MOST_LANES_HEIGHT: usize = 320;

pub fn render(summary: &Summary, name: &str) -> String {
    let tables = tables::all(summary, usize::MAX);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; style-src 'unsafe-inline'";
                title { "Build report: " (name) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { "Build report: " (name) }
                @for line in tables::headlines(summary) { p { (line) } }
                h2 { "Busy cores, of " (summary.timeline.cores) }
                p.key {
                    @for &activity in summary.activities_us.keys() {
                        span { b style={ "color: " (colour(activity)) } { "■ " } (activity.in_words()) }
                        " "
                    }
                    span { "grey is idle; the tail starts at the dashed line" }
                }
                (cores(&summary.timeline))
                h2 { "The longest jobs" }
                (longest_jobs(&summary.timeline))
                @for it in tables.iter().filter(|it| !it.rows.is_empty()) { (table(it)) }
            }
        }
    };
    page.into_string()
}

/// They differ for the colour-blind too, and show on light and on dark.
fn colour(activity: Activity) -> &'static str {
    match activity {
        Activity::FrontEnd => "#3987d6",
        Activity::Optimiser => "#e6a117",
        Activity::CodeGeneration => "#d9602b",
        Activity::Llvm => "#cc79a7",
        Activity::WholePass => "#1fa583",
        Activity::Link => "#7b68d9",
        Activity::Preparation => "#6cc3ee",
        Activity::Other => "#8a8f98",
    }
}

fn cores(timeline: &Timeline) -> Markup {
    let mut blocks = Vec::new();
    for (x, slice) in timeline.busy_cores.iter().enumerate() {
        let mut top = timeline.cores as f64;
        for (&activity, &cores) in slice {
            top -= cores;
            blocks.push(html! {
                rect x=(x) y=(format!("{top:.2}")) width="1" height=(cores) fill=(colour(activity)) {}
            });
        }
    }
    let tail = place(timeline, timeline.wall_us - timeline.tail_us);
    html! {
        svg viewBox={ "0 0 " (SLICES) " " (timeline.cores) } height="130" preserveAspectRatio="none"
            shape-rendering="crispEdges" role="img" aria-label="Busy cores over time" {
            @for block in blocks { (block) }
            line x1=(tail) x2=(tail) y2=(timeline.cores) stroke="currentColor" stroke-dasharray="4"
                vector-effect="non-scaling-stroke" {}
        }
        (scale(timeline))
    }
}

fn longest_jobs(timeline: &Timeline) -> Markup {
    let lanes = timeline.bars.iter().map(|bar| bar.lane + 1).max().unwrap_or(1);
    // A narrower bar would be all border.
    let width = |took: u64| place(timeline, took.max(timeline.wall_us / 300));
    html! {
        svg viewBox={ "0 0 " (SLICES) " " (lanes) } height=((lanes * LANE_HEIGHT).min(MOST_LANES_HEIGHT))
            preserveAspectRatio="none" role="img" aria-label="The longest jobs over time" {
            @for bar in &timeline.bars {
                rect x=(place(timeline, bar.start)) y=(bar.lane) width=(width(bar.took))
                    height="1" fill=(colour(bar.activity)) stroke="var(--page)"
                    vector-effect="non-scaling-stroke" {
                    title { (printable(&bar.title)) ": " (duration(bar.took)) }
                }
            }
        }
        (scale(timeline))
    }
}

/// In slices.
fn place(timeline: &Timeline, time: u64) -> String {
    format!("{:.2}", time as f64 * SLICES as f64 / timeline.wall_us as f64)
}

fn scale(timeline: &Timeline) -> Markup {
    html! {
        div.scale {
            span { "0" }
            @for quarter in 1..=4 { span { (duration(timeline.wall_us / 4 * quarter)) } }
        }
    }
}

fn table(table: &Table) -> Markup {
    html! {
        h2 { (table.title) }
        table {
            tr {
                @for (index, heading) in table.headings.iter().enumerate() {
                    th.number[index < table.numbers] { (heading) }
                }
            }
            @for row in &table.rows {
                tr.remedy[row[0].is_empty()] {
                    @for (index, cell) in row.iter().enumerate() {
                        td.number[index < table.numbers] { (cell) }
                    }
                }
            }
        }
    }
}
