//! Flow graphs as a picture.
//!
//! Blocks stand in one column, in the order of the code. A jump forward runs down on the right, and
//! a jump back runs up on the left. Edges that overlap get different lanes, the shorter further in.

use std::fmt::Write;

use crate::graph::Graph;
use crate::{Graphs, Xml};

// In pixels.
const CHARACTER: usize = 8;
const LINE: usize = 17;
const PADDING: usize = 8;
const GAP: usize = 30;
const LANE: usize = 12;
/// From a block to the first lane: room for an edge's condition.
const MARGIN: usize = 40;

/// Past this many lanes on a side, edges share the last.
const MOST_LANES: usize = 40;

const STYLE: &str = "text{font:13px monospace;white-space:pre;fill:#1f2328}\
.name{font-weight:bold;font-size:15px}.when{font-size:11px;fill:#57606a}\
rect{fill:#f6f8fa;stroke:#8c959f}path{fill:none;stroke:#57606a;marker-end:url(#arrow)}.back{stroke:#0969da}";

/// An edge that does not go straight down to the next block.
struct Detour {
    from: usize,
    to: usize,
    condition: &'static str,
    lane: usize,
}

impl Detour {
    fn is_backward(&self) -> bool {
        self.to <= self.from
    }
}

impl Graphs {
    /// The graphs as an SVG document, one below the other.
    pub fn svg(&self) -> String {
        let detours: Vec<Vec<Detour>> = self.0.iter().map(detours).collect();
        let room = |backward| {
            let lanes =
                detours.iter().flatten().filter(|detour| detour.is_backward() == backward).map(|detour| detour.lane);
            lanes.max().map_or(0, |lane| MARGIN + lane * LANE) + GAP
        };
        let (left, mut widest, mut bottom, mut shapes) = (room(true), 0, 0, String::new());
        for (graph, detours) in self.0.iter().zip(&detours) {
            let lines = graph.blocks.iter().flat_map(|block| &block.lines).chain([&graph.name]);
            let width = lines.map(|line| line.chars().count()).max().unwrap_or(0) * CHARACTER + 3 * PADDING;
            bottom = draw(&mut shapes, graph, detours, [left, bottom + GAP], width);
            widest = widest.max(width);
        }
        let width = left + widest + room(false);
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{bottom}\" viewBox=\"0 0 {width} {bottom}\" \
             xml:space=\"preserve\">\n<style>{STYLE}</style>\n\
             <marker id=\"arrow\" markerWidth=\"8\" markerHeight=\"8\" refX=\"8\" refY=\"4\" orient=\"auto\">\
             <polygon points=\"0,0 8,4 0,8\" fill=\"#57606a\"/></marker>\n\
             <polygon points=\"0,0 {width},0 {width},{bottom} 0,{bottom}\" fill=\"white\"/>\n{shapes}</svg>\n"
        )
    }
}

fn detours(graph: &Graph) -> Vec<Detour> {
    let mut detours = Vec::new();
    for (from, block) in graph.blocks.iter().enumerate() {
        let far = block.edges.iter().filter(|edge| edge.0 != from + 1);
        detours.extend(far.map(|&(to, condition)| Detour { from, to, condition, lane: 0 }));
    }
    // Taken in the order of their lower ends, an edge fits a lane if it starts below the last one there.
    detours.sort_by_key(|detour| (detour.from.max(detour.to), std::cmp::Reverse(detour.from.min(detour.to))));
    let mut ends = [[None; MOST_LANES]; 2];
    for detour in &mut detours {
        let (top, ends) = (detour.from.min(detour.to), &mut ends[usize::from(detour.is_backward())]);
        detour.lane = ends.iter().position(|end| end.is_none_or(|end| end < top)).unwrap_or(MOST_LANES - 1);
        ends[detour.lane] = Some(detour.from.max(detour.to));
    }
    detours
}

/// Draws one graph from a corner, and gives the height at which it ends.
fn draw(shapes: &mut String, graph: &Graph, detours: &[Detour], [left, top]: [usize; 2], width: usize) -> usize {
    _ = writeln!(shapes, "<text class=\"name\" x=\"{left}\" y=\"{top}\">{}</text>", Xml(&graph.name));
    let (mut top, mut extents) = (top + PADDING, Vec::new());
    for (index, block) in graph.blocks.iter().enumerate() {
        let height = block.lines.len().max(1) * LINE + 2 * PADDING;
        _ = writeln!(shapes, "<rect x=\"{left}\" y=\"{top}\" width=\"{width}\" height=\"{height}\" rx=\"4\"/>");
        for (row, line) in (1..).zip(&block.lines) {
            _ = writeln!(shapes, "<text x=\"{}\" y=\"{}\">{}</text>", left + PADDING, top + row * LINE + 4, Xml(line));
        }
        let (middle, bottom) = (left + width / 2, top + height);
        if let Some((_, condition)) = block.edges.iter().find(|edge| edge.0 == index + 1) {
            _ = writeln!(shapes, "<path d=\"M{middle} {bottom}v{GAP}\"/>");
            label(shapes, condition, middle + PADDING, bottom + LINE);
        }
        extents.push((top, bottom));
        top = bottom + GAP;
    }
    for detour in detours {
        let (start, end, reach) =
            (extents[detour.from].1 - PADDING, extents[detour.to].0 + PADDING, MARGIN + detour.lane * LANE);
        let (class, side, lane, words) = match detour.is_backward() {
            true => ("back", left, left - reach, left - MARGIN + PADDING),
            false => ("ahead", left + width, left + width + reach, left + width + PADDING),
        };
        _ = writeln!(shapes, "<path class=\"{class}\" d=\"M{side} {start}H{lane}V{end}H{side}\"/>");
        label(shapes, detour.condition, words, start - 3);
    }
    top
}

fn label(shapes: &mut String, condition: &str, x: usize, y: usize) {
    if !condition.is_empty() {
        _ = writeln!(shapes, "<text class=\"when\" x=\"{x}\" y=\"{y}\">{condition}</text>");
    }
}
